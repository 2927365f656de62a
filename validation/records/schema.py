"""The schema of result.json, and the conversion of any result to it."""

import math
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from slabspec.errors import InputError
from validation.result import Record, Result

SCHEMA_VERSION = 1  # incremented whenever a key is removed or changes its meaning
KINDS = (
    "appendix",
    "bounds",
    "calibration",
    "combined",
    "comparison",
    "derivation",
    "exact",
    "formulas",
    "model_check",
    "sampler",
    "selftest",
    "sensitivity",
    "suite",
)
PACKAGES = ("slabcheck", "numpy", "scipy", "numba", "pymc", "pytensor", "arviz")
LEGACY_MARGINAL_FAMILIES = ("location", "spread", "quantile", "mean", "variance")


def build_stored_record(result: Any, *, brief: bool = False, kind: str | None = None) -> Record:
    """Convert a result or a record to the contents of result.json.

    With `brief`, compute only what display needs. With `kind`, reject a result of any other kind.
    """
    if isinstance(result, Result):
        record = result._to_brief_record() if brief else result.to_record()
    elif isinstance(result, Mapping) and result.get("kind") in KINDS:
        record = result
    else:
        record = _build_analytic_record(result, brief)
    if kind not in (None, record["kind"]):
        raise InputError(f"Expected a result of kind {kind!r}, but got one of kind {record['kind']!r}.")
    if "schema" in record:
        return record
    software = {"python": platform.python_version()} | {package: version(package) for package in PACKAGES}
    return {"schema": SCHEMA_VERSION, **to_json_types(record), "software": software}


def _build_analytic_record(result: Any, brief: bool) -> Record:
    from analytic.base import ExactPosterior  # deferred: loading a saved result does not need Numba
    from analytic.bounds.result import Bounds
    from validation.records.posterior import build_exact_record, build_moments_record

    if isinstance(result, ExactPosterior):
        return build_moments_record(result) if brief else build_exact_record(result)
    if isinstance(result, Bounds):
        return result.to_record()
    raise InputError(
        f"A {type(result).__name__} is not a result. Pass the return value of a function such as validate, compare, "
        "exact_posterior or load_result."
    )


def to_json_types(value: Any) -> Any:
    """Convert `value` to the types of strict JSON. A non-finite number becomes None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | Path):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [to_json_types(item) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return to_json_types(asdict(value))
    return to_json_types(value.tolist()) if isinstance(value, np.ndarray | np.generic) else value


def is_flagged_by_check_name(variable: str, failed_checks: Sequence[Record]) -> bool:
    """Return whether a failed check names `variable` alone, in a stored record that predates the `flagged` key."""
    is_indicator = variable.startswith("gamma[")
    name, families = (variable[6:-1], ("inclusion",)) if is_indicator else (variable, LEGACY_MARGINAL_FAMILIES)
    check_names = (check["name"] for check in failed_checks if check["family"] in families and name in check["name"])
    return any(re.search(rf"(of|that) {re.escape(name)}($|, over| ≤| is | given )", text) for text in check_names)
