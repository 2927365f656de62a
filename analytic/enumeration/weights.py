"""Queries on model probabilities: top models, inclusion odds, pairwise inclusion, and quantiles for sampling.

Up to 2^16 models, all probabilities are stored. Beyond that only the mass of each subtree is, and a query traverses
the relevant subtrees again.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
from scipy.special import log_softmax, logit, logsumexp

from analytic.distributions.mixtures import NEGLIGIBLE_MASS
from analytic.enumeration.blocks import BlockLayout, PartialSum
from analytic.enumeration.executor import TaskExecutor
from analytic.enumeration.factorization import ModelTree, pack_lanes, split_batches, unpack_bits
from analytic.enumeration.kernel import traversal
from analytic.enumeration.kernel.factors import RootModel
from analytic.simd import vector
from slabspec.support.arrays import Array

MAX_DENSE_TERMS = 16
SUBTREES_PER_TASK = 8 * vector.WIDTH
DRAWS_PER_TASK = 1 << 17  # 2 MB to send to a worker
RELIABLE_PIP_RANGE = 1e-200, 1 - 1e-5  # within it, the summed PIP gives the log odds to about 1e-9


class DenseWeights:
    """The probabilities of all models, held in memory."""

    def __init__(self, tree: ModelTree) -> None:
        self.tree, self.bitmasks = tree, np.arange(1 << tree.f)

    @cached_property
    def log_probabilities(self) -> Array:
        return log_softmax(self.tree.tabulate_conditionals(self.bitmasks).log_weight)

    @cached_property
    def probabilities(self) -> Array:
        return np.exp(self.log_probabilities)

    def find_top_models(self, count: int) -> tuple[Array, Array]:
        """Return the bitmasks and log probabilities of the `count` most probable models."""
        bitmasks = np.argsort(-self.log_probabilities, kind="stable")[:count]
        return bitmasks, self.log_probabilities[bitmasks]

    def compute_log_odds(self) -> Array:
        """log P(γ_i = 1 | y) − log P(γ_i = 0 | y) for each bit."""
        spike, slab = _sum_by_bit(self.bitmasks, self.log_probabilities, self.tree.f)
        return slab - spike

    def compute_pairwise_inclusion(self) -> Array:
        """P(γ_i = γ_j = 1 | y) for each pair of bits."""
        gamma = unpack_bits(self.bitmasks, self.tree.f)
        return gamma.T * self.probabilities @ gamma

    def find_quantiles(self, levels: Array) -> Array:
        """Return the quantiles of the model bitmask at ascending `levels` in [0, 1)."""
        return _locate_levels(self.probabilities, levels)[0]


@dataclass(frozen=True, eq=False)
class SubtreeWeights:
    """The interface of `DenseWeights`, in memory that does not grow with the number of models."""

    tree: ModelTree
    total: PartialSum
    executor: TaskExecutor

    def find_top_models(self, count: int) -> tuple[Array, Array]:
        """Search only the `count` subtrees with the largest maximum log weights."""
        tasks = split_batches(np.argsort(-self.total.subtrees[1], kind="stable")[:count], SUBTREES_PER_TASK)
        best = np.empty((2, 0))
        for candidates in self.executor.map(partial(_find_top_models, self._traverser, count), tasks, "Ranking models"):
            best = _select_top(np.hstack([best, candidates]), count)
        return best[1].astype(np.int64), best[0] - self._traverser.log_mass

    def compute_log_odds(self) -> Array:
        """Traverse all subtrees again, summing on the log scale, if a PIP is too close to 0 or 1 to give its odds."""
        inclusion, (low, high) = self.total.moments.inclusion, RELIABLE_PIP_RANGE
        if ((inclusion > low) & (inclusion < high)).all():
            return logit(inclusion)
        tasks = split_batches(np.flatnonzero(self.total.subtrees[1] > -np.inf), SUBTREES_PER_TASK)
        log_sums = self.executor.map(partial(_sum_log_weights, self._traverser), tasks, "Bayes factors")
        spike, slab = reduce(np.logaddexp, log_sums)
        return slab - spike

    def compute_pairwise_inclusion(self) -> Array:
        """Skip the subtrees of negligible mass."""
        tasks = split_batches(np.flatnonzero(self._masses > NEGLIGIBLE_MASS / len(self._masses)), SUBTREES_PER_TASK)
        return np.asarray(sum(self.executor.map(partial(_sum_pairs, self._traverser), tasks, "Pairwise inclusion")))

    def find_quantiles(self, levels: Array) -> Array:
        """Locate each level's subtree, and then its model within that subtree."""
        subtrees, within = _locate_levels(self._masses, levels)
        boundaries = (np.flatnonzero(np.diff(subtrees)) + 1)[SUBTREES_PER_TASK - 1 :: SUBTREES_PER_TASK]
        boundaries = np.union1d(boundaries, np.arange(DRAWS_PER_TASK, len(levels), DRAWS_PER_TASK))
        tasks = list(zip(np.split(subtrees, boundaries), np.split(within, boundaries), strict=True))
        return np.concatenate(list(self.executor.map(partial(_find_quantiles, self._traverser), tasks, "Sampling")))

    @property
    def _masses(self) -> Array:
        return np.exp(self.total.subtrees[0] - self._traverser.log_mass)

    @property
    def _traverser(self) -> _SubtreeTraverser:
        depth = BlockLayout.from_term_count(self.tree.f).subtree_depth
        return _SubtreeTraverser(self.tree.root, depth, float(self.total.moments.log_mass))


