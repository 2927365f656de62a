"""The compiled Metropolis–Hastings loop. Only the PyMC model's log density, which is called by address, accepts a move.

Each draw is one block move, which updates γ by sweeps of flips and swaps and then redraws the other variables given γ.
A random number of local moves follows: one group's (q, γ, b), and a random walk in one coordinate.
"""

import math
from typing import NamedTuple

import numpy as np

from mcmc_models.joint_step.compilation import call_address, compile_entry_point, compile_internal
from mcmc_models.joint_step.model_moves import ModelWorkspace, sweep_models
from mcmc_models.joint_step.model_weights import SlabFactor, clear_factor
from mcmc_models.joint_step.proposal_parameters import INTERCEPT, LOG_SIGMA2, ConditionalParameters, ProposalParameters
from mcmc_models.joint_step.proposals import compute_fit, visit_coefficients, visit_group, visit_q
from slabspec.support.arrays import Array

MIN_LOCAL_MOVES = 0.05  # expected pairs of local moves per draw
MAX_LOCAL_SWEEPS = 3  # per draw, if every block move was rejected during tuning
PRIOR_PROPOSAL_PROBABILITY = 0.25  # that a local move ignores the data
LOGP, PROPOSAL_LOGP, TUNE_COUNT, REJECTION_COUNT = range(4)


class ChainWorkspace(NamedTuple):
    """The mutable arrays of one chain. The log density reads `candidate` and `models.indicators`."""

    state: Array
    candidate: Array
    scratch: Array
    statistics: Array  # by the indices above. PROPOSAL_LOGP is that of `state` under the block move, or NaN if unknown
    factor: SlabFactor
    models: ModelWorkspace

    @classmethod
    def from_state(cls, state: Array, p: int, free_count: int) -> ChainWorkspace:
        """The workspace of a chain at `state`, with p columns and `free_count` free groups."""
        factor, models = SlabFactor.from_term_count(p), ModelWorkspace.from_group_count(free_count)
        return cls(state.copy(), state.copy(), state.copy(), np.zeros(4), factor, models)


@compile_entry_point
def run_transitions(
    params: ProposalParameters,
    work: ChainWorkspace,
    addresses: tuple[int, int],
    rng: np.random.Generator,
    is_tuning: bool,
    states: Array,
    accepted: Array,
) -> None:
    """Advance the chain by one draw for each row of `states`, and record whether the block move was `accepted`.

    If the log density of the state is NaN, the chain starts from the model in the state, without a sweep.
    """
    weights, conditional, statistics = params.weights, params.conditional, work.statistics
    state, candidate, indicators = work.state, work.candidate, work.models.indicators
    p, free_count, q_count = len(weights.indicator_indices), len(indicators) - 2, conditional.q_shapes.shape[1]
    for draw in range(len(states)):
        clear_factor(work.factor)
        _copy_values(state, candidate)
        for group in range(free_count):
            indicators[group] = state[p + group]
        is_start, proposal_logp = math.isnan(statistics[LOGP]), 0.0
        for stage in range(0 if math.isnan(statistics[PROPOSAL_LOGP]) else 1, 2):
            should_draw, size = stage == 1, 0
            if should_draw and not is_start:
                sweep_models(weights, params.moves, work.factor, work.models, rng)
            for group in range(free_count):
                candidate[p + group] = indicators[group]
                size += indicators[group]
            proposal_logp = (
                weights.size_log_weights[size]
                + visit_coefficients(weights, conditional, work.factor, indicators, candidate, rng, should_draw)
                + visit_q(conditional.q_shapes, p, np.int64(0), q_count, candidate, rng, should_draw)
            )
            if not should_draw:
                statistics[PROPOSAL_LOGP] = proposal_logp
        log_hastings = statistics[PROPOSAL_LOGP] - proposal_logp
        accepted[draw] = _try_candidate(work, addresses, log_hastings, proposal_logp, rng)

        if is_tuning and not is_start:
            statistics[TUNE_COUNT] += 1
            statistics[REJECTION_COUNT] += not accepted[draw]
        rejection_rate = statistics[REJECTION_COUNT] / (statistics[TUNE_COUNT] or 1.0)
        pair_count = np.int64(MIN_LOCAL_MOVES + rejection_rate * MAX_LOCAL_SWEEPS * (p + 2) + rng.random())
        for move in range(0 if is_start else 2 * pair_count):
            _copy_values(state, candidate)
            log_hastings = 0.0
            if move & 1:
                _propose_random_walk(conditional, weights.indicator_indices, weights.sigma2_shape, candidate, rng)
            else:
                log_hastings = _propose_group(conditional, weights.indicator_indices, work, rng)
            if conditional.intercept_precision:  # preserves the fit at the column means
                for values, sign in ((state, 1), (candidate, -1)):
                    fit = compute_fit(conditional.means, conditional.tau, weights.indicator_indices, values)
                    candidate[INTERCEPT] += sign * fit
            for group in range(free_count):
                indicators[group] = candidate[p + group]
            _try_candidate(work, addresses, log_hastings, math.nan, rng)
        _copy_values(state, states[draw])


