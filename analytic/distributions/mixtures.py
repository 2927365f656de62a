"""Marginal posteriors: mixtures of t, normal, inverse-gamma or beta distributions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from analytic.distributions import tables
from slabspec.errors import InputError
from slabspec.support.arrays import Array

NEGLIGIBLE_MASS = 1e-14  # components with less total weight are omitted from densities and CDFs


class Marginal(Protocol):
    """A univariate distribution with vectorised methods. Moments that do not exist are ∞."""

    @property
    def mean(self) -> float: ...
    @property
    def var(self) -> float: ...
    @property
    def cdf_error(self) -> float:
        """0 if the CDF is accurate to 1e-9, and otherwise a bound on its error."""

    @property
    def atom(self) -> float:
        """The probability of exactly 0. `cdf` includes it, and `pdf` is the density of the rest."""

    def pdf(self, x: ArrayLike) -> Array: ...
    def cdf(self, x: ArrayLike) -> Array: ...
    def ppf(self, level: ArrayLike) -> Array: ...


class _Mixture:
    """Σ w_i F((x − location_i) / scale_i), for a tabulated standardised CDF F."""

    cdf_error = atom = 0.0

    def __init__(self, table: Array, weights: Array, locations: Array, scales: Array) -> None:
        self._table = table
        self._weights, self._locations, self._scales = np.broadcast_arrays(weights / np.sum(weights), locations, scales)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(mean={self.mean:.6g}, sd={math.sqrt(self.var):.6g})"

    def mark_approximate(self, cdf_error: float, mean: float, var: float) -> Self:
        """Record the CDF error bound, and the exact moments, of the larger mixture that this one approximates."""
        self.cdf_error, self.mean, self.var, self.kurtosis = cdf_error, mean, var, self.kurtosis
        return self

    @cached_property
    def mean(self) -> float:
        means = self._compute_component_moments()[0]
        return float(self._weights @ means) if np.isfinite(means).all() else math.inf

    @cached_property
    def var(self) -> float:
        means, variances, _, _ = self._compute_component_moments()
        return float(self._weights @ (variances + (means - self.mean) ** 2)) if np.isfinite(variances).all() else np.inf

    @cached_property
    def kurtosis(self) -> float:
        """The standardised fourth central moment: 3 for a normal distribution. An approximate mixture estimates it."""
        means, variances, skewness, kurtosis = self._compute_component_moments()
        if math.isinf(kurtosis) or self.var == 0:
            return math.inf
        z, sd = (means - self.mean) / math.sqrt(self.var), np.sqrt(variances / self.var)
        z, sd = self._weights**0.25 * [z, sd]  # weighted first, since a rare component's z⁴ alone can overflow
        return float(np.sum(z**4 + 6 * (z * sd) ** 2 + 4 * skewness * z * sd**3 + kurtosis * sd**4))

    def pdf(self, x: ArrayLike) -> Array:
        return self._evaluate_cdf_and_pdf(x)[1]

    def cdf(self, x: ArrayLike) -> Array:
        return np.clip(self._evaluate_cdf_and_pdf(x)[0], 0, 1)

    def ppf(self, level: ArrayLike) -> Array:
        levels = validate_levels(level)
        inside = (levels > 0) & (levels < 1)
        ascending, indices = np.unique(levels[inside], return_inverse=True)
        solutions, centre = np.empty_like(ascending), float(self._weights @ self._locations)
        initial_step = float(self._weights @ (self._scales + np.abs(self._locations - centre)))
        tables.invert_mixture_cdf(self._table, self._components, ascending, centre, initial_step, solutions)
        quantiles = np.where(levels > 0, np.inf, -np.inf)
        quantiles[inside] = solutions[indices]
        return quantiles[()]

    def _compute_component_moments(self) -> tuple[Array, Array, float, float]:
        """Return each component's mean and variance, and their common skewness and kurtosis."""
        raise NotImplementedError

    @cached_property
    def _components(self) -> Array:
        kept = self._weights > NEGLIGIBLE_MASS / len(self._weights)
        return np.column_stack([self._weights[kept], self._locations[kept], 1 / self._scales[kept]])

    def _evaluate_cdf_and_pdf(self, x: ArrayLike) -> Array:
        points = np.array(x, dtype=float, order="C")
        out = np.empty((2, points.size))
        tables.evaluate_mixture(self._table, self._components, points.ravel(), out)
        return np.where(np.isnan(points), np.nan, out.reshape(2, *points.shape))


