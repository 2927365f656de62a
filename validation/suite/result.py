"""The outcome of each scenario, and the suite's verdict."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from slabspec.errors import format_list
from validation.inference.convergence import MAX_R_HAT
from validation.inference.judgement import Verdict
from validation.result import Record, VerdictResult
from validation.suite.grid import SuiteEntry

SUMMARY_COLUMNS = [
    "sampler",
    "verdict",
    "excused",
    "draws_are",
    "inclusion_error",
    "mean_error",
    "r_hat",
    "ess",
    "reused",
]


@dataclass(frozen=True)
class ScenarioOutcome:
    """A summary of one scenario's comparison."""

    name: str
    sampler: str
    method: str  # the sampler with its options
    problem: Mapping[str, Any]  # the record of the `Problem`
    verdict: Verdict
    reason: str
    excused: bool  # a cautionary sampler's failure, which does not count against the suite
    draws_are: str  # "right", "undecided", or "wrong" if any check rejects them
    inclusion_errors: tuple[float, ...]  # sampled minus exact PIP, for each term
    inclusion_error: float  # their maximum absolute value
    mean_error: float | None  # the maximum over the coefficients, in exact standard deviations
    r_hat: float | None  # the maximum
    r_hat_warned: bool
    ess: float | None  # the minimum bulk ESS
    divergences: int
    folder: str | None  # the directory of its report, relative to the suite's directory
    reused: bool

    @classmethod
    def from_record(cls, entry: SuiteEntry, record: Record, directory: str | None, reused: bool) -> ScenarioOutcome:
        """Summarize a comparison. A failed density check does not involve the sampler, so it is never excused."""
        verdict, checks = Verdict(record["verdict"]), record["checks"]
        errors = tuple(check["sampled"] - check["exact"] for check in checks if check["family"] == "inclusion")
        rows = [row for row in record["estimates"] if not row["name"].startswith("gamma[")]
        coefficients = [row for row in rows if row["name"].startswith("beta[") and row["exact_var"]]
        shifts = [abs(row["mean"] - row["exact_mean"]) / row["exact_var"] ** 0.5 for row in coefficients]
        r_hat = max((row["r_hat"] for row in rows if row["r_hat"] is not None), default=None)
        failed = any(check["rejected"] for check in checks)
        return cls(
            name=entry.name,
            sampler=entry.sampler,
            method=entry.method,
            problem=record["problem"],
            verdict=verdict,
            reason=record["reason"],
            excused=entry.cautionary and verdict != Verdict.AGREE and record["density"]["passed"],
            draws_are="right" if verdict == Verdict.AGREE else "wrong" if failed else "undecided",
            inclusion_errors=errors,
            inclusion_error=max(map(abs, errors)),
            mean_error=max(shifts, default=None),
            r_hat=r_hat,
            r_hat_warned=r_hat is None or r_hat > MAX_R_HAT,
            ess=min((row["ess_bulk"] for row in rows if row["ess_bulk"] is not None), default=None),
            divergences=record["divergences"],
            folder=directory,
            reused=reused,
        )


@dataclass(frozen=True, eq=False, repr=False)
class Suite(VerdictResult):
    """The result of `run_suite`.

    Attributes:
        outcomes: One for each scenario, in the suite's order.
        false_alarm_rate: The family-wise error rate over all scenarios.
        share: The error rate of each scenario.
        random_seed: The seed of every scenario.
    """

    outcomes: tuple[ScenarioOutcome, ...]
    false_alarm_rate: float
    share: float
    random_seed: int
    notes = ()

    @property
    def verdict(self) -> Verdict:
        """The worst verdict that is not excused, or "inconclusive" if all are."""
        verdicts = (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE)
        return next((verdict for verdict in verdicts if self._get_names(verdict)), Verdict.INCONCLUSIVE)

    @property
    def reason(self) -> str:
        """The reason for the verdict."""
        total, excused = len(self.outcomes), sum(outcome.excused for outcome in self.outcomes)
        if excused == total:
            return "Every run was a cautionary sampler's expected failure, so none confirms the closed form."
        agreed = len(self._get_names(Verdict.AGREE))
        sentences = [f"The closed form and MCMC agree in {agreed} of {total} scenarios."] + [
            f"{verdict.capitalize()}: {format_list(names, max_count=4)}."
            for verdict in (Verdict.DISAGREE, Verdict.INCONCLUSIVE)
            if (names := self._get_names(verdict))
        ]
        if excused:
            sentences.append(f"In {excused}, a cautionary built-in sampler fails, as expected; that does not count.")
        return " ".join(sentences)

    def summary(self) -> pd.DataFrame:
        """A row for each scenario."""
        return pd.DataFrame(map(asdict, self.outcomes)).set_index("name")[SUMMARY_COLUMNS]

    def to_record(self) -> dict[str, Any]:
        """The data of the index page."""
        keys = ("verdict", "reason", "false_alarm_rate", "share", "random_seed")
        attributes = {key: getattr(self, key) for key in keys}
        return {"kind": "suite", **attributes, "max_r_hat": MAX_R_HAT, "scenarios": self.outcomes}

    def _get_names(self, verdict: Verdict) -> list[str]:
        return [outcome.name for outcome in self.outcomes if outcome.verdict == verdict and not outcome.excused]
