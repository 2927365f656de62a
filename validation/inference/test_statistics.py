"""Test statistics: functions of a draw whose exact mean is known.

Rare visits to the slab dominate raw moments, so most statistics are bounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.special import ndtr, ndtri

from slabspec.support.arrays import Array
from validation.inference.thresholds import align_thresholds

KNOT_LEVELS = ndtr(np.linspace(-3, 3, 49))
QUANTILE_LEVELS = (0.01, 0.1, 0.5, 0.9, 0.99)
DRAWS_PER_KURTOSIS = 100  # the average of a raw moment is treated as normal from this many draws per unit of kurtosis
MAX_Z_SCORE = 1e30  # keeps the fourth power finite
MIN_SCORE_SD = 0.1  # below this, a variable is constant in over 99.8% of the draws
MAX_RELATIVE_ROUNDING_ERROR = 0.5  # in standard deviations


class Distribution(Protocol):
    """A univariate distribution with the interface of SciPy's frozen distributions."""

    def pdf(self, x: Any, /) -> Any: ...
    def cdf(self, x: Any, /) -> Any: ...
    def ppf(self, level: Any, /) -> Any: ...


@dataclass(frozen=True)
class ExactMoments:
    """Exact moments of a distribution. Infinite or NaN where they do not exist or are unknown."""

    mean: float = np.nan
    var: float = np.nan
    kurtosis: float = np.nan  # 3 for a normal distribution


@dataclass(frozen=True)
class Statistic:
    """A function's value at each draw, with its exact mean and variance.

    Args:
        name: Display text.
        family: Its kind, as in `Check`.
        values: Shaped (chain, draw). Booleans get an exact binomial test, and integers count as visits to states.
        mean: The exact mean.
        var: The exact variance, or 0 to use the sample variance.
        tolerance: A bound on the error of `mean`.
        mean_var: The variance of `mean`, where that is an average over exact draws.
        variables: The scalar variable that it concerns, if there is only one.
        is_primary: Whether it determines a stated detectable error, and so gets a larger part of the error rate.
    """

    name: str
    family: str
    values: Array
    mean: float
    var: float
    tolerance: float = 0.0
    mean_var: float = 0.0
    variables: tuple[str, ...] = ()
    is_primary: bool = False

    @classmethod
    def from_reference(cls, name: str, family: str, values: Array, reference_values: Array) -> Statistic:
        """A statistic whose mean is estimated from its values at independent exact draws."""
        var = reference_values.var()
        return cls(name, family, values, reference_values.mean(), var, mean_var=var / reference_values.size)


def build_event_statistic(
    name: str, family: str, occurred: Array, probability: float, tolerance: float = 0.0
) -> Statistic:
    """The statistic of an event with a known probability."""
    probability = float(np.clip(probability, 0, 1))
    return Statistic(name, family, occurred.astype(bool), probability, probability * (1 - probability), tolerance)


class NormalScores:
    """Φ⁻¹(F(x)), clipped near ±3, as a step function of x.

    The probability of each step is a difference of F at the knots. So the moments of the scores are exact for a
    discrete distribution, an approximate `ppf` or rounded draws, and F is evaluated only at the knots.
    """

    def __init__(self, distribution: Distribution, knots: Array | None = None) -> None:
        self.knots = np.unique(distribution.ppf(KNOT_LEVELS)) if knots is None else knots
        self.levels = np.maximum.accumulate(np.clip(distribution.cdf(self.knots), 0, 1))
        self.cdf_error = float(getattr(distribution, "cdf_error", 0))
        edges = np.concatenate([[0], self.levels, [1]])
        self.probabilities = np.diff(edges)
        self.steps = ndtri(np.clip((edges[:-1] + edges[1:]) / 2, KNOT_LEVELS[0] / 2, 1 - KNOT_LEVELS[0] / 2))

    def __call__(self, x: Array) -> Array:
        return self.steps[np.searchsorted(self.knots, x)]

    def build_power_statistic(self, name: str, family: str, scores: Array, exponent: int) -> Statistic:
        """A power of the scores. An error ε in F moves its mean by at most ε times its total variation."""
        steps = self.steps**exponent
        mean = self.probabilities @ steps
        tolerance = self.cdf_error * np.abs(np.diff(steps)).sum()
        return Statistic(name, family, scores**exponent, mean, self.probabilities @ (steps - mean) ** 2, tolerance)


