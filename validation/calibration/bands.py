"""An exact test that ranks are uniform, and its simultaneous confidence band for their ECDF.

The statistic is the minimum binomial tail probability over the ECDF's levels (Säilynoja, Bürkner and Vehtari, 2022).
"""

import numpy as np
from scipy.signal import convolve
from scipy.stats import binom, poisson

from slabspec.support.arrays import Array

BIN_COUNT = 20
LEVELS = np.arange(1, BIN_COUNT) / BIN_COUNT
BISECTION_COUNT = 20
MIN_TAIL_PROBABILITY = 1e-10  # below this, rounding error dominates 1 − coverage


def compute_band(replicates: int, false_alarm_rate: float) -> tuple[Array, Array]:
    """Limits on the count of ranks below each level, with a family-wise error rate of at most `false_alarm_rate`."""
    low, high = false_alarm_rate / (2 * len(LEVELS)), false_alarm_rate
    for _ in range(BISECTION_COUNT):
        tail = np.sqrt(low * high)
        is_conservative = _compute_exceedance_probability(replicates, tail) <= false_alarm_rate
        low, high = (tail, high) if is_conservative else (low, tail)
    return _compute_limits(replicates, low)


def compute_p_value(counts: Array, replicates: int) -> float:
    """The p-value of uniformity, given the `counts` of ranks below each level."""
    tail = np.minimum(binom.cdf(counts, replicates, LEVELS), binom.sf(counts - 1, replicates, LEVELS)).min()
    return _compute_exceedance_probability(replicates, tail * (1 + 1e-9))


def _compute_limits(replicates: int, tail: float) -> tuple[Array, Array]:
    """The extreme counts whose tail probability exceeds `tail`. The levels are symmetric, and so are the limits."""
    lower = binom.ppf(tail, replicates, LEVELS).astype(int)
    return lower, replicates - lower[::-1]


def _compute_exceedance_probability(replicates: int, tail: float) -> float:
    """Bin counts are independent Poisson variables conditioned on their sum: convolve, truncating at each limit."""
    if tail < MIN_TAIL_PROBABILITY:
        return 2 * len(LEVELS) * tail  # Bonferroni's bound
    if tail >= 0.5:
        return 1.0
    mean = replicates / BIN_COUNT
    bin_pmf = poisson.pmf(np.arange(min(replicates, int(2 * mean) + 60) + 1), mean)
    inside, start = np.ones(1), 0
    for lower, upper in (*zip(*_compute_limits(replicates, tail), strict=True), (replicates, replicates)):
        inside, start = convolve(inside, bin_pmf)[lower - start : upper - start + 1], lower
    return float(np.clip(1 - inside.sum() / poisson.pmf(replicates, replicates), 0, 1))
