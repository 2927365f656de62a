"""The test statistics: functions of (θ, y) with values in [0, 1], fixed by a pilot sample from the prior."""

from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from mcmc_models.prior_predictive import Batch, PriorPredictive
from slabspec.support.arrays import Array
from validation.custom_models.invariance.quantities import StateQuantities

QUANTILE_LEVELS = np.linspace(0, 1, 65)
MAX_PAIRED_QUANTITIES = 24
KNOT_BITS = 33  # coarser than rounding error, whose distribution a correct step may change
MAX_DYNAMIC_RANGE = 1e16  # of the 95% to the 5% quantile of |θ|


@dataclass(frozen=True)
class Evaluation:
    """A batch of states as `quantities`, shaped (replicate, quantity), and as `statistics`, (replicate, statistic)."""

    quantities: Array
    statistics: Array


class RankStatistics:
    """With c = 2u − 1, where u is a quantity's rank under the prior: u, the spread |c|, the tail weight c¹⁶, and c c′.

    Attributes:
        names: The name of each statistic. The first ones are the ranks, in the order of the quantities.
        rank_sds: The prior standard deviation of each rank.
        diffuse_variables: The variables whose prior draws span more orders of magnitude than float64 has digits.
    """

    def __init__(self, prior: PriorPredictive, pilot: Batch) -> None:
        self.quantities = StateQuantities(prior, pilot)
        values, names = self.quantities.evaluate_batch(pilot), self.quantities.names
        self._knots = [_build_knots(x) for x in np.quantile(values, QUANTILE_LEVELS, axis=0, method="nearest").T]
        self.rank_sds = self._compute_ranks(values).std(axis=0)
        self._pairs = self._select_pairs()
        self.names = [
            *names,
            *(f"the {moment} of {name}" for moment in ("spread", "tail weight") for name in names[:-1]),
            *(f"the dependence of {names[first]} and {names[second]}" for first, second in self._pairs.T),
        ]
        self.diffuse_variables = [name for name in prior.free if _is_diffuse(pilot[name])]

    def evaluate_batch(self, batch: Batch) -> Evaluation:
        """Compute the quantities and the statistics of each replicate."""
        values = self.quantities.evaluate_batch(batch)
        ranks = self._compute_ranks(values)
        centered = 2 * ranks[:, :-1] - 1  # the last quantity is an indicator
        tail_weights = np.square(np.square(np.square(np.square(centered))))  # several times faster than a power
        products = (1 + centered[:, self._pairs[0]] * centered[:, self._pairs[1]]) / 2
        return Evaluation(values, np.hstack([ranks, np.abs(centered), tail_weights, products]))

    def _compute_ranks(self, values: Array) -> Array:
        return np.array([np.interp(x, *knots) for x, knots in zip(values.T, self._knots, strict=True)]).T

    def _select_pairs(self) -> Array:
        """All pairs of a subset of the quantities, taken from each group in turn. Shaped (2, pair)."""
        quantities = self.quantities
        groups = [quantities.likelihood_columns, quantities.residual_columns, quantities.prior_columns]
        groups += [*quantities.score_columns.values(), *quantities.value_columns.values()]
        columns = [i for i in chain.from_iterable(zip_longest(*groups)) if i is not None and self.rank_sds[i] > 0]
        paired = np.array(columns[:MAX_PAIRED_QUANTITIES], int)
        return paired[np.array(np.triu_indices(len(paired), 1))]


def _build_knots(quantiles: Array) -> tuple[Array, Array]:
    """The points of a piecewise-linear map onto [0, 1]. Tied quantiles share their mean level."""
    mantissas, exponents = np.frexp(quantiles)
    rounded = np.ldexp(np.round(np.ldexp(mantissas, KNOT_BITS)), exponents - KNOT_BITS)
    knots, inverse, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    if len(knots) == 1:
        return knots + np.array([-1, 1]) * np.maximum(np.abs(knots), 1), np.array([0.0, 1.0])
    levels = np.bincount(inverse, QUANTILE_LEVELS) / counts
    return knots, (levels - levels[0]) / (levels[-1] - levels[0])


def _is_diffuse(draws: Array) -> bool:
    low, high = np.quantile(np.abs(draws), [0.05, 0.95], axis=0, method="nearest")
    return draws.dtype.kind == "f" and bool(np.any(low < high / MAX_DYNAMIC_RANGE))
