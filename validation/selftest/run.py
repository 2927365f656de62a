"""The self-test: repeated experiments, whose verdict counts are tested against the documented rates."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from slabspec.errors import InputError, format_list, validate_integer
from validation.inference.judgement import Verdict
from validation.parallel import run_tasks
from validation.result import VerdictResult
from validation.selftest import experiments
from validation.selftest.correct_chains import LAZY_CHAINS, STORAGE_FORMATS
from validation.selftest.injected_errors import INJECTED_DRAW_ERRORS

MAX_FALSE_REJECTION_RATE, MIN_AGREEMENT_RATE, MIN_POWER = 0.005, 0.95, 0.95
LEVEL = 1e-4  # of the binomial test of each row's counts
MAX_RUNS = 100_000

type Experiment = Callable[[str, int, np.random.Generator], str]


@dataclass(frozen=True)
class VerdictCounts:
    """The verdicts on one kind of draws.

    `group` is a stored value: "sound" (correct and well mixed), "slow" (correct and poorly mixed), "planted" (with an
    injected error), "gross" (with an inclusion error above 0.9) or "stated" (with an error stated as detectable).
    """

    group: str
    name: str
    runs: int
    agree: int
    disagree: int
    inconclusive: int
    passed: bool


@dataclass(frozen=True)
class FormulaOutcome:
    """One injected error in a formula. It passes if it gets disagree, with exactly the changed formulas named."""

    description: str
    pieces: tuple[str, ...]
    named: tuple[str, ...]
    passed: bool


@dataclass(frozen=True, repr=False)
class SelfTest(VerdictResult):
    """Measured false-rejection rates and power. The verdict is agree if they match the documented rates."""

    tallies: tuple[VerdictCounts, ...]
    formulas: tuple[FormulaOutcome, ...]
    random_seed: int
    run: Mapping[str, int] = field(default_factory=dict)
    notes = ()

    @property
    def failures(self) -> list[str]:
        """The names of the rows that fail their test."""
        rows = [(t.name, t.passed) for t in self.tallies] + [(f.description, f.passed) for f in self.formulas]
        return [name for name, passed in rows if not passed]

    @property
    def verdict(self) -> Verdict:
        """Equals "agree" or "disagree"."""
        return Verdict.DISAGREE if self.failures else Verdict.AGREE

    @property
    def reason(self) -> str:
        """The totals, or the rows that failed."""
        if self.failures:
            return f"The verdict misses its documented rates on: {format_list(self.failures)}."
        totals = self.summary().groupby("group").sum()
        correct, faulty = (totals.reindex(groups).sum() for groups in (["sound", "slow"], ["planted", "gross"]))
        return (
            f"The rates are as documented: {correct.disagree:,.0f} of {correct.runs:,.0f} runs on correct draws get "
            f"disagree, {faulty.agree:,.0f} of {faulty.runs:,.0f} on faulty draws get agree, and all "
            f"{len(self.formulas)} errors in formulas are named."
        )

    def summary(self) -> pd.DataFrame:
        """The count of each verdict, for each kind of draws."""
        return pd.DataFrame(map(asdict, self.tallies)).set_index("name")

    def to_record(self) -> dict[str, Any]:
        """All that its report needs."""
        rates = {"false_alarms": MAX_FALSE_REJECTION_RATE, "agreement": MIN_AGREEMENT_RATE, "power": MIN_POWER}
        return {
            "kind": "selftest",
            "verdict": self.verdict,
            "reason": self.reason,
            "promises": rates,
            **asdict(self),
        }


def selftest(
    runs: int = 200,
    *,
    repeats: int = 10,
    sampler_runs: int = 14,
    random_seed: int = 0,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
) -> SelfTest:
    """Measure how often the verdict rejects correct draws, and how often it detects injected errors.

    Args:
        runs: Runs on correct draws, divided among independent, autocorrelated and rounded chains.
        repeats: Runs for each injected error in draws, and for each smallest error that a verdict states.
        sampler_runs: Runs of `validate` with our sampler.
        random_seed: Seeds every data set and chain.
        cores: The number of processes.
        client: A Dask client, in place of `cores`.
        progressbar: Whether progress is shown.
    """
    runs_per_row = -(-validate_integer("runs", runs) // (len(LAZY_CHAINS) + len(STORAGE_FORMATS) + 1))
    validate_integer("repeats", repeats)
    rows: list[tuple[str, str, Experiment, int]] = [
        (
            "sound",
            "the joint sampler",
            experiments.judge_joint_sampler,
            validate_integer("sampler_runs", sampler_runs, minimum=0),
        ),
        *(
            ("sound" if chain.is_well_mixed else "slow", name, experiments.judge_correct_chains, runs_per_row)
            for name, chain in LAZY_CHAINS.items()
        ),
        *(("sound", name, experiments.judge_rounded_chains, runs_per_row) for name in STORAGE_FORMATS),
        ("sound", "60 terms, without enumeration", experiments.judge_without_enumeration, runs_per_row),
        *(("planted", name, experiments.judge_injected_error, repeats) for name in INJECTED_DRAW_ERRORS),
        ("gross", "An inclusion frequency is wrong by over 0.9", experiments.judge_gross_inclusion_error, repeats),
        *(("stated", kind, experiments.judge_stated_error, repeats) for kind in experiments.STATED_ERRORS),
    ]
    if sum(count for *_, count in rows) > MAX_RUNS:
        raise InputError(f"The self-test is limited to {MAX_RUNS:,} runs in all. Ask for fewer.")
    seed = validate_integer("random_seed", random_seed, minimum=0)
    tasks = [
        (experiment, name, i, (seed, row, i))
        for row, (_, name, experiment, count) in enumerate(rows)
        for i in range(count)
    ]
    counts: Counter[tuple[str, str]] = Counter()
    for index, verdict in run_tasks(
        _run_experiment, tasks, label="Self-test", cores=cores, client=client, progressbar=progressbar
    ):
        counts[tasks[index][1], verdict] += 1
    tallies = (
        check_counts(group, name, *(counts[name, v] for v in Verdict)) for group, name, _, count in rows if count
    )
    run = {"runs": runs, "repeats": repeats, "sampler_runs": sampler_runs}
    return SelfTest(tuple(tallies), _check_injected_formula_errors(), seed, run)


def check_counts(group: str, name: str, agree: int, disagree: int, inconclusive: int) -> VerdictCounts:
    """Test a row's counts against its group's documented rates, by one-sided binomial tests."""
    runs = agree + disagree + inconclusive
    not_rejected = (runs - disagree, 1 - MAX_FALSE_REJECTION_RATE)
    successes = {
        "sound": [not_rejected, (agree, MIN_AGREEMENT_RATE)],
        "slow": [not_rejected],
        "gross": [(disagree, MIN_POWER)],
    }.get(group, [(runs - agree, MIN_POWER)])
    passed = all(bdtr(count, runs, rate) >= LEVEL for count, rate in successes)
    return VerdictCounts(group, name, runs, agree, disagree, inconclusive, passed)


def _run_experiment(task: tuple[Experiment, str, int, tuple[int, ...]]) -> str:
    experiment, name, index, seed = task
    return experiment(name, index, np.random.default_rng(seed))


def _check_injected_formula_errors() -> tuple[FormulaOutcome, ...]:
    from validation.derivation.check import check_derivation
    from validation.derivation.injected_errors import INJECTED_FORMULA_ERRORS

    outcomes = []
    for error in INJECTED_FORMULA_ERRORS:
        result = check_derivation(error.formulas, mcmc=False)
        passed = result.verdict == Verdict.DISAGREE and result.failed == error.wrong_formulas
        outcomes.append(FormulaOutcome(error.description, error.wrong_formulas, result.failed, passed))
    return tuple(outcomes)
