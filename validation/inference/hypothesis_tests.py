"""Hypothesis tests of each statistic's average against its exact mean, under one family-wise error rate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betainc, ndtri, stdtr, stdtrit

from validation.inference.diagnostics import compute_mean_ess
from validation.inference.ess_free_tests import check_tails, compute_chain_p_value
from validation.inference.judgement import Check
from validation.inference.test_statistics import ScalarVariable, Statistic

# Fractions of the family-wise error rate. Each is divided among its tests (Bonferroni).
AVERAGES_FRACTION, TAILS_FRACTION, INCLUSION_CHAINS_FRACTION, OTHER_CHAINS_FRACTION = 0.5, 0.1, 0.35, 0.05
PRIMARY_WEIGHT = 0.2  # of a primary statistic, relative to all the others together
MAX_BATCH_COUNT = 500  # per chain: batch means give the same standard error as the draws, in far less time
MIN_VISIT_COUNT = 10
MAX_VISIT_LENGTH_RATIO = 100  # of true to observed length, for a state with fewer than MIN_VISIT_COUNT visits
FLOATING_POINT_TOLERANCE = 1e-13  # relative to a statistic's mean
POWER = 0.95


@dataclass(frozen=True)
class CheckOutcome:
    """A check, with what the decision rule needs to weigh it."""

    check: Check
    is_robust: bool  # rejected even at the smallest ESS that the draws allow
    is_ess_free: bool = False  # rejected by a test that holds at any autocorrelation
    is_undersampled: bool = False  # it concerns a state with too few visits to estimate their length
    resolution: float = np.inf  # the error in the exact mean that is rejected with probability POWER


@dataclass(frozen=True)
class _Average:
    """The sufficient statistics of one test."""

    statistic: Statistic  # with batch means as its values
    dtype_kind: str
    sampled: float
    sampled_var: float
    draw_count: int

    @classmethod
    def from_statistic(cls, statistic: Statistic) -> _Average:
        values = statistic.values.astype(float, copy=False)
        chain_count, length = values.shape
        batch_size = max(1, length // MAX_BATCH_COUNT)
        batches = values[:, length % batch_size :].reshape(chain_count, -1, batch_size)
        reduced = replace(statistic, values=batches @ np.full(batch_size, 1 / batch_size))
        return cls(reduced, statistic.values.dtype.kind, float(values.mean()), float(values.var()), values.size)

    @property
    def nearest_exact(self) -> float:
        """The value within the exact mean's tolerance that is nearest to the sampled one."""
        mean = self.statistic.mean
        tolerance = self.statistic.tolerance + FLOATING_POINT_TOLERANCE * abs(mean)
        return float(np.clip(self.sampled, mean - tolerance, mean + tolerance))

    def compute_standard_error(self, ess: float) -> float:
        """The larger variance covers both draws that missed a rare state and draws that visited one."""
        return float(np.sqrt(max(self.statistic.var, self.sampled_var) / ess + self.statistic.mean_var))

    def compute_p_value(self, ess: float, degrees_of_freedom: float) -> float:
        """Two-sided. Events get the binomial tail at `ess` trials. The deviate is referred to a t distribution."""
        sampled, exact = self.sampled, self.nearest_exact
        if sampled == exact:
            return 1.0
        if self.dtype_kind == "b":
            frequency, probability = (sampled, exact) if sampled > exact else (1 - sampled, 1 - exact)
            deviate = ndtri(min(betainc(ess * frequency, ess * (1 - frequency) + 1, probability), 0.5))
        else:
            error = self.compute_standard_error(ess)
            deviate = -abs(sampled - exact) / error if error else -np.inf
        return float(2 * stdtr(degrees_of_freedom, deviate))


@dataclass(frozen=True)
class _EssEstimate:
    """The effective sample size of one average."""

    ess: float
    degrees_of_freedom: float  # the ESS is itself an estimate
    min_ess: float  # the ESS if the exact mean is correct, and visits are few because they are long
    is_undersampled: bool = False


