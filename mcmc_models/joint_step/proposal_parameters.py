"""The parameters of the proposal distributions. They affect the acceptance rate, and never the target.

A slab coefficient is a spike coefficient τ0 u plus an independent increment v. With u marginalized, the weight of a
model and the distribution of v involve only the slab's rows and columns of one matrix, `gram`.
"""

from typing import NamedTuple

import numpy as np

from mcmc_models.hyperparameters import Hyperparameters, center_data
from slabspec.problem import Problem
from slabspec.support.arrays import Array

UNCORRELATED_PARTNER_WEIGHT = (
    0.2  # the total that is added to a group's squared correlations, so that all can be swapped
)
MAX_UPDATE_ERROR = 1e-6  # in a log weight that is computed by Cholesky updates
CACHE_INDEX_BITS = 16
LOG_SIGMA2, INTERCEPT = -2, -1  # indices in the state vector


class WeightParameters(NamedTuple):
    """What the weight of a model depends on."""

    root: Array  # row j is column j of the triangular factor of `gram`
    gram: Array  # the posterior precision of v / `increment_scales`, bordered by y. Its first p diagonal elements are 1
    indicator_indices: Array
    column_log_weights: Array  # added for each column in the slab
    size_log_weights: Array
    determinant_power: float  # 0 where the determinants of the prior and the posterior cancel
    sigma2_shape: float  # of the conditional posterior of σ², or 0 if σ² is known
    known_sigma2: float
    is_ill_conditioned: bool


class MoveParameters(NamedTuple):
    """The moves between models."""

    partner_cdf: Array  # row i: the CDF of the free group that is flipped together with free group i
    size_cdf: Array  # of the prior on size if it has several modes, and otherwise empty
    hash_keys: Array  # the hash of a model is the exclusive or of the keys of its free groups


class ConditionalParameters(NamedTuple):
    """The distribution of the continuous variables, given a model."""

    spike_factor: Array  # [T C]: T u + C [v, −1] ~ N(0, σ² I), with T triangular
    increment_scales: Array
    tau: Array
    latent_scales: Array
    log_jacobians: Array  # 2 × p: of the map from u and the scaled v to a spike coefficient, and to a slab coefficient
    data_gram: Array  # of the weighted, centred [X y]
    means: Array  # of [X y], or zeros if there is no intercept
    q_shapes: Array
    intercept_precision: float  # in units of 1/σ²: the sum of the weights, or 0 if there is no intercept
    has_continuous_spike: bool


class ProposalParameters(NamedTuple):
    """The data and the prior, reduced to arrays whose size does not depend on n."""

    weights: WeightParameters
    moves: MoveParameters
    conditional: ConditionalParameters


def build_proposal_parameters(problem: Problem) -> ProposalParameters:
    """Reduce `problem` in O(n p² + p³) time."""
    p, prior, (data, means) = problem.p, Hyperparameters.from_problem(problem), center_data(problem)
    data[:, :p], means[:p] = prior.transform_design(data[:, :p]), prior.transform_design(means[:p])
    data = _compute_triangle(data)
    joint = _compute_triangle(np.block([[data[:, :p] * prior.tau[0], data], [np.eye(p), np.zeros((p, p + 1))]]))
    prior_root = np.diag(np.append((prior.tau[1] ** 2 - prior.tau[0] ** 2) ** -0.5, np.sqrt(2 * prior.b)))
    if prior.slab_factor is not None:
        prior_root[:p, :p] = prior.slab_factor
    root = _compute_triangle(np.vstack([joint[p:, p:], prior_root]))
    scales = 1 / _compute_column_norms(root)[:p]
    root[:, :p] *= scales
    gram = root.T @ root

    column_log_weights = np.log(_compute_column_norms(prior_root)[:p] * scales)
    column_log_weights[prior.select_free_groups(np.arange(p))] += prior.log_odds
    singular_values = np.linalg.svdvals(root / _compute_column_norms(root))
    weights = WeightParameters(
        root=root.T.copy(),
        gram=gram,
        indicator_indices=prior.indicator_indices,
        column_log_weights=column_log_weights,
        size_log_weights=prior.size_log_weights,
        determinant_power=float(prior.slab_factor is None),
        sigma2_shape=prior.a + (problem.n - problem.intercept) / 2 if prior.sigma2 is None else 0.0,
        known_sigma2=prior.sigma2 or 0.0,
        is_ill_conditioned=bool(
            np.finfo(float).eps * max(problem.n, gram[p, p] / (prior.sigma2 or np.inf))
            > MAX_UPDATE_ERROR * singular_values[-1] ** 2
        ),
    )
    total_weight = problem.n if problem.weights is None else problem.weights.sum()
    conditional = ConditionalParameters(
        spike_factor=joint[:p].copy(),
        increment_scales=scales,
        tau=prior.tau,
        latent_scales=prior.latent_scales,
        log_jacobians=np.log([prior.latent_scales[0], scales]),
        data_gram=data.T @ data,
        means=means,
        q_shapes=prior.q_shapes,
        intercept_precision=float(total_weight * problem.intercept),
        has_continuous_spike=bool(prior.tau[0].any()),
    )
    return ProposalParameters(weights, _build_move_parameters(prior, gram[:p, :p]), conditional)


def _build_move_parameters(prior: Hyperparameters, correlations: Array) -> MoveParameters:
    free_count = prior.free_count
    membership = np.eye(free_count + 2)[prior.indicator_indices, :free_count]
    affinity = membership.T @ correlations**2 @ membership * (1 - np.eye(free_count))
    cumulative = np.cumsum(affinity + UNCORRELATED_PARTNER_WEIGHT / max(free_count, 1), axis=1)

    size_cdf, sizes = np.empty(0), prior.size_probabilities
    if (
        sizes is not None
        and ((sizes < np.maximum.accumulate(sizes)) & (sizes < np.maximum.accumulate(sizes[::-1])[::-1])).any()
    ):
        size_cdf = np.cumsum(sizes)
        size_cdf /= size_cdf[-1]

    hash_keys = np.random.default_rng(0).integers(2**63, size=free_count)
    hash_keys[:CACHE_INDEX_BITS] = 2 ** np.arange(min(free_count, CACHE_INDEX_BITS))  # no collision in small problems
    return MoveParameters(cumulative / cumulative[:, -1:], size_cdf, hash_keys)


def _compute_triangle(matrix: Array) -> Array:
    """The square, upper triangular R of the QR factorization."""
    triangle = np.linalg.qr(matrix, mode="r")
    return np.ascontiguousarray(np.pad(triangle, [(0, matrix.shape[1] - len(triangle)), (0, 0)]))


def _compute_column_norms(matrix: Array) -> Array:
    """The norm of a zero column is replaced by 1."""
    norms = np.linalg.norm(matrix, axis=0)
    return np.where(norms > 0, norms, 1)