class StudentMixture(_Mixture):
    """Σ w_i t(ν, location_i, scale_i): the posterior of a linear function of β (B56). Normal if ν = ∞."""

    def __init__(self, weights: Array, locations: Array, scales: Array, nu: float = math.inf) -> None:
        super().__init__(tables.build_student_table(nu), weights, locations, scales)
        self._nu = nu

    @cached_property
    def log_weights(self) -> Array:
        """The logs of the weights. Assign them where weights underflow, since those components can dominate a tail."""
        return _compute_log(self._weights)

    def logpdf(self, x: float) -> float:
        """The log density at one point, from every component and without a table, so that it holds in the tails."""
        nu, kept = self._nu, self._scales > 0
        squares = ((x - self._locations[kept]) / self._scales[kept]) ** 2
        if math.isinf(nu):
            log_densities = -(squares + math.log(2 * math.pi)) / 2
        else:
            log_densities = -special.betaln(0.5, nu / 2) - math.log(nu) / 2 - (nu + 1) / 2 * np.log1p(squares / nu)
        return float(special.logsumexp(log_densities + self.log_weights[kept] - np.log(self._scales[kept])))

    def _compute_component_moments(self) -> tuple[Array, Array, float, float]:
        nu = self._nu
        variances = self._scales**2 / (1 - 2 / nu) if nu > 2 else np.where(self._scales > 0, math.inf, 0)
        return self._locations, variances, 0.0, 3 + 6 / (nu - 4) if nu > 4 else math.inf


class ZeroInflatedMixture(StudentMixture):
    """A `StudentMixture` with an atom at 0, which consists of the components whose location and scale are 0."""

    def __init__(self, weights: Array, locations: Array, scales: Array, nu: float = math.inf) -> None:
        super().__init__(weights, locations, scales, nu)
        kept = (self._scales > 0) & (self._weights > 0)
        self._slab_mass = float(self._weights[kept].sum())
        self.atom = min(float(self._weights[~kept].sum()), 1.0)
        parts = (self._weights[kept], self._locations[kept], self._scales[kept]) if kept.any() else np.ones((3, 1))
        self._slab = StudentMixture(parts[0], parts[1], parts[2], nu)

    def pdf(self, x: ArrayLike) -> Array:
        return self._slab_mass * self._slab.pdf(x)

    def cdf(self, x: ArrayLike) -> Array:
        return np.minimum(self._slab_mass * self._slab.cdf(x) + self.atom * np.greater_equal(x, 0), 1)

    def ppf(self, level: ArrayLike) -> Array:
        levels, mass, negative_fraction = validate_levels(level), self._slab_mass, self._slab.cdf(0)
        negative, positive = levels < mass * negative_fraction, 1 - levels < mass * (1 - negative_fraction)
        quantiles = np.zeros(levels.shape)
        quantiles[negative] = np.minimum(self._slab.ppf(levels[negative] / mass), 0)
        quantiles[positive] = np.maximum(self._slab.ppf(1 - (1 - levels[positive]) / mass), 0)
        return quantiles[()]


def build_coefficient_marginal(weights: Array, locations: Array, scales: Array, nu: float = math.inf) -> StudentMixture:
    """Build a mixture of t distributions, with an atom at 0 if one of `scales` is 0."""
    return (StudentMixture if np.all(scales) else ZeroInflatedMixture)(weights, locations, scales, nu)


