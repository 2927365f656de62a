"""Sampler-free checks of the quantities that an exact posterior reports.

The density check confirms each `Component`. These checks compare the reported evidence, probabilities and moments with
values computed from components, so they detect errors in the enumeration that are too small for draws.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, xlog1py, xlogy

from analytic.posterior import ExactPosterior
from analytic.reference import ReferenceMixture
from slabspec.support.arrays import Array
from validation.comparison.variables import get_group_columns
from validation.inference.density_check import estimate_rounding_error
from validation.inference.judgement import ConsistencyCheck

MAX_REFERENCE_FREE_TERMS, MAX_REFERENCE_TERMS = 10, 100  # beyond these the loop over models is too slow
MIN_TOLERANCE, ROUNDING_ERROR_FACTOR = 1e-6, 10
TOP_MODEL_COUNT = 10
INTERVAL_LEVELS = np.array([0.025, 0.5, 0.975])
BRIDGE_SAMPLE_SIZE = 1000
BRIDGE_STANDARD_ERRORS, BRIDGE_RARE_DRAWS = 7, 25  # each has a false-failure rate below 1e-10

type Difference = tuple[str, str, ArrayLike]  # a quantity, what it is compared with, and the scaled differences


def has_reference_mixture(exact: ExactPosterior) -> bool:
    """Whether every reported quantity is compared with the loop over all models."""
    return len(exact.problem.free_groups) <= MAX_REFERENCE_FREE_TERMS and exact.problem.p <= MAX_REFERENCE_TERMS


def check_consistency(
    exact: ExactPosterior, reference: dict[str, Array], rng: np.random.Generator
) -> list[ConsistencyCheck]:
    """Run every check that the problem's size allows. `reference` holds independent exact draws, one per row."""
    top_models = exact.top_models(TOP_MODEL_COUNT)
    components = [exact.build_component(np.isin(exact.terms, terms)) for terms in top_models["terms"]]
    point = {name: values[0] for name, values in reference.items() if name != "q"}
    rounding_error = estimate_rounding_error(lambda values: exact.log_density(**values) + exact.log_evidence, point)
    tolerance = MIN_TOLERANCE + ROUNDING_ERROR_FACTOR * rounding_error
    with np.errstate(all="ignore"):
        expected = np.exp(np.array([component.log_weight for component in components]) - exact.log_evidence)
        probabilities = top_models["probability"].to_numpy()
        differences: list[Difference] = [
            ("log_evidence", "the value that the top model implies", np.log(expected[0] / probabilities[0])),
            ("top_models", "the models' weights", expected / expected[0] - probabilities / probabilities[0]),
            *_compare_with_marginals(exact),
            *(_compare_with_reference_mixture(exact) if has_reference_mixture(exact) else ()),
        ]
    checks = [_build_check(*difference, tolerance) for difference in differences]
    return checks if has_reference_mixture(exact) else [*checks, _check_normalization(exact, reference["gamma"], rng)]


def _build_check(name: str, reference: str, differences: ArrayLike, tolerance: float) -> ConsistencyCheck:
    worst_error = float(np.abs(differences).max())
    return ConsistencyCheck(name, reference, worst_error, tolerance, passed=worst_error <= tolerance)


def _compute_relative_difference(actual: Array, expected: Array, scale: Array) -> Array:
    """0 where both are infinite or both are undefined."""
    return np.where((actual == expected) | (np.isnan(actual) & np.isnan(expected)), 0, (actual - expected) / scale)


def _compare_with_marginals(exact: ExactPosterior) -> Iterator[Difference]:
    """The reported moments against those of the marginal distributions, which the draws test."""
    mean, var = np.transpose([(m.mean, m.var) for m in map(exact.marginal, range(exact.problem.p))])
    if np.isfinite(var).all():
        yield "mean", "the mean of the marginals", _compute_relative_difference(exact.mean, mean, np.sqrt(var))
    yield "var", "the variance of the marginals", _compute_relative_difference(exact.var, var, var)
    inclusion = exact.inclusion[get_group_columns(exact.problem)]
    mean_size = exact.size_distribution @ np.arange(len(inclusion) + 1)
    yield "inclusion", "the mean of size_distribution", (inclusion.sum() - mean_size) / len(inclusion)


