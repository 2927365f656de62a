"""A compiled Markov chain on the models, which satisfies detailed balance for their weights."""

import math
from typing import NamedTuple

import numpy as np

from mcmc_models.joint_step.compilation import compile_internal
from mcmc_models.joint_step.model_weights import SlabFactor, compute_log_weight
from mcmc_models.joint_step.proposal_parameters import CACHE_INDEX_BITS, MoveParameters, WeightParameters
from slabspec.support.arrays import Array

FLIP, SWAP, SECOND_FLIP, MULTIPLE_FLIP, RESIZE = range(5)  # the sweeps over the free groups, in order
TRIPLE_FLIP_PROBABILITY = 0.3


class ModelWorkspace(NamedTuple):
    """The mutable arrays of the chain on the models."""

    indicators: Array  # [γ, 0, 1]
    flipped: Array  # the free groups that the current move flips
    cached_hashes: Array  # a direct-mapped cache of log weights
    cached_log_weights: Array

    @classmethod
    def from_group_count(cls, free_count: int) -> ModelWorkspace:
        """The workspace of the empty model, with an empty cache."""
        cache_size = 2 ** min(free_count, CACHE_INDEX_BITS)
        indicators = np.append(np.zeros(free_count + 1, np.int64), 1)
        return cls(indicators, np.zeros(free_count + 3, np.int64), np.full(cache_size, -1), np.zeros(cache_size))


@compile_internal
def sweep_models(
    weights: WeightParameters, moves: MoveParameters, factor: SlabFactor, work: ModelWorkspace, rng: np.random.Generator
) -> None:
    """Update `work.indicators` by a sequence of reversible moves, run forwards or backwards with equal probability.

    That makes the whole sequence reversible, so its log Hastings ratio is log w(old) − log w(new).
    """
    free_count, indicators, flipped = len(moves.hash_keys), work.indicators, work.flipped
    size = model_hash = np.int64(0)  # with a literal 0, Numba would compile `_choose_resize` twice
    for group in range(free_count):
        size += indicators[group]
        model_hash ^= indicators[group] * moves.hash_keys[group]
    log_weight = compute_log_weight(weights, factor, indicators)[0]
    sweep_count, is_reversed = RESIZE + (len(moves.size_cdf) > 0), rng.random() < 0.5
    for sweep_index in range(sweep_count):
        sweep = sweep_count - 1 - sweep_index if is_reversed else sweep_index
        for index in range(free_count):
            flipped[0] = group = free_count - 1 - index if is_reversed else index
            flip_count = 1
            if sweep == RESIZE:
                flip_count = _choose_resize(indicators, size, _draw_index(moves.size_cdf, rng), flipped, rng)
            elif sweep == SWAP or sweep == MULTIPLE_FLIP:  # noqa: SIM109
                flip_count = 2 + (sweep == MULTIPLE_FLIP and rng.random() < TRIPLE_FLIP_PROBABILITY)
                for k in range(1, flip_count):
                    flipped[k] = _draw_index(moves.partner_cdf[group], rng)
                if sweep == SWAP and indicators[group] == indicators[flipped[1]]:
                    continue

            new_size, new_hash = size, model_hash
            for k in range(flip_count):
                indicators[flipped[k]] ^= 1
                new_size += 2 * indicators[flipped[k]] - 1
                new_hash ^= moves.hash_keys[flipped[k]]
            # A resize is proposed from the prior on size, which therefore cancels.
            log_ratio = 0.0 if sweep == RESIZE else weights.size_log_weights[new_size] - weights.size_log_weights[size]
            if log_ratio > -math.inf:
                slot = new_hash & (len(work.cached_hashes) - 1)
                if work.cached_hashes[slot] != new_hash:
                    work.cached_hashes[slot] = new_hash
                    work.cached_log_weights[slot] = compute_log_weight(weights, factor, indicators)[0]
                # Barker's rule. The Metropolis rule always accepts between equal weights, so a sweep would be periodic.
                if rng.random() * (1 + math.exp(log_weight - work.cached_log_weights[slot] - log_ratio)) < 1:
                    size, model_hash, log_weight = new_size, new_hash, work.cached_log_weights[slot]
                    continue
            for k in range(flip_count):
                indicators[flipped[k]] ^= 1


@compile_internal
def _draw_index(cdf: Array, rng: np.random.Generator) -> int:
    uniform, low, length = rng.random(), 0, len(cdf)
    while length > 1:
        half = length >> 1
        low += half * (cdf[low + half - 1] <= uniform)
        length -= half
    return low


@compile_internal
def _choose_resize(indicators: Array, size: int, new_size: int, flipped: Array, rng: np.random.Generator) -> int:
    """Fill `flipped` with a uniformly random set of groups to add or remove, to reach `new_size`. Returns its size."""
    free_count, is_removal, count = len(indicators) - 2, new_size < size, 0
    remaining = size if is_removal else free_count - size
    for group in range(free_count):
        if indicators[group] == is_removal:
            flipped[count] = group
            count += rng.random() * remaining < abs(new_size - size) - count
            remaining -= 1
    return count
