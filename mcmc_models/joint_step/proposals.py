"""Compiled proposals of the continuous variables, given the model.

Each `visit_*` function returns the log density of some variables of `state`, up to a constant. If `should_draw` is
true it draws them first. One code path thus gives both sides of a Hastings ratio, so inaccurate parameters lower the
acceptance rate and never change the target.
"""

import math

import numpy as np

from mcmc_models.joint_step.compilation import compile_internal
from mcmc_models.joint_step.model_weights import SlabFactor, compute_log_weight
from mcmc_models.joint_step.proposal_parameters import INTERCEPT, LOG_SIGMA2, ConditionalParameters, WeightParameters
from slabspec.support.arrays import Array


@compile_internal
def visit_coefficients(
    weights: WeightParameters,
    params: ConditionalParameters,
    factor: SlabFactor,
    indicators: Array,
    state: Array,
    rng: np.random.Generator,
    should_draw: bool,
) -> float:
    """σ², then the increments v, then the spike parts u, then the intercept. The model's log weight is added.

    The u of a slab column is an auxiliary variable, whose target is its prior given the column's coefficient. That
    density is subtracted, and u is drawn from it if `should_draw` is false.
    """
    log_density, sum_of_squares = compute_log_weight(weights, factor, indicators)
    p, size, triangle, tau = len(params.increment_scales), factor.size[0], factor.triangle, params.tau
    if weights.sigma2_shape:
        if should_draw:
            state[LOG_SIGMA2] = math.log(sum_of_squares / 2) - _draw_log_gamma(weights.sigma2_shape, rng)
        log_rate = math.log(sum_of_squares / 2) - state[LOG_SIGMA2]
        log_density += weights.sigma2_shape * log_rate - math.exp(log_rate)
    log_density -= (p + (params.intercept_precision > 0)) * state[LOG_SIGMA2] / 2
    sigma, u, v = math.exp(state[LOG_SIGMA2] / 2), factor.scratch[0], factor.scratch[1]

    for i in range(size - 1, -1, -1):
        column, residual = factor.columns[i], -triangle[i, p]
        for j in range(i + 1, size):
            residual += triangle[i, j] * v[j]
        if should_draw:
            v[i] = (sigma * rng.standard_normal() - residual) / triangle[i, i]
        else:
            mean, scale = _get_auxiliary_moments(tau[0, column], tau[1, column], state[column], sigma)
            u[column] = mean + scale * rng.standard_normal()
            v[i] = (state[column] - tau[0, column] * u[column]) / params.increment_scales[column]
        log_density += math.log(triangle[i, i]) - ((residual + triangle[i, i] * v[i]) / sigma) ** 2 / 2

    for column in range(p - 1, -1, -1):
        row, residual, gamma = params.spike_factor[column], 0.0, indicators[weights.indicator_indices[column]]
        if params.has_continuous_spike:
            residual = -row[2 * p]
            for j in range(np.uint64(column + 1), np.uint64(p)):
                residual += row[j] * u[j]
            for i in range(size):
                residual += row[p + factor.columns[i]] * params.increment_scales[factor.columns[i]] * v[i]
        if should_draw:
            u[column] = (sigma * rng.standard_normal() - residual) / row[column]
            state[column] = (tau[0, column] if gamma else params.latent_scales[0, column]) * u[column]
        elif not gamma:
            u[column] = state[column] / params.latent_scales[0, column]
        log_density -= params.log_jacobians[gamma, column] + ((residual + row[column] * u[column]) / sigma) ** 2 / 2

    for i in range(size):
        column = factor.columns[i]
        if should_draw:
            state[column] += params.increment_scales[column] * v[i]
        mean, scale = _get_auxiliary_moments(tau[0, column], tau[1, column], state[column], sigma)
        log_density += math.log(scale / sigma) + ((u[column] - mean) / scale) ** 2 / 2

    if params.intercept_precision:
        mean = params.means[p] - compute_fit(params.means, tau, weights.indicator_indices, state)
        scale = sigma / math.sqrt(params.intercept_precision)
        if should_draw:
            state[INTERCEPT] = mean + scale * rng.standard_normal()
        log_density -= ((state[INTERCEPT] - mean) / scale) ** 2 / 2
    return log_density


