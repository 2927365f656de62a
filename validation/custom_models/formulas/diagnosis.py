"""Turns the cases of a formula into its status: what is wrong, what the model implies, and the pattern."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from slabspec.errors import format_list
from slabspec.support.arrays import Array
from validation.custom_models.formulas.cases import MAX_CONFIRMING_ERROR, NEGLIGIBLE_DEPTH, Case, Outcome, run_cases
from validation.custom_models.formulas.formula import Index, replace_part
from validation.custom_models.formulas.result import FailingCall, FormulaStatus
from validation.custom_models.formulas.states import StateSpace
from validation.custom_models.formulas.target import Target, compute_claimed_density
from validation.custom_models.formulas.values import propose_element_values
from validation.custom_models.formulas.verification import Evidence, find_varied_data
from validation.custom_models.recovery.families import (
    BatchLogDensity,
    RecoveredDistribution,
    recover_categorical,
    recover_continuous,
)
from validation.custom_models.recovery.patterns import describe_parameter_error, is_same_parameter

MAX_EXAMPLE_COUNT = 4
MAX_EXAMPLE_VALUES = 100  # further examples are recovered only for variables up to this squared size
CURVE_POINT_COUNT = 60

type Recovery = tuple[RecoveredDistribution | None, RecoveredDistribution | None]  # claimed, implied


def diagnose_formula(target: Target, space: StateSpace, evidence: Evidence) -> FormulaStatus:
    """The status of the formula of `target`, given its cases."""
    name = target.formula.name
    errors, refutes = tuple(error for error, _ in evidence.errors), tuple(flag for _, flag in evidence.errors)
    status = FormulaStatus(name, "passed", errors=errors, refutes=refutes)
    if evidence.refuted:
        return _diagnose_failure(replace(status, status="failed"), target, space, evidence)
    if unconfirmed := evidence.find_unconfirmed_parts(Outcome.SATURATED) if errors else evidence.parts:
        message = (
            f"At {evidence.state_count} states, rounding, overflow or underflow could have hidden an error in "
            f"{format_parts(name, unconfirmed)}. Compute on the log scale, and centre and scale the data."
        )
        return replace(status, status="inconclusive", message=message)
    return status


def format_parts(name: str, parts: Sequence[Index]) -> str:
    """Such as "beta[0] and beta[3]"."""
    return format_list([f"{name}{list(part)}" if part else name for part in parts], 5)


def _diagnose_failure(status: FormulaStatus, target: Target, space: StateSpace, evidence: Evidence) -> FormulaStatus:
    formula = target.formula
    # One case per state. The model's own data and single elements make the clearest examples.
    by_state = groupby(evidence.refuted, key=lambda case: id(case.state))
    cases = [max(group, key=lambda case: len(case.index)) for _, group in by_state]
    own = next((case for case in cases if not find_varied_data(space, case.state)), None)
    cases = [own or _restore_data(target, space, cases[0]), *(case for case in cases if case is not (own or cases[0]))]
    cases = cases[: MAX_EXAMPLE_COUNT if cases[0].values[0].size ** 2 <= MAX_EXAMPLE_VALUES else 2]
    recoveries = [_recover_distributions(target, space, case) for case in cases]
    case, (claimed, implied) = cases[0], recoveries[0]
    subject = format_parts(formula.name, [case.index])
    wrong = _find_wrong_parameters(claimed, implied)
    state = case.state
    if formula.evaluate_at(state, case.index if formula.is_indexed else ()).distribution is None:
        state = replace_part(state, formula.name, case.index, case.values[case.mismatch_row])
    example = FailingCall(
        formula.label,
        formula.build_arguments(state, case.index if formula.is_indexed else ()),
        subject,
        claimed_family=claimed.family if claimed else "",
        implied_family=implied.family if implied else "",
        claimed=claimed.parameters if claimed else {},
        implied=implied.parameters if implied else {},
        wrong=wrong,
        curves=_compute_curves(target, case),
    )
    patterns = list(_describe_extent(target, space, evidence, case))
    for parameter in wrong:
        matches = [
            ((first.parameters[parameter], second.parameters[parameter]), item.state)
            for (first, second), item in zip(recoveries, cases, strict=True)
            if first and second and parameter in _find_wrong_parameters(first, second)
        ]
        patterns.append(describe_parameter_error(parameter, *zip(*matches, strict=True)))
    message = _describe_mismatch(case, example)
    return replace(status, message=message, pattern=" ".join(filter(None, patterns)), example=example)


def _restore_data(target: Target, space: StateSpace, case: Case) -> Case:
    """Go back to the model's own values of all the data that the error does not need."""
    support = space.supports[target.formula.name]
    for group in space.model.data_groups:
        if group[0] in find_varied_data(space, case.state):
            state = {**case.state, **{key: space.start[key] for key in group}}
            cases = run_cases(target, state, [case.index], support, 0)
            case = next((item for item in cases if item.outcome == Outcome.REFUTED), case)
    return case


