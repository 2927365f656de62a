"""Summation of one block of models: the unit of work for threads, Dask workers and checkpoints."""

from typing import NamedTuple

import numpy as np

from analytic.enumeration.factorization import pack_lanes, unpack_bits
from analytic.enumeration.kernel import traversal
from analytic.enumeration.kernel.factors import RootModel
from analytic.simd.elementary import EXP_LIMIT
from analytic.simd.vector import LOG2_WIDTH, WIDTH, allocate_lanes
from slabspec.support.arrays import Array

BLOCK_DEPTH = 17  # levels traversed per lane; a block then takes tens of milliseconds
SUBTREE_DEPTH = 15  # the mass of each subtree of this depth is recorded, so that later queries can skip subtrees
LOG2_MAX_SUBTREES = 20
MAX_DIRECT_COLLINEARITY = 1e4  # the direct form loses about this factor in precision
MIN_EXCESS = -30.0  # of a lane's maximum log weight over its shift; keeps the lower limit of `exp` negligible


class BlockLayout(NamedTuple):
    """The partition of 2^f models into blocks and subtrees. It depends only on f, which fixes the summation order."""

    depth: int
    subtree_depth: int
    lane_count: int
    block_count: int

    @classmethod
    def from_term_count(cls, f: int) -> BlockLayout:
        subtree_depth = max(SUBTREE_DEPTH, f - LOG2_MAX_SUBTREES)
        depth = min(max(BLOCK_DEPTH, subtree_depth), max(f - LOG2_WIDTH, 0))
        lane_count = min(WIDTH, 1 << f)
        return cls(depth, min(subtree_depth, depth), lane_count, (1 << f - depth) // lane_count)


class SetMoments(NamedTuple):
    """The posterior moments given that the model is in some set, in kernel units: f groups, d coefficients."""

    log_mass: Array
    inclusion: Array  # (f,)
    sizes: Array  # (f + 1,)
    mean: Array  # (d + 1,): of σ², and then of β_1 … β_d
    sigma2_spread: Array  # the variance of E[σ² | γ]
    cov_factor: Array  # (d, d): R, where the covariance is R'R

    @classmethod
    def from_empty_set(cls, root: RootModel) -> SetMoments:
        """Return the identity element of `pool_moments`."""
        f, d = root.f, len(root.factor) - 1
        return cls(np.array(-np.inf), np.zeros(f), np.zeros(f + 1), np.zeros(d + 1), np.zeros(()), np.zeros((d, d)))


class PartialSum(NamedTuple):
    """The sum over the first `block_count` blocks."""

    block_count: int
    moments: SetMoments
    subtrees: Array  # (2, all subtrees): their log masses and maximum log weights


def pool_moments(parts: SetMoments) -> SetMoments:
    """Combine disjoint sets of models, given along the leading axis of `parts`, into their union."""
    largest = parts.log_mass.argmax()
    if parts.log_mass[largest] == -np.inf:
        return SetMoments(*(values[largest] for values in parts))
    weights = np.exp(parts.log_mass - parts.log_mass[largest])
    log_mass = parts.log_mass[largest] + np.log(weights.sum())
    weights /= weights.sum()
    mean = parts.mean[largest] + weights @ (parts.mean - parts.mean[largest])
    deviations = parts.mean - mean
    rows = np.sqrt(weights)[:, None, None] * np.concatenate([parts.cov_factor, deviations[:, None, 1:]], axis=1)
    cov_factor = np.linalg.qr(np.concatenate(rows), mode="r")
    sigma2_spread = weights @ (parts.sigma2_spread + deviations[:, 0] ** 2)
    return SetMoments(log_mass, weights @ parts.inclusion, weights @ parts.sizes, mean, sigma2_spread, cov_factor)


def sum_block(root: RootModel, block: int) -> tuple[SetMoments, Array]:
    """Return the block's moments, and the log mass and maximum log weight of each subtree as a (2, subtrees) array."""
    depth, subtree_depth, lane_count, block_count = BlockLayout.from_term_count(root.f)
    bitmasks = (block * lane_count + np.arange(lane_count)) << depth
    subtrees = allocate_lanes(2, 1 << depth - subtree_depth)
    direct = block_count > 1 and root.collinearity < MAX_DIRECT_COLLINEARITY  # one block does not justify compilation
    sum_models = traversal.sum_direct if direct else traversal.sum_square_root

    state = traversal.allocate_traversal(root, bitmasks, depth)
    possible_sizes = state.log_size_factors > -np.inf
    possible = possible_sizes.any(axis=0)
    if not possible[:lane_count].any():
        return SetMoments.from_empty_set(root), np.full((2, subtrees.shape[1] * lane_count), -np.inf)

    # Weights are relative to each lane's first model, with the factor of the lane's largest possible size. If the
    # largest weight is out of range, repeat relative to it.
    shift = np.where(possible, state.log_size_factors[possible_sizes.argmax(axis=0), np.arange(WIDTH)], 0)
    state.scalars[traversal.LOG_SHIFT] = shift
    sum_models(root, state, pack_lanes(bitmasks), depth, subtree_depth, subtrees)
    excess = np.where(possible, subtrees[1].max(axis=0) - state.scalars[traversal.LOG_SHIFT], 0)
    if not MIN_EXCESS < excess.min() <= excess.max() < EXP_LIMIT:
        state = traversal.allocate_traversal(root, bitmasks, depth)
        state.scalars[traversal.LOG_SHIFT] = shift + excess
        sum_models(root, state, pack_lanes(bitmasks), depth, subtree_depth, subtrees)

    subtrees[0] = np.where(subtrees[1] > -np.inf, state.scalars[traversal.LOG_SHIFT] + np.log(subtrees[0]), -np.inf)
    lanes = np.flatnonzero(possible[:lane_count])
    by_lane = _extract_lane_moments(root, state, bitmasks[lanes], lanes, direct)
    return pool_moments(by_lane), subtrees[:, :, :lane_count].transpose(0, 2, 1).reshape(2, -1)


def _extract_lane_moments(
    root: RootModel, state: traversal.Traversal, bitmasks: Array, lanes: Array, direct: bool
) -> SetMoments:
    f, size = root.f, len(root.factor)
    mass, moments = state.masses[0, lanes], np.moveaxis(state.moments[0, :size, :size], -1, 0)[lanes]
    inclusion = unpack_bits(bitmasks, f) + (state.slab_mass_by_term[root.level_ends[1:]][:, lanes] / mass).T
    sizes = np.zeros((len(bitmasks), f + 1))
    slab_counts = np.bitwise_count(bitmasks)[:, None] + np.arange(len(state.masses))[::-1]
    np.put_along_axis(sizes, slab_counts, (state.mass_by_spike_count[:, lanes] / mass).T, axis=1)
    mean_square = root.inflation**2 * state.scalars[traversal.RATE_SQUARES, lanes] / mass
    spread = mean_square - (moments[:, 0, 0] - root.inflation) ** 2
    upper = np.triu(moments[:, 1:, 1:])
    if direct:
        cov_factors = np.linalg.cholesky(upper, upper=True)
    else:
        cov_factors = np.sqrt(upper.diagonal(axis1=1, axis2=2)[..., None]) * (np.triu(upper, 1) + np.eye(size - 1))
    log_mass = state.scalars[traversal.LOG_SHIFT, lanes] + np.log(mass)
    return SetMoments(log_mass, inclusion, sizes, moments[:, 0], spread.clip(0), cov_factors)
