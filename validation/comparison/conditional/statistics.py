"""The test statistics of conditional residuals, and their power."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, ndtr

from analytic.prior import get_hyperparameters
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.comparison.conditional.residuals import ConditionalResiduals
from validation.inference.test_statistics import Statistic, build_event_statistic

MAX_RESIDUAL, OUTLIER_RESIDUAL = 3.0, 8.0
# The first two moments of min(z², c²) for a standard normal z, and the derivative of the first in log z.
_TAIL_MASS = 2 * ndtr(-MAX_RESIDUAL)
SQUARE_MEAN = chdtr(3, MAX_RESIDUAL**2) + MAX_RESIDUAL**2 * _TAIL_MASS
SQUARE_VAR = 3 * chdtr(5, MAX_RESIDUAL**2) + MAX_RESIDUAL**4 * _TAIL_MASS - SQUARE_MEAN**2
SQUARE_SLOPE = 2 * chdtr(3, MAX_RESIDUAL**2)
SLAB_SPREAD = "excess spread of the slab coefficients given γ"
SIZE_RESIDUAL = "model size minus the sum of the conditional inclusion probabilities"


def generate_statistics(problem: Problem, gamma: Array, residuals: ConditionalResiduals) -> Iterator[Statistic]:
    """Yield statistics with one value per draw, in a flat array. All but the events have mean 0."""
    clipped = residuals.whitened.clip(-MAX_RESIDUAL, MAX_RESIDUAL)
    excess_squares = (clipped**2 - SQUARE_MEAN) * residuals.is_valid
    in_slab, in_spike = residuals.is_valid & gamma, residuals.is_valid & ~gamma
    for j in np.flatnonzero(in_slab.any(axis=0)).tolist():
        name, visits = f"beta[{problem.terms[j]}]", in_slab[:, j]
        for label, family, values, var in (
            ("location", "location", clipped[:, j], SQUARE_MEAN),
            ("excess spread", "spread", excess_squares[:, j], SQUARE_VAR),
        ):
            description = f"{label} of {name} in the slab, given γ"
            yield Statistic(description, family, values * visits, 0, var * visits.mean(), variables=(name,))
    for description, mask in ((SLAB_SPREAD, in_slab), ("excess spread of the spike coefficients given γ", in_spike)):
        if mask.any():
            total, var = (excess_squares * mask).sum(axis=1), SQUARE_VAR * mask.sum(axis=1).mean()
            yield Statistic(description, "spread", total, 0, var, is_primary=mask is in_slab)
    if "sigma2" in residuals.scores:
        product = residuals.scores["sigma2"].clip(-MAX_RESIDUAL, MAX_RESIDUAL) * excess_squares.sum(axis=1)
        yield Statistic("dependence of the coefficients' spread on sigma2", "dependence", product, 0, 0)

    columns = get_hyperparameters(problem).gamma.columns
    for group, j, probabilities in zip(problem.free_groups, columns, residuals.inclusion.T, strict=True):
        name, variables = f"PIP of {problem.group_names[group]}", (f"gamma[{problem.terms[j]}]",)
        event = build_event_statistic(name, "inclusion", gamma[:, j], probabilities.mean())
        yield replace(event, variables=variables)
    conditional_var = (residuals.inclusion * (1 - residuals.inclusion)).sum(axis=1).mean()
    size_residuals = (gamma[:, columns] - residuals.inclusion).sum(axis=1)
    yield Statistic(SIZE_RESIDUAL, "size", size_residuals, 0, conditional_var, is_primary=True)

    yield build_event_statistic("probability of a draw that the prior excludes", "model", residuals.is_impossible, 0)
    name = f"probability of a coefficient over {OUTLIER_RESIDUAL:g} standard deviations from its mean given γ"
    is_outlier = (np.abs(residuals.whitened) > OUTLIER_RESIDUAL).any(axis=1)
    yield build_event_statistic(name, "quantile", is_outlier, 0, 2 * problem.p * ndtr(-OUTLIER_RESIDUAL))


def compute_detectable_errors(
    resolutions: Mapping[str, float], gamma: Array, residuals: ConditionalResiduals
) -> dict[str, float]:
    """Each resolution, divided by the derivative of its statistic's mean in the error. Errors above 100% are omitted.

    Multiplying the prior odds by e^ε raises the mean of γ_j − p_j by ε p_j (1 − p_j), to first order.
    """
    slopes = {
        "scale": (SLAB_SPREAD, SQUARE_SLOPE * (residuals.is_valid & gamma).sum(axis=1).mean()),
        "odds": (SIZE_RESIDUAL, (residuals.inclusion * (1 - residuals.inclusion)).sum(axis=1).mean()),
    }
    log_errors = {kind: resolutions[name] / slope for kind, (name, slope) in slopes.items() if slope}
    return {kind: float(np.expm1(error)) for kind, error in log_errors.items() if error <= np.log(2)}
