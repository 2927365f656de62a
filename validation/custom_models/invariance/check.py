"""Entry point: tests that a user's Markov transition preserves the posterior of a PyMC model.

If (θ, y) is drawn from the model, then θ is an exact draw from p(θ | y). A step that preserves that posterior leaves
the distribution of (θ, y) unchanged, however slowly it mixes, so every statistic changes by zero in expectation.
"""

from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from mcmc_models.prior_predictive import Batch, PriorPredictive
from slabspec.errors import InputError, format_list, validate_error_rate, validate_integer
from slabspec.support.progress import track_progress
from slabspec.support.seeds import resolve_seed
from validation.custom_models.invariance.decision import decide_verdict, discount_rejections
from validation.custom_models.invariance.evidence import MAX_DETECTABLE_SHIFT, StepEvidence
from validation.custom_models.invariance.result import SamplerResult
from validation.custom_models.invariance.test_statistics import Evaluation, RankStatistics
from validation.custom_models.invariance.transition import UserStep, describe_step, load_steps
from validation.inference.decision import FALSE_ALARM_RATE
from validation.user_code import UserFunction

DEFAULT_ITERATIONS = 10
PILOT_REPLICATES, BATCH_REPLICATES = 1000, 250
# By default, a step passes from each of these replicate counts on, once its detectable shift is below the value.
TARGET_SHIFTS = {4000: 0.25, 16_000: MAX_DETECTABLE_SHIFT}
MAX_DEFAULT_REPLICATES = 40_000


def check_sampler(
    model: Any,
    step: UserFunction | Mapping[str, UserFunction],
    *,
    iterations: int = DEFAULT_ITERATIONS,
    replicates: int | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    random_seed: int | None = None,
    progressbar: bool = True,
) -> SamplerResult:
    """Test that `step` preserves the posterior of `model`. The test is exact, however slowly the sampler mixes.

    Each replicate draws the free and the observed variables from the model, and applies the step with those
    observations fixed. A step that is rejected stops early. One that moves too little to be tested is inconclusive.

    Args:
        model: A `pm.Model` with proper priors and no potentials, of at most 2,000 free and 10,000 observed scalars.
            The observed values are not used. A small model is the fastest to test.
        step: A function `step(state, rng)` that returns a dict of new values for some free variables; or a dict of such
            functions by name, each of which is tested alone. `state` is a dict of the free variables, on their own
            scales, the observed variables and the `pm.Data`. The step must read the observations from `state`, and must
            not adapt or keep values between calls. `rng` is a NumPy generator.
        iterations: How many times the step is applied in each replicate.
        replicates: The number of replicates. By default it is 4,000, and up to 40,000 for a step that moves slowly
            or is near rejection.
        false_alarm_rate: The family-wise error rate: the maximum probability of disagree for a correct sampler.
        random_seed: Seeds the replicates and `rng`. If None, a seed is generated and recorded in `result.run`.
        progressbar: Whether long runs show their progress.
    """
    steps, seed = load_steps(step), resolve_seed(random_seed)
    iterations = validate_integer("iterations", iterations)
    replicates = None if replicates is None else validate_integer("replicates", replicates)
    validate_error_rate(false_alarm_rate)
    return run_invariance_test(
        PriorPredictive(model), steps, seed, iterations, replicates, false_alarm_rate, progressbar
    )


