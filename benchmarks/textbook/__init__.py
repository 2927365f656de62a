"""Textbook models with correct derivations, and realistic errors to inject into them.

Each module defines `model`, `conditionals` or `factors` or both, and `ERRORS`, each of which is a function with a
replacement in its source. It may define `log_evidence`, and `BADLY_SCALED`, a list of other values of its data.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

import pymc as pm

import slabcheck as sc

MODEL_NAMES = (
    "ssvs",
    "shared_q",
    "g_prior",
    "lasso",
    "probit",
    "mixture",
    "hierarchical",
    "changepoint",
    "normal",
    "pumps",
    "pareto",
)


def load_derivation(name: str) -> ModuleType:
    """The module of one model."""
    return import_module(f"{__name__}.{name}")


def list_kinds(derivation: ModuleType) -> list[str]:
    """Those of "conditionals" and "factors" that it has."""
    return [kind for kind in ("conditionals", "factors") if hasattr(derivation, kind)]


def check_derivation(derivation: ModuleType, kind: str, seed: int, **replacements: Callable[..., Any]) -> Any:
    """Check one kind of its formulas, with `replacements` for some of them."""
    log_evidence = replacements.pop("log_evidence", getattr(derivation, "log_evidence", None))
    formulas = getattr(derivation, kind) | replacements
    if kind == "conditionals":
        return sc.check_conditionals(derivation.model, formulas, random_seed=seed)
    return sc.check_factorization(derivation.model, formulas, log_evidence=log_evidence, random_seed=seed)


def check_injected_error(derivation: ModuleType, error: tuple[Any, str, str], seed: int) -> tuple[str, Any]:
    """The name of the formula with the error, and the result of checking it."""
    function, old, new = error
    source, namespace = inspect.getsource(function), dict(vars(derivation))
    if source.count(old) != 1:
        raise ValueError(f"{old!r} occurs {source.count(old)} times in {function.__name__}.")
    exec(source.replace(old, new), namespace)
    mutant = namespace[function.__name__]
    for name, candidate in getattr(derivation, "conditionals", {}).items():
        if candidate is function:
            return name, sc.check_conditionals(derivation.model, {name: mutant}, random_seed=seed)
    name = next((name for name, candidate in derivation.factors.items() if candidate is function), "log_evidence")
    return name, check_derivation(derivation, "factors", seed, **{name: mutant})


@contextmanager
def override_data(model: pm.Model, data: Mapping[str, Any]) -> Iterator[None]:
    """Set the model's data temporarily."""
    original = {name: model[name].get_value() for name in data}
    pm.set_data(data, model)
    try:
        yield
    finally:
        pm.set_data(original, model)
