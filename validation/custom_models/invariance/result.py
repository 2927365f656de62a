"""The result of `check_sampler`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from validation.inference.judgement import Verdict
from validation.result import Record, VerdictResult

SUMMARY_COLUMNS = ["verdict", "replicates", "p_value", "detectable_shift"]


@dataclass(frozen=True)
class StatisticReport:
    """The mean change of one statistic, whose range is [0, 1]. It is zero in expectation for a correct step."""

    name: str
    mean_change: float
    standard_error: float
    p_value: float  # adjusted for all statistics, steps and interim analyses


@dataclass(frozen=True)
class StepReport:
    """The test of one step."""

    name: str
    verdict: Verdict
    replicates: int
    p_value: float  # the smallest adjusted p-value
    detectable_shift: float  # of a scalar's stationary mean, in standard deviations, with 95% power
    weakest_scalar: str  # the scalar with that shift; empty if none moved
    outside_support_count: int  # final states outside the support; 0 if prior draws underflow to such states too
    move_fractions: Mapping[str, float]  # the fraction of replicates in which each free variable changed
    statistics: tuple[StatisticReport, ...]  # those with the most evidence, in descending order
    history: tuple[tuple[int, float], ...]  # the replicate count and the p-value after each batch


@dataclass(frozen=True, repr=False)
class SamplerResult(VerdictResult):
    """The verdict on a sampler. `failed` names the steps that do not preserve the posterior."""

    verdict: Verdict
    reason: str
    notes: tuple[str, ...]
    steps: Mapping[str, StepReport]
    description: tuple[str, ...]
    run: Mapping[str, Any]  # the arguments that reproduce it

    @property
    def failed(self) -> tuple[str, ...]:
        """The names of the rejected steps. A step given without a name is called "step"."""
        return tuple(name for name, step in self.steps.items() if step.verdict == Verdict.DISAGREE)

    def summary(self) -> pd.DataFrame:
        """One row per step."""
        return pd.DataFrame(map(asdict, self.steps.values())).set_index("name")[SUMMARY_COLUMNS]

    def to_record(self) -> Record:
        """Return the data of the report."""
        return self._build_record("sampler", "failed", "run", model=self.description, steps=list(self.steps.values()))
