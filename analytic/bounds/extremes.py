"""The extrema of one term over a set of priors, and the α at a point on an edge of the box."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from slabspec.support.arrays import Array

MIN_ALPHA, MAX_ALPHA = 1e-300, 1 - 1e-10  # beyond these, the odds of α have fewer than six digits
PATH = np.linspace(0, 1, 41).clip(1e-6, 1 - 1e-6)  # fractions from low to high; the endpoints may be 0 or 1


class TermExtrema(NamedTuple):
    """The bounds of one term, or of all terms along an additional leading axis."""

    values: Array  # (3, 2): the lower and upper inclusion probability, mean and variance
    alpha: Array  # (3, 2, p): the α that attains each. The last axis has length 1 if all terms have the same α
    var_reached: Array  # the variance at that α, which is below the upper bound only if that is an outer bound


def interpolate_alpha(start: Array, end: Array, weight: Array, log_evidence_ratio: Array) -> Array:
    """The α whose posterior is that of `start` and that of `end`, mixed with `weight` on the second.

    `log_evidence_ratio` is of `end` to `start`. The result is NaN if a float cannot represent it.
    """
    log_odds = logit(weight) - log_evidence_ratio
    alpha = expit(-log_odds) * start + expit(log_odds) * end
    return np.where(np.isinf(log_odds) | (start == end), np.where(weight == 1, end, start), mask_unrepresentable(alpha))


def mask_unrepresentable(alpha: Array) -> Array:
    """Return `alpha`, with NaN where it is too close to 0 or 1 for float64."""
    return np.where((alpha > MIN_ALPHA) & (alpha < MAX_ALPHA), alpha, np.nan)
