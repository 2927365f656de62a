"""Recovers the parameters of a distribution from the values of its log density, known up to a constant."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import softmax

from slabspec.support.arrays import Array

type BatchLogDensity = Callable[[Array], Array]  # from points, along the first axis, to their log densities

MAX_NORMAL_DIMENSION = 100
MAX_RESIDUAL = 1e-6  # relative to the change in the log density, or absolute where that is below 1
MAX_JUDGED_DEPTH = 600
TEST_POINT_COUNT = 8


@dataclass(frozen=True)
class RecoveredDistribution:
    """A family, its parameters by name, and the normalised log density of a continuous one."""

    family: str
    parameters: Mapping[str, Array]
    log_density: BatchLogDensity | None = None


@dataclass(frozen=True)
class ExponentialFamily:
    """A family whose log density is linear in `statistics` of each element.

    Attributes:
        to_parameters: Converts the coefficients of the statistics to the parameters.
        freeze: Builds the SciPy distribution from the parameters, in order.
    """

    name: str
    statistics: Callable[[Array], list[Array]]
    to_parameters: Callable[..., dict[str, Array]]
    freeze: Callable[..., Any]

    def fit_parameters(self, points: Array, values: Array) -> dict[str, Array]:
        """Least squares on the log density `values`. If `points` are arrays, each element has its own parameters."""
        statistics = np.stack(self.statistics(points), axis=1)
        design = statistics.reshape(len(points), -1)
        rows = np.isfinite(values) & np.isfinite(design).all(axis=1)
        design, values = design[rows] - design[rows].mean(axis=0), values[rows] - values[rows].mean()
        norms = np.linalg.norm(design, axis=0)
        coefficients = np.linalg.lstsq(design / norms, values)[0] / norms
        return self.to_parameters(*coefficients.reshape(statistics.shape[1:]))


GAMMA = ExponentialFamily(
    "gamma",
    lambda x: [np.log(x), x],
    lambda a, b: {"shape": a + 1, "scale": -1 / b},
    lambda shape, scale: stats.gamma(shape, scale=scale),
)
INVERSE_GAMMA = ExponentialFamily(
    "inverse-gamma",
    lambda x: [np.log(x), 1 / x],
    lambda a, b: {"shape": -a - 1, "scale": -b},
    lambda shape, scale: stats.invgamma(shape, scale=scale),
)
BETA = ExponentialFamily(
    "beta",
    lambda x: [np.log(x), np.log1p(-x)],
    lambda a, b: {"parameter a": a + 1, "parameter b": b + 1},
    stats.beta,
)
DIRICHLET = ExponentialFamily("Dirichlet", lambda x: [np.log(x)], lambda a: {"concentration": a + 1}, stats.dirichlet)


def fit_normal(log_density: BatchLogDensity, centre: Array, steps: Array, pass_count: int = 2) -> tuple[Array, Array]:
    """The mean and covariance, by finite differences, which are exact for a quadratic.

    The first pass takes one of `steps` along each axis from `centre`. Later passes take the fitted ones.
    """
    size = len(centre)
    first, second = np.triu_indices(size, 1)
    basis = np.diag(steps)
    for _ in range(pass_count):
        values = log_density(centre + np.vstack([np.zeros(size), basis, -basis, basis[first] + basis[second]]))
        forward, backward, pairs = np.split(values[1:] - values[0], [size, 2 * size])
        precision = np.diag(-forward - backward)
        precision[first, second] = precision[second, first] = forward[first] + forward[second] - pairs
        factor = np.linalg.cholesky(np.asarray_chkfinite(precision))
        basis = np.linalg.solve(factor, basis)
        centre = centre + np.linalg.solve(factor, (forward - backward) / 2) @ basis
    return centre, basis.T @ basis


def recover_categorical(log_density: BatchLogDensity, support: Array) -> RecoveredDistribution | None:
    """The probabilities of the values in `support`."""
    if not np.isfinite(probabilities := softmax(log_density(support))).all():
        return None
    if support.tolist() == [0, 1]:
        return RecoveredDistribution("Bernoulli", {"probability": probabilities[1]})
    return RecoveredDistribution("categorical", {"probabilities": probabilities})


def recover_continuous(
    log_density: BatchLogDensity, points: Array, rng: np.random.Generator
) -> RecoveredDistribution | None:
    """The first family that fits, at its own draws and at `points`, of which some should lie near the mode."""
    values = log_density(points)
    if not (is_finite := np.isfinite(values)).any():
        return None
    best = np.where(is_finite, values, -np.inf).argmax()
    near = points[is_finite & (values > values[best] - MAX_JUDGED_DEPTH)]
    spread = np.where(np.ptp(near, axis=0) > 0, np.ptp(near, axis=0), np.abs(points[best])) / 10
    for candidate, draws in _generate_fits(log_density, points[best], spread, rng):
        actual = np.concatenate([log_density(draws), values])
        fitted = candidate.log_density(np.concatenate([draws, points]))  # type: ignore[misc]
        top = np.where(np.isfinite(actual), actual, -np.inf).argmax()
        actual, fitted = actual - actual[top], fitted - fitted[top]
        is_judged = (np.fmax(actual, fitted) > -MAX_JUDGED_DEPTH) & (fitted < np.inf) & ~np.isnan(actual)
        if is_judged.sum() > 2 and np.isclose(actual, fitted, MAX_RESIDUAL, MAX_RESIDUAL)[is_judged].all():
            return candidate
    return None


def _generate_fits(
    log_density: BatchLogDensity, centre: Array, spread: Array, rng: np.random.Generator
) -> Iterator[tuple[RecoveredDistribution, Array]]:
    """Each family that has valid fitted parameters, with draws from it."""
    count, starts = TEST_POINT_COUNT + 2 * centre.size, []
    if centre.ndim == 0 and centre > 0:
        starts = [(family, centre * rng.lognormal(0, 0.5, count)) for family in (GAMMA, INVERSE_GAMMA)]
        starts += [(BETA, rng.uniform(0.05, 0.95, count))] * bool(centre < 1)
    elif centre.ndim == 1 and centre.min() > 0 and np.isclose(centre.sum(), 1):
        starts = [(DIRICHLET, rng.dirichlet(np.full(len(centre), 3), count))]
    for family, points in starts:
        with suppress(ValueError):
            parameters = family.fit_parameters(points, log_density(points))
            distribution = family.freeze(*parameters.values())
            draws = distribution.rvs(TEST_POINT_COUNT, random_state=rng)
            evaluate = distribution.logpdf if centre.ndim == 0 else _build_dirichlet_density(distribution)
            yield RecoveredDistribution(family.name, parameters, evaluate), draws
    if centre.size <= MAX_NORMAL_DIMENSION:
        with suppress(ValueError):
            shape = (-1, *centre.shape)
            mean, covariance = fit_normal(lambda x: log_density(x.reshape(shape)), centre.ravel(), spread.ravel())
            normal = stats.multivariate_normal(mean, stats.Covariance.from_cholesky(np.linalg.cholesky(covariance)))
            name, parameters = "multivariate normal", {"mean": mean, "covariance": covariance}
            if centre.ndim == 0:
                name, parameters = "normal", {"mean": mean[0], "standard deviation": np.sqrt(covariance[0, 0])}
            recovered = RecoveredDistribution(
                name, parameters, lambda x: np.ravel(normal.logpdf(x.reshape(len(x), -1)))
            )
            yield recovered, normal.rvs(TEST_POINT_COUNT, random_state=rng).reshape(shape)


def _build_dirichlet_density(distribution: Any) -> BatchLogDensity:
    def compute_log_density(points: Array) -> Array:
        is_inside = (points > 0).all(axis=1) & np.isclose(points.sum(axis=1), 1, rtol=1e-10, atol=0)
        values = np.full(len(points), -np.inf)
        values[is_inside] = distribution.logpdf(points[is_inside].T)
        return values

    return compute_log_density
