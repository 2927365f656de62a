"""Bottlenecks: thresholds that few transitions cross, such as the gap between two modes.

Only the transitions across a threshold carry information on the relative weight of its two sides. So the flow across
each bottleneck is tested, and the power of that test bounds the error in the weights that can pass undetected.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from slabspec.support.arrays import Array
from validation.custom_models.transitions import Transitions

MIN_DRAWS_PER_SIDE = 10
QUANTILE_RANGE_EDGES = (0.3, 0.5, 0.7)  # each quantile range gets one bottleneck, as there may be several modes
CONFIDENCE_Z = 3
LOG_ODDS_ERRORS = np.geomspace(0.02, 10, 40)


@dataclass(frozen=True)
class Bottleneck:
    """A threshold on a function of the variables, and the proposals that cross it.

    Attributes:
        is_above: Whether each of `Transitions.points` lies above the threshold.
        log_ratios: The log acceptance ratio of each crossing proposal.
        directions: +1 for each upward crossing, and −1 for each downward one.
    """

    is_above: Array
    log_ratios: Array
    directions: Array

    @classmethod
    def from_sides(cls, transitions: Transitions, is_above: Array) -> Bottleneck:
        """Select the proposals that cross the threshold."""
        directions = np.subtract(is_above[1:], is_above[0], dtype=np.int8)
        crossing = (directions != 0) & (transitions.log_ratios > -np.inf)
        return cls(is_above, transitions.log_ratios[crossing], directions[crossing])

    @property
    def upper_fraction(self) -> float:
        """The fraction of the draws above the threshold."""
        return float(self.is_above[0].mean())

    @property
    def crossing_count(self) -> float:
        """The expected number of accepted crossings."""
        return float(expit(self.log_ratios).sum())

    def compute_detectable_shift(self, resolution: float) -> float:
        """The largest shift of any mean, in standard deviations, that an undetected error in the weights can cause.

        Adding ε to the claimed log odds of the upper side adds ±ε to the log ratio of each crossing. The smallest ε of
        each sign whose flow would be rejected limits the upper side's probability to p′, where the draws have p. That
        shifts a mean by at most |p′ − p| / √(p (1 − p)).

        Args:
            resolution: The smallest detectable mean flow, at ε = 0.
        """
        p, errors = self.upper_fraction, np.concatenate([[0], LOG_ODDS_ERRORS, -LOG_ODDS_ERRORS])
        acceptance = expit(self.log_ratios + errors[:, None] * self.directions)
        flows = acceptance @ self.directions / self.is_above[1:].size
        noise = np.sqrt(np.maximum(acceptance.sum(axis=1) / 2, (acceptance**2).sum(axis=1)))
        detected = np.sign(errors) * flows * noise[0] > resolution * noise
        limits = [sign * np.abs(errors[detected & (sign * errors > 0)]).min(initial=np.inf) for sign in (1, -1)]
        return float(np.abs(expit(logit(p) + np.array(limits)) - p).max() / np.sqrt(p * (1 - p)))


def find_thresholds(projection: Array, acceptance: Array) -> Iterator[float]:
    """Yield the threshold of minimum conductance in each quantile range of the draws.

    Conductance is the expected number of accepted crossings, divided by p (1 − p). Its upper confidence bound is
    minimized, so that a threshold in a tail is not selected merely because it has few draws.

    Args:
        projection: A function of the variables, at `Transitions.points`.
        acceptance: The acceptance probability of each proposal.
    """
    values, counts = np.unique(projection[0], return_counts=True)
    thresholds, lower_counts, draw_count = (values[:-1] + values[1:]) / 2, counts.cumsum()[:-1], counts.sum()
    ranks = np.searchsorted(thresholds, projection)
    entering, leaving = (
        np.bincount(endpoint(ranks[0], ranks[1:]).ravel(), acceptance.ravel(), values.size)
        for endpoint in (np.minimum, np.maximum)
    )
    crossings = np.maximum(np.cumsum(entering - leaving)[:-1], 0)
    conductance = (np.sqrt(crossings) + CONFIDENCE_Z) ** 2 / (lower_counts * (draw_count - lower_counts))
    eligible = np.minimum(lower_counts, draw_count - lower_counts) >= MIN_DRAWS_PER_SIDE
    ranges = np.digitize(lower_counts / draw_count, QUANTILE_RANGE_EDGES)
    for index in np.unique(ranges[eligible]):
        yield float(thresholds[np.where(eligible & (ranges == index), conductance, np.inf).argmin()])