def _build_log_densities(target: Target, case: Case) -> tuple[BatchLogDensity, BatchLogDensity]:
    """The formula's and the model's log density of the part of `case`, each up to a constant."""
    formula, state, index = target.formula, case.state, case.index
    output = formula.evaluate_at(state, index if formula.is_indexed else ())
    reference = replace_part(state, formula.name, index, case.values[case.reference])[formula.name]
    terms = np.nan_to_num(target.compute_terms(state, reference[None])[0], neginf=0)
    return (
        lambda values: compute_claimed_density(formula, output, state, index, values),
        lambda values: target.compute_log_density(state, index, values, terms),
    )


def _recover_distributions(target: Target, space: StateSpace, case: Case) -> Recovery:
    """The formula's parameters are recovered like the model's, so its type and its parameterization do not matter."""
    formula, support = target.formula, space.supports[target.formula.name]
    current = np.asarray(case.state[formula.name][case.index])
    points = case.values
    if not (formula.is_discrete or current.ndim):
        points = np.concatenate([points, propose_element_values(current, None, False, target.rng)])

    def recover_distribution(log_density: BatchLogDensity) -> RecoveredDistribution | None:
        if not formula.is_discrete:
            return recover_continuous(log_density, points, target.rng)
        return None if current.ndim or support is None else recover_categorical(log_density, support)

    claimed, implied = _build_log_densities(target, case)
    return None if case.defect else recover_distribution(claimed), recover_distribution(implied)


def _find_wrong_parameters(
    claimed: RecoveredDistribution | None, implied: RecoveredDistribution | None
) -> tuple[str, ...]:
    if not (claimed and implied and claimed.family == implied.family):
        return ()
    values = implied.parameters
    units = {
        "mean": np.sqrt(np.diag(values["covariance"])) if "covariance" in values else values.get("standard deviation")
    }
    return tuple(key for key in values if not is_same_parameter(claimed.parameters[key], values[key], units.get(key)))


def _describe_mismatch(case: Case, example: FailingCall) -> str:
    subject, row = example.subject, case.mismatch_row
    parameters = format_list(f"{key} {format_values(value)}" for key, value in example.implied.items())
    implied = f"The model implies that {subject} is {example.implied_family}, with {parameters}." if parameters else ""
    if example.wrong:
        clauses = [
            _compare_parameter(key, subject, example.claimed[key], example.implied[key]) for key in example.wrong
        ]
        return " ".join(clauses)
    if case.defect:
        return f"{case.defect} {implied}".strip()
    if example.implied_family not in ("", example.claimed_family):
        claimed = f"is {example.claimed_family}" if example.claimed_family else f"is not {example.implied_family}"
        return f"The family is wrong: the formula {claimed}. {implied}"
    value, reference = (format_values(case.values[i]) for i in (row, case.reference))
    if case.claimed[row] == -np.inf:
        return f"The support is too narrow: the formula excludes {subject} = {value}, which the model allows."
    if case.model[row] == -np.inf:
        return f"The support is too wide: the formula allows {subject} = {value}, which the model excludes."
    is_unrecognised = example.claimed_family and not example.implied_family
    family = (
        f"The family is wrong: the model's distribution is not {example.claimed_family}. " if is_unrecognised else ""
    )
    return (
        f"{family}From {subject} = {reference} to {value}, the log density changes by {case.claimed[row]:.8g}, and "
        f"the model implies {case.model[row]:.8g}."
    )