def _compare_with_reference_mixture(exact: ExactPosterior) -> Iterator[Difference]:
    mixture, p = ReferenceMixture(exact.problem), exact.problem.p
    weights, components = mixture.weights, mixture.components
    gamma = np.array([component.gamma for component in components], dtype=float)
    locations = np.array([component.location for component in components])
    scales = np.sqrt([np.diag(component.scale_matrix) for component in components])
    spread = np.sqrt(weights @ (scales**2 + (locations - mixture.mean) ** 2))  # finite even where the variance is not
    quantiles = np.transpose([exact.marginal(j).ppf(INTERVAL_LEVELS) for j in range(p)])
    # At an atom a component's CDF jumps from 0 to 1, and any level within the jump is correct.
    cdfs = stdtr(components[0].degrees_of_freedom, (quantiles[:, None] - locations) / scales)
    lower_levels, upper_levels = (weights @ np.nan_to_num(cdfs, nan=value) for value in (0, 1))
    sd, group_gamma = np.sqrt(mixture.var), gamma[:, get_group_columns(exact.problem)].astype(int)
    differences = {
        "log_evidence": exact.log_evidence - mixture.log_evidence,
        "inclusion": exact.inclusion - mixture.inclusion,
        "pairwise_inclusion": exact.pairwise_inclusion - gamma.T * weights @ gamma,
        "size_distribution": exact.size_distribution
        - np.bincount(group_gamma.sum(1), weights, group_gamma.shape[1] + 1),
        "mean": _compute_relative_difference(exact.mean, mixture.mean, spread),
        "var": _compute_relative_difference(exact.var, mixture.var, mixture.var),
        "cov": _compute_relative_difference(exact.cov, mixture.cov, np.outer(sd, sd)),
        "marginal": INTERVAL_LEVELS[:, None].clip(lower_levels, upper_levels) - INTERVAL_LEVELS[:, None],
    }
    return ((name, "the sum over all models", difference) for name, difference in differences.items())


def _check_normalization(exact: ExactPosterior, exact_gamma: Array, rng: np.random.Generator) -> ConsistencyCheck:
    """Bridge sampling: E_P[min(1, g/P)] = E_g[min(1, P/g)] only if P = weight / evidence sums to 1.

    g is the product of the marginal inclusion probabilities.
    """
    columns = get_group_columns(exact.problem)
    inclusion = exact.inclusion[columns].clip(0, 1)
    proposed_gamma = rng.random((BRIDGE_SAMPLE_SIZE, len(columns))) < inclusion
    gamma = np.vstack([exact_gamma[:BRIDGE_SAMPLE_SIZE, columns] == 1, proposed_gamma])
    models, indices = np.unique(gamma, axis=0, return_inverse=True)
    components = map(exact.build_component, models[:, exact.problem.group_indices])
    log_ratios = np.array([component.log_weight for component in components]) - exact.log_evidence
    log_ratios -= (xlogy(models, inclusion) + xlog1py(~models, -inclusion)).sum(axis=1)
    overlaps = np.exp(np.minimum(0, log_ratios[indices].reshape(2, -1) * [[-1], [1]]))
    standard_error = np.sqrt(overlaps.var(axis=1).sum() / BRIDGE_SAMPLE_SIZE)
    tolerance = float(BRIDGE_STANDARD_ERRORS * standard_error + BRIDGE_RARE_DRAWS / BRIDGE_SAMPLE_SIZE)
    return _build_check("log_evidence", "a bridge sampling estimate", np.diff(overlaps.mean(axis=1)), tolerance)
