"""Appendix A: one coefficient of an orthogonal design, X'X = nI, with σ² known.

Every argument broadcasts, over terms or over a grid of α or β̂.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr, xlog1py, xlogy

from slabspec.errors import InputError
from slabspec.support.arrays import Array, as_readonly


class SpikeSlabPair(NamedTuple):
    """One value per component of the mixture: k = 0 and k = 1 in the paper."""

    spike: Array
    slab: Array


@dataclass(frozen=True, eq=False)
class TwoNormals:
    """A1:  β_j | y ~ (α w_1 / W) N(β̂_1, σ_1²) + ((1 − α) w_0 / W) N(β̂_0, σ_0²). `two_normal_posterior` builds it."""

    beta_hat: Array
    n: Array
    tau0: Array
    tau1: Array
    alpha: Array
    sigma2: Array | float

    @cached_property
    def c(self) -> SpikeSlabPair:
        """c_k = n τ_k² + 1."""
        return SpikeSlabPair(self.n * self.tau0**2 + 1, self.n * self.tau1**2 + 1)

    @property
    def log_w(self) -> SpikeSlabPair:
        """log w_k, where w_k = c_k^-½ exp(−n β̂² / (2 σ² c_k))."""
        return SpikeSlabPair(*(-np.log(c) / 2 - self.n * self.beta_hat**2 / (2 * c) / self.sigma2 for c in self.c))

    @property
    def log_evidence(self) -> Array:
        """log W, where W = α w_1 + (1 − α) w_0."""
        return compute_log_mixture(self.alpha, *self.log_w)

    @cached_property
    def means(self) -> SpikeSlabPair:
        """β̂_k = n τ_k² β̂ / c_k."""
        return SpikeSlabPair(*(self.n * ratio * self.beta_hat for ratio in self._variance_ratios))

    @cached_property
    def variances(self) -> SpikeSlabPair:
        """σ_k² = σ² τ_k² / c_k."""
        return SpikeSlabPair(*(self.sigma2 * ratio for ratio in self._variance_ratios))

    @property
    def mean_difference(self) -> Array:
        """β̂_1 − β̂_0, in the form of A14, which avoids cancellation."""
        return _compute_shrinkage_difference(self.n, self.tau0, self.tau1) * self.beta_hat

    @property
    def log_bayes_factor(self) -> Array:
        """log(w_1 / w_0), in the form of A7."""
        return self.n * self.beta_hat * self.mean_difference / 2 / self.sigma2 - np.log(self.c.slab / self.c.spike) / 2

    @cached_property
    def weights(self) -> SpikeSlabPair:
        """(1 − α) w_0 / W and α w_1 / W."""
        log_odds = logit(self.alpha) + self.log_bayes_factor
        return SpikeSlabPair(expit(-log_odds), expit(log_odds))

    @property
    def inclusion(self) -> Array:
        """P(γ_j = 1 | y) = α w_1 / W."""
        return self.weights.slab

    @property
    def mean(self) -> Array:
        """A10, with its misprint corrected:  E(β_j | y) = (α w_1 β̂_1 + (1 − α) w_0 β̂_0) / W."""
        return self.weights.spike * self.means.spike + self.weights.slab * self.means.slab

    @property
    def mean_slope(self) -> Array:
        """A11–A14:  dE(β_j | y)/dα = w_0 w_1 (β̂_1 − β̂_0) / W², which has the sign of β̂."""
        half = self.log_bayes_factor / 2
        with np.errstate(over="ignore"):  # at α = 0 the slope can overflow
            return self.mean_difference * np.exp(-2 * compute_log_mixture(self.alpha, -half, half))

    @property
    def var(self) -> Array:
        """A23:  Var(β_j | y) = (α w_1 σ_1² + (1 − α) w_0 σ_0²) / W + α (1 − α) w_1 w_0 (β̂_1 − β̂_0)² / W²."""
        spike, slab = self.weights
        return spike * self.variances.spike + slab * self.variances.slab + spike * slab * self.mean_difference**2

    @property
    def widest_alpha(self) -> Array:
        """The α in [0, 1] that maximises A23: the one that gives inclusion ½ + (σ_1² − σ_0²) / (2 (β̂_1 − β̂_0)²)."""
        inclusion, _ = maximize_variance(*self.variances, self.mean_difference)
        return expit(logit(inclusion) - self.log_bayes_factor)

    def pdf(self, x: ArrayLike) -> Array:
        """The density of β_j | y."""
        return np.add(*(w * np.exp(-((x - m) ** 2) / (2 * v)) / np.sqrt(2 * np.pi * v) for w, m, v in self._components))

    def cdf(self, x: ArrayLike) -> Array:
        """P(β_j ≤ x | y)."""
        return np.add(*(w * ndtr((x - m) / np.sqrt(v)) for w, m, v in self._components))

    @property
    def _variance_ratios(self) -> SpikeSlabPair:
        return SpikeSlabPair(self.tau0**2 / self.c.spike, self.tau1**2 / self.c.slab)

    @property
    def _components(self) -> list[tuple[Array, Array, Array]]:
        return list(zip(self.weights, self.means, self.variances, strict=True))


class DominanceThresholds(NamedTuple):
    """Lemma A.1's thresholds on β̂². `spike` can be negative: then no β̂ makes the spike dominate."""

    spike: Array
    slab: Array


