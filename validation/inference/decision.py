"""The decision rule: from test statistics and diagnostics to one of three verdicts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from slabspec.errors import InputError, validate_error_rate
from slabspec.support.arrays import Array
from validation.draws.draws import Draws
from validation.inference import convergence
from validation.inference.convergence import RUN_LONGER, DiagnosticWarning
from validation.inference.diagnostics import compute_estimates
from validation.inference.explanation import (
    ExplanationContext,
    describe_clearest_failure,
    explain_agreement,
    explain_failure,
)
from validation.inference.hypothesis_tests import CheckOutcome, run_checks
from validation.inference.judgement import ConsistencyCheck, DensityCheck, Estimate, Judgement, Verdict
from validation.inference.test_statistics import ScalarVariable, Statistic

FALSE_ALARM_RATE = 0.005
MIN_CHECK_ESS = 100
SHORT_RUN_ESS_DIVISOR = 10  # a run that is too short may overestimate its ESS by this factor
MIN_DRAWS = 10

type PowerFunction = Callable[[Mapping[str, float]], dict[str, float]]


def judge_draws(
    draws: Draws,
    scalars: Sequence[ScalarVariable],
    statistics: Iterable[Statistic] = (),
    *,
    unclaimed: Mapping[str, Array] | None = None,
    extra_estimates: Sequence[Estimate] = (),
    detectable: PowerFunction | None = None,
    density: DensityCheck | None = None,
    consistency: Sequence[ConsistencyCheck] = (),
    warnings: Sequence[DiagnosticWarning] = (),
    context: ExplanationContext | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
) -> Judgement:
    """Decide whether `draws` follow a claimed posterior. Nothing here depends on the model.

    Args:
        draws: The draws.
        scalars: The variables whose marginal distributions are claimed. Their diagnostics must pass.
        statistics: Further statistics to test, such as those of the joint distribution.
        unclaimed: The (chain, draw) values of variables with no claimed marginal. Their diagnostics must pass too.
        extra_estimates: Further rows for the table of estimates.
        detectable: Maps the resolution of each check, by name, to further entries of `Judgement.detectable`.
        density: The outcome of the density check, if there was one.
        consistency: The outcomes of the consistency checks of the closed form.
        warnings: The caller's own reasons to withhold agree.
        context: Model-specific parts of the explanation.
        false_alarm_rate: The family-wise error rate.
    """
    chain_count, length = check_chain_length(draws)
    validate_error_rate(false_alarm_rate)
    unclaimed, context = unclaimed or {}, context or ExplanationContext()
    estimates = compute_estimates({s.name: s.values for s in scalars}, [scalar.moments for scalar in scalars])
    estimates += compute_estimates(unclaimed)
    nonconvergence = list(convergence.diagnose_convergence(scalars, unclaimed, estimates, draws.divergences))
    small_sample = list(convergence.diagnose_sample_size(estimates, chain_count, length))
    min_ess = min(filter(None, map(convergence.get_min_ess, estimates)), default=chain_count * length)
    outcomes = run_checks(
        chain(*(scalar.build_statistics() for scalar in scalars), statistics),
        scalars,
        false_alarm_rate,
        max(min_ess, chain_count),
        SHORT_RUN_ESS_DIVISOR if small_sample else 1,
    )
    decisive = [
        outcome.check
        for outcome in outcomes
        if outcome.is_ess_free or (outcome.is_robust and not nonconvergence and outcome.check.ess >= MIN_CHECK_ESS)
    ]
    diagnostics = [
        *nonconvergence,
        *small_sample,
        *_diagnose_checks(outcomes),
        *convergence.diagnose_values(scalars),
        *warnings,
    ]
    if decisive or not all(check.passed for check in (density, *consistency) if check):
        verdict = Verdict.DISAGREE
    else:
        verdict = Verdict.INCONCLUSIVE if diagnostics else Verdict.AGREE

    judgement = Judgement(
        verdict=verdict,
        reason="",
        notes=draws.notes,
        chains=chain_count,
        draws=length,
        divergences=draws.divergences,
        false_alarm_rate=false_alarm_rate,
        estimates=(*estimates, *extra_estimates),
        checks=tuple(outcome.check for outcome in outcomes),
        stuck=(),
        detectable={},
        density=density,
        consistency=tuple(consistency),
    )
    if verdict != Verdict.AGREE:
        return explain_failure(judgement, decisive, diagnostics, context)
    resolutions = {outcome.check.name: outcome.resolution for outcome in outcomes}
    limits = _compute_detectable_shift(scalars, outcomes) if context.states_shift else {}
    for kind, limit in (detectable(resolutions) if detectable else {}).items():
        limits[kind] = max(limit, limits.get(kind, 0))
    return explain_agreement(replace(judgement, detectable=limits), scalars, context)


def check_chain_length(draws: Draws) -> tuple[int, int]:
    """The chain count and the draws per chain. Raises InputError if the chains are too short for diagnostics."""
    chain_count, length = next(iter(draws.variables.values())).shape[:2]
    if length < MIN_DRAWS:
        raise InputError(
            f"There are {chain_count} chains of {length} draws, but a chain needs at least {MIN_DRAWS}. "
            "Draw more, and check that arrays are shaped (chain, draw, ...)."
        )
    return chain_count, length


def _diagnose_checks(outcomes: Sequence[CheckOutcome]) -> Iterator[DiagnosticWarning]:
    """Rejections that slow mixing could explain, and checks with too small an ESS."""
    rejected = [outcome for outcome in outcomes if outcome.check.rejected]
    if undersampled := [outcome.check for outcome in rejected if outcome.is_undersampled]:
        failure = describe_clearest_failure(undersampled)
        yield DiagnosticWarning(
            f"The chains seldom or never visit a state with substantial mass: {failure}.", RUN_LONGER
        )
    if slow := [outcome.check for outcome in outcomes if outcome.check.ess < MIN_CHECK_ESS]:
        slowest = min(slow, key=lambda check: check.ess)
        message = f"The ESS of the {slowest.name} is {slowest.ess:.0f}, below the minimum of {MIN_CHECK_ESS}."
        yield DiagnosticWarning(message, RUN_LONGER, tuple(name for check in slow for name in check.variables))
    if rejected:
        failure = describe_clearest_failure([outcome.check for outcome in rejected])
        message = f"{len(rejected)} of {len(outcomes)} checks fail, which slow mixing could explain: {failure}."
        yield DiagnosticWarning(message, RUN_LONGER)


def _compute_detectable_shift(scalars: Sequence[ScalarVariable], outcomes: Sequence[CheckOutcome]) -> dict[str, float]:
    """The largest shift of one variable that could be missed. Rounding can hide a shift within an interval."""
    resolutions = {o.check.variables: o.resolution for o in outcomes if o.check.family == "location"}
    shifts = [
        resolutions[scalar.name,] / scalar.score_sd + scalar.relative_rounding_error
        for scalar in scalars
        if scalar.is_shift_testable
    ]
    return {"shift": max(shifts)} if shifts else {}