@compile_internal
def visit_group(
    params: ConditionalParameters,
    indicator_indices: Array,
    first_column: int,
    uses_data: bool,
    state: Array,
    partial: Array,
    rng: np.random.Generator,
    should_draw: bool,
) -> float:
    """The coefficients of the free group of `first_column`, or that column alone if it is forced, given the others.

    Each is conditioned on those before it, with those after it at 0. If `uses_data` is false, each has its prior
    instead, which reaches the posterior of a model with other data. `partial` is overwritten.
    """
    p, group, sigma = len(indicator_indices), indicator_indices[first_column], math.exp(state[LOG_SIGMA2] / 2)
    is_free = p + group < len(state) - params.q_shapes.shape[1] - 4
    gamma, log_density = np.int64(state[p + group]), 0.0
    for j in range(len(state)):
        partial[j] = 0.0 if j == first_column or (j < p and is_free and indicator_indices[j] == group) else state[j]
    for j in range(p):
        if j == first_column or (is_free and indicator_indices[j] == group):
            precision, score = 1 / params.latent_scales[gamma, j] ** 2, 0.0
            if uses_data and params.tau[gamma, j]:
                precision += params.data_gram[j, j]
                score = params.data_gram[j, p] - compute_fit(
                    params.data_gram[j], params.tau, indicator_indices, partial
                )
            mean, scale = score / precision, sigma / math.sqrt(precision)
            if should_draw:
                state[j] = mean + scale * rng.standard_normal()
            partial[j] = state[j]
            log_density -= math.log(scale) + ((state[j] - mean) / scale) ** 2 / 2
    return log_density


@compile_internal
def visit_q(
    shapes: Array, p: int, start: int, stop: int, state: Array, rng: np.random.Generator, should_draw: bool
) -> float:
    """logit q_j, for j from `start` to `stop`. q_j is Beta, with its groups' indicators counted into `shapes`."""
    q_count = shapes.shape[1]
    free_count, log_density = len(state) - p - q_count - 4, 0.0
    for j in range(start, stop):
        out_shape, in_shape = shapes[0, j], shapes[1, j]
        for group in range(j, j + 1 if q_count > 1 else free_count):
            gamma = state[p + group]
            log_density -= math.log(in_shape if gamma else out_shape)  # the beta function, as a Pólya urn
            out_shape, in_shape = out_shape + (1 - gamma), in_shape + gamma
        index = LOG_SIGMA2 - q_count + j
        if should_draw:
            state[index] = _draw_log_gamma(in_shape, rng) - _draw_log_gamma(out_shape, rng)
        x = state[index]
        log_density -= (out_shape if x > 0 else in_shape) * abs(x)
        log_density -= (in_shape + out_shape) * math.log(1 + math.exp(-abs(x)))
    return log_density


@compile_internal
def compute_fit(row: Array, tau: Array, indicator_indices: Array, state: Array) -> float:
    """The sum of `row` times the coefficients that are not in a point mass."""
    p, total = len(indicator_indices), 0.0
    for j in range(p):
        if tau[0, j] or state[p + indicator_indices[j]]:
            total += row[j] * state[j]
    return total


@compile_internal
def _get_auxiliary_moments(tau0: float, tau1: float, coefficient: float, sigma: float) -> tuple[float, float]:
    """The mean and standard deviation of u, given a slab `coefficient`."""
    ratio = tau0 / tau1
    return ratio * coefficient / tau1, sigma * math.sqrt(1 - ratio * ratio)


@compile_internal
def _draw_log_gamma(shape: float, rng: np.random.Generator) -> float:
    """The logarithm of a Gamma(`shape`) variate, by Marsaglia and Tsang's method. It is finite for any shape."""
    d = shape + (shape < 1) - 1 / 3
    while True:
        normal = rng.standard_normal()
        cube = (1 + normal / math.sqrt(9 * d)) ** 3
        if cube > 0:
            uniform = rng.random()
            if uniform < 1 - 0.0331 * normal**4 or math.log(uniform) < normal**2 / 2 + d * (1 - cube + math.log(cube)):
                return math.log(d * cube) + (math.log(1 - rng.random()) / shape if shape < 1 else 0.0)
