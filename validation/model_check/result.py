"""The result of `check_model`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

import pandas as pd

from slabspec.problem import Problem
from validation.inference.judgement import DensityCheck, Verdict
from validation.result import Record, VerdictResult


@dataclass(frozen=True)
class PartCheck:
    """The variation of the model's log density minus the problem's, for one part. ∞ means that the supports differ."""

    name: str
    passed: bool
    typical_error: float  # the maximum over points from the posterior of each model γ
    tail_error: float  # the maximum over points far in the tails


@dataclass(frozen=True, eq=False, repr=False)
class ModelCheck(VerdictResult):
    """Whether a PyMC model is the hierarchy of a problem.

    Attributes:
        problem: The data and the prior.
        variables: The model's name for each parameter that it has.
        reason: The answer, with the parts that differ.
        notes: What was summed out and, for disagree, what to compare in each part that differs.
        density: The comparison of the joint densities, which decides the verdict.
        parts: The comparison of each part.
    """

    problem: Problem
    variables: Mapping[str, str]
    reason: str
    notes: tuple[str, ...]
    density: DensityCheck
    parts: tuple[PartCheck, ...]

    @property
    def verdict(self) -> Verdict:
        """Equals "agree" or "disagree"."""
        return Verdict.AGREE if self.density.passed else Verdict.DISAGREE

    @property
    def failed(self) -> tuple[str, ...]:
        """The parts that differ, such as "likelihood" or "prior of beta"."""
        return tuple(part.name for part in self.parts if not part.passed)

    def summary(self) -> pd.DataFrame:
        """The outcome and the maximum errors of each part."""
        return pd.DataFrame(map(asdict, self.parts)).set_index("name")

    def to_record(self) -> Record:
        """Return the data of the report."""
        problem = {"model": self.problem.describe(), "problem": self.problem.to_record()}
        return self._build_record("model_check", "failed", "variables", "density", "parts", **problem)