@compile_internal
def _try_candidate(
    work: ChainWorkspace,
    addresses: tuple[int, int],
    log_hastings: float,
    proposal_logp: float,
    rng: np.random.Generator,
) -> bool:
    logp, statistics = call_address(addresses[0], addresses[1]), work.statistics
    threshold = math.log(1 - rng.random())
    accepted = math.isfinite(logp) and (
        not math.isfinite(statistics[LOGP]) or logp - statistics[LOGP] + log_hastings > threshold
    )
    if accepted:
        _copy_values(work.candidate, work.state)
        statistics[LOGP], statistics[PROPOSAL_LOGP] = logp, proposal_logp
    return accepted


@compile_internal
def _propose_group(
    params: ConditionalParameters, indicator_indices: Array, work: ChainWorkspace, rng: np.random.Generator
) -> float:
    """Flip a random column's γ with probability ½, and redraw its group's b and q. Returns the log Hastings ratio."""
    p, q_count, candidate = len(indicator_indices), params.q_shapes.shape[1], work.candidate
    column, uses_data = np.int64(rng.random() * p), rng.random() > PRIOR_PROPOSAL_PROBABILITY
    group, log_hastings = indicator_indices[column], 0.0
    is_free = group < len(work.models.indicators) - 2
    q_start = group if q_count > 1 else 0
    q_stop = q_start + (is_free and q_count > 0)
    for stage in range(2):
        should_draw = stage == 1
        if should_draw and is_free and rng.random() < 0.5:
            candidate[p + group] = 1 - candidate[p + group]
        log_density = visit_group(
            params, indicator_indices, column, uses_data, candidate, work.scratch, rng, should_draw
        )
        log_density += visit_q(params.q_shapes, p, q_start, q_stop, candidate, rng, should_draw)
        log_hastings += -log_density if should_draw else log_density
    return log_hastings


@compile_internal
def _propose_random_walk(
    params: ConditionalParameters, indicator_indices: Array, sigma2_shape: float, state: Array, rng: np.random.Generator
) -> None:
    """A symmetric step in b_j, log σ² or the intercept, of 0.03 to 10 conditional standard deviations."""
    p, sigma = len(indicator_indices), math.exp(state[LOG_SIGMA2] / 2)
    step = rng.standard_normal() * 10 ** (2.5 * rng.random() - 1.5)
    j = np.int64(rng.random() * (p + 2)) - 2
    if j == LOG_SIGMA2:
        state[j] += step / math.sqrt(sigma2_shape + 1) if sigma2_shape else 0.0
    elif j == INTERCEPT:
        state[j] += step * sigma / math.sqrt(params.intercept_precision) if params.intercept_precision else 0.0
    else:
        gamma = np.int64(state[p + indicator_indices[j]])
        precision = (params.tau[gamma, j] > 0) * params.data_gram[j, j] + 1 / params.latent_scales[gamma, j] ** 2
        state[j] += step * sigma / math.sqrt(precision)


@compile_internal
def _copy_values(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]
