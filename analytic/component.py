"""One component of the posterior mixture (B56), in the paper's notation and the user's units."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, xlog1py, xlogy

from analytic.prior import build_precision_factor, get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

LOG_2PI = math.log(2 * math.pi)


class Component:
    """The posterior given one model γ.

        D = diag(τ_γ^-2)    L = (X'X + D)^-1    μ = L X'y    Q = |y − Xμ|² + μ'Dμ    k = a + n/2    r = b + Q/2

    β | γ, y is t with 2k degrees of freedom, location μ and scale matrix (r/k) L (B18), and σ² | γ, y is
    InverseGamma(k, r). If σ² is known, β | γ, y is N(μ, σ² L). With an intercept, X and y are centred and n is n − 1.

    Other priors change little. Columns in a point mass are left out of X and D, and have zeros in μ and L. A g-prior
    has D = X'X / g, and a standardised group D_G = X_G'X_G / (n τ²). Weights multiply the rows of X and y by √w.

    Args:
        problem: The data and the prior.
        gamma: γ, one value per term: 1 for the slab and 0 for the spike.
    """

    def __init__(self, problem: Problem, gamma: ArrayLike) -> None:
        self.problem, self._prior, self._data = problem, get_hyperparameters(problem), get_reduced_data(problem)
        self.gamma = validate_models(gamma, problem.p, ndim=1)
        self.tau = self._prior.select_tau(self.gamma)
        self._active = active = np.flatnonzero(self.tau)  # the coefficients that are not in a point mass

        # μ solves the least-squares problem [X; D^½] β ≈ [y; 0]. Its QR factor contains L^-½, L^-½ μ and √Q.
        sqrt_D = build_precision_factor(problem, active, self.tau[active])
        prior_rows = np.column_stack([sqrt_D, np.zeros(len(active))])
        R = np.linalg.qr(np.vstack([self._data.triangle[:, [*active, -1]], prior_rows]), mode="r")
        self._precision_factor = R[:-1, :-1]
        self.location = as_readonly(self._solve_factor(R[:-1, -1]))
        self.Q = float(R[-1, -1] ** 2)
        self.shape = self._prior.a + self._data.row_count / 2
        self.rate = self._prior.b + self.Q / 2
        self.degrees_of_freedom = 2 * self.shape if self._prior.sigma2 is None else math.inf
        self._half_log_det_L = -float(np.log(np.abs(np.diag(self._precision_factor))).sum())
        self._half_log_det_D = float(np.log(np.abs(np.diag(sqrt_D))).sum())

    @cached_property
    def L(self) -> Array:
        """(X'X + D)^-1."""
        inverse_factor = self._solve_factor(np.eye(len(self._active)))
        return as_readonly(inverse_factor @ inverse_factor.T)

    @property
    def whitening_matrix(self) -> Array:
        """The triangular W with W'W = L^-1, so that W (β − μ) / σ is standard normal. It is 0 in a point mass."""
        matrix = np.zeros((self.problem.p, self.problem.p))
        matrix[np.ix_(self._active, self._active)] = self._precision_factor
        return matrix * np.sign(np.diag(matrix))[:, None]

    @property
    def scale_matrix(self) -> Array:
        """(r/k) L, as in B18, or σ² L if σ² is known."""
        return (self._prior.sigma2 or self.rate / self.shape) * self.L

    @property
    def scales(self) -> Array:
        """The scale of each coefficient's marginal t distribution, or its standard deviation if σ² is known."""
        return np.sqrt((self._prior.sigma2 or self.rate / self.shape) * self._L_diagonal)

    @property
    def cov(self) -> Array:
        """r L / (k − 1), or σ² L if σ² is known."""
        return compute_t_covariance(self.scale_matrix, self.degrees_of_freedom)

    @property
    def log_marginal_likelihood(self) -> float:
        """log m_γ = log p(y | γ), the weight in B56 without the prior of γ."""
        log_determinants = self._half_log_det_L + self._half_log_det_D
        return log_determinants + compute_log_marginal_from_fit(self.problem, self._data.row_count, self.Q)

    @property
    def log_weight(self) -> float:
        """log m_γ + log P(γ), which is −∞ for a model with prior probability 0."""
        if not is_admissible(self.problem, self.gamma):
            return -math.inf
        return self.log_marginal_likelihood + float(self._prior.gamma.compute_log_probability(self.gamma))

    def sample(self, rng: np.random.Generator) -> dict[str, Any]:
        """Draw beta once, with sigma2 and the intercept if the problem has them."""
        problem, data = self.problem, self._data
        sigma2 = self._prior.sigma2 or self.rate / rng.gamma(self.shape)
        deviation = self._solve_factor(rng.normal(size=len(self._active)))
        draw = {"beta": self.location + math.sqrt(sigma2) * deviation}
        if self._prior.sigma2 is None:
            draw["sigma2"] = np.asarray(sigma2)
        if problem.intercept:
            centre = data.y_mean - data.x_mean @ draw["beta"]
            draw["intercept"] = np.asarray(rng.normal(centre, math.sqrt(sigma2 / self._prior.weight_sum)))
        return draw

    def log_density(
        self, beta: ArrayLike, sigma2: float | None = None, intercept: float | None = None, q: ArrayLike | None = None
    ) -> float:
        """log p(β, σ², intercept, q | γ, y). Arguments that are None, and the q of forced terms, are marginalised.

        It is a density of the coefficients that are not in a point mass, and of one q per free group or the shared q.
        """
        problem, data, k, r = self.problem, self._data, self.shape, self.rate
        beta = _validate_per_term("beta", beta, problem.p)
        if intercept is not None and not problem.intercept:
            raise InputError("An intercept was given, but the problem has none. Omit it.")
        if sigma2 is not None and self._prior.sigma2 not in (None, sigma2):
            raise InputError(f"sigma2 is known to be {self._prior.sigma2:g}, but {sigma2:g} was given. Omit it.")
        if (sigma2 is not None and sigma2 <= 0) or beta[self.tau == 0].any():
            return -math.inf

        # Given σ², these are independent N(0, σ²).
        whitened, total = self._precision_factor @ (beta - self.location)[self._active], -self._half_log_det_L
        if intercept is not None:
            precision = self._prior.weight_sum
            whitened = np.append(whitened, math.sqrt(precision) * (intercept - data.y_mean + data.x_mean @ beta))
            total += math.log(precision) / 2
        half_count, half_square = len(whitened) / 2, float(whitened @ whitened) / 2

        if variance := self._prior.sigma2 or sigma2:
            total -= half_count * (LOG_2PI + math.log(variance)) + half_square / variance
            if self._prior.sigma2 is None:
                total += k * math.log(r / variance) - math.lgamma(k) - math.log(variance) - r / variance
        else:
            total += math.lgamma(k + half_count) - math.lgamma(k) - half_count * (LOG_2PI + math.log(r))
            total -= (k + half_count) * math.log1p(half_square / r)
        return total if q is None else total + self._compute_q_log_density(q)

    @cached_property
    def _L_diagonal(self) -> Array:
        return np.diag(self.L)

    def _solve_factor(self, values: Array) -> Array:
        """Return L^½ `values`, with a row of zeros for each coefficient in a point mass."""
        solution = np.zeros((self.problem.p, *values.shape[1:]))
        solution[self._active] = np.linalg.solve(self._precision_factor, values)
        return solution

    def _compute_q_log_density(self, values: ArrayLike) -> float:
        prior, q = self._prior.gamma, np.asarray(values, dtype=float)
        if prior.q_shapes is None:
            raise InputError("q was given, but a problem with size_prior has none. Omit it.")
        if prior.is_independent:
            q = _validate_per_term("q", q, self.problem.p)[prior.columns]
        elif q.ndim:
            raise InputError(f"With beta_binomial, q is one number for all terms, but its shape is {q.shape}.")
        first, second = prior.compute_q_shapes(self.gamma)
        if ((q < 0) | (q > 1)).any():
            return -math.inf
        return float((xlogy(first - 1, q) + xlog1py(second - 1, -q) - betaln(first, second)).sum())


def compute_log_marginal_from_fit(problem: Problem, row_count: int, Q: float) -> float:
    """log m_γ without determinants: −(n/2) log 2π + a log b − lgamma(a) + lgamma(k) − k log r, n = `row_count`."""
    prior = get_hyperparameters(problem)
    a, b, sigma2 = prior.a, prior.b, prior.sigma2
    total = (prior.log_weight_product - row_count * LOG_2PI - problem.intercept * math.log(prior.weight_sum)) / 2
    if sigma2 is not None:
        return total - row_count / 2 * math.log(sigma2) - Q / (2 * sigma2)
    if not prior.is_proper:  # p(σ²) = 1 / σ² has no normalising constant a log b − lgamma(a)
        return total + math.lgamma(row_count / 2) - row_count / 2 * math.log(Q / 2)
    # Arranged so that nothing cancels when a is large.
    log_gamma_ratio = math.lgamma(row_count / 2) - float(betaln(a, row_count / 2))
    return total + log_gamma_ratio - a * math.log1p(Q / (2 * b)) - row_count / 2 * math.log(b + Q / 2)


def is_admissible(problem: Problem, gamma: Array) -> Array:
    """Return whether each row of booleans respects the forced terms, and is constant within each group."""
    return (gamma == expand_gamma(problem, gamma[..., get_hyperparameters(problem).gamma.columns])).all(axis=-1)


def expand_gamma(problem: Problem, free_gamma: Array) -> Array:
    """Convert rows with one γ per free group to rows of p booleans."""
    return expand_free_groups(problem, free_gamma) == 1


def expand_free_groups(problem: Problem, values: Array) -> Array:
    """Convert the last axis of `values` from free groups to columns. A forced column receives its α."""
    by_column = np.tile(problem.alpha.astype(values.dtype), (*values.shape[:-1], 1))
    groups = problem.group_indices[problem.free_indices]
    by_column[..., problem.free_indices] = values[..., np.searchsorted(problem.free_groups, groups)]
    return by_column


def compute_t_covariance(scale_matrix: Array, degrees_of_freedom: float) -> Array:
    """Return the covariance of a t distribution. With ν ≤ 2, variances are infinite and covariances NaN."""
    if degrees_of_freedom > 2:
        return scale_matrix / (1 - 2 / degrees_of_freedom)
    varies = np.diag(scale_matrix) > 0  # False in a point mass
    return np.where(np.outer(varies, varies), np.where(np.eye(len(varies), dtype=bool), np.inf, np.nan), 0)


def validate_models(gamma: ArrayLike, p: int, ndim: int) -> Array:
    """Validate `gamma` as one model (`ndim` = 1) or one model per row (`ndim` = 2), and convert it to booleans."""
    models = np.asarray(gamma)
    if models.ndim != ndim or models.shape[-1] != p:
        raise InputError(f"gamma must have shape {'(p,)' if ndim == 1 else '(m, p)'}, p = {p}, not {models.shape}.")
    if not ((models == 0) | (models == 1)).all():
        raise InputError("gamma must contain only 0 (spike) and 1 (slab).")
    return as_readonly(models.astype(bool))


def _validate_per_term(name: str, values: ArrayLike, p: int) -> Array:
    if np.shape(values) != (p,):
        raise InputError(f"{name} must have one value for each of the {p} terms, but its shape is {np.shape(values)}.")
    return np.asarray(values, dtype=float)
