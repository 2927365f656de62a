"""The square-root factor of one model per SIMD lane, and its rank-one update.

The free coefficients are β_1 … β_d, and β_0 = 1 represents the response. A factor F stores a model's sum of squares as
Q = F[0, 0] + Σ_{m≥1} (β_m + Σ_{j<m} F[m, j] β_j)² / F[m, m]. So β_m is −Σ_{j<m} F[m, j] β_j plus independent noise of
variance σ² F[m, m]. The root model has every term in the slab. Moving β_m to the spike adds δ_m β_m² to Q, where
δ_m = τ0^-2 − τ1^-2, and changes only rows m … 0.

The coefficients form f groups of consecutive indices, one for each level of the tree. Bit level − 1 of a model's
bitmask is set if that group is in the slab. Log weights are relative to the root's, without its size factor.
"""

from typing import NamedTuple

from analytic.simd.compilation import compile_inline, compile_kernel
from analytic.simd.elementary import log, log1p, maximum, minimum
from analytic.simd.vector import LaneArray, Lanes, view_lanes
from slabspec.support.arrays import Array


class RootModel(NamedTuple):
    """The input of the kernels, in units where τ1 = 1 and the root model has r/k = 1."""

    factor: Array  # (d + 1, d + 1), with F[0, 0] = 0, so that a model's F[0, 0] is its Q minus that of the root
    level_ends: Array  # (f + 1,) integers: a level's group is β_m for level_ends[level − 1] < m ≤ level_ends[level]
    log_odds: Array  # (d + 1,): the constant that β_m in the spike adds to a log weight, such as log((1 − α) τ1 / α τ0)
    sqrt_delta: Array  # (d + 1,): √δ_m, the square root of the spike's precision increment
    log_size_factors: Array  # (f + 1,): added to a log weight, by the number of groups in the slab
    determinant_power: float  # of |L| in a model's weight
    shape: float  # k. A known σ² is the limit k → ∞
    inflation: float  # E[σ² | γ] / (r/k)
    collinearity: float  # the sum of the free terms' variance inflation factors

    @property
    def f(self) -> int:
        """The number of free groups."""
        return len(self.level_ends) - 1


@compile_inline
def move_to_spike(factors: LaneArray, source: int, target: int, m: int, sqrt_delta: Lanes, row: LaneArray) -> Lanes:
    """Add δ β_m² to Q by Bierman's form of Givens rotations, and return |L_new| / |L_old|. `row` is scratch space."""
    for j in range(m):
        row[j] = 0.0
    row[m] = sqrt_delta
    total = inverse = 1.0
    for i in range(m, 0, -1):
        entry, variance = row[i], factors[source, i, i]
        scaled, previous_total = entry * variance, total
        total = previous_total + scaled * entry
        inverse = 1.0 / total
        old_weight, new_weight = previous_total * inverse, scaled * inverse
        factors[target, i, i] = variance * old_weight
        for j in range(i):
            old, new = factors[source, i, j], row[j]
            factors[target, i, j] = old_weight * old + new_weight * new
            row[j] = new - entry * old
    factors[target, 0, 0] = factors[source, 0, 0] + inverse * row[0] * row[0]
    return inverse


@compile_inline
def factorize_model(root: RootModel, factors: LaneArray, bitmask: Lanes, depth: int, scratch: LaneArray) -> Lanes:
    """Fill factors[0] for each lane's model, with levels 1 … depth in the slab. Return log(prior · |L|^½ / Π τ)."""
    for i in range(len(root.factor)):
        for j in range(i + 1):
            factors[0, i, j] = root.factor[i, j]
    log_prefactor = 0.0 * bitmask
    for level in range(len(root.level_ends) - 1, depth, -1):
        bit = float(1 << (level - 1))  # lanes hold floats, so the highest bit is tested and cleared arithmetically
        in_spike = minimum(maximum(bit - bitmask, 0.0), 1.0)
        bitmask -= (1.0 - in_spike) * bit
        for m in range(root.level_ends[level], root.level_ends[level - 1], -1):
            determinant_ratio = move_to_spike(factors, 0, 0, m, in_spike * root.sqrt_delta[m], scratch)
            log_prefactor += in_spike * root.log_odds[m] + root.determinant_power * log(determinant_ratio)
    return log_prefactor


@compile_inline
def compute_rate_excess(root: RootModel, factors: LaneArray, height: int) -> Lanes:
    """r / r_root − 1."""
    return factors[height, 0, 0] * (0.5 / root.shape)


@compile_inline
def compute_log_weight(root: RootModel, factors: LaneArray, height: int, log_prefactor: Lanes) -> Lanes:
    """The log weight in B56, without the size factor: log_prefactor − k log r."""
    return log_prefactor - root.shape * log1p(compute_rate_excess(root, factors, height))


@compile_kernel
def factorize_models(root: RootModel, bitmasks: Array, scratch: Array, factors: Array) -> None:
    """Fill `factors` with the factor of each model, for each group of lanes in `bitmasks`."""
    for group in range(len(bitmasks)):
        factorize_model(root, view_lanes(factors[group:]), view_lanes(bitmasks)[group], 0, view_lanes(scratch))


@compile_kernel
def tabulate_targets(root: RootModel, bitmasks: Array, targets: Array, stack: Array, work: Array, out: Array) -> None:
    """Compute the distribution of `targets` · (β_0 … β_d) given each model, for each group of lanes in `bitmasks`.

    `out` has shape (2, 1 + targets, groups) in lanes. Column 0 receives `compute_log_weight` and r / r_root − 1, and
    the others each target's mean and its variance divided by σ².
    """
    factors, row, table = view_lanes(stack), view_lanes(work), view_lanes(out)
    for group in range(len(bitmasks)):
        log_prefactor = factorize_model(root, factors, view_lanes(bitmasks)[group], 0, row)
        table[1, 0, group] = compute_rate_excess(root, factors, 0)
        table[0, 0, group] = compute_log_weight(root, factors, 0, log_prefactor)
        for target in range(len(targets)):
            last_nonzero, variance = 0, 0.0
            for j in range(len(row)):
                row[j] = targets[target, j]
                last_nonzero = j if targets[target, j] else last_nonzero
            for m in range(last_nonzero, 0, -1):
                entry = row[m]
                variance += entry * entry * factors[0, m, m]
                for j in range(m):
                    row[j] -= entry * factors[0, m, j]
            table[0, 1 + target, group], table[1, 1 + target, group] = row[0], variance