@dataclass(frozen=True)
class ScalarVariable:
    """One scalar variable: its draws, shaped (chain, draw), and its claimed marginal distribution."""

    name: str
    values: Array
    distribution: Distribution
    moments: ExactMoments
    rounding_error: Array  # the half-width of each stored value's rounding interval

    @classmethod
    def from_draws(
        cls,
        name: str,
        values: Array,
        distribution: Distribution,
        moments: ExactMoments,
        rounding_error: Array | float = 0.0,
    ) -> ScalarVariable:
        """Make `values` contiguous, and give `rounding_error` their shape."""
        half_widths = np.broadcast_to(rounding_error, values.shape)
        return cls(name, np.ascontiguousarray(values), distribution, moments, half_widths)

    @cached_property
    def score_function(self) -> NormalScores:
        knots = align_thresholds(self.distribution.ppf(KNOT_LEVELS), self.values, self.rounding_error)
        return NormalScores(self.distribution, knots)

    @cached_property
    def scores(self) -> Array:
        return self.score_function(self.values)

    @cached_property
    def z_scores(self) -> Array:
        """The draws, standardised by the exact mean and variance."""
        with np.errstate(over="ignore"):
            return ((self.values - self.moments.mean) / np.sqrt(self.moments.var)).clip(-MAX_Z_SCORE, MAX_Z_SCORE)

    @cached_property
    def relative_rounding_error(self) -> float:
        """The mean half-width of the rounding intervals, in standard deviations."""
        if not (half_width := float(self.rounding_error.mean())):
            return 0.0
        lower, upper = self.distribution.ppf(ndtr([-1, 1]))
        sd = np.sqrt(self.moments.var) if np.isfinite(self.moments.var) else (upper - lower) / 2
        return half_width / float(sd) if sd else 0.0

    @property
    def is_coarsely_rounded(self) -> bool:
        return self.relative_rounding_error > MAX_RELATIVE_ROUNDING_ERROR

    @cached_property
    def score_sd(self) -> float:
        """The exact standard deviation of the normal scores: near 1, or less where one value holds much of the mass."""
        return float(np.sqrt(self.score_function.build_power_statistic("", "", self.scores, 1).var))

    @property
    def is_shift_testable(self) -> bool:
        return self.score_sd > MIN_SCORE_SD and not self.is_coarsely_rounded

    @property
    def has_testable_moments(self) -> bool:
        """Whether the sample mean and variance are near normal."""
        return self.moments.kurtosis * DRAWS_PER_KURTOSIS <= self.values.size and not self.is_coarsely_rounded

    def compute_tail_masses(self, flat_indices: Array) -> Array:
        """P(X ≤ x) (row 0) and P(X ≥ x) (row 1) for the given draws x, each including x's rounding interval."""
        values, half_widths = self.values.flat[flat_indices], self.rounding_error.flat[flat_indices]
        with np.errstate(all="ignore"):
            lower_masses = self.distribution.cdf(np.nextafter(values + half_widths, np.inf))
            upper_masses = 1 - self.distribution.cdf(np.nextafter(values - half_widths, -np.inf))
        return np.clip([lower_masses, upper_masses], 0, 1)

    def build_spread_statistic(self) -> Statistic:
        """The squared normal score."""
        return self.score_function.build_power_statistic(f"spread of {self.name}", "spread", self.scores, 2)

    def build_statistics(self) -> Iterator[Statistic]:
        """Location, spread, quantiles and, where they are testable, the raw mean and variance."""
        function = self.score_function
        statistics = [
            function.build_power_statistic(f"location of {self.name}", "location", self.scores, 1),
            self.build_spread_statistic(),
        ]
        for index in np.unique([np.abs(function.levels - level).argmin() for level in QUANTILE_LEVELS]):
            knot, level = function.knots[index], function.levels[index]
            name = f"probability that {self.name} ≤ {knot:.6g}"
            statistics.append(build_event_statistic(name, "quantile", self.values <= knot, level, function.cdf_error))
        if self.has_testable_moments:
            mean, var, kurtosis = self.moments.mean, self.moments.var, self.moments.kurtosis
            clipped = mean + np.sqrt(var) * self.z_scores
            tolerance = self.bound_product_rounding_error(self)
            statistics += [
                Statistic(f"mean of {self.name}", "mean", clipped, mean, var, self.rounding_error.mean()),
                Statistic(
                    f"relative variance of {self.name}", "variance", self.z_scores**2, 1, kurtosis - 1, tolerance
                ),
            ]
        return (replace(statistic, variables=(self.name,)) for statistic in statistics)

    def bound_product_rounding_error(self, other: ScalarVariable) -> float:
        """A bound, by Cauchy–Schwarz, on how far rounding moves the mean product of the two variables' z-scores."""
        first, second = (np.sqrt(np.mean(s.rounding_error**2) / s.moments.var) for s in (self, other))
        return float(first + second + first * second)
