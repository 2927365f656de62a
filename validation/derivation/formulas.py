"""Loads a user's formulas, so that no function is silently ignored, and evaluates them."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from slabspec.errors import InputError, build_unknown_name_error, format_list
from slabspec.support.arrays import Array
from validation.derivation.assumptions import (
    PRIOR_VARIANTS,
    DerivationAssumptions,
    format_assume_option,
    infer_variants,
)
from validation.derivation.problems import ILL_CONDITIONED_REGIMES, WIDE_DESIGN, ReferenceProblem
from validation.derivation.reference import FORMULA_NAMES, MODEL_FORMULAS, SIGMA2_FORMULAS
from validation.user_code import (
    UserFile,
    UserFunction,
    get_parameter_names,
    run_user_file,
    validate_return_value,
    wrap_user_exceptions,
)

SYMBOLS = (
    *("X", "y", "gamma", "n", "p", "tau0", "tau1", "alpha", "a", "b", "s", "sigma2", "beta_hat"),
    *(symbol for variant in PRIOR_VARIANTS.values() for symbol in variant.symbols),
)
LIBRARIES = ("numpy", "scipy", "statistics")  # a star import from these defines `mean` or `variance`
MISSPELLING_SIMILARITY = 0.85  # a name this similar to that of a missing formula is reported as a misspelling


@dataclass(frozen=True)
class UserFormula:
    """One function. `parameter_names` is None if it takes **kwargs. With `uses_beta_hat`, it is undefined for p > n."""

    name: str
    function: UserFunction
    parameter_names: tuple[str, ...] | None
    uses_beta_hat: bool

    def applies_to(self, reference: ReferenceProblem) -> bool:
        """Whether the formula's arguments exist on this problem."""
        return not (self.uses_beta_hat and reference.regime == WIDE_DESIGN)

    def build_arguments(self, reference: ReferenceProblem) -> list[dict[str, Any]]:
        """The keyword arguments of each call: one call per model, or one for the whole posterior."""
        calls, names = [reference.symbols], self.parameter_names
        if self.name in MODEL_FORMULAS:
            calls = [reference.symbols | {"gamma": gamma} for gamma in reference.expected["gamma"]]
        return calls if names is None else [{name: call[name] for name in names} for call in calls]

    def evaluate_on(self, reference: ReferenceProblem) -> Array:
        """One row per call. On an ill-conditioned problem, an arithmetic exception gives NaN."""
        try:
            return np.array([self._call_function(reference, call) for call in self.build_arguments(reference)])
        except InputError as error:
            if reference.regime in ILL_CONDITIONED_REGIMES and isinstance(
                error.__cause__, ArithmeticError | ValueError
            ):
                return np.full(reference.expected[self.name].shape, np.nan)
            raise

    def _call_function(self, reference: ReferenceProblem, arguments: Mapping[str, Any]) -> Array:
        model = f", gamma = {arguments['gamma'].tolist()}" if "gamma" in arguments else ""
        context = f"With {reference.label}{model}, {self.name}"
        with wrap_user_exceptions(context):
            value = self.function(**{name: copy(value) for name, value in arguments.items()})
        hint = " Note that alpha has one value per term." if self.name == "log_weight" and "alpha" in arguments else ""
        shape = reference.expected[self.name].shape[1:]
        if self.name in ("location", "scale_matrix") and "gamma" in arguments:
            if not np.array(reference.problem.prior.tau0).any():
                return _pad_with_zeros(context, value, shape, arguments["gamma"])
            hint = f" If the spike is a point mass, {format_assume_option('point-mass')}."
        return validate_return_value(context, value, shape, hint)


def _pad_with_zeros(context: str, value: Any, shape: tuple[int, ...], gamma: Array) -> Array:
    """Under a point mass, a formula may return entries for all terms, or for those in the slab alone."""
    with suppress(InputError):
        return validate_return_value(context, value, shape)
    padded, hint = np.zeros(shape), f" It may also have shape {shape}, with zeros for the terms in the spike."
    slab_values = validate_return_value(context, value, (int(gamma.sum()),) * len(shape), hint)
    padded[np.ix_(*[gamma] * len(shape))] = slab_values
    return padded


