"""Turns the reports of the steps into a verdict, its reason and its notes."""

from collections.abc import Sequence
from dataclasses import replace

from mcmc_models.prior_predictive import DIFFUSE_PRIOR_HINT
from slabspec.errors import format_list
from validation.custom_models.invariance.result import StatisticReport, StepReport
from validation.custom_models.invariance.transition import describe_step
from validation.inference.judgement import Verdict

MAX_NAMED_STATISTICS = 3
MIXING_NOTE = "Invariance does not show that the chain mixes: check R-hat and ESS on your own data too."
LOCATE_NOTE = "To locate the error, pass the sweep as a dict of named steps."
COLLAPSED_NOTE = (
    "Each named step must preserve the posterior alone. If one integrates a variable out, it must redraw that variable."
)
STATE_NOTE = "Each replicate has its own data, so a step must not reuse values computed from the original observations."
POWER_HINT = "Raise iterations or replicates, or check it with less data or a prior under which it moves more."

type Decision = tuple[Verdict, str, tuple[str, ...]]


def discount_rejections(reports: Sequence[StepReport]) -> list[StepReport]:
    """Mark rejected steps as inconclusive, for a prior so diffuse that rounding could explain the rejection."""
    return [replace(x, verdict=Verdict.INCONCLUSIVE) if x.verdict == Verdict.DISAGREE else x for x in reports]


def decide_verdict(
    reports: Sequence[StepReport], unchanged_scalars: Sequence[str], diffuse_variables: Sequence[str], error_rate: float
) -> Decision:
    """The verdict, the reason and the notes.

    Args:
        reports: The test of each step.
        unchanged_scalars: The scalars that some step returns and no step changes.
        diffuse_variables: The variables whose prior draws exceed the precision of float64.
        error_rate: The family-wise error rate.
    """
    if rejected := [report for report in reports if report.p_value <= error_rate]:
        reason = " ".join(_describe_rejection(report, error_rate) for report in rejected)
        if diffuse_variables:
            cause = f"the prior of {format_list(diffuse_variables)} spans over 16 orders of magnitude"
            return (
                Verdict.INCONCLUSIVE,
                f"Rounding may cause this rejection, as {cause}. {DIFFUSE_PRIOR_HINT}",
                (reason,),
            )
        untested = [_describe_inconclusive(x) for x in reports if x.verdict == Verdict.INCONCLUSIVE]
        return Verdict.DISAGREE, reason, (*untested, COLLAPSED_NOTE if len(reports) > 1 else LOCATE_NOTE, STATE_NOTE)

    causes = [_describe_inconclusive(report) for report in reports if report.verdict == Verdict.INCONCLUSIVE]
    if unchanged_scalars and any(report.weakest_scalar for report in reports):
        causes.append(f"{format_list(unchanged_scalars)} never moved, and so could not be tested. {POWER_HINT}")
    if causes:
        return Verdict.INCONCLUSIVE, " ".join(causes), ()

    subject = describe_step(reports[0].name) if len(reports) == 1 else f"each of the {len(reports)} steps"
    reason = f"No test rejects that {subject} preserves the posterior, at a family-wise error rate of {error_rate:g}."
    if fixed := [name for name in reports[0].move_fractions if not any(x.move_fractions[name] for x in reports)]:
        reason += f" It is not a complete sampler: nothing updates {format_list(fixed)}."
    weakest = max(reports, key=lambda report: report.detectable_shift)
    power_note = (
        f"A shift of about {weakest.detectable_shift:.2g} standard deviations in the stationary mean of any updated "
        "scalar is detectable with 95% power."
    )
    return Verdict.AGREE, reason, (power_note, MIXING_NOTE)


def _describe_rejection(report: StepReport, error_rate: float) -> str:
    rejected = [statistic for statistic in report.statistics if statistic.p_value <= error_rate]
    return (
        f"{describe_step(report.name, capitalize=True)} does not preserve the posterior (p = {report.p_value:.1g} "
        f"after {report.replicates:,} replicates): {'; '.join(map(_describe_drift, rejected[:MAX_NAMED_STATISTICS]))}."
    )


def _describe_drift(statistic: StatisticReport) -> str:
    return f"{statistic.name} {'increases' if statistic.mean_change > 0 else 'decreases'}"


def _describe_inconclusive(report: StepReport) -> str:
    subject = describe_step(report.name, capitalize=True)
    if report.outside_support_count:
        return (
            f"{subject} gives NaN or leaves the model's support in {report.outside_support_count:,} of "
            f"{report.replicates:,} replicates. Look for an overflow or a missing bound."
        )
    if not report.weakest_scalar:
        return f"{subject} never moves in {report.replicates:,} replicates, so it preserves any distribution."
    return (
        f"{subject} moves {report.weakest_scalar} too little: only a shift of {report.detectable_shift:.2g} standard "
        f"deviations is detectable with 95% power. {POWER_HINT}"
    )
