"""The values at which a variable is tried: from the formula's distribution, and independently of it."""

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from slabspec.support.arrays import Array
from validation.custom_models.formulas.claims import ClaimedDistribution

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel, State

DRAW_COUNT = 4
SUPPORT_RADIUS = 256  # a discrete support is finite if it ends within this distance of the current value
MAX_LISTED_VALUES = 12
RELATIVE_STEPS = np.geomspace(1e-9, 1e2, 12)
UNCONSTRAINED_STEPS = np.geomspace(1e-4, 10, 11)
SCALE_FACTORS = np.array([-1, 1e-2, 1e-4, 1e-6])
INTEGER_STEPS = np.array([-30, -8, -3, -2, -1, 1, 2, 3, 8, 30])
TAIL_STEPS = np.array([-12, -4, 4, 12])  # in multiples of the spread of the draws
BOUNDARY_STEPS = np.array([-0.3, -1e-4, 1e-4])  # likewise; negative is outside


def find_finite_support(model: BatchedModel, name: str, state: State) -> Array | None:
    """The values that the prior allows for any element of a discrete variable. None if there are too many."""
    current = state[name]
    if name not in model.discrete or np.ptp(current) > SUPPORT_RADIUS:
        return None
    values = np.arange(current.min() - SUPPORT_RADIUS, current.max() + SUPPORT_RADIUS + 1)
    terms = model.compute_prior_terms(name, state, np.multiply.outer(values, np.ones_like(current)))
    is_allowed = np.isfinite(terms).any(axis=1)
    return None if terms.shape[1] != current.size or is_allowed[[0, -1]].any() else values[is_allowed]


def enumerate_arrays(support: Array | None, shape: tuple[int, ...], max_count: int) -> Array | None:
    """Every array of `shape` with elements in `support`, or None if there are more than `max_count`."""
    size = int(np.prod(shape))
    if support is None or len(support) ** size > max_count:
        return None
    return np.reshape(list(product(support, repeat=size)), (-1, *shape))


def draw_discrete_arrays(support: Array | None, current: Array, count: int, rng: np.random.Generator) -> Array:
    """Arrays that ignore the posterior: each has random frequencies of the values in `support`."""
    if support is None:
        changes = rng.choice(INTEGER_STEPS, (count, *current.shape)) * (rng.random((count, *current.shape)) < 0.5)
        return np.where((current >= 0) & (current + changes < 0), 0, current + changes)
    return np.array([rng.choice(support, current.shape, p=p) for p in rng.dirichlet(np.ones(len(support)), count)])


def propose_element_values(current: Array, support: Array | None, is_discrete: bool, rng: np.random.Generator) -> Array:
    """Values for every element of `current` on its own scale, near and far, that need not be in the support."""
    if support is not None:
        ends = support[[0, -1]]
        values = support if len(support) <= MAX_LISTED_VALUES else [*ends, *rng.choice(support, MAX_LISTED_VALUES)]
        return np.concatenate([current[None], np.multiply.outer(values, np.ones_like(current))])
    if is_discrete:
        return np.concatenate([[current, 0 * current, 0 * current + 1], np.add.outer(INTEGER_STEPS, current)])
    steps = np.multiply.outer(RELATIVE_STEPS, np.where(current, current, 1))
    factors = np.multiply.outer(SCALE_FACTORS[:2], current)
    return np.concatenate([current[None], current + steps * rng.normal(size=steps.shape), factors])


def propose_array_values(
    model: BatchedModel, name: str, state: State, support: Array | None, rng: np.random.Generator
) -> Array:
    """Values of a whole variable: the current one, then others in roughly ascending order of distance."""
    current = state[name]
    if name in model.discrete:
        distant = draw_discrete_arrays(support, current, 2 * DRAW_COUNT, rng)
        is_changed = rng.random((DRAW_COUNT, *current.shape)) < 1.5 / current.size
        constant = [np.full_like(current, value) for value in ([] if support is None else support[[0, -1]])]
        rearranged = []
        if support is None and current.ndim and current.shape[-1] > 1:  # these keep the total of multinomial counts
            transfer = np.broadcast_to(np.pad([1, -1], (0, current.shape[-1] - 2)), current.shape)
            rearranged = [
                rng.permuted(current, axis=-1),
                *(current + rng.permuted(transfer, axis=-1) for _ in range(3)),
            ]
        near = np.where(is_changed, distant[:DRAW_COUNT], current)
        return np.array([current, *near, *rearranged, *distant[DRAW_COUNT:], *constant])
    if (shape := model.unconstrained_shapes.get(name)) is not None:
        steps = np.multiply.outer(UNCONSTRAINED_STEPS, np.ones(shape))
        steps = np.stack([steps * rng.normal(size=steps.shape), steps * rng.choice([-1, 1])], axis=1)
        return np.concatenate([current[None], model.shift_unconstrained(name, state, steps.reshape(-1, *shape))])
    steps = np.multiply.outer(RELATIVE_STEPS, np.full(current.shape, np.abs(current).mean() or 1))
    steps = np.stack([steps * rng.normal(size=steps.shape), steps * rng.choice([-1, 1])], axis=1)
    moved = current + steps.reshape(-1, *current.shape)
    return np.concatenate([current[None], np.multiply.outer(SCALE_FACTORS, current), moved])


def propose_claimed_values(
    claim: ClaimedDistribution, current: Array, support: Array | None, is_discrete: bool, rng: np.random.Generator
) -> Array:
    """`DRAW_COUNT` draws of `claim`, then values in its tails and on both sides of the bounds of its support."""
    draws = claim.draw_values(DRAW_COUNT, rng)
    if not claim.is_elementwise:
        tails = draws[0] + np.multiply.outer(TAIL_STEPS // 4, draws[1] - draws[2])  # these stay on a simplex
        return np.concatenate([draws, tails, current[None]])
    if is_discrete:
        outside = [np.where(np.isfinite(b), b + step, draws[0]) for b, step in zip(claim.bounds, (-1, 1), strict=True)]
        near = [draws[0] - 1, draws[0] + 1] if support is None or len(support) > MAX_LISTED_VALUES else []
        return np.array([*draws, *outside, *near, *propose_element_values(current, support, True, rng)])
    spread = draws.std(axis=0)
    values = [*draws, *(draws[0] + np.multiply.outer(TAIL_STEPS, spread)), current, -current, current * rng.lognormal()]
    for bound, direction in zip(claim.bounds, (1, -1), strict=True):
        if np.isfinite(bound).any():
            values += list(
                np.where(np.isfinite(bound), bound, draws[0]) + np.multiply.outer(BOUNDARY_STEPS, direction * spread)
            )
    return np.array(values)