def two_normal_posterior(
    beta_hat: ArrayLike, *, n: ArrayLike, tau0: ArrayLike, tau1: ArrayLike, alpha: ArrayLike, sigma2: ArrayLike = 1.0
) -> TwoNormals:
    """A1: the posterior of one coefficient, with its mean (A10), that mean's slope in α (A14) and its variance (A23).

    Args:
        beta_hat: β̂_j = x_j'y / n, the least-squares estimate.
        n: x_j'x_j, which is the number of rows in the paper.
        tau0: τ0, the spike standard deviation, in units of σ.
        tau1: τ1 > τ0, the slab standard deviation, in units of σ.
        alpha: α_j, the prior inclusion probability.
        sigma2: σ², the known variance of the noise.
    """
    return TwoNormals(**_validate_arguments(beta_hat=beta_hat, n=n, tau0=tau0, tau1=tau1, alpha=alpha, sigma2=sigma2))


def dominance_thresholds(
    low: ArrayLike, high: ArrayLike, *, n: ArrayLike, tau0: ArrayLike, tau1: ArrayLike, sigma2: ArrayLike = 1.0
) -> DominanceThresholds:
    """Lemma A.1: for every α in [low, high], the slab dominates if β̂² > `slab` (A2) and the spike if β̂² < `spike` (A3).

    In the paper, low is ε1 and high is 1 − ε2. The other arguments are those of `two_normal_posterior`.
    """
    arrays = _validate_arguments(low=low, high=high, n=n, tau0=tau0, tau1=tau1, sigma2=sigma2)
    low, high, n, tau0, tau1, sigma2 = arrays.values()
    if np.any(low > high):
        raise InputError("low must not exceed high. Swap them.")
    factor = sigma2 / n / _compute_shrinkage_difference(n, tau0, tau1)
    log_ratio = np.log1p(n * tau1**2) - np.log1p(n * tau0**2)
    return DominanceThresholds(spike=factor * (log_ratio - 2 * logit(high)), slab=factor * (log_ratio - 2 * logit(low)))


def monotonicity(a: ArrayLike, b: ArrayLike, c: ArrayLike, d: ArrayLike) -> Array:
    """Lemma A.2: g(α) = (aα + b) / (cα + d) increases (1), decreases (−1) or is constant (0): sign(ad − bc)."""
    a, b, c, d = _validate_arguments(a=a, b=b, c=c, d=d).values()
    if np.any((d < 0) | (c + d < 0) | ((c == 0) & (d == 0))):
        raise InputError("Lemma A.2 needs cα + d > 0 for every α in (0, 1). Check the signs of c and d.")
    return np.sign(a * d - b * c)


def mixture_variance(weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Array:
    """Lemma A.3, A16:  Σ w_i (σ_i² + μ_i²) − (Σ w_i μ_i)², with the components along the first axis.

    It is summed about the mean, where the printed form would cancel.
    """
    arrays = _validate_arguments(weights=weights, means=means, variances=variances)
    weights, means, variances = np.broadcast_arrays(*arrays.values())
    if weights.ndim == 0 or not np.allclose(weights.sum(axis=0), 1, rtol=0, atol=1e-9):
        raise InputError("weights must sum to 1 along their first axis. Divide them by their sum.")
    return np.sum(weights * (variances + (means - np.sum(weights * means, axis=0)) ** 2), axis=0)


def maximize_variance(var_a: Array, var_b: Array, mean_difference: Array) -> tuple[Array, Array]:
    """Maximise A23 over mixtures of two distributions with the given variances and difference of means.

    Returns the weight of the second distribution, and the variance.
    """
    inside = abs(var_b - var_a) < mean_difference**2
    weight = np.where(inside, 0.5 + (var_b - var_a) / (2 * np.where(inside, mean_difference**2, np.inf)), var_b > var_a)
    return weight, (1 - weight) * var_a + weight * var_b + weight * (1 - weight) * mean_difference**2


def compute_log_mixture(alpha: Array, log_spike: Array, log_slab: Array) -> Array:
    """log((1 − α) spike + α slab), where α may be 0 or 1."""
    return np.logaddexp(xlog1py(1, -alpha) + log_spike, xlogy(1, alpha) + log_slab)


def _compute_shrinkage_difference(n: Array, tau0: Array, tau1: Array) -> Array:
    """1/c_0 − 1/c_1 = (n τ1² − n τ0²) / (c_1 c_0), as in A7 and A14."""
    return n * (tau1 - tau0) * (tau1 + tau0) / (n * tau1**2 + 1) / (n * tau0**2 + 1)


def _validate_arguments(**arguments: ArrayLike) -> dict[str, Array]:
    """Convert the arguments to arrays, and raise InputError if one is outside the domain for its name."""
    try:
        arrays = {name: as_readonly(np.array(value, dtype=float)) for name, value in arguments.items()}
        np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except (TypeError, ValueError) as error:
        raise InputError(f"The arguments must be numbers, or arrays that broadcast together ({error}).") from None
    for name, array in arrays.items():
        requirement, valid = "finite", np.isfinite(array)
        if name in ("n", "tau0", "tau1", "sigma2", "variances"):
            requirement, valid = "positive and finite", valid & (array > 0)
        elif name in ("alpha", "low", "high", "weights"):
            requirement, valid = "in [0, 1]", (array >= 0) & (array <= 1)
        if not valid.all():
            raise InputError(f"{name} must be {requirement}, but {array[~valid][0]:g} was given.")
    if "tau0" in arrays and np.any(arrays["tau0"] >= arrays["tau1"]):
        raise InputError("The spike must be narrower than the slab. Lower tau0 or raise tau1.")
    return arrays