def run_checks(
    statistics: Iterable[Statistic],
    scalars: Sequence[ScalarVariable],
    false_alarm_rate: float,
    min_variable_ess: float,
    ess_divisor: float = 1,
) -> list[CheckOutcome]:
    """Test every statistic, and the tails of every scalar.

    Chains that seldom move between models can bias any average, however fast it appears to mix. So a rejection is
    robust only if it holds at the ESS of the slowest indicator.

    Args:
        statistics: The statistics to test.
        scalars: The variables whose tails are tested.
        false_alarm_rate: The family-wise error rate.
        min_variable_ess: The minimum ESS of any variable. It is used for a statistic that hardly varies.
        ess_divisor: A robust rejection must also hold at the ESS divided by this.
    """
    averages = [_Average.from_statistic(statistic) for statistic in statistics]
    batch_ess = compute_mean_ess([average.statistic.values for average in averages])
    estimates = [_estimate_ess(*pair, min_variable_ess) for pair in zip(averages, batch_ess, strict=True)]
    indicator_ess = min(
        (
            estimate.min_ess
            for average, estimate in zip(averages, estimates, strict=True)
            if average.statistic.family == "inclusion"
            and average.statistic.var * average.draw_count >= 2 * MIN_VISIT_COUNT
        ),
        default=np.inf,
    )
    weights = np.array([1 + average.statistic.is_primary * PRIMARY_WEIGHT * len(averages) for average in averages])
    levels = AVERAGES_FRACTION * false_alarm_rate * weights / weights.sum()
    outcomes = [
        _test_average(average, estimate, min(estimate.min_ess, estimate.ess / ess_divisor, indicator_ess), level)
        for average, estimate, level in zip(averages, estimates, levels.tolist(), strict=True)
    ]
    for is_inclusion, fraction in ((True, INCLUSION_CHAINS_FRACTION), (False, OTHER_CHAINS_FRACTION)):
        events = {
            index: average
            for index, average in enumerate(averages)
            if average.dtype_kind == "b" and (average.statistic.family == "inclusion") == is_inclusion
        }
        for index, (p_value, threshold) in _test_whole_chains(events, fraction * false_alarm_rate).items():
            check = outcomes[index].check
            check = check if check.rejected else replace(check, p_value=p_value, rejected=True, threshold=threshold)
            outcomes[index] = replace(outcomes[index], check=check, is_ess_free=True)
    tail_checks = [check_tails(scalar, TAILS_FRACTION * false_alarm_rate / len(scalars)) for scalar in scalars]
    return outcomes + [CheckOutcome(check, check.rejected, check.rejected) for check in tail_checks]


def _estimate_ess(average: _Average, batch_ess: float, min_variable_ess: float) -> _EssEstimate:
    """Where visits to a state are few, they tend to be short too, which inflates the ESS.

    If k visits last T draws in total where E are expected, the maximum-likelihood visit length is T / k. Given that E
    is correct, it is (T + E) / 2k.
    """
    batch_means, exact_var = average.statistic.values, average.statistic.var
    if np.ptp(batch_means) > 0:
        ess = min(batch_ess * average.sampled_var / batch_means.var(), average.draw_count)
    else:
        ess = batch_ess = min(min_variable_ess, average.draw_count)
    degrees_of_freedom = max(min(batch_ess, batch_means.size) / 10, 1)
    if average.dtype_kind not in "bi" or average.sampled_var >= exact_var:
        return _EssEstimate(ess, degrees_of_freedom, ess)
    is_undersampled = bool(ess * average.sampled_var < MIN_VISIT_COUNT)
    ess = min(ess, min_variable_ess) if is_undersampled else ess
    shrinkage = max(2 * average.sampled_var / (average.sampled_var + exact_var), 1 / MAX_VISIT_LENGTH_RATIO)
    return _EssEstimate(ess, degrees_of_freedom, ess * shrinkage, is_undersampled)


def _test_average(average: _Average, estimate: _EssEstimate, robust_ess: float, level: float) -> CheckOutcome:
    statistic, ess, degrees_of_freedom = average.statistic, float(estimate.ess), estimate.degrees_of_freedom
    error, p_value = average.compute_standard_error(ess), average.compute_p_value(ess, degrees_of_freedom)
    rejected = not p_value >= level
    numbers = float(statistic.mean), average.sampled, error, ess, p_value
    return CheckOutcome(
        Check(statistic.name, statistic.family, *numbers, rejected, statistic.variables, level),
        is_robust=rejected and average.compute_p_value(robust_ess, degrees_of_freedom) < level,
        is_undersampled=estimate.is_undersampled,
        resolution=float((ndtri(POWER) - stdtrit(degrees_of_freedom, level / 2)) * error + statistic.tolerance),
    )


def _test_whole_chains(events: dict[int, _Average], error_rate: float) -> dict[int, tuple[float, float]]:
    """The p-value and level of each rejected event. One-sided tests that cannot reject use no error rate (Tarone)."""
    test_count = sum(
        probability ** len(event.statistic.values) < error_rate
        for event in events.values()
        for probability in (event.statistic.mean, 1 - event.statistic.mean)
    )
    level = error_rate / max(test_count, 1)
    p_values = {
        index: compute_chain_p_value(event.sampled, event.nearest_exact, len(event.statistic.values))
        for index, event in events.items()
    }
    return {index: (p_value, level) for index, p_value in p_values.items() if p_value < level}