@dataclass(frozen=True)
class UserDerivation:
    """The formulas found in a source, its other public functions, and the assumptions that the formulas make."""

    label: str
    formulas: tuple[UserFormula, ...]
    helper_names: tuple[str, ...]
    assumptions: DerivationAssumptions


def load_derivation(
    source: Any, orthogonal: bool, known_sigma2: bool, assume: str | Iterable[str] = ()
) -> UserDerivation:
    """Find the formulas in `source`, and infer further assumptions from their parameter names."""
    label, functions, helper_names = _read_source(source)
    for name in functions:
        if name not in FORMULA_NAMES:
            raise InputError(
                f"{build_unknown_name_error('formula', name, FORMULA_NAMES)} If it is a helper, prefix it with _."
            )
    if not functions:
        raise InputError(f"There is no formula in {label}. Define any of {', '.join(FORMULA_NAMES)}.")
    signatures = {
        name: get_parameter_names(name, functions[name], SYMBOLS, "symbol")
        for name in FORMULA_NAMES
        if name in functions
    }
    used = {symbol for symbols in signatures.values() for symbol in symbols or ()}
    orthogonal |= "beta_hat" in used and "X" not in used and None not in signatures.values()
    known_sigma2 |= "sigma2" in used
    variants = infer_variants(assume, used | ({"sigma2"} if known_sigma2 else set()), None in signatures.values())

    for name, symbols in signatures.items():
        if name not in MODEL_FORMULAS and "gamma" in (symbols or ()):
            raise InputError(f"{name} is averaged over all models, so it cannot take gamma. Sum over gamma inside it.")
    if known_sigma2 and (conflicts := [name for name in ("a", "b", *SIGMA2_FORMULAS) if name in {*used, *functions}]):
        raise InputError(
            f"sigma2 is known in this derivation, so it cannot use {format_list(conflicts)}. "
            "Check the formulas for known and for unknown σ² separately."
        )
    formulas = tuple(
        UserFormula(name, functions[name], symbols, "beta_hat" in (used if symbols is None else symbols))
        for name, symbols in signatures.items()
    )
    return UserDerivation(label, formulas, helper_names, DerivationAssumptions(orthogonal, known_sigma2, variants))


def _read_source(source: Any) -> tuple[str, Mapping[str, Any], tuple[str, ...]]:
    """A label, the candidate formulas by name, and the names of the helpers."""
    if isinstance(source, str | PathLike):
        source = run_user_file(Path(source))
    if isinstance(source, UserFile):
        return source.name, *_partition_namespace(source.namespace)
    if isinstance(source, ModuleType):
        return f"the module {source.__name__}", *_partition_namespace(vars(source))
    if not isinstance(source, Mapping):
        functions = source if isinstance(source, list | tuple) else [source]
        source = {function.__name__: function for function in functions if hasattr(function, "__name__")}
        if len(source) < len(functions) or "<lambda>" in source:
            raise InputError("Give a path, a module, functions with different names, or a dict such as {'mean': f}.")
    return "the functions given", source, ()


def _partition_namespace(namespace: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Candidate formulas and helper names. A helper is a function that the file itself references."""
    public = {name: value for name, value in namespace.items() if name[0] != "_" and not _is_library_function(value)}
    functions = [name for name, value in public.items() if callable(value) and not isinstance(value, type)]
    local = [name for name in functions if getattr(public[name], "__module__", None) == namespace["__name__"]]
    tree = ast.parse(Path(file).read_bytes() if (file := namespace.get("__file__")) else "")
    referenced = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    missing = [name for name in FORMULA_NAMES if name not in public]
    intended = {*FORMULA_NAMES, *(name for name in local if name not in referenced)}
    intended |= {name for name in functions if get_close_matches(name.lower(), missing, cutoff=MISSPELLING_SIMILARITY)}
    candidates = {name: value for name, value in public.items() if name in intended}
    return candidates, tuple(name for name in local if name not in intended)


def _is_library_function(value: Any) -> bool:
    return callable(value) and str(getattr(value, "__module__", "")).partition(".")[0] in LIBRARIES