def run_invariance_test(
    prior: PriorPredictive,
    steps: Sequence[UserStep],
    random_seed: int,
    iterations: int = DEFAULT_ITERATIONS,
    replicates: int | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    progressbar: bool = False,
) -> SamplerResult:
    """`check_sampler` on a compiled model, with validated arguments. The steps share their initial states."""
    prior_rng, *step_rngs = np.random.default_rng(random_seed).spawn(1 + len(steps))
    statistics = RankStatistics(prior, prior.draw_batch(PILOT_REPLICATES, prior_rng))
    evidence = {step: StepEvidence(statistics, len(steps), false_alarm_rate) for step in steps}
    active, count, limit = dict(zip(steps, step_rngs, strict=True)), 0, replicates or MAX_DEFAULT_REPLICATES
    for stage_limit in [replicates] if replicates else [*TARGET_SHIFTS, limit]:
        with track_progress(f"Replicates up to {stage_limit:,}", stage_limit - count, progressbar) as advance:
            while active and count < stage_limit:
                size = min(BATCH_REPLICATES, stage_limit - count)
                batch = prior.draw_batch(size, prior_rng)
                before = statistics.evaluate_batch(batch)
                for step, rng in active.items():
                    final = step.apply_to_batch(prior, batch, iterations, rng)
                    evidence[step].add_batch(before, _evaluate_final_states(statistics, step, final))
                for step in list(active):
                    if evidence[step].is_rejected:
                        _validate_state_dtypes(prior, step, batch, {x for other in steps for x in other.boolean_names})
                        if evidence[step].has_moved[statistics.quantities.likelihood_columns].any():
                            _validate_reads_observations(prior, step, batch)
                    if evidence[step].is_rejected or (replicates is None and _should_stop(evidence[step])):
                        del active[step]
                count += size
                advance(size)

    reports = [evidence[step].build_report(step.name) for step in steps]
    reports = discount_rejections(reports) if statistics.diffuse_variables else reports
    unchanged_scalars = _find_unchanged_scalars(statistics, evidence)
    verdict, reason, notes = decide_verdict(reports, unchanged_scalars, statistics.diffuse_variables, false_alarm_rate)
    description = _describe_run(prior, iterations, len(statistics.names))
    run = {"random_seed": random_seed, "iterations": iterations, "replicates": replicates}
    run_arguments = run | {"false_alarm_rate": false_alarm_rate}
    return SamplerResult(verdict, reason, notes, {x.name: x for x in reports}, description, run_arguments)


def _should_stop(evidence: StepEvidence) -> bool:
    """Whether no rejection is near, and the power is sufficient or out of reach: the shift falls at most as 1 / n."""
    targets = [shift for count, shift in TARGET_SHIFTS.items() if evidence.replicates >= count]
    if not targets or evidence.is_near_rejection:
        return False
    shift, _ = evidence.compute_detectable_shift()
    return shift < max(targets) or shift * evidence.replicates / MAX_DEFAULT_REPLICATES >= MAX_DETECTABLE_SHIFT


def _evaluate_final_states(statistics: RankStatistics, step: UserStep, batch: Batch) -> Evaluation:
    try:
        return statistics.evaluate_batch(batch)
    except (IndexError, ValueError) as error:
        raise InputError(
            f"The model's density is undefined at a state that {describe_step(step.name)} returned: "
            f"{str(error).partition('\n')[0]}. Check that each value is in its support, and that labels start at 0."
        ) from error


def _validate_state_dtypes(prior: PriorPredictive, step: UserStep, batch: Batch, boolean_names: Set[str]) -> None:
    """A correct sampler that uses a binary variable as a mask would be rejected, so it gets an error instead."""
    for name in sorted(boolean_names):
        if step.depends_on_dtype(prior, batch, name):
            raise InputError(
                f"{describe_step(step.name, capitalize=True)} seems to expect booleans in state[{name!r}], which holds "
                f"the integers 0 and 1. For a mask, use state[{name!r}] == 1; otherwise return {name} as integers."
            )


def _validate_reads_observations(prior: PriorPredictive, step: UserStep, batch: Batch) -> None:
    """A correct sampler that holds the original observations would be rejected, so it gets an error instead."""
    if not step.reads_observations(prior, batch):
        raise InputError(
            f"{describe_step(step.name, capitalize=True)} changes the likelihood, but never reads "
            f"{format_list(f'state[{name!r}]' for name in prior.observed)}. It either omits the likelihood or uses the "
            "original observations. Each replicate has its own observations, so read them from state."
        )


def _find_unchanged_scalars(statistics: RankStatistics, evidence: Mapping[UserStep, StepEvidence]) -> list[str]:
    """The scalars that some step returns and no step changes, by the variable's name if that is all of them."""
    is_unchanged = ~np.any([item.has_moved for item in evidence.values()], axis=0)
    unchanged: list[str] = []
    for name, columns in statistics.quantities.value_columns.items():
        if any(name in step.returned for step in evidence):
            scalars = [statistics.names[i] for i in columns if is_unchanged[i] and statistics.rank_sds[i] > 0]
            unchanged += [name] if len(scalars) == len(columns) else scalars
    return unchanged


def _describe_run(prior: PriorPredictive, iterations: int, statistic_count: int) -> tuple[str, ...]:
    def format_variables(names: Sequence[str]) -> str:
        return format_list(f"{name}{list(prior.example[name].shape) or ''}" for name in names) or "none"

    return (
        f"Free variables: {format_variables(prior.free)}. Observed: {format_variables(prior.observed)}.",
        f"Each replicate draws all variables from the model, then applies a step {iterations:,} times. The means of "
        f"{statistic_count:,} statistics must not change.",
    )
