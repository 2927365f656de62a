"""Detection of orthogonal columns, and the sufficient statistics of such data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analytic.orthogonal.two_normals import SpikeSlabPair, TwoNormals
from analytic.prior import Hyperparameters, get_hyperparameters
from analytic.reduction import compute_means, weight_rows
from slabspec.problem import Problem
from slabspec.support.arrays import Array

PROBE_COUNT = 16  # random vectors; they underestimate a norm tenfold with probability P(χ²_16 < 0.16) < 1e-13
MAX_CORRELATION_NORM = 1e-3
TOLERANCE_PER_TERM = 1e-10


@dataclass(frozen=True, eq=False)
class OrthogonalDesign:
    """Data whose columns, weighted, and centred if there is an intercept, are approximately orthogonal."""

    problem: Problem
    prior: Hyperparameters
    x_mean: Array
    y_mean: float
    norms: Array  # x_j'x_j, which replaces the paper's n
    beta_hat: Array  # β̂, the least-squares estimate
    rss: float  # its residual sum of squares
    correlation_norm: float  # the Frobenius norm of E, where I + E is the correlation matrix of the columns

    @property
    def row_count(self) -> int:
        """n, or n − 1 if there is an intercept."""
        return self.problem.n - self.problem.intercept

    @property
    def shape(self) -> float:
        """k = a + n/2."""
        return self.prior.a + self.row_count / 2

    @cached_property
    def unit(self) -> TwoNormals:
        """A1 at σ² = 1. Its means hold for every σ², and its variances are the L_jj."""
        return self.compute_conditional(1.0, self.problem.alpha)

    def compute_Q(self, gamma: Array) -> Array:
        """Q = RSS + Σ n β̂_j² / c_γj, for each row of booleans."""
        return self.rss + (1 / select_by_gamma(self.unit.c, gamma)) @ (self.norms * self.beta_hat**2)

    def compute_conditional(self, sigma2: Array | float, alpha: Array) -> TwoNormals:
        """A1 for every term."""
        return TwoNormals(self.beta_hat, self.norms, self.prior.tau[0], self.prior.tau[1], alpha, sigma2)

    def bound_error(self, posterior: TwoNormals) -> Array:
        """Bound the mean log-likelihood error from ignoring E: |E| E(|X(β − β̂)|² / σ²) / 2, and a g-prior's own."""
        squares = self.norms * self.beta_hat**2 / posterior.sigma2
        misfit = sum(w * (1 - 1 / c + squares / c**2) for w, c in zip(posterior.weights, posterior.c, strict=True))
        if self.prior.g is not None:  # E(|Xβ|² / g σ²)
            misfit = misfit + posterior.inclusion * (squares + 1) / posterior.c.slab
        return self.correlation_norm * np.sum(misfit, axis=-1) / 2

    def is_orthogonal(self, error_bound: float) -> bool:
        """Return whether `error_bound` is negligible, or E is within the rounding error of its sums."""
        n, p = self.problem.n, self.problem.p
        return error_bound <= TOLERANCE_PER_TERM * p or self.correlation_norm <= np.finfo(float).eps * np.sqrt(n * p)


def select_by_gamma(pair: SpikeSlabPair, gamma: Array) -> Array:
    """Select each term's spike or slab value according to γ."""
    return np.where(gamma, pair.slab, pair.spike)


def detect_orthogonal_design(problem: Problem) -> OrthogonalDesign | None:
    """Return the sufficient statistics, or None if the columns or their γ are dependent. The cost is O(np)."""
    if len(problem.group_names) < problem.p or not get_hyperparameters(problem).gamma.is_independent:
        return None
    x_mean, y_mean = compute_means(problem)
    if _estimate_correlation_norm(weight_rows(problem, problem.X[:, :4] - x_mean[:4])) > MAX_CORRELATION_NORM:
        return None  # a cheap early exit for most designs
    X = weight_rows(problem, problem.X - x_mean if problem.intercept else problem.X)
    y = weight_rows(problem, problem.y - y_mean)
    correlation_norm = _estimate_correlation_norm(X)
    if correlation_norm > MAX_CORRELATION_NORM:
        return None
    norms = np.einsum("ij,ij->j", X, X)
    beta_hat, residual = np.zeros(problem.p), y
    for _ in range(2):  # the second pass removes the error that E propagates from large coefficients
        beta_hat = beta_hat + residual @ X / np.where(norms > 0, norms, np.inf)
        residual = y - X @ beta_hat
    prior, rss = get_hyperparameters(problem), float(residual @ residual)
    rss = max(rss, np.finfo(float).eps ** 2 * float(y @ y))  # its rounding error; keeps log r finite when b = 0
    return OrthogonalDesign(problem, prior, x_mean, y_mean, norms, beta_hat, rss, correlation_norm)


def _estimate_correlation_norm(X: Array) -> float:
    """Estimate |E| from products with random vectors v, using E|Ev|² = |E|²."""
    lengths = np.sqrt(np.einsum("ij,ij->j", X, X))[:, None]
    probes = np.random.default_rng(0).standard_normal((X.shape[1], PROBE_COUNT)) * (lengths > 0)
    lengths[lengths == 0] = 1
    products = np.linalg.multi_dot([X.T, X, probes / lengths]) / lengths
    return float(np.linalg.norm(products - probes) / np.sqrt(PROBE_COUNT))
