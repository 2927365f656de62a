"""Entry point of simulation-based calibration."""

from itertools import batched
from typing import Any

import numpy as np

from slabspec.errors import InputError, validate_choice, validate_error_rate, validate_integer
from slabspec.problem import Problem, validate_problem
from slabspec.support.seeds import resolve_seed
from validation.calibration.ranks import SIDES, CalibrationPlan, compute_quantities, simulate_replicate
from validation.calibration.result import Calibration, evaluate_ranks
from validation.parallel import run_tasks
from validation.simulation.prior import GenerativePrior

FALSE_ALARM_RATE = 0.005
MIN_REPLICATES, MAX_REPLICATES = 50, 100_000
MAX_TERMS, MAX_FREE_TERMS = 100, 24
REPLICATES_PER_TASK = 25
MAX_UNTHINNED_REPLICATES = 2000  # with more, the test could detect the sampler's autocorrelation


def calibrate(
    problem: Problem,
    replicates: int = 1000,
    *,
    side: str = "both",
    thin: int | None = None,
    random_seed: int | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
) -> Calibration:
    """Simulation-based calibration: a parameter drawn from the prior has a uniform rank among posterior draws.

    Each side is checked only against the prior and the likelihood, so an error that both share is also detected.

    Args:
        problem: The design and the prior, which must be possible to sample. Each replicate simulates a new response.
        replicates: The number of simulated responses.
        side: "exact" for draws from the closed form, "mcmc" for `JointStep` on the PyMC model, or "both".
        thin: The number of sampler steps per ranked draw: by default 1, or 2 above 2,000 replicates.
        random_seed: Seeds the whole run. By default a seed is chosen and recorded in `result.run`.
        false_alarm_rate: The family-wise error rate over all quantities and sides.
        cores: The number of processes. By default the number of CPU cores, up to four.
        client: A Dask client to run on, instead of `cores`. The result is the same.
        progressbar: Whether long runs show their progress.
    """
    validate_problem(problem)
    validate_choice("side", side, (*SIDES, "both"))
    sides = tuple(SIDES) if side == "both" else (side,)
    _check_sizes(problem, replicates, sides)
    validate_error_rate(false_alarm_rate)
    if thin is not None and side == "exact":
        raise InputError("thin does not apply to side='exact', whose draws are independent. Omit it.")
    thin = 1 + (replicates > MAX_UNTHINNED_REPLICATES) if thin is None else validate_integer("thin", thin)
    seed, prior = resolve_seed(random_seed), GenerativePrior.from_problem(problem)
    plan = CalibrationPlan(prior, sides, thin, seed)
    truth, example = simulate_replicate(prior, np.random.default_rng(seed))

    tasks = list(batched(range(replicates), REPLICATES_PER_TASK, strict=False))
    done = run_tasks(plan.count_ranks, tasks, label="Calibrating", cores=cores, client=client, progressbar=progressbar)
    counts = np.concatenate([task_counts for _, task_counts in sorted(done)])
    run = {"random_seed": seed, "replicates": replicates} | ({"thin": thin} if "mcmc" in sides else {})
    names = list(compute_quantities(example, prior, truth))
    return evaluate_ranks(problem, counts, sides, names, false_alarm_rate, run)


def _check_sizes(problem: Problem, replicates: int, sides: tuple[str, ...]) -> None:
    if validate_integer("replicates", replicates, MIN_REPLICATES) > MAX_REPLICATES:
        raise InputError(f"replicates is limited to {MAX_REPLICATES:,}, but it is {replicates:,}. Reduce it.")
    if problem.p > MAX_TERMS:
        raise InputError(f"Calibration is limited to {MAX_TERMS} terms, but there are {problem.p}. Use fewer terms.")
    if "exact" in sides and len(problem.free_groups) > MAX_FREE_TERMS:
        raise InputError(
            f"Every replicate enumerates all models, so side='exact' is limited to {MAX_FREE_TERMS} free terms, "
            f"but there are {len(problem.free_groups)}. Use fewer terms, or side='mcmc'."
        )
