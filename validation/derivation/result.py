"""The result of `check_derivation`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from slabspec.errors import validate_choice
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.derivation.formulas import UserFormula
from validation.derivation.problems import ReferenceProblem
from validation.derivation.reference import MODEL_FORMULAS, TOLERANCE, compute_errors, remove_constant
from validation.inference.judgement import Judgement, Verdict
from validation.result import VerdictResult

if TYPE_CHECKING:
    from pandas import DataFrame

CHECK_METHODS = ("closed_form", "density", "mcmc")


@dataclass(frozen=True, eq=False)
class Counterexample:
    """The first failing problem and call. Log weights are relative to the empty model's.

    `other_symbols` are the symbols of the problem that the call does not take. `expected` may depend on them.
    """

    problem: Problem
    arguments: Mapping[str, Any]
    claimed: Array
    expected: Array
    other_symbols: Mapping[str, Any]

    @classmethod
    def from_claim(cls, formula: UserFormula, reference: ReferenceProblem, claimed: Array) -> Counterexample:
        """The call with the largest error."""
        name, expected = formula.name, reference.expected
        row = compute_errors(name, claimed, expected).max(axis=1).argmax()
        claimed_row, expected_row = (remove_constant(name, rows)[row] for rows in (claimed, expected[name]))
        arguments = formula.build_arguments(reference)[row]
        symbols = reference.symbols | ({"gamma": expected["gamma"][row]} if name in MODEL_FORMULAS else {})
        other_symbols = {key: value for key, value in symbols.items() if key not in (*arguments, "beta_hat")}
        return cls(reference.problem, arguments, claimed_row, expected_row, other_symbols)

    def to_record(self) -> dict[str, Any]:
        """The example as stored in result.json."""
        size = {"n": self.problem.n, "p": self.problem.p}
        inputs = {"problem": size, "arguments": self.arguments, "other_symbols": self.other_symbols}
        return inputs | {"claimed": self.claimed, "right": self.expected}


@dataclass(frozen=True, eq=False)
class FormulaReport:
    """One formula's status under each check method: "passed", "failed" or "inconclusive"; None if MCMC was not run."""

    name: str
    closed_form: str
    density: str
    mcmc: str | None
    errors: tuple[float, ...]  # the maximum on each problem, against the closed form
    density_error: float
    pattern: str
    example: Counterexample | None


@dataclass(frozen=True, eq=False, repr=False)
class DerivationResult(VerdictResult):
    """A verdict on a user's formulas. `result["location"]` is the report on one formula.

    Attributes:
        verdict: Equals "agree", "disagree" or "inconclusive".
        reason: The cause, the affected formulas, and the next step.
        notes: What was not checked.
        formulas: The report on each formula that was given.
        description: The formulas' source and the test problems, one sentence per item.
        judgements: The verdict of MCMC on each problem that was sampled, by its dimensions.
        run: The seed and the settings.
    """

    verdict: Verdict
    reason: str
    notes: tuple[str, ...]
    formulas: tuple[FormulaReport, ...]
    description: tuple[str, ...]
    judgements: Mapping[str, Judgement]
    run: Mapping[str, Any]

    @property
    def failed(self) -> tuple[str, ...]:
        """The names of the formulas whose algebra contradicts the PyMC model's density."""
        return tuple(item.name for item in self.formulas if item.density == "failed")

    def __getitem__(self, name: str) -> FormulaReport:
        reports = {report.name: report for report in self.formulas}
        validate_choice("checked formula", name, reports)
        return reports[name]

    def summary(self) -> DataFrame:
        """Each formula's status under each check method, with its maximum error and its pattern."""
        import pandas as pd

        rows = [(*attrgetter(*CHECK_METHODS)(item), max(item.errors), item.pattern) for item in self.formulas]
        index = pd.Index([item.name for item in self.formulas], name="formula")
        return pd.DataFrame(rows, index, [*CHECK_METHODS, "max_error", "pattern"])

    def to_record(self) -> dict[str, Any]:
        """The data of the report, as stored in result.json."""
        formulas = [vars(item) | {"example": item.example and item.example.to_record()} for item in self.formulas]
        checks = [asdict(check) | {"problem": key} for key, item in self.judgements.items() for check in item.checks]
        data = {"faulty": self.failed, "model": self.description, "tolerance": TOLERANCE, "pieces": formulas}
        return self._build_record("derivation", "run", checks=checks, **data)
