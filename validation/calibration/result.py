"""The uniformity tests of the ranks, and the calibration's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from slabspec.errors import format_list
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly
from validation.calibration.bands import BIN_COUNT, LEVELS, compute_band, compute_p_value
from validation.calibration.ranks import BLOCK_COUNT, BLOCK_LENGTH, DRAW_COUNT
from validation.inference.judgement import Verdict
from validation.result import VerdictResult

MAX_ECDF_BIAS = 0.25  # due to autocorrelation, in standard errors
SIDE_LABELS = {"exact": "the closed form", "mcmc": "the sampler"}


@dataclass(frozen=True)
class RankTest:
    """The uniformity test of one quantity's ranks on one side."""

    side: str
    quantity: str
    counts: tuple[int, ...]  # of the ranks below each level
    worst_gap: float  # the maximum difference between their ECDF and the uniform CDF
    p_value: float
    rejected: bool
    autocorrelation_time: float  # of the ranked draws: 1 if they are independent


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(VerdictResult):
    """The result of `calibrate`.

    Attributes:
        problem: The design and the prior.
        verdict: Equals "agree" (calibrated), "disagree" or "inconclusive".
        reason: The reason for the verdict.
        notes: The next step, or the smallest detectable error.
        ranks: For each side, a frame of ranks from 0 to 99: a row for each replicate, a column for each quantity.
        tests: The test of each quantity on each side.
        band: The minimum and maximum counts of ranks below each level.
        false_alarm_rate: The family-wise error rate of all tests.
        run: The seed, the number of replicates and the thinning.
    """

    problem: Problem
    verdict: Verdict
    reason: str
    notes: tuple[str, ...]
    ranks: Mapping[str, pd.DataFrame]
    tests: tuple[RankTest, ...]
    band: tuple[Array, Array]
    false_alarm_rate: float
    run: Mapping[str, Any]

    def summary(self) -> pd.DataFrame:
        """A row for each side and quantity."""
        return pd.DataFrame(map(asdict, self.tests)).drop(columns="counts").set_index(["side", "quantity"])

    def to_record(self) -> dict[str, Any]:
        """The data of the report."""
        data = {"problem": self.problem.to_record(), "draws": DRAW_COUNT, "levels": LEVELS}
        return self._build_record("calibration", "false_alarm_rate", "run", "tests", "band", **data)


def evaluate_ranks(
    problem: Problem,
    counts: Array,
    sides: Sequence[str],
    names: Sequence[str],
    false_alarm_rate: float,
    run: Mapping[str, Any],
) -> Calibration:
    """Test the output of `CalibrationPlan.count_ranks`, with a Bonferroni correction over sides and quantities."""
    replicates, ranks = len(counts), counts.sum(axis=-1)
    lower, upper = compute_band(replicates, false_alarm_rate / (len(sides) * len(names)))
    tests = []
    for i, j in np.ndindex(len(sides), len(names)):
        below = np.bincount(ranks[:, i, j] * BIN_COUNT // (DRAW_COUNT + 1), minlength=BIN_COUNT).cumsum()[:-1]
        max_deviation = float(np.abs(below / replicates - LEVELS).max())
        rejected = bool(np.any((below < lower) | (below > upper)))
        time = _estimate_autocorrelation_time(counts[:, i, j])
        outcome = (max_deviation, compute_p_value(below, replicates), rejected, time)
        tests.append(RankTest(sides[i], names[j], tuple(below.tolist()), *outcome))
    verdict, (reason, *notes) = _decide_verdict(tests, replicates, upper)
    frames = {side: pd.DataFrame(ranks[:, i], columns=names) for i, side in enumerate(sides)}
    limits = (as_readonly(lower), as_readonly(upper))
    return Calibration(problem, verdict, reason, tuple(notes), frames, tuple(tests), limits, false_alarm_rate, run)


def _estimate_autocorrelation_time(counts: Array) -> float:
    """By batch means: the between-block variance, relative to its expectation under a random permutation."""
    fraction = counts.sum(axis=1) / DRAW_COUNT
    expected = (BLOCK_COUNT - 1) * BLOCK_LENGTH * DRAW_COUNT / (DRAW_COUNT - 1) * np.sum(fraction * (1 - fraction))
    return float(np.sum((counts - BLOCK_LENGTH * fraction[:, None]) ** 2) / expected) if expected else np.nan


def _compute_max_autocorrelation_time(replicates: int) -> float:
    """An autocorrelation time of t biases the ECDF by up to (t − 1) / (2 draws), which matters most in the tails."""
    return 1 + 2 * DRAW_COUNT * MAX_ECDF_BIAS * np.sqrt(LEVELS[0] * (1 - LEVELS[0]) / replicates)


def _decide_verdict(tests: Sequence[RankTest], replicates: int, upper: Array) -> tuple[Verdict, list[str]]:
    max_time = _compute_max_autocorrelation_time(replicates)
    correlated = [test for test in tests if test.side == "mcmc" and test.autocorrelation_time > max_time]
    rejected = sorted((test for test in tests if test.rejected and test not in correlated), key=attrgetter("p_value"))
    sides = {side: label for side, label in SIDE_LABELS.items() if any(test.side == side for test in tests)}
    messages = [
        f"{label.capitalize()} is not calibrated: the ranks of {format_list((test.quantity for test in failed), 4)} "
        f"are not uniform, and their ECDF deviates by up to {max(test.worst_gap for test in failed):.2f}."
        for side, label in sides.items()
        if (failed := [test for test in rejected if test.side == side])
    ]
    if correlated:
        worst = max(correlated, key=attrgetter("autocorrelation_time"))
        messages.append(
            f"The sampler's draws are too correlated to be ranked: {worst.quantity} has an autocorrelation time of "
            f"{worst.autocorrelation_time:.2f} draws, above the maximum of {max_time:.2f}. Raise thin."
        )
    if messages:
        return Verdict.DISAGREE if rejected else Verdict.INCONCLUSIVE, messages
    detectable = (upper[len(upper) // 2] + 1) / replicates - 0.5 + ndtri(0.95) * 0.5 / np.sqrt(replicates)
    return Verdict.AGREE, [
        f"Over {replicates:,} simulated responses, the ranks of all {len(tests) // len(sides)} quantities pass as "
        f"uniform for {format_list(sides.values())}.",
        f"An error of {min(detectable, 1):.2g} in the CDF of any quantity's ranks is detectable with 95% power. "
        "Smaller errors, and errors on data with low prior probability, may be undetected.",
    ]
