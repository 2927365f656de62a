"""Entry point: computes the closed form, samples the PyMC model, and compares the two."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from analytic.posterior import ExactPosterior
from mcmc_models.sampling import Sampler
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.seeds import resolve_seed
from validation.comparison.compare import compare_draws, enumerate_if_feasible
from validation.comparison.density import check_density
from validation.comparison.result import Comparison
from validation.draws.draws import as_draws
from validation.inference.decision import FALSE_ALARM_RATE
from validation.inference.judgement import DensityCheck, Verdict
from validation.model_check.custom_model import CustomModel, is_custom_model
from validation.schedule import FIRST_LENGTH, build_schedule, choose_first_length, validate_lengths


def validate(
    problem: Problem,
    draws: int | None = None,
    *,
    max_draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: int | None = None,
    sampler: str = "joint",
    model: Any = None,
    rename: Mapping[str, str] | None = None,
    target_accept: float | None = None,
    exact: ExactPosterior | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    progressbar: bool = True,
    **computing: Any,
) -> Comparison:
    """Check the closed form against the PyMC model: first their densities, then MCMC draws.

    By default the first run is long enough to detect an error of about 5% in the prior odds, or has 2,000 draws per
    chain for a built-in sampler. While the verdict is inconclusive, it starts again with four times as many. Each run
    uses half of the remaining `false_alarm_rate`, so repeated testing keeps the family-wise rate.

    If the models are too many to enumerate, the draws are tested against their distributions given γ.

    Args:
        problem: The data and the prior.
        draws: Run once, with this many draws per chain.
        max_draws: The maximum draws per chain in the last run. By default 32,000, or twice the first run.
        cores: The number of chains that run at once. By default one for a built-in sampler, and for the joint sampler
            as many as `threads`, since its draws do not depend on this.
        random_seed: Seeds the whole run. If there is none, one is chosen and recorded in `result.run`.
        model: Your own PyMC model, in any form that `check_model` accepts, or a modification of `build_model(problem)`.
            PyMC's built-in step methods sample it, unless it has the free variables of `build_model(problem)`.
        rename: The names of the model's variables, as in `check_model`.
        exact: The closed form to check, in place of `exact_posterior(problem)`.
        false_alarm_rate: The family-wise error rate: a bound on the probability that a correct closed form disagrees.
        computing: `threads`, `client`, `checkpoint` and `max_terms`, as in `exact_posterior`.

    The other arguments are those of `sample`.
    """
    validate_lengths(draws, max_draws)
    seed = resolve_seed(random_seed)
    rng = np.random.default_rng(seed)
    custom = CustomModel(problem, model, rename) if is_custom_model(problem, model, rename) else None
    sampler = "literal" if custom and sampler == "joint" else sampler
    if cores is None:
        cores = (computing.get("threads") or os.process_cpu_count() or 1) if sampler == "joint" else 1
    mcmc = Sampler(problem, sampler, model, target_accept)
    tune = mcmc.validate_run_sizes(draws or min(FIRST_LENGTH, max_draws or FIRST_LENGTH), tune, chains, cores)
    if exact is not None and (computing or exact.problem.p != problem.p):
        raise InputError("exact must have the problem's terms, and leaves no use for options of the enumeration.")
    target = enumerate_if_feasible(problem, progressbar=progressbar, **computing) if exact is None else exact
    first_length = FIRST_LENGTH
    if isinstance(target, ExactPosterior):
        problem = target.problem
        first_length = choose_first_length(target, chains) if sampler == "joint" else FIRST_LENGTH

    if custom:
        density: DensityCheck | None = custom.check_density(problem)
    else:
        joint = mcmc.compile_joint_density()
        density = None if joint is None else check_density(target, joint, rng.spawn(1)[0])
    schedule = [draws] if draws else build_schedule(first_length, max_draws)
    schedule = [length for length in schedule if mcmc.fits_in_memory(length + tune, chains)] or [FIRST_LENGTH]
    for number, length in enumerate(schedule, start=1):
        error_rate = false_alarm_rate * 0.5 ** min(number, len(schedule) - 1)
        sample_posterior = mcmc.sample_arrays if sampler == "joint" else mcmc.sample_chains  # arrays omit divergences
        idata = sample_posterior(length, tune, chains, cores, rng.spawn(1)[0], progressbar)
        samples = custom.read_draws(idata) if custom else replace(as_draws(idata, problem), notes=())
        next_steps = custom.next_steps if custom else _choose_next_steps(sampler, length, draws is None)
        result = compare_draws(target, samples, error_rate, density, next_steps)
        if result.verdict != Verdict.INCONCLUSIVE or (number > 1 and result.judgement.stuck):
            break

    judgement = replace(result.judgement, false_alarm_rate=false_alarm_rate)
    run = {"sampler": sampler, "random_seed": seed, "draws": length, "tune": tune, "chains": chains, "rounds": number}
    run |= {} if target_accept is None else {"target_accept": target_accept}
    return replace(result, judgement=judgement, run=run)


def _choose_next_steps(sampler: str, length: int, is_adaptive: bool) -> dict[Verdict, str]:
    if sampler != "joint":
        return dict.fromkeys(Verdict, "Use --sampler joint (sampler='joint'), which moves γ and β together.")
    option = "--max-draws (max_draws)" if is_adaptive else "--draws (draws)"
    return {
        Verdict.INCONCLUSIVE: f"Raise {option} above {length:,} draws per chain.",
        Verdict.DISAGREE: "Repeat the run with another seed. If it disagrees again, report a bug in slabcheck.",
    }
