"""A claimed log density: its evaluation, and its comparison with the log density of a model."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array, LogDensity
from validation.inference.density_check import RELATIVE_ERROR, check_constant_difference
from validation.inference.judgement import DensityCheck
from validation.user_code import UserFunction, get_parameter_names, validate_return_value, wrap_user_exceptions

if TYPE_CHECKING:
    from mcmc_models.any_model import ModelLogDensity

COMPARISON_POINT_COUNT = 200
ABSOLUTE_TOLERANCE = 1e-6
OUT_OF_SUPPORT_ERRORS = (ValueError, IndexError, ArithmeticError)  # as from math.log(-1), or an index out of range


@dataclass(frozen=True)
class ClaimedDensity:
    """A log density up to a constant, which takes `variables` as keyword arguments. `label` names it in messages."""

    label: str
    function: UserFunction
    variables: tuple[str, ...]

    @classmethod
    def from_function(cls, function: UserFunction, variables: Collection[str], free: Collection[str]) -> ClaimedDensity:
        """The function's parameters must be among `variables`. One that takes **keywords receives all of `free`."""
        requested = get_parameter_names("log_density", function, variables, "variable")
        if not (names := tuple(free if requested is None else requested)):
            raise InputError("log_density has no parameters. Name its parameters after the variables.")
        return cls("log_density", function, names)

    @classmethod
    def from_distribution(cls, name: str, distribution: Any, shape: tuple[int, ...]) -> ClaimedDensity:
        """The density of a frozen multivariate SciPy distribution, claimed for the variable `name` of `shape`."""
        label = f"the claimed distribution of {name}"
        with wrap_user_exceptions(f"Sampling {label}"):
            point = distribution.rvs(random_state=0) if hasattr(distribution, "rvs") else distribution.mean()
        if (event_shape := np.squeeze(point).shape) != tuple(size for size in shape if size != 1):
            raise InputError(f"{name} has shape {shape}, but its claimed distribution has shape {event_shape}.")
        log_density = getattr(distribution, "logpdf", None) or distribution.logpmf
        return cls(label, lambda **values: log_density(values[name]), (name,))

    def evaluate_draw(self, point: Mapping[str, Array]) -> float:
        """The log density at a draw. NaN counts as −∞, and any exception raises `InputError`."""
        with wrap_user_exceptions(f"At a draw, {self.label}"):
            value = self.function(**{name: copy(point[name]) for name in self.variables})
        value = float(validate_return_value(self.label, value, ()))
        return -np.inf if np.isnan(value) else value

    def evaluate_proposal(self, point: Mapping[str, Array], log_prior: LogDensity | None = None) -> float:
        """The log density at a proposal: −∞ where the function is undefined, or outside the support of `log_prior`."""
        try:
            value = self.evaluate_draw(point)
        except InputError as error:
            if isinstance(error.__cause__, OUT_OF_SUPPORT_ERRORS):
                return -np.inf
            raise
        return value if log_prior is None or value == -np.inf or log_prior(point) > -np.inf else -np.inf


def compare_densities(
    claim: ClaimedDensity, log_joint: ModelLogDensity, variables: Mapping[str, Array]
) -> DensityCheck:
    """Check that `log_joint` minus the claimed log density is constant over the draws, whatever their distribution."""
    shape = variables[claim.variables[0]].shape[:2]
    indices = np.unique(np.linspace(0, np.prod(shape) - 1, COMPARISON_POINT_COUNT).astype(int))
    points = [{name: variables[name][np.unravel_index(k, shape)] for name in claim.variables} for k in indices]
    values = np.array([(log_joint(point), claim.evaluate_draw(point)) for point in points])
    values = values[np.isfinite(values[:, 0])]  # a draw can round to the boundary of its support
    tolerance = ABSOLUTE_TOLERANCE + RELATIVE_ERROR * float(np.abs(values[np.isfinite(values)]).max(initial=0))
    tolerance += max(map(log_joint.estimate_float32_error, points))
    return check_constant_difference(values[:, 0] - values[:, 1], tolerance)
