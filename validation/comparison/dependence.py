"""Statistics of several variables, which detect errors that leave every marginal correct."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np

from analytic.posterior import ExactPosterior
from slabspec.support.arrays import Array
from validation.inference.test_statistics import ScalarVariable, Statistic

MAX_VARIABLES = 32
MAX_WHITENED_SCORE = 3.0
RIDGE = 1e-3  # keeps whitening from magnifying the steps of the scores
POOLED_SPREAD = "spread of all coefficients together"


def build_pooled_spread(coefficients: Sequence[ScalarVariable]) -> Statistic:
    """The mean squared normal score over terms: the most powerful test of a scale error that they all share."""
    spreads = [scalar.build_spread_statistic() for scalar in coefficients]
    values, mean, tolerance = (
        np.mean([getattr(spread, key) for spread in spreads], axis=0) for key in ("values", "mean", "tolerance")
    )
    return Statistic(POOLED_SPREAD, "spread", values, float(mean), 0, float(tolerance), is_primary=True)


def build_covariances(
    exact: ExactPosterior, coefficients: Sequence[ScalarVariable], reference: Array
) -> Iterator[Statistic]:
    """Products of z-scores, against the reported covariance. `reference` holds exact draws of β, one per row."""
    testable = [j for j, scalar in enumerate(coefficients) if scalar.has_testable_moments][:MAX_VARIABLES]
    sd = np.sqrt(exact.var[testable])
    z_scores = (reference[:, testable] - exact.mean[testable]) / sd
    second_moments = (z_scores**2).T @ z_scores**2 / len(z_scores)
    for (row, i), (column, j) in combinations(enumerate(testable), 2):
        first, second, correlation = coefficients[i], coefficients[j], exact.cov[i, j] / sd[row] / sd[column]
        # Where two terms are seldom in the slab together, their product has heavier tails than either has.
        var = max(second_moments[row, column] - correlation**2, 1)
        name, tolerance = f"correlation of {first.name} and {second.name}", first.bound_product_rounding_error(second)
        yield Statistic(name, "covariance", first.z_scores * second.z_scores, correlation, var, tolerance)


def build_score_products(scalars: Sequence[ScalarVariable], reference: Sequence[Array]) -> Iterator[Statistic]:
    """Products of whitened, clipped normal scores. Their means are estimated from `reference`, independent exact draws.

    Whitening makes an error along a narrow direction of the posterior as detectable as one along a wide direction.
    """
    scalars, reference = scalars[-MAX_VARIABLES:], reference[-MAX_VARIABLES:]
    exact = np.array([scalar.score_function(values) for scalar, values in zip(scalars, reference, strict=True)])
    eigenvalues, eigenvectors = np.linalg.eigh(exact @ exact.T / exact.shape[1])
    whitening = eigenvectors / np.sqrt(eigenvalues + RIDGE) @ eigenvectors.T
    sampled, exact = (
        np.tensordot(whitening, scores, 1).clip(-MAX_WHITENED_SCORE, MAX_WHITENED_SCORE)
        for scores in (np.array([scalar.scores for scalar in scalars]), exact)
    )
    for i, j in combinations_with_replacement(range(len(scalars)), 2):
        first, second = scalars[i].name, scalars[j].name
        name = f"spread of {first} given the others" if i == j else f"dependence of {first} and {second}"
        yield Statistic.from_reference(name, "dependence", sampled[i] * sampled[j], exact[i] * exact[j])
    for i, scalar in enumerate(scalars):
        if scalar.name == "sigma2":  # the coefficients' spread grows with σ², though they are uncorrelated with it
            products = [z[i] * (np.delete(z, i, axis=0) ** 2 - 1).mean(axis=0) for z in (sampled, exact)]
            yield Statistic.from_reference("dependence of the coefficients' spread on sigma2", "dependence", *products)
