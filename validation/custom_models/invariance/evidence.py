"""The running test of one step: its evidence, how far it moves, and its power."""

import numpy as np
from scipy.special import ndtr

from slabspec.support.arrays import Array
from validation.custom_models.invariance.result import StatisticReport, StepReport
from validation.custom_models.invariance.sequential import SequentialMeanTest
from validation.custom_models.invariance.test_statistics import Evaluation, RankStatistics
from validation.inference.judgement import Verdict

MAX_DETECTABLE_SHIFT = 1.0  # in standard deviations: at this shift or above, the verdict is inconclusive
MIN_SQUARED_MOVE = 1e-12  # of a rank, summed over the replicates: anything smaller is rounding
MAX_DECORRELATION = 4  # clips one replicate's term, which has mean 1 for independent normal draws
RANK_CORRECTION = 1.15  # the ranks of a slow normal chain decorrelate this much faster than their mean relaxes
SUSPICIOUS_P_VALUE = 0.2  # by the normal approximation, which decides only when to stop
MAX_REPORTED_STATISTICS = 8


class StepEvidence:
    """Tests that each statistic has the same mean after the step as before it, one batch at a time."""

    def __init__(self, statistics: RankStatistics, step_count: int, false_alarm_rate: float) -> None:
        self._statistics, self._false_alarm_rate = statistics, false_alarm_rate
        self._quantities = quantities = statistics.quantities
        self._test = SequentialMeanTest(len(statistics.names), step_count * len(statistics.names))
        self._scalars = np.concatenate(list(quantities.value_columns.values()))
        self._scores = [i for columns in quantities.score_columns.values() for i in columns]
        self._scored_scalars = [i for name in quantities.score_columns for i in quantities.value_columns[name]]
        self._decorrelation_sums = np.zeros(len(self._scores))
        self._move_counts = dict.fromkeys(quantities.value_columns, 0)
        self._outside_counts = np.zeros(2, int)  # before and after the step
        self._history: list[tuple[int, float]] = []

    def add_batch(self, before: Evaluation, after: Evaluation) -> None:
        """Add the replicates of one batch."""
        self._test.add_differences(after.statistics - before.statistics)
        self._history.append((self.replicates, float(self._test.p_values.min())))
        changes = after.quantities - before.quantities
        with np.errstate(over="ignore"):
            # By Stein's identity, E[−Δθ Δscore] / 2 is 1 − ρ of that scalar alone, however the others move.
            terms = -changes[:, self._scored_scalars] * changes[:, self._scores] / 2
        self._decorrelation_sums += terms.clip(-MAX_DECORRELATION, MAX_DECORRELATION).sum(axis=0)
        for name, columns in self._quantities.value_columns.items():
            self._move_counts[name] += int(changes[:, columns.start : columns.stop].any(axis=1).sum())
        self._outside_counts += [int(x.quantities[:, self._quantities.support_column].sum()) for x in (before, after)]

    @property
    def replicates(self) -> int:
        """The number of replicates so far."""
        return self._test.count

    @property
    def is_rejected(self) -> bool:
        """Whether any statistic is rejected."""
        return bool(self._test.p_values.min() <= self._false_alarm_rate)

    @property
    def is_near_rejection(self) -> bool:
        """Whether some statistic is far enough from zero that more replicates may reject it."""
        return bool(2 * self._test.family_size * ndtr(-self._compute_z_scores().max()) < SUSPICIOUS_P_VALUE)

    @property
    def has_moved(self) -> Array:
        """Whether the step has changed each statistic."""
        return self._test.square_sums > MIN_SQUARED_MOVE

    def compute_detectable_shift(self) -> tuple[float, str]:
        """The largest undetected shift in the stationary mean of a scalar that moves, in sds, and that scalar.

        A chain with autocorrelation ρ over the iterations, whose stationary mean is off by b standard deviations σ,
        drifts by E Δ = b σ (1 − ρ), while E Δ² = 2 σ² (1 − ρ). A scalar is tested by its value and by its score.
        """
        sds = self._statistics.rank_sds
        means = self._test.compute_detectable_means(self._false_alarm_rate)[: len(sds)]
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = self._test.square_sums[: len(sds)] / (2 * sds**2 * self.replicates)
            rates[self._scores] = rates[self._scores].clip(0, self._decorrelation_sums.clip(0) / self.replicates)
            shifts = RANK_CORRECTION * means / (sds * rates)
        shifts[self._scored_scalars] = np.fmin(shifts[self._scored_scalars], shifts[self._scores])
        moved = [i for i in self._scalars if self.has_moved[i] and sds[i] > 0]
        return max(((float(shifts[i]), self._statistics.names[i]) for i in moved), default=(np.inf, ""))

    def build_report(self, name: str) -> StepReport:
        """Summarize the test of the step `name`."""
        test, (shift, weakest_scalar) = self._test, self.compute_detectable_shift()
        outside_count = 0 if self._outside_counts[0] else int(self._outside_counts[1])
        verdict = Verdict.AGREE if shift < MAX_DETECTABLE_SHIFT and not outside_count else Verdict.INCONCLUSIVE
        order = np.lexsort([-self._compute_z_scores(), -test.max_log_e_values])
        means, errors, p_values = test.sums / test.count, np.sqrt(test.square_sums) / test.count, test.p_values
        statistics = [
            StatisticReport(self._statistics.names[i], float(means[i]), float(errors[i]), float(p_values[i]))
            for i in order[self.has_moved[order]][:MAX_REPORTED_STATISTICS]
        ]
        return StepReport(
            name=name,
            verdict=Verdict.DISAGREE if self.is_rejected else verdict,
            replicates=self.replicates,
            p_value=float(p_values.min()),
            detectable_shift=shift,
            weakest_scalar=weakest_scalar,
            outside_support_count=outside_count,
            move_fractions={variable: count / self.replicates for variable, count in self._move_counts.items()},
            statistics=tuple(statistics),
            history=tuple(self._history),
        )

    def _compute_z_scores(self) -> Array:
        return np.abs(self._test.sums) / np.sqrt(self._test.square_sums.clip(MIN_SQUARED_MOVE))
