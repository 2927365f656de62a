"""The test of one formula at many states, until every part of its variable is confirmed or one is refuted."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from slabspec.errors import InputError
from validation.custom_models.formulas.cases import Case, Outcome, run_cases
from validation.custom_models.formulas.formula import NUMERICAL_ERRORS, Index
from validation.custom_models.formulas.states import DISTANT_JITTER, STATE_COUNT, StateSpace, get_jitter_scale
from validation.custom_models.formulas.target import Target

if TYPE_CHECKING:
    from mcmc_models.batched_model import State

MAX_STATE_COUNT = 3 * STATE_COUNT
MIN_CONFIRMATIONS = 2
# The cases per formula, and the minimum number of states per part. Later factors make each case more expensive.
CASE_COUNT, MIN_VISITS = 300, 3
FACTOR_CASE_COUNT, MIN_FACTOR_VISITS = 30, 1
MAX_ENUMERATED_FIRST, MAX_ENUMERATED_AGAIN = 256, 16  # values of the variable itself
MAX_ENUMERATED_CASES = 128  # for the values of the discrete variables that a formula takes


@dataclass(eq=False)
class Evidence:
    """The cases of one formula.

    Attributes:
        parts: The indices that must be confirmed separately.
        required: The number of confirmations that each part needs.
        refuted: The cases that refute it.
        errors: The largest error at each state that has a confirming or a refuting case, and whether it refutes.
        varied: The data that differed from the model's own in a confirming case.
    """

    parts: list[Index]
    required: int = 1
    counts: Counter[tuple[Index, Outcome]] = field(default_factory=Counter)
    refuted: list[Case] = field(default_factory=list)
    errors: list[tuple[float, bool]] = field(default_factory=list)
    varied: set[str] = field(default_factory=set)
    state_count: int = 0
    skipped_count: int = 0

    def find_unconfirmed_parts(self, *outcomes: Outcome) -> list[Index]:
        """The parts with too few cases that are confirmed or have one of `outcomes`."""
        accepted = (Outcome.CONFIRMED, *outcomes)
        return [part for part in self.parts if sum(self.counts[part, item] for item in accepted) < self.required]

    def add_cases(self, cases: Collection[Case], varied: Collection[str]) -> None:
        """Record the cases of one state, in which the data `varied` differ from the model's own."""
        self.state_count += 1
        self.counts.update((case.index, case.outcome) for case in cases)
        refuted = [case for case in cases if case.outcome == Outcome.REFUTED]
        self.refuted += refuted
        if decisive := refuted or [case for case in cases if case.outcome == Outcome.CONFIRMED]:
            self.errors.append((max(case.error for case in decisive), bool(refuted)))
            self.varied.update(varied)
        else:
            self.skipped_count += all(case.outcome == Outcome.UNRESOLVED for case in cases)


def verify_formula(target: Target, space: StateSpace, data_names: Collection[str]) -> Evidence:
    """Test the formula at `STATE_COUNT` states, or more if needed. The data `data_names` differ in every second one."""
    parts = list_parts(target, space.get_state(0))
    case_count, minimum = (FACTOR_CASE_COUNT, MIN_FACTOR_VISITS) if target.dependents else (CASE_COUNT, MIN_VISITS)
    visits = max(case_count // len(parts), minimum)
    evidence = Evidence(parts, min(MIN_CONFIRMATIONS, visits))
    for number in range(MAX_STATE_COUNT):
        if number < STATE_COUNT:
            indices = [part for offset, part in enumerate(parts) if (number - offset) % STATE_COUNT < visits]
        elif evidence.refuted or not (indices := evidence.find_unconfirmed_parts()):
            break
        state = space.vary_data(space.get_state(number), data_names if number % 2 else ())
        max_enumerated = (MAX_ENUMERATED_FIRST, MAX_ENUMERATED_AGAIN, 0)[min(number, 2)]
        _test_state(evidence, target, space, state, indices, max_enumerated, get_jitter_scale(number) >= DISTANT_JITTER)
    if not (evidence.refuted or target.dependents):  # otherwise this is expensive, and earlier factors do the same
        indices = parts if target.formula.is_indexed else []
        for state in space.enumerate_states(target.formula.parameters, MAX_ENUMERATED_CASES // max(len(indices), 1)):
            _test_state(evidence, target, space, state, indices, 0, is_distant=True)
    return evidence


def _test_state(
    evidence: Evidence,
    target: Target,
    space: StateSpace,
    state: State,
    indices: Sequence[Index],
    max_enumerated: int,
    is_distant: bool,
) -> None:
    """Far from the posterior, a formula may fail numerically. That decides nothing."""
    try:
        cases = list(run_cases(target, state, indices, space.supports[target.formula.name], max_enumerated))
    except InputError as error:
        if not (is_distant and isinstance(error.__cause__, NUMERICAL_ERRORS)):
            raise
        cases = []
    evidence.add_cases(cases, find_varied_data(space, state))


def verify_at_states(target: Target, space: StateSpace, states: Collection[State]) -> Evidence:
    """Test every part of the formula at each of `states`."""
    evidence = Evidence(list_parts(target, space.get_state(0)))
    for state in states:
        _test_state(evidence, target, space, state, evidence.parts, MAX_ENUMERATED_AGAIN, is_distant=False)
    return evidence


def find_varied_data(space: StateSpace, state: State) -> list[str]:
    """The names of the data in `state` that differ from the model's own."""
    names = (name for group in space.model.data_groups for name in group)
    return [name for name in names if not np.array_equal(state[name], space.start[name], equal_nan=True)]


def list_parts(target: Target, state: State) -> list[Index]:
    """The elements of the variable where they can change one at a time, and otherwise the formula's own indices."""
    formula = target.formula
    if formula.is_indexed:
        return formula.indices
    if claim := formula.evaluate_at(state).distribution:
        is_separable = claim.is_elementwise
    else:
        is_free = target.model.unconstrained_shapes.get(formula.name, formula.shape) == formula.shape
        is_separable = is_free and not formula.is_discrete
    return list(np.ndindex(formula.shape)) if is_separable else [()]
