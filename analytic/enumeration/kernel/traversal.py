"""Depth-first traversal of the binary tree of models, with one subtree per SIMD lane.

The traversal counts `leaf` from 0 to 2^depth − 1. Bit level − 1 of `leaf` is set if that level's group is in the spike,
so `leaf` is the complement of the low bits of the model bitmask, and the stack height equals its number of set bits.
Incrementing `leaf` clears its trailing ones and sets the next bit, and the stack does the same:

- Each trailing one marks a finished subtree with that level in the spike. It is popped, and its moments are merged into
  its sibling, which has that level in the slab.
- The lowest zero is the next branch. The model with that level in the spike is pushed.

A step on β_m costs O(m²) and occurs once in 2^level leaves, so the amortised cost per model is O(1).

All priors share one compilation. Groups have their own, since Numba specialises on the type of `grouped_size`: without
them the strides are constants, which saves about 15% of the run time, and the steps within a group are not compiled.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from analytic.enumeration.kernel.factors import (
    RootModel,
    compute_log_weight,
    compute_rate_excess,
    factorize_model,
    move_to_spike,
)
from analytic.enumeration.kernel.moments import extend_direct, extend_square_root, merge_direct, merge_square_root
from analytic.simd.compilation import compile_inline, compile_kernel
from analytic.simd.elementary import exp, log, log1p, maximum, minimum
from analytic.simd.unrolling import unroll_by_level, unroll_step
from analytic.simd.vector import WIDTH, LaneArray, allocate_lanes, view_lanes
from slabspec.support.arrays import Array


class Traversal(NamedTuple):
    """The state of a traversal, as arrays of lanes. The first five are stacks, indexed by height."""

    factors: LaneArray  # of the first model of each unfinished subtree
    moments: LaneArray  # of the visited models of that subtree
    log_prefactors: LaneArray  # log(prior · |L|^½ / Π τ) of its first model
    masses: LaneArray  # the total weight of its visited models
    log_size_factors: LaneArray  # of each lane's models at that height
    mass_by_spike_count: LaneArray
    slab_mass_by_term: LaneArray  # indexed by the last m of each group
    scratch: LaneArray
    scalars: LaneArray  # indexed by the constants below
    grouped_size: int | None  # of the matrices in `factors` and `moments`; None without groups


UNGROUPED_SIZE = 47  # of the matrices of every problem without groups
LOG_SHIFT = 0  # subtracted from log weights. On input it is relative to the first `compute_log_weight`
RATE_SQUARES = 1  # Σ mass · (r / r_root − 1)²
MAX_LOG_WEIGHT = 2  # within the current recorded subtree
LOG_WEIGHT = 3  # of the model on top of the stack
DET_RATIO = 4  # of that model's |L| to its parent's; not yet included in its log prefactor
SCALAR_COUNT = 5
MIN_LOG_WEIGHT = -1e300  # replaces −∞ where log weights are subtracted from one another


def allocate_traversal(root: RootModel, bitmasks: Array, depth: int) -> Traversal:
    """Allocate the state for a traversal of `depth` levels below each of `bitmasks`, with zeroed accumulators."""
    grouped_size = len(root.factor) | 1 if len(root.factor) > root.f + 1 else None  # odd, to avoid cache conflicts
    size = grouped_size or UNGROUPED_SIZE
    shapes = *2 * [(depth + 1, size, size)], *4 * [(depth + 1,)], *2 * [(size,)], (SCALAR_COUNT,)
    state = Traversal._make([*(allocate_lanes(*shape) for shape in shapes), grouped_size])
    for accumulator in (state.mass_by_spike_count, state.slab_mass_by_term, state.scalars):
        accumulator.fill(0)
    slab_counts = np.bitwise_count(np.pad(bitmasks, (0, WIDTH - len(bitmasks)))) + np.arange(depth, -1, -1)[:, None]
    state.log_size_factors[:] = root.log_size_factors[slab_counts]
    return state


@compile_inline
def _get_matrix_size(grouped_size: int | None) -> int:
    return UNGROUPED_SIZE if grouped_size is None else grouped_size


@compile_inline
def _get_level_end(root: RootModel, level: int, grouped_size: int | None) -> int:
    return level if grouped_size is None else root.level_ends[level]


@compile_inline
def _start_traversal(root: RootModel, buffer: Traversal, bitmasks: Array, depth: int) -> Traversal:
    factors, moments, log_prefactors, masses, by_size, by_count, by_term, scratch, scalars, grouped_size = buffer
    size = _get_matrix_size(grouped_size)
    assert factors.shape[1] == factors.shape[2] == moments.shape[1] == moments.shape[2] == size  # for LLVM
    stacks = view_lanes(factors), view_lanes(moments), view_lanes(log_prefactors), view_lanes(masses)
    sums = view_lanes(by_count), view_lanes(by_term)
    state = Traversal(*stacks, view_lanes(by_size), *sums, view_lanes(scratch), view_lanes(scalars), grouped_size)
    state.log_prefactors[0] = factorize_model(root, state.factors, view_lanes(bitmasks)[0], depth, state.scratch)
    log_weight = compute_log_weight(root, state.factors, 0, state.log_prefactors[0])
    state.scalars[LOG_SHIFT] += log_weight
    state.scalars[LOG_WEIGHT] = log_weight + state.log_size_factors[0]
    return state


@unroll_by_level
def _move_coefficient(root: RootModel, state: Traversal, heights: tuple[int, int], m: int) -> None:
    """Store the model at the first height, with β_m moved to the spike, at the second."""
    source, target = heights
    state.scalars[DET_RATIO] = move_to_spike(state.factors, source, target, m, root.sqrt_delta[m], state.scratch)
    state.log_prefactors[target] = state.log_prefactors[source] + root.log_odds[m]


@unroll_step
def _update_log_weight(root: RootModel, state: Traversal, height: int) -> None:
    """Complete the log prefactor of the model just stored, and compute its log weight."""
    state.log_prefactors[height] += root.determinant_power * log(state.scalars[DET_RATIO])
    log_prefactor = state.log_prefactors[height] + state.log_size_factors[height]
    state.scalars[LOG_WEIGHT] = compute_log_weight(root, state.factors, height, log_prefactor)


@compile_inline
def _push_spike(root: RootModel, state: Traversal, height: int, level: int) -> None:
    """Push the model at `height` with the group at `level` moved to the spike."""
    source, size = height, state.grouped_size
    for m in range(_get_level_end(root, level, size), _get_level_end(root, level - 1, size), -1):
        _move_coefficient(root, state, (source, height + 1), m)
        _update_log_weight(root, state, height + 1)
        source = height + 1


@unroll_step
def _accumulate_leaf(root: RootModel, state: Traversal, height: int) -> None:
    """Initialise the moments of the model just pushed, and add its mass to the accumulators."""
    mass = exp(state.scalars[LOG_WEIGHT] - state.scalars[LOG_SHIFT])
    excess = compute_rate_excess(root, state.factors, height)
    state.masses[height], state.moments[height, 0, 0] = mass, root.inflation * excess + root.inflation
    state.mass_by_spike_count[height] += mass
    state.scalars[RATE_SQUARES] += mass * excess * excess
    state.scalars[MAX_LOG_WEIGHT] = maximum(state.scalars[MAX_LOG_WEIGHT], state.scalars[LOG_WEIGHT])


def _build_pop_step(extend: Any, merge: Any) -> Any:
    """Build the step that merges the top subtree, with the group at `level` in the spike, into its sibling."""

    @unroll_by_level
    def extend_subtree(root: RootModel, state: Traversal, height: int, m: int) -> None:
        extend(state.moments, state.factors, height, m)

    @unroll_by_level
    def merge_subtrees(root: RootModel, state: Traversal, height: int, m: int) -> None:
        extend(state.moments, state.factors, height - 1, m)
        extend(state.moments, state.factors, height, m)
        slab, spike = state.masses[height - 1], state.masses[height]
        state.slab_mass_by_term[m] += slab
        state.masses[height - 1] = total = slab + spike
        inverse = 1.0 / total
        merge(state.moments, height, m, slab * inverse, spike * inverse, state.scratch)

    @compile_inline
    def extend_group(root: RootModel, state: Traversal, height: int, level: int, grouped_size: int | None) -> None:
        if grouped_size is not None:
            for m in range(root.level_ends[level - 1] + 1, root.level_ends[level]):  # all but the last coefficient
                for subtree in range(height - 1, height + 1):
                    extend_subtree(root, state, subtree, m)

    @compile_inline
    def pop_subtree(root: RootModel, state: Traversal, height: int, level: int) -> None:
        extend_group(root, state, height, level, state.grouped_size)
        merge_subtrees(root, state, height, _get_level_end(root, level, state.grouped_size))

    return pop_subtree


_pop_direct = _build_pop_step(extend_direct, merge_direct)
_pop_square_root = _build_pop_step(extend_square_root, merge_square_root)


@compile_inline
def _sum_models(
    extend: Any, pop: Any, root: RootModel, state: Traversal, depth: int, subtree_depth: int, out: LaneArray
) -> None:
    state.scalars[MAX_LOG_WEIGHT], height = -math.inf, 0
    for leaf in range(1 << depth):
        _accumulate_leaf(root, state, height)
        for level in range(1, depth + 2):
            if level == subtree_depth + 1:  # the low `subtree_depth` bits are all set: a recorded subtree is finished
                index = out.shape[1] - 1 - (leaf >> subtree_depth)  # complemented, to be in bitmask order
                out[0, index], out[1, index] = state.masses[height], state.scalars[MAX_LOG_WEIGHT]
                state.scalars[MAX_LOG_WEIGHT] = -math.inf
            if not leaf >> (level - 1) & 1:  # the lowest zero bit
                break
            pop(root, state, height, level)
            height -= 1
        if level <= depth:  # false only after the last leaf
            _push_spike(root, state, height, level)
            height += 1
    for m in range(root.level_ends[depth] + 1, len(root.factor)):  # the terms that the lane's bitmask fixes
        extend(state.moments, state.factors, 0, m)


@compile_kernel
def sum_square_root(
    root: RootModel, buffer: Traversal, bitmasks: Array, depth: int, subtree_depth: int, out: Array
) -> None:
    """Sum over all values of the lowest `depth` bits of each lane's bitmask, leaving the totals at height 0.

    `out` has shape (2, 2^(depth − subtree_depth)) in lanes. It receives the mass and the maximum log weight of each
    subtree of `subtree_depth` levels, in bitmask order.
    """
    state = _start_traversal(root, buffer, bitmasks, depth)
    _sum_models(extend_square_root, _pop_square_root, root, state, depth, subtree_depth, view_lanes(out))


@compile_kernel
def sum_direct(root: RootModel, buffer: Traversal, bitmasks: Array, depth: int, subtree_depth: int, out: Array) -> None:
    """`sum_square_root`, with the moments in direct form."""
    state = _start_traversal(root, buffer, bitmasks, depth)
    _sum_models(extend_direct, _pop_direct, root, state, depth, subtree_depth, view_lanes(out))


@compile_kernel
def compute_log_weights(root: RootModel, buffer: Traversal, bitmasks: Array, depth: int, log_weights: Array) -> None:
    """Traverse without moments. `log_weights` receives 2^depth values per lane, in bitmask order."""
    state, out, height = _start_traversal(root, buffer, bitmasks, depth), view_lanes(log_weights), 0
    for leaf in range(1 << depth):
        out[len(out) - 1 - leaf] = state.scalars[LOG_WEIGHT]
        level = 1
        while leaf >> (level - 1) & 1:  # one pop per trailing one
            level, height = level + 1, height - 1
        if level <= depth:
            _push_spike(root, state, height, level)
            height += 1


@compile_kernel
def exponentiate_weights(log_weights: Array, shift: float, cumulative: bool) -> None:
    """Replace each x by exp(x − shift) or, if `cumulative`, by each lane's cumulative sum of those values."""
    values, total = view_lanes(log_weights), 0.0
    for i in range(len(values)):
        weight = exp(values[i] - shift)
        total += weight
        values[i] = total if cumulative else weight


@compile_kernel
def sum_log_weights_by_bit(log_weights: Array, log_sums: Array) -> None:
    """Set log_sums[value, bit] to the log of the total weight of the leaves whose `bit` is `value`, without underflow.

    Each bit is then summed out in place, so that `log_weights[0]` receives the log of the total weight.
    """
    values, out = view_lanes(log_weights), view_lanes(log_sums)
    for bit in range(out.shape[1]):
        count = len(values) >> bit
        for value in range(2):
            largest, total = MIN_LOG_WEIGHT, 0.0
            for i in range(value, count, 2):
                largest = maximum(values[i], largest)
            for i in range(value, count, 2):
                total += exp(values[i] - largest)
            out[value, bit] = largest + log(total)
        for i in range(count // 2):
            larger = maximum(maximum(values[2 * i], values[2 * i + 1]), MIN_LOG_WEIGHT)
            values[i] = larger + log1p(exp(minimum(values[2 * i], values[2 * i + 1]) - larger))