class InverseGammaMixture(_Mixture):
    """Σ w_i InverseGamma(k, r_i): the posterior of σ². It is evaluated as a location mixture in log σ²."""

    def __init__(self, weights: Array, k: float, rates: Array) -> None:
        super().__init__(tables.build_log_inverse_gamma_table(k), weights, np.log(rates / k), np.array(k**-0.5))
        self._k, self._rates = k, rates

    def pdf(self, x: ArrayLike) -> Array:
        return super().pdf(_compute_log(x)) / np.where(np.less_equal(x, 0), np.inf, x)

    def cdf(self, x: ArrayLike) -> Array:
        return super().cdf(_compute_log(x))

    def ppf(self, level: ArrayLike) -> Array:
        return np.exp(super().ppf(level))

    def _compute_component_moments(self) -> tuple[Array, Array, float, float]:
        k = self._k
        means = self._rates * (1 / (k - 1) if k > 1 else math.inf)
        variances = means**2 * (1 / (k - 2) if k > 2 else math.inf)
        if k <= 4:
            return means, variances, math.inf, math.inf
        return means, variances, 4 * math.sqrt(k - 2) / (k - 3), 3 + (30 * k - 66) / ((k - 3) * (k - 4))


@dataclass(frozen=True, eq=False)
class BetaMixture:
    """Σ w_i Beta(a_i, b_i): the posterior of q_j, with one component per value of γ_j."""

    weights: Array
    a: Array
    b: Array
    cdf_error = atom = 0.0

    @property
    def mean(self) -> float:
        return float(self.weights @ (self.a / (self.a + self.b)))

    @property
    def var(self) -> float:
        total = self.a + self.b
        within = self.a * self.b / (total**2 * (total + 1))
        return float(self.weights @ (within + (self.a / total - self.mean) ** 2))

    def pdf(self, x: ArrayLike) -> Array:
        positive = self.weights > 0
        q, a, b = np.clip(x, 0, 1)[..., None], self.a[positive], self.b[positive]
        densities = np.exp(special.xlogy(a - 1, q) + special.xlog1py(b - 1, -q) - special.betaln(a, b))
        return np.where(np.less(x, 0) | np.greater(x, 1), 0, densities @ self.weights[positive])[()]

    def cdf(self, x: ArrayLike) -> Array:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1)[..., None]) @ self.weights

    def ppf(self, level: ArrayLike) -> Array:
        """Bisect on the bit pattern of the quantile, which keeps full relative precision near 0."""
        levels = validate_levels(level)
        below = np.zeros(levels.shape, dtype=np.int64)
        for bit in range(61, -1, -1):
            candidate = below | 1 << bit
            below = np.where(self.cdf(candidate.view(float)) < levels, candidate, below)
        return np.where(levels % 1 == 0, levels, np.minimum((below + 1).view(float), 1))[()]


@dataclass(frozen=True)
class PointMass:
    """A degenerate distribution: the posterior of q_j for a forced term."""

    mean: float
    var = 0.0
    cdf_error = 0.0

    @property
    def atom(self) -> float:
        return float(self.mean == 0)

    def pdf(self, x: ArrayLike) -> Array:
        return np.where(np.equal(x, self.mean), np.inf, 0.0)[()]

    def cdf(self, x: ArrayLike) -> Array:
        return np.heaviside(np.subtract(x, self.mean), 1)

    def ppf(self, level: ArrayLike) -> Array:
        return np.full_like(validate_levels(level), self.mean)[()]


def validate_levels(level: ArrayLike) -> Array:
    """Convert `level` to an array, and raise InputError unless it is in [0, 1]."""
    levels = np.asarray(level, dtype=float)
    if (outside := ~((levels >= 0) & (levels <= 1))).any():
        raise InputError(f"A quantile's level must lie in [0, 1], but {levels[outside][0]:g} was given.")
    return levels


def _compute_log(x: ArrayLike) -> Array:
    """log x, which is −∞ for x ≤ 0."""
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0))
