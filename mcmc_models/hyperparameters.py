"""The prior in the units of the data. This is the only module of the package that reads the parts of a prior.

`analytic` converts the prior separately, so an error in either conversion makes the two sides disagree.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, gammaln, logit, xlogy

from slabspec import prior_parts as parts
from slabspec.problem import Problem
from slabspec.support.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The prior on p latent coefficients b, on the indicators γ of the f free groups, and on σ².

    β = `basis` @ b, with b_j replaced by 0 where it is in a point mass. There, b_j has the pseudo-prior N(0, σ² τ1²).
    """

    tau: Array  # 2 × p: b_j ~ N(0, σ² τ²_{γ_j}), with τ0 in row 0 and τ1 in row 1
    basis: Array | None = None  # upper triangular, with one block per whitened group. None is the identity
    slab_factor: Array | None = None  # F, if the slab is instead b_γ ~ N(0, σ² (F_γ'F_γ)⁻¹)

    alpha: Array  # per column
    indicator_indices: Array  # per column, the index of its indicator in [γ_1, …, γ_f, 0, 1]
    log_odds: Array  # per free group: log P(γ) = γ · log_odds + size_log_weights[Σγ] + constant
    size_log_weights: Array
    q_shapes: Array  # the Beta shapes of 1 − q in row 0 and of q in row 1, with f columns, one, or none
    s: float | None = None  # if each free group has its own q
    size_probabilities: Array | None = None  # if there is no q

    a: float = 0.0  # σ² ~ InverseGamma(a, b), where a = b = 0 is Jeffreys' prior
    b: float = 0.0
    sigma2: float | None = None  # σ² if it is known

    @classmethod
    def from_problem(cls, problem: Problem) -> Hyperparameters:
        """Convert a prior on standardised data: with mean squares v, τ_j becomes τ / √v_j and b becomes b v_y."""
        data = center_data(problem)[0]
        mean_squares = np.square(data).mean(axis=0) if problem.standardize else np.ones(problem.p + 1)
        return cls(
            **_convert_coefficient_prior(problem, data[:, :-1], np.sqrt(mean_squares[:-1])),
            **_convert_model_prior(problem),
            **_convert_noise_prior(problem, float(mean_squares[-1])),
        )

    @property
    def free_count(self) -> int:
        """f, the number of free groups."""
        return len(self.log_odds)

    @property
    def has_point_mass(self) -> bool:
        """Whether any τ0 is 0."""
        return not self.tau[0].all()

    @property
    def latent_scales(self) -> Array:
        """`tau`, with the scale of the pseudo-prior in place of each point mass."""
        return np.where(self.tau > 0, self.tau, self.tau[1])

    @property
    def coefficient_name(self) -> str:
        """The name of the random variable b."""
        return "beta_latent" if self.has_point_mass or self.basis is not None else "beta"

    @property
    def indicator_name(self) -> str:
        """The name of the random variable that holds the γ of the free groups."""
        return "gamma" if self.free_count == len(self.alpha) else "gamma_free"

    @property
    def q_name(self) -> str:
        """The name of the random variable that holds q."""
        return "q" if self.s is None or self.free_count == len(self.alpha) else "q_free"

    def select_free_groups(self, values: Array) -> Array:
        """One value per free group, from `values` per column."""
        return values[np.unique(self.indicator_indices, return_index=True)[1][: self.free_count]]

    def transform_design(self, X: Array) -> Array:
        """The design matrix of b."""
        return X if self.basis is None else X @ self.basis


def center_data(problem: Problem) -> tuple[Array, Array]:
    """[X y] minus its weighted means, with rows multiplied by √w, and those means. They are 0 without an intercept."""
    data = np.column_stack([problem.X, problem.y])
    means = np.average(data, axis=0, weights=problem.weights) * problem.intercept
    data -= means
    if problem.weights is not None:
        data *= np.sqrt(problem.weights)[:, None]
    return data, means


def _convert_coefficient_prior(problem: Problem, X: Array, scales: Array) -> dict[str, Any]:
    match problem.coefficient_prior:
        case parts.NormalSpikeSlab(tau0, tau1):
            is_whitened = problem.standardize and len(problem.group_names) < problem.p
            basis = _build_whitening_basis(X / scales, problem.group_indices) if is_whitened else None
            return {
                "tau": np.array([tau0, tau1]) / scales,
                "basis": None if basis is None else basis * scales / scales[:, None],
            }
        case parts.ZellnerSlab(g):
            factor = np.linalg.qr(np.vstack([X, np.zeros((problem.p, problem.p))]), mode="r") / np.sqrt(g)
            norms = np.linalg.norm(factor, axis=0)
            return {"tau": np.outer([0, 1], 1 / np.where(norms > 0, norms, 1)), "slab_factor": factor}


def _build_whitening_basis(X: Array, group_indices: Array) -> Array:
    """B, such that the columns of X B have mean square 1 and are orthogonal within each group."""
    basis = np.eye(X.shape[1])
    for group in np.flatnonzero(np.bincount(group_indices) > 1):
        columns = np.flatnonzero(group_indices == group)
        factor = np.linalg.qr(X[:, columns], mode="r") / np.sqrt(len(X))
        basis[np.ix_(columns, columns)] = solve_triangular(factor, np.eye(len(columns)))
    return basis


def _convert_model_prior(problem: Problem) -> dict[str, Any]:
    free, free_count = problem.free_indices, len(problem.free_groups)
    indices = free_count + (problem.alpha == 1)
    _, first_columns, indices[free] = np.unique(problem.group_indices[free], return_index=True, return_inverse=True)
    sizes = np.arange(free_count + 1)
    fields: dict[str, Any] = {"alpha": problem.alpha, "indicator_indices": indices}
    fields |= {"log_odds": np.zeros(free_count), "size_log_weights": np.zeros(free_count + 1)}
    match problem.model_prior:
        case parts.IndependentInclusion(s):
            alpha = problem.alpha[free[first_columns]]
            return fields | {"log_odds": logit(alpha), "q_shapes": s * np.array([1 - alpha, alpha]), "s": s}
        case parts.BetaBinomial(u, v):
            return fields | {"size_log_weights": betaln(u + sizes, v + sizes[::-1]), "q_shapes": np.array([[v], [u]])}
        case parts.SizePrior(probabilities):
            log_model_counts = gammaln(free_count + 1) - gammaln(sizes + 1) - gammaln(sizes[::-1] + 1)
            return fields | {
                "size_log_weights": xlogy(1, probabilities) - log_model_counts,
                "q_shapes": np.empty((2, 0)),
                "size_probabilities": probabilities,
            }


def _convert_noise_prior(problem: Problem, response_mean_square: float) -> dict[str, Any]:
    match problem.noise_prior:
        case parts.InverseGammaNoise(a, b):
            return {"a": a, "b": b * response_mean_square}
        case parts.JeffreysNoise():
            return {}
        case parts.KnownNoise(sigma2):
            return {"sigma2": sigma2}
