"""Whole chains in compiled code, run in batches so that progress and Ctrl-C are handled between them."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import numpy as np

from mcmc_models.joint_step.chain import JointChain
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.proposal_parameters import ProposalParameters
from slabspec.support.arrays import Array
from slabspec.support.progress import track_progress

BATCH_SECONDS = 0.1
BATCH_GROWTH_FACTOR = 8
MAX_BATCH_VALUES = 2**17  # draws × terms, per chain


def run_chains(
    density: CompiledLogDensity,
    params: ProposalParameters,
    rngs: Sequence[np.random.Generator],
    draws: int,
    tune: int,
    cores: int = 1,
    progressbar: bool = False,
) -> tuple[dict[str, Array], Array]:
    """One chain for each of `rngs`, on `cores` threads. The draws do not depend on `cores` or on the batches.

    Returns the model's variables and whether each block move was accepted, all shaped (chain, draw, ...).
    """
    chains = [_start_chain(density, params, rng) for rng in rngs]
    variables: dict[str, Array] = {}
    accepted = np.empty((len(chains), draws), bool)
    with ThreadPoolExecutor(cores) as pool, track_progress("Sampling", tune + draws, progressbar) as advance_progress:
        map_chains: Callable[..., Iterator[tuple[Array, Array]]] = pool.map if cores > 1 else map
        for start, stop in _schedule_batches(tune, draws, max(MAX_BATCH_VALUES // density.problem.p, 1)):
            batches = map_chains(methodcaller("advance_draws", stop - start, is_tuning=start < 0), chains)
            for index, (states, is_accepted) in enumerate(batches):
                if start < 0:
                    continue
                accepted[index, start:stop] = is_accepted
                for name, values in density.compute_variables(states).items():
                    if name not in variables:
                        shape = values.shape[values.ndim - density.model[name].ndim :]
                        variables[name] = np.empty(accepted.shape + shape, values.dtype)
                    variables[name][index, start:stop] = values
            advance_progress(stop - start)
    return variables, accepted


def _start_chain(density: CompiledLogDensity, params: ProposalParameters, rng: np.random.Generator) -> JointChain:
    chain = JointChain(density, params, rng)
    if not chain.disperse_start({}):
        with density.model as model:
            point = model.initial_point(int(rng.integers(2**30)))
            model.check_start_vals(point)
        chain.set_point(point)
    return chain


def _schedule_batches(tune: int, draws: int, max_length: int) -> Iterator[tuple[int, int]]:
    """Ranges that cover −`tune` to 0 and 0 to `draws`, sized by the time that the caller spent on the previous one."""
    start, length = -tune, 2
    while start < draws:
        stop, start_time = min(start + length, 0 if start < 0 else draws), time.perf_counter()
        yield start, stop
        affordable_length = int((stop - start) * BATCH_SECONDS / (time.perf_counter() - start_time))
        start, length = stop, max(min(affordable_length, BATCH_GROWTH_FACTOR * length, max_length), 1)