@dataclass(frozen=True)
class _SubtreeTraverser:
    """The picklable inputs that a worker needs to traverse subtrees."""

    root: RootModel
    depth: int
    log_mass: float

    def iterate_log_weights(self, subtrees: Array) -> Generator[tuple[Array, Array]]:
        """Yield the first bitmasks and the log weights of WIDTH subtrees at a time. The buffer is reused."""
        out = vector.allocate_lanes(1 << self.depth)
        for start in range(0, len(subtrees), vector.WIDTH):
            bitmasks = subtrees[start : start + vector.WIDTH] << self.depth
            state = traversal.allocate_traversal(self.root, bitmasks, self.depth)
            traversal.compute_log_weights(self.root, state, pack_lanes(bitmasks), self.depth, out)
            yield bitmasks, out


def _locate_levels(masses: Array, levels: Array) -> tuple[Array, Array]:
    """Return the index of the mass that contains each quantile level, and the relative level within that mass."""
    edges = np.append(0, np.cumsum(masses))
    edges /= edges[-1]
    indices = np.searchsorted(edges, np.minimum(levels, np.nextafter(1, 0)), side="right") - 1
    return indices, (levels - edges[indices]) / np.diff(edges)[indices]


def _select_top(candidates: Array, count: int) -> Array:
    """Return the `count` columns of (log weight, bitmask) with the largest log weights, in descending order."""
    return candidates[:, np.argsort(-candidates[0], kind="stable")[:count]]


def _find_top_models(traverser: _SubtreeTraverser, count: int, subtrees: Array) -> Array:
    best = np.empty((2, 0))
    for bitmasks, log_weights in traverser.iterate_log_weights(subtrees):
        values = log_weights[:, : len(bitmasks)].ravel()
        top_indices = np.argpartition(values, -min(count, len(values)))[-count:]
        leaf, lane = np.divmod(top_indices, len(bitmasks))
        best = _select_top(np.hstack([best, [values[top_indices], bitmasks[lane] + leaf]]), count)
    return best


def _sum_by_bit(bitmasks: Array, log_weights: Array, f: int) -> Array:
    """Return the (2, f) logs of the total weight of the models in which each bit is 0, and in which it is 1."""
    bits = unpack_bits(bitmasks, f).T
    return logsumexp(np.where([1 - bits, bits], log_weights, -np.inf), axis=-1)


def _sum_log_weights(traverser: _SubtreeTraverser, subtrees: Array) -> Array:
    depth, parts = traverser.depth, []
    low = vector.allocate_lanes(2, depth)
    for bitmasks, values in traverser.iterate_log_weights(subtrees):
        traversal.sum_log_weights_by_bit(values, low)
        high = _sum_by_bit(bitmasks >> depth, values[0, : len(bitmasks)], traverser.root.f - depth)
        parts.append(np.hstack([logsumexp(low[..., : len(bitmasks)], axis=-1), high]))
    return logsumexp(parts, axis=0)


def _sum_pairs(traverser: _SubtreeTraverser, subtrees: Array) -> Array:
    f, depth = traverser.root.f, traverser.depth
    low = unpack_bits(np.arange(1 << depth), depth).astype(float)
    pairs, by_leaf = np.zeros((f, f)), np.zeros(1 << depth)
    for bitmasks, values in traverser.iterate_log_weights(subtrees):
        traversal.exponentiate_weights(values, traverser.log_mass, False)
        weights, high = values[:, : len(bitmasks)], unpack_bits(bitmasks >> depth, f - depth)
        by_leaf += weights @ np.ones(len(bitmasks))
        pairs[:depth, depth:] += low.T @ weights @ high
        pairs[depth:, depth:] += high.T * (np.ones(1 << depth) @ weights) @ high
    pairs[:depth, :depth] = low.T * by_leaf @ low
    pairs[depth:, :depth] = pairs[:depth, depth:].T
    return pairs


def _find_quantiles(traverser: _SubtreeTraverser, task: tuple[Array, Array]) -> Array:
    subtrees, levels = task
    quantiles, start = [], 0
    for bitmasks, totals in traverser.iterate_log_weights(np.unique(subtrees)):
        traversal.exponentiate_weights(totals, traverser.log_mass, True)
        stop = int(np.searchsorted(subtrees, bitmasks[-1] >> traverser.depth, side="right"))
        lane = np.searchsorted(bitmasks, subtrees[start:stop] << traverser.depth)
        target_mass, leaf = levels[start:stop] * totals[-1, lane], np.zeros_like(lane)
        for bit in reversed(range(traverser.depth)):  # bisection, vectorised over draws
            leaf += (totals.take((leaf + (1 << bit) - 1) * vector.WIDTH + lane) <= target_mass) << bit
        quantiles.append(bitmasks[lane] + leaf)
        start = stop
    return np.concatenate(quantiles)
