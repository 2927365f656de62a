"""Thresholds that rounded draws can be compared with exactly."""

import numpy as np

from slabspec.support.arrays import Array

NEGLIGIBLE_FRACTION = 1e-6  # of the smallest difference between thresholds
INTERIOR_FRACTION = 0.999  # of a half-width: an edge computed in floating point lies in neither adjacent interval


def align_thresholds(thresholds: Array | float, values: Array, rounding_error: Array | float) -> Array:
    """Replace each threshold inside a draw's rounding interval by the edges of that interval.

    A stored value is then below a threshold exactly when the unrounded value was, so the exact CDF gives the
    probability of that event. Returns sorted, distinct thresholds.
    """
    thresholds = np.unique(thresholds)
    if np.max(rounding_error) <= NEGLIGIBLE_FRACTION * min(np.diff(thresholds), default=0):
        return thresholds
    centres, first_indices = np.unique(values, return_index=True)
    half_widths = np.broadcast_to(rounding_error, values.shape).flat[first_indices]

    def find_edges(threshold: float) -> list[float]:
        containing = np.abs(centres - threshold) < INTERIOR_FRACTION * half_widths
        widest = np.argmax(containing * half_widths)
        return list(centres[widest] + [-1, 1] * half_widths[[widest]]) if containing.any() else [threshold]

    # With significant digits, an edge of the interval at a power of ten can lie inside a narrower interval.
    return np.unique([find_edges(edge)[-1] for threshold in thresholds for edge in find_edges(threshold)])
