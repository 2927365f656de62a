"""The sampler-free test that two log densities differ by a constant."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from slabspec.support.arrays import Array, LogDensity
from validation.inference.judgement import DensityCheck

ABSOLUTE_ERROR, RELATIVE_ERROR = 1e-7, 1e-11
PERTURBATION_ULPS = 100  # rounding may matter as much as changing a variable by this many units in the last place


def check_constant_difference(differences: Array, tolerance: float, constant: float | None = None) -> DensityCheck:
    """Test that `differences` all equal `constant`, or their median if the constant is unknown."""
    max_error = np.inf
    if differences.size and np.isfinite(differences).all():
        max_error = float(np.abs(differences - (np.median(differences) if constant is None else constant)).max())
    return DensityCheck(differences.size, max_error, tolerance, passed=max_error <= tolerance)


def estimate_rounding_error(log_density: LogDensity, values: Mapping[str, Any], variable: str = "beta") -> float:
    """The floating-point error of `log_density` at `values`. It is large only under cancellation, as in y − Xβ."""
    unperturbed = log_density(values)
    step = PERTURBATION_ULPS * np.spacing(values[variable]) * (values[variable] != 0)  # a point mass is exact
    steps = step, step * (-1.0) ** np.arange(step.size).reshape(step.shape)
    change = max(abs(log_density({**values, variable: values[variable] + step}) - unperturbed) for step in steps)
    return float(np.nan_to_num(RELATIVE_ERROR * abs(unperturbed) + change, posinf=0)) + ABSOLUTE_ERROR
