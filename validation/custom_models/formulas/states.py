"""The states at which formulas are checked: near the posterior, far from it, and with other data."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.custom_models.formulas.claims import is_representable
from validation.custom_models.formulas.formula import Formula, replace_part
from validation.custom_models.formulas.values import (
    draw_discrete_arrays,
    enumerate_arrays,
    find_finite_support,
    propose_array_values,
)

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel, State

STATE_COUNT = 10
JITTER_SCALES = (0, 0, 0, 0, 0.3, 0.3, 0, 0.3, 1.5, 1.5)  # by state number
DISTANT_JITTER = 1.0  # from this scale, signs are flipped too
MAX_WARMUP_SWEEPS, MAX_REPAIR_ROUNDS, MAX_FAILED_REPAIR_ROUNDS, DATA_ATTEMPTS = 15, 60, 6, 4
REPAIR_BATCH_SIZE = 100
DATA_JITTER = 0.3


class StateSpace:
    """Generates states with a finite joint density. Formulas only propose values, which the model accepts or not.

    No state is drawn from the prior, which may be improper, or so vague that its draws overflow.
    """

    def __init__(self, model: BatchedModel, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.formulas: Mapping[str, Formula] = {}
        initial = model.compute_initial_state()
        self.supports = {name: find_finite_support(model, name, initial) for name in model.free}
        if (start := self._repair_state(initial, MAX_REPAIR_ROUNDS)) is None:
            names = dict.fromkeys(model.term_names[~np.isfinite(model.compute_terms(initial, {})[0])])
            raise InputError(
                f"The log density of {format_list(names)} is not finite at the model's initial point, or near it. "
                "Check the data, or give the variables an initval where the density is positive."
            )
        self.start = self._jitter_state(start, 0.5, minimum_step=1.0)
        self._states: list[State] = []

    def warm_up(self, formulas: Mapping[str, Formula]) -> None:
        """Move `start` towards the posterior, where the log density has the least rounding error."""
        self.formulas, log_density = formulas, -np.inf
        for _ in range(MAX_WARMUP_SWEEPS):
            self.start = self._run_sweep(self.start, self.model.free, uses_indices=False)
            previous, log_density = log_density, self._compute_log_density(self.start)
            if log_density - previous < len(self.model.term_names):
                break

    def get_state(self, number: int) -> State:
        """The state `number`, with the model's own data. From `STATE_COUNT` on, they take more effort to generate."""
        while len(self._states) <= number:
            self._states.append(self._generate_state(len(self._states)))
        return self._states[number]

    def enumerate_states(self, names: Collection[str], max_count: int) -> Iterator[State]:
        """A state for each possible joint value of the finite variables among `names`, if there are few enough."""
        tables = {name: enumerate_arrays(self.supports.get(name), self.model.shapes[name], max_count) for name in names}
        finite = {name: table for name, table in tables.items() if table is not None}
        if finite and prod(map(len, finite.values())) <= max_count:
            for number, values in enumerate(product(*finite.values())):
                state = self.get_state(number % 2)
                state = {
                    **state,
                    **{name: np.asarray(x, state[name].dtype) for name, x in zip(finite, values, strict=True)},
                }
                if np.isfinite(self._compute_log_density(state)):
                    yield state

    def vary_data(self, state: State, names: Collection[str]) -> State:
        """Change the data called `names`, as far as the model's density stays finite."""
        groups = [group for group in self.model.data_groups if any(name in names for name in group)]
        varied = {**state, **{k: v for group in groups for k, v in self._propose_data(state, group, 0).items()}}
        if not groups or np.isfinite(self._compute_log_density(varied)):
            return varied
        for group in groups:
            proposals = ({**state, **self._propose_data(state, group, attempt)} for attempt in range(DATA_ATTEMPTS))
            state = next(filter(None, map(self._repair_state, proposals)), state)
        return state

    def _generate_state(self, number: int) -> State:
        """Discrete variables ignore the posterior, so that its rare states occur. The others then adapt to them."""
        is_extra = number >= STATE_COUNT
        state = self.start
        for name in filter(self.model.discrete.__contains__, self.model.free):
            support = self.supports[name]
            value = draw_discrete_arrays(support, state[name], 1, self.rng)[0]
            if support is not None and number % STATE_COUNT in (2, 3):
                value = np.full_like(value, support[2 - number % STATE_COUNT])  # all lowest, or all highest
            if number:
                state = self._repair_state({**state, name: np.asarray(value, state[name].dtype)}) or (
                    self._run_sweep(state, [name], uses_indices=True)
                )
        continuous = [name for name in self.model.free if name not in self.model.discrete]
        state = self._run_sweep(state, continuous, uses_indices=is_extra)
        if is_extra:
            self.start = self._run_sweep(self.start, self.model.free, uses_indices=True)
        return self._jitter_state(state, get_jitter_scale(number))

    def _compute_log_density(self, state: State) -> float:
        return float(self.model.compute_terms(state, {}).sum())

    def _compute_log_densities(self, state: State, name: str, values: Array) -> Array:
        """−∞ for values that are unfit for a state."""
        log_densities = self.model.compute_terms(state, {name: values}).sum(axis=1)
        is_fit = name in self.model.discrete or (is_representable(values) | (values == state[name]))
        is_fit = np.broadcast_to(is_fit, values.shape).reshape(len(values), -1).all(axis=1)
        return np.where(is_fit & np.isfinite(log_densities), log_densities, -np.inf)

    def _run_sweep(self, state: State, names: Collection[str], uses_indices: bool) -> State:
        for name in names:
            margin = 5 + state[name].size  # a typical change in the log density
            if (draw := self._draw_from_formula(state, name, uses_indices)) is not None:
                current, proposed = self._compute_log_densities(state, name, np.array([state[name], draw]))
                if proposed > current - 4 * margin:
                    state = {**state, name: draw}
                    continue
            values = propose_array_values(self.model, name, state, self.supports[name], self.rng)
            changes = self._compute_log_densities(state, name, values)
            changes -= changes[0]
            choice = changes.argmax() if changes.max() > 4 * margin else np.flatnonzero(~(np.abs(changes) > margin))[-1]
            state = {**state, name: np.asarray(values[choice])}
        return state

    def _draw_from_formula(self, state: State, name: str, uses_indices: bool) -> Array | None:
        """None if it has no valid distribution here. The check itself reports the cause."""
        if (formula := self.formulas.get(name)) and (uses_indices or not formula.index_length):
            with suppress(ArithmeticError, ValueError):
                for index in formula.indices:
                    if not (claim := formula.evaluate_at(state, index).distribution) or claim.defect:
                        return None
                    state = replace_part(state, name, index, claim.draw_values(1, self.rng)[0])
                return state[name]
        return None

    def _jitter_state(self, state: State, scale: float, minimum_step: float = 0.0) -> State:
        """Move each continuous variable by about `scale` times its size, or by less if the support requires it."""
        for name in self.model.free if scale else ():
            if name in self.model.discrete:
                continue
            current, shape = state[name], self.model.unconstrained_shapes.get(name)
            steps = scale * self.rng.normal(size=current.shape if shape is None else shape)
            if shape is None:
                signs = self.rng.choice([-1, 1], current.shape) if scale >= DISTANT_JITTER else 1
                steps = current * (signs * np.exp(steps) - 1) + minimum_step * steps * (current == 0)
            values = self.model.shift_unconstrained(name, state, np.multiply.outer([1, 0.1, 1e-3, 1e-6], steps))
            if (is_finite := np.isfinite(self._compute_log_densities(state, name, values))).any():
                state = {**state, name: np.asarray(values[is_finite.argmax()])}
        return state

    def _repair_state(self, state: State, max_failures: int = MAX_FAILED_REPAIR_ROUNDS) -> State | None:
        """Satisfy hard constraints, such as the signs of latent variables, by reducing the count of infinite terms."""
        violations, failures = (~np.isfinite(self.model.compute_terms(state, {}))).sum(), 0
        while violations and failures < max_failures:
            failures += 1
            for name in self.model.free:
                current = state[name]
                values = propose_array_values(self.model, name, state, self.supports[name], self.rng)
                counts = self._count_violations(state, name, values)
                if counts.min() and current.size > 1 and (counts != violations).any():
                    other = values[self.rng.choice(np.flatnonzero(counts != violations))]
                    other = other if name in self.model.discrete or failures > 1 else -current
                    masks = np.eye(current.size, dtype=bool).reshape(-1, *current.shape)
                    helps = self._count_violations(state, name, np.where(masks, other, current)) < violations
                    values = np.concatenate([values, [np.where(helps.reshape(current.shape), other, current)]])
                    counts = np.append(counts, self._count_violations(state, name, values[-1:]))
                if counts.min() < violations:
                    state, violations, failures = {**state, name: np.asarray(values[counts.argmin()])}, counts.min(), 0
                if not violations:
                    break
        return None if violations else state

    def _count_violations(self, state: State, name: str, values: Array) -> Array:
        batches = (values[start : start + REPAIR_BATCH_SIZE] for start in range(0, len(values), REPAIR_BATCH_SIZE))
        return np.concatenate([(~np.isfinite(self.model.compute_terms(state, {name: x}))).sum(axis=1) for x in batches])

    def _propose_data(self, state: State, group: tuple[str, ...], attempt: int) -> dict[str, Array]:
        values = state[group[0]]
        lengths = {length for shape in self.model.shapes.values() for length in shape}
        if any(name in self.model.discrete for name in group):
            values = _perturb_integers(values, attempt, self.rng)
        elif values.ndim or values.dtype.kind == "f" or values.item() not in lengths:  # otherwise it may be a size
            values = _perturb_data(values, attempt, self.rng)
        return {name: np.asarray(values, state[name].dtype) for name in group}