def _compare_parameter(parameter: str, subject: str, claimed: Array, implied: Array) -> str:
    """For an array, the entry with the largest error."""
    entry = "The"
    if np.ndim(implied):
        scale = np.sqrt(np.outer(*[np.diag(implied)] * 2)) if implied.ndim == 2 else 1
        index = np.unravel_index((np.abs(claimed - implied) / scale).argmax(), implied.shape)
        entry, claimed, implied = f"Entry {list(map(int, index))} of the", claimed[index], implied[index]
    digits = next((count for count in (6, 9, 12) if f"{claimed:.{count}g}" != f"{implied:.{count}g}"), 15)
    return f"{entry} {parameter} of {subject} is {claimed:.{digits}g}, and the model implies {implied:.{digits}g}."


def format_values(values: Any) -> str:
    """A number or an array on one line, abbreviated if it is long."""
    formatter: Any = {"all": lambda value: f"{value:.6g}"}
    text = np.array2string(np.asarray(values), separator=", ", threshold=12, edgeitems=2, formatter=formatter)
    return " ".join(text.split())


def _describe_extent(target: Target, space: StateSpace, evidence: Evidence, example: Case) -> Iterator[str]:
    """Where the formula is wrong, if that is not everywhere."""
    name = target.formula.name
    if not target.formula.is_indexed and len(evidence.parts) > 1 and _are_elements_dependent(target, example):
        yield (
            f"The elements of {name} are not independent given the rest. Return their joint distribution, or "
            "take index in a full conditional of one element."
        )
    wrong = [part for part in evidence.parts if evidence.counts[part, Outcome.REFUTED]]
    correct = [part for part in evidence.parts if part not in wrong and evidence.counts[part, Outcome.CONFIRMED]]
    if wrong and correct:
        if len(wrong) <= len(correct):
            yield f"It is wrong only for {format_parts(name, wrong)}."
        else:
            yield f"It holds only for {format_parts(name, correct)}."
    if varied := find_varied_data(space, example.state):
        names = format_list(group[-1] for group in space.model.data_groups if group[-1] in varied)
        yield (
            f"It holds for the model's own data, but not for other values of {names}: either a "
            "coincidence hides the error, or the formula or the model uses a constant computed from that data. To "
            "check it for this data alone, remove that data from its arguments."
        )
    elif np.mean(refutes := [flag for _, flag in evidence.errors]) <= 0.5 and not (wrong and correct):
        yield f"It is wrong at only {sum(refutes)} of {len(refutes)} states."


def _are_elements_dependent(target: Target, case: Case) -> bool:
    """Under independence, exchanging elements between two arrays leaves the sum of their log densities unchanged."""
    claim = target.formula.evaluate_at(case.state).distribution
    if claim is None or claim.defect:
        return False
    first, second = claim.draw_values(2, target.rng)
    mask = target.rng.permutation(first.size).reshape(first.shape) % 2
    points = np.array([first, second, np.where(mask, first, second), np.where(mask, second, first)])
    values = target.compute_terms(case.state, points).sum(axis=1)
    return bool(MAX_CONFIRMING_ERROR + 1e-9 * np.abs(values).max() < abs(values @ [1, 1, -1, -1]) < np.inf)


def _compute_curves(target: Target, case: Case) -> dict[str, Any] | None:
    """Both densities of a continuous scalar, each scaled to a maximum of 1."""
    if case.values.ndim > 1 or target.formula.is_discrete or case.defect:
        return None
    log_densities, x = _build_log_densities(target, case), np.unique(case.values)
    for depth in (NEGLIGIBLE_DEPTH, 6, 6):  # each pass narrows the grid to the bulk of either density
        grids = []
        for values in (log_density(x) for log_density in log_densities):
            if len(rows := np.flatnonzero(values >= np.nanmax(values, initial=-1e300) - depth)):
                grids.append(np.linspace(x[max(rows[0] - 1, 0)], x[min(rows[-1] + 1, len(x) - 1)], CURVE_POINT_COUNT))
        x = np.unique(grids)
    curves = [
        np.nan_to_num(log_density(x), nan=-np.inf, posinf=-np.inf, neginf=-np.inf) for log_density in log_densities
    ]
    return {"x": x, "claimed": np.exp(curves[0] - curves[0].max()), "implied": np.exp(curves[1] - curves[1].max())}
