"""Applies a user's step to a batch of states, and validates what it returns."""

import inspect
from annotationlib import Format
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mcmc_models.prior_predictive import Batch, PriorPredictive
from slabspec.errors import InputError, build_unknown_name_error, format_list
from slabspec.support.arrays import Array
from validation.user_code import UserFunction, validate_return_value, wrap_user_exceptions

SWEEP_NAME = "step"  # the name of a step that is given without one
PROBE_REPLICATES = 50


class UserStep:
    """A function `step(state, rng)` that returns the new values of some free variables.

    Attributes:
        label: How messages refer to it.
        returned: The names that it has returned so far.
        boolean_names: The array variables that it returns as booleans.
    """

    def __init__(self, name: str, function: UserFunction) -> None:
        self.name, self._function = name, function
        self.label = describe_step(name, capitalize=True)
        self.returned: set[str] = set()
        self.boolean_names: set[str] = set()
        self._converted_names: list[str] = []  # returned with another type or shape than the state has
        try:
            inspect.signature(function, annotation_format=Format.STRING).bind("state", "rng")
        except TypeError, ValueError:
            raise InputError(
                f"{self.label} must be a function of two arguments, step(state, rng), but it is {function!r:.80}."
            ) from None

    def apply_to_batch(self, prior: PriorPredictive, batch: Batch, iterations: int, rng: np.random.Generator) -> Batch:
        """Apply the step `iterations` times to each replicate, with its observed variables fixed."""
        return {**batch, **self._run_chains(prior, batch, _get_observations(prior, batch), iterations, rng)}

    def reads_observations(self, prior: PriorPredictive, batch: Batch) -> bool:
        """Whether the step fails on a state that has no observed variables."""
        return self._probe_step(prior, batch, {}) is None

    def depends_on_dtype(self, prior: PriorPredictive, batch: Batch, name: str) -> bool:
        """Whether the step runs, but returns other values, if the state holds `name` as booleans."""
        inputs, cast = _get_observations(prior, batch), {**batch, name: batch[name].astype(bool)}
        first, repeat, other = (self._probe_step(prior, states, inputs) for states in (batch, batch, cast))
        return first == repeat and other not in (None, first)

    def _probe_step(self, prior: PriorPredictive, batch: Batch, observed: Batch) -> bytes | None:
        """The result of one call on a few replicates, with a fixed seed; None if the step raises."""
        batch, observed = ({name: x[name][:PROBE_REPLICATES] for name in x} for x in (batch, observed))
        try:
            finals = self._run_chains(prior, batch, observed, 1, np.random.default_rng(0))
        except InputError:
            return None
        return b"".join(values.tobytes() for values in finals.values())

    def _run_chains(
        self, prior: PriorPredictive, batch: Batch, observed: Batch, iterations: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        arrays = {name: batch[name].copy() for name in prior.free} | dict(observed)  # a step may write to its state
        finals: dict[str, list[Array]] = {name: [] for name in prior.free}
        function, returned = self._function, self.returned
        hint = f"The state has {format_list([*arrays, *prior.fixed_data], max_count=25)}."
        with wrap_user_exceptions(self.label, {KeyError: hint}):
            for row in zip(*arrays.values(), strict=True):
                initial = prior.fixed_data | dict(zip(arrays, row, strict=True))
                state = initial.copy()
                for _ in range(iterations):
                    update = function(state, rng)
                    # A full validation costs more than a fast step, so it runs only for new names.
                    if type(update) is not dict or not update.keys() <= returned:
                        self._validate_update(prior, update, initial)
                    state.update(update)
                    for name in self._converted_names:
                        state[name] = self._convert_value(name, state[name], prior.example[name])[()]
                for name, values in finals.items():
                    values.append(np.array(state[name]))  # copied, since the step may reuse a buffer
        return {name: self._stack_values(name, values, prior.example[name]) for name, values in finals.items()}

    def _validate_update(self, prior: PriorPredictive, update: Any, initial: Mapping[str, Any]) -> None:
        if not isinstance(update, Mapping):
            raise InputError(
                f"{self.label} returned {update!r:.80}. It must return a dict of new values, such as "
                f"{{{prior.free[0]!r}: value}}."
            )
        for name in [name for name in update if name not in self.returned]:
            if name in prior.free:
                value, example = update[name], prior.example[name]
                self._convert_value(name, value, example)
                if isinstance(value, Sequence) or not _has_same_type(np.asarray(value), example):
                    self._converted_names.append(name)
                if example.ndim and np.asarray(value).dtype == bool:
                    self.boolean_names.add(name)
            elif name not in initial:
                unknown = build_unknown_name_error("free variable", name, prior.free)
                raise InputError(f"In the result of {describe_step(self.name)}: {unknown}")
            elif not np.array_equal(update[name], initial[name]):
                raise InputError(f"{self.label} changed {name}, which is data. It may change only free variables.")
            self.returned.add(name)

    def _stack_values(self, name: str, values: Sequence[Array], example: Array) -> Array:
        return np.array(
            [x if _has_same_type(x, example) else self._convert_value(name, x, example) for x in values], example.dtype
        )

    def _convert_value(self, name: str, value: Any, example: Array) -> Array:
        array = validate_return_value(f"{self.label}, for {name},", value, example.shape, allow_bool=True)
        if example.dtype.kind != "f" and not (is_integer := np.isfinite(array) & (array == array.round())).all():
            raise InputError(f"{self.label} set {name} to {array[~is_integer][0]}, but {name} is integer-valued.")
        return array.astype(example.dtype)


def _has_same_type(value: Array, example: Array) -> bool:
    return value.shape == example.shape and value.dtype.kind == example.dtype.kind


def _get_observations(prior: PriorPredictive, batch: Batch) -> Batch:
    """Each observed variable, under its own name and under that of the `pm.Data` that holds it."""
    sources = {name: name for name in prior.observed} | prior.observed_data
    return {name: batch[source] for name, source in sources.items()}


def describe_step(name: str, capitalize: bool = False) -> str:
    """How a message refers to the step `name`."""
    return f"{'The' if capitalize else 'the'} step{'' if name == SWEEP_NAME else f' {name!r}'}"


def load_steps(step: UserFunction | Mapping[str, UserFunction]) -> list[UserStep]:
    """Wrap one step, or each step of a dict."""
    functions = step if isinstance(step, Mapping) else {SWEEP_NAME: step}
    if not functions:
        raise InputError("There is no step to check. Give a function step(state, rng), or a dict of them by name.")
    return [UserStep(str(name), function) for name, function in functions.items()]