def get_jitter_scale(number: int) -> float:
    """The relative distance of the state `number` from the posterior."""
    return JITTER_SCALES[number % STATE_COUNT]


def _perturb_data(values: Array, attempt: int, rng: np.random.Generator) -> Array:
    """Remove coincidences, such as zeros, ones and orthogonal columns, but keep the structure of a valid input."""
    noise = DATA_JITTER / 3**attempt * (rng.normal(size=values.shape) + rng.normal(size=values.shape[1:]))
    if (
        values.ndim == 2
        and len(values) > 1
        and values.shape == values.T.shape
        and np.allclose(values, values.T, atol=0)
    ):
        if values.dtype.kind == "f" and np.linalg.eigvalsh(values)[0] > 0:
            factor = np.linalg.cholesky(values) @ (np.eye(len(values)) + noise / np.sqrt(2 * len(values)))
            return factor @ factor.T
        order = rng.permutation(len(values))
        return values[np.ix_(order, order)]
    is_coded = np.ptp(values.astype(float)) > 0 and values.size > 2 and np.isin(values, (-1, 0, 1)).all()
    if values.dtype.kind != "f" or (is_coded and values.ndim == 1):
        return _perturb_integers(values, attempt, rng)
    sd = values.std(axis=0) if values.ndim else np.zeros(())
    if values.min() < 0 or not values.any() or is_coded:
        return values + noise * np.where(sd > 0, sd, np.where(values, np.abs(values), 1))
    if values.ndim and values.shape[-1] > 1 and np.allclose(values.sum(axis=-1), 1):
        return (scaled := values * np.exp(noise)) / scaled.sum(axis=-1, keepdims=True)
    factors = np.exp(noise * np.where(sd > 0, sd / values.mean(axis=0) if values.ndim else 1, 1).clip(max=1))
    return values * factors / (1 + values * (factors - 1) * (values.max() < 1))  # a probability stays one


def _perturb_integers(values: Array, attempt: int, rng: np.random.Generator) -> Array:
    """Resample labels and counts, keeping each distinct value. If that fails or is no change, step by one."""
    distinct = np.unique(values)
    if len(distinct) > 1 and not attempt:
        resampled = np.concatenate([distinct, rng.choice(values.ravel(), values.size - len(distinct))])
        return rng.permutation(resampled).reshape(values.shape)
    if attempt == DATA_ATTEMPTS - 1 and values.ndim > 1:  # keeps the row totals of multinomial counts
        return rng.permuted(values, axis=-1)
    steps = rng.integers(0, 2, values.shape) if values.size > 1 else 1
    return values - steps * (values > values.min() - (values.min() > 0)) if attempt % 2 else values + steps
