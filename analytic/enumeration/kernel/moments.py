"""The moments of a subtree of models, in a fast direct form and in a square-root form that tolerates collinearity.

With M = moments[height], M[0, 0] is the mean of σ² and M[0, j] that of β_j. In the direct form, M[k, j] for 1 ≤ k ≤ j
is the covariance matrix. In the square-root form that matrix is Σ_{k≥1} M[k, k] t_k t_k', with
t_k = (0, …, 0, 1, M[k, k + 1], …), and no update subtracts from a variance.

`extend_*` adds β_m to the moments of β_1 … β_{m−1}, using row m of the factor F. `merge_*` mixes the subtree on top of
the stack, with probability `spike`, into its sibling below, with probability `slab`.
"""

from analytic.simd.compilation import compile_inline
from analytic.simd.vector import LaneArray, Lanes


@compile_inline
def extend_direct(moments: LaneArray, factors: LaneArray, height: int, m: int) -> None:
    """Cov(β_k, β_m) = −Σ_j F[m, j] Cov(β_k, β_j)."""
    moments[height, 0, m] = _substitute_row(moments, factors, height, 0, m)
    variance = moments[height, 0, 0] * factors[height, m, m]
    for k in range(1, m):
        covariance = 0.0
        for j in range(1, m):
            covariance -= factors[height, m, j] * moments[height, min(j, k), max(j, k)]
        moments[height, k, m] = covariance
        variance -= factors[height, m, k] * covariance
    moments[height, m, m] = variance


@compile_inline
def merge_direct(moments: LaneArray, height: int, m: int, slab: Lanes, spike: Lanes, deltas: LaneArray) -> None:
    """Cov = E[Cov | γ_m] + Cov[E | γ_m]."""
    _merge_means(moments, height, m, slab, spike, deltas)
    for j in range(1, m + 1):
        scaled = slab * deltas[j]
        for k in range(1, j + 1):
            slab_part = slab * moments[height - 1, k, j]
            moments[height - 1, k, j] = slab_part + spike * (moments[height, k, j] + scaled * deltas[k])


@compile_inline
def extend_square_root(moments: LaneArray, factors: LaneArray, height: int, m: int) -> None:
    """Append an entry to each t_k, and add the noise of β_m as t_m."""
    for k in range(m):
        moments[height, k, m] = _substitute_row(moments, factors, height, k, m)
    moments[height, m, m] = moments[height, 0, 0] * factors[height, m, m]


@compile_inline
def merge_square_root(moments: LaneArray, height: int, m: int, slab: Lanes, spike: Lanes, row: LaneArray) -> None:
    """Rotate in each t_k of the top subtree, and then the difference between the means."""
    for k in range(m, 0, -1):
        moments[height - 1, k, k] *= slab
        row[k] = 1.0
        for j in range(k + 1, m + 1):
            row[j] = moments[height, k, j]
        _add_outer_product(moments, height - 1, row, spike * moments[height, k, k], k, m)
    _merge_means(moments, height, m, slab, spike, row)
    _add_outer_product(moments, height - 1, row, slab * spike, 1, m)


@compile_inline
def _substitute_row(moments: LaneArray, factors: LaneArray, height: int, k: int, m: int) -> Lanes:
    """Return β_m for (β_k … β_{m−1}) = (1, M[k, k + 1], …, M[k, m − 1])."""
    total = factors[height, m, k]
    for j in range(k + 1, m):
        total += factors[height, m, j] * moments[height, k, j]
    return 0.0 - total


@compile_inline
def _merge_means(moments: LaneArray, height: int, m: int, slab: Lanes, spike: Lanes, deltas: LaneArray) -> None:
    for j in range(m + 1):
        deltas[j] = moments[height, 0, j] - moments[height - 1, 0, j]
        moments[height - 1, 0, j] = slab * moments[height - 1, 0, j] + spike * moments[height, 0, j]


@compile_inline
def _add_outer_product(moments: LaneArray, height: int, row: LaneArray, weight: Lanes, first: int, last: int) -> None:
    """Add weight · vv' to rows first … last of a square-root form, by Givens rotations without square roots."""
    for i in range(first, last):
        entry, pivot = row[i], moments[height, i, i]
        scaled = weight * entry
        moments[height, i, i] = new_pivot = pivot + scaled * entry
        inverse = 1.0 / new_pivot
        old_weight, new_weight = pivot * inverse, scaled * inverse
        weight *= old_weight
        for j in range(i + 1, last + 1):
            old, new = moments[height, i, j], row[j]
            moments[height, i, j] = old_weight * old + new_weight * new
            row[j] = new - entry * old
    moments[height, last, last] += weight * row[last] * row[last]
