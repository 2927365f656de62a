"""The records of a verdict on draws. Variables have names such as "beta[x1]", "gamma[x1]", "sigma2" and "intercept"."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """The three outcomes. Each equals its own name as a string."""

    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Check:
    """One hypothesis test: the average of a statistic over the draws, against its exact mean."""

    name: str  # display text, such as "spread of beta[x1]"
    family: str  # such as location, quantile, variance, inclusion or tail
    exact: float
    sampled: float
    error: float  # the standard error of the difference; NaN for a tail check
    ess: float  # NaN for a tail check
    p_value: float
    rejected: bool
    variables: tuple[str, ...] = ()  # the scalar variable that it concerns; empty for a joint check
    threshold: float = float("nan")  # the significance level that `p_value` was compared with


@dataclass(frozen=True)
class Estimate:
    """One scalar variable: exact and sampled moments, and ArviZ's diagnostics. NaN where undefined."""

    name: str
    exact_mean: float
    mean: float
    mcse_mean: float
    exact_var: float
    var: float
    mcse_var: float
    r_hat: float
    ess_bulk: float
    ess_tail: float


@dataclass(frozen=True)
class DensityCheck:
    """The PyMC joint log density minus the closed-form log posterior, which must be constant."""

    points: int
    worst_error: float
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class ConsistencyCheck:
    """One reported quantity of the closed form, against an independent computation of it."""

    name: str  # the attribute of the exact posterior, such as "cov"
    reference: str  # what it was compared with
    worst_error: float
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class Judgement:
    """A verdict and its evidence."""

    verdict: Verdict
    reason: str  # one or two sentences
    notes: tuple[str, ...]  # for agree, the power; otherwise the side at fault, the affected variables, the next step
    chains: int
    draws: int  # per chain
    divergences: int
    false_alarm_rate: float  # the family-wise error rate of the checks
    estimates: tuple[Estimate, ...]
    checks: tuple[Check, ...]
    stuck: tuple[str, ...]  # terms whose chains do not move between spike and slab
    detectable: dict[str, float]  # errors detectable with 95% power: "shift" (in sds), "scale" and "odds" (relative)
    density: DensityCheck | None = None
    consistency: tuple[ConsistencyCheck, ...] = ()
    flagged: tuple[str, ...] = ()  # the affected variables, which every table marks
