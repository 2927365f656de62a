"""The result of `check_conditionals` and of `check_factorization`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.errors import validate_choice
from slabspec.support.arrays import Array
from validation.inference.judgement import Verdict
from validation.result import VerdictResult

if TYPE_CHECKING:
    from pandas import DataFrame

    from validation.comparison.result import Comparison

MAX_STORED_VALUES = 2000  # of the arguments of a failing call


@dataclass(frozen=True, eq=False)
class FailingCall:
    """A call of a formula that gives a wrong result: `function(**arguments)`.

    Attributes:
        label: The expression that refers to the function.
        arguments: Its keyword arguments.
        subject: The variable or the element that the result is wrong for.
        claimed_family: The family of the formula's distribution, or "" if it was not recognised.
        implied_family: The family that the model implies, or "".
        claimed: The formula's parameters, by name.
        implied: The parameters that the model implies, by name.
        wrong: The names of the parameters that differ.
        curves: For a scalar, values `x` with the `claimed` and the `implied` density at each.
    """

    label: str
    arguments: Mapping[str, Any]
    subject: str
    claimed_family: str = ""
    implied_family: str = ""
    claimed: Mapping[str, Array] = field(default_factory=dict)
    implied: Mapping[str, Array] = field(default_factory=dict)
    wrong: tuple[str, ...] = ()
    curves: Mapping[str, Any] | None = None

    def to_record(self) -> dict[str, Any]:
        """The call as stored in result.json."""
        is_small = sum(map(np.size, self.arguments.values())) <= MAX_STORED_VALUES
        return vars(self) | {"arguments": self.arguments if is_small else None}


@dataclass(frozen=True, eq=False)
class FormulaStatus:
    """The outcome for one formula.

    Attributes:
        name: Its variable, or "log_evidence".
        status: "passed", "failed", "inconclusive", or "not judged" if it depends on a factor that did not pass.
        message: Unless it passed, what is wrong.
        pattern: The regularities of the error, if there are any.
        errors: The largest error in the log density at each conclusive state.
        refutes: Whether each of `errors` is beyond rounding.
        example: A call that reproduces the error.
    """

    name: str
    status: str
    message: str = ""
    pattern: str = ""
    errors: tuple[float, ...] = ()
    refutes: tuple[bool, ...] = ()
    example: FailingCall | None = None


@dataclass(frozen=True, eq=False, repr=False)
class FormulaCheck(VerdictResult):
    """A verdict on full conditionals or on factors. `result["beta"]` is the outcome for one formula.

    Attributes:
        subject: "conditionals" or "factors".
        verdict: Equals "agree", "disagree" or "inconclusive".
        reason: What is wrong and what the model implies, or the evidence for agreement.
        notes: What was not checked, and the next step.
        formulas: The outcome for each formula.
        description: The model and the formulas, one sentence per item.
        run: The seed.
        log_evidence: log p(y), if the factors hold and determine it.
        comparison: The verdict on the draws against the factors, if there were draws.
    """

    subject: str
    verdict: Verdict
    reason: str
    notes: tuple[str, ...]
    formulas: tuple[FormulaStatus, ...]
    description: tuple[str, ...]
    run: Mapping[str, Any]
    log_evidence: float | None = None
    comparison: Comparison | None = None

    @property
    def failed(self) -> tuple[str, ...]:
        """The names of the formulas that contradict the model's density."""
        return tuple(item.name for item in self.formulas if item.status == "failed")

    def __getitem__(self, name: str) -> FormulaStatus:
        formulas = {item.name: item for item in self.formulas}
        validate_choice("checked formula", name, formulas)
        return formulas[name]

    def summary(self) -> DataFrame:
        """Each formula's status, with its maximum error in the log density and what is wrong."""
        import pandas as pd

        rows = [(item.status, max(item.errors, default=np.nan), item.message, item.pattern) for item in self.formulas]
        index = pd.Index([item.name for item in self.formulas], name="formula")
        return pd.DataFrame(rows, index, ["status", "max_error", "message", "pattern"])

    def to_record(self) -> dict[str, Any]:
        """The data of the report, as stored in result.json."""
        return self._build_formula_record(None if self.comparison is None else self.comparison.to_record())

    def _to_brief_record(self) -> dict[str, Any]:
        return self._build_formula_record(None if self.comparison is None else self.comparison._to_brief_record())

    def _build_formula_record(self, comparison: Mapping[str, Any] | None) -> dict[str, Any]:
        formulas = [vars(item) | {"example": item.example and item.example.to_record()} for item in self.formulas]
        data = {"model": self.description, "formulas": formulas, "comparison": comparison}
        return self._build_record("formulas", "subject", "failed", "run", "log_evidence", **data)
