"""The normalising constant of a factor that is given as a log density, and the log evidence."""

from collections.abc import Collection, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import logsumexp, softmax

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.custom_models.formulas.formula import Formula
from validation.custom_models.formulas.result import FailingCall, FormulaStatus
from validation.custom_models.formulas.states import StateSpace
from validation.custom_models.formulas.target import compute_claimed_density, draw_factors
from validation.custom_models.formulas.values import enumerate_arrays, find_finite_support, propose_array_values
from validation.custom_models.recovery.families import recover_continuous
from validation.custom_models.recovery.patterns import describe_offset
from validation.inference.density_check import RELATIVE_ERROR
from validation.user_code import validate_return_value

if TYPE_CHECKING:
    from mcmc_models.batched_model import State

MAX_SUMMED_VALUES, MAX_UNREQUESTED_VALUES = 2**16, 2**10
GRID_SIZES, GRID_RADIUS, DERIVATIVE_STEP = (201, 201, 1601), 25, 1e-4
MAX_QUADRATURE_ERROR, TOLERANCE, MAX_TOLERANCE = 1e-7, 1e-6, 1e-3
REPETITION_COUNT = 3
UNKNOWN_CONSTANT = (
    f"is a log density whose normalising constant could not be computed: that needs at most {MAX_SUMMED_VALUES:,} "
    "discrete values, a smooth scalar, or a standard family. Return a SciPy distribution."
)


def tabulate_factor(factor: Formula, space: StateSpace, state: State) -> tuple[Array, Array] | None:
    """The values of a finite variable, or a grid of a continuous scalar, with the log mass that each has."""
    output, model = factor.evaluate_at(state), space.model
    if factor.is_discrete:
        arrays = enumerate_arrays(find_finite_support(model, factor.name, state), factor.shape, MAX_SUMMED_VALUES)
        return None if arrays is None else (arrays, compute_claimed_density(factor, output, state, (), arrays))
    if factor.shape:
        return None
    # The trapezoid rule in t, where the unconstrained value is centre + scale · sinh(t), converges geometrically.
    centre, scale = 0.0, 1e-3
    for size in GRID_SIZES:
        t, spacing = np.linspace(-GRID_RADIUS, GRID_RADIUS, size, retstep=True)
        steps = centre + scale * np.sinh(t)
        below, values, above = (
            model.shift_unconstrained(factor.name, state, steps + offset)
            for offset in (-DERIVATIVE_STEP, 0, DERIVATIVE_STEP)
        )
        slopes = np.abs(above - below) / (2 * DERIVATIVE_STEP) if factor.name in model.unconstrained_shapes else 1
        log_masses = compute_claimed_density(factor, output, state, (), values)
        log_masses += np.log(slopes * scale * np.cosh(t) * spacing)
        log_masses[~np.isfinite(log_masses)] = -np.inf
        lower, centre, upper = np.interp([0.25, 0.5, 0.75], softmax(log_masses).cumsum(), steps)
        scale = (upper - lower) / 2
    is_converged = abs(logsumexp(log_masses[::2]) - logsumexp(log_masses[1::2])) <= MAX_QUADRATURE_ERROR
    return (values, log_masses) if is_converged else None


def compute_log_normalizer(factor: Formula, space: StateSpace, state: State) -> float:
    """The log of the factor's integral over its variable, or NaN if it is unknown."""
    if (output := factor.evaluate_at(state)).distribution:
        return 0.0
    if table := tabulate_factor(factor, space, state):
        return float(logsumexp(table[1]))
    if not factor.is_discrete:
        points = propose_array_values(space.model, factor.name, state, None, space.rng)
        fit = recover_continuous(lambda x: compute_claimed_density(factor, output, state, (), x), points, space.rng)
        if fit and fit.log_density:
            return output.log_density - float(fit.log_density(state[factor.name][None])[0])
    return np.nan


def check_normalization(factor: Formula, space: StateSpace, data_names: Collection[str]) -> FormulaStatus | None:
    """The status of a factor other than the first, unless it is normalised.

    Without this, an error in an earlier factor could cancel against an omitted constant.
    """
    for number in range(REPETITION_COUNT + 1):
        state = space.vary_data(space.get_state(number), data_names if number % 2 else ())
        if np.isnan(constant := compute_log_normalizer(factor, space, state)):
            return FormulaStatus(factor.name, "inconclusive", f"It has the correct shape, but it {UNKNOWN_CONSTANT}")
        if abs(constant) > TOLERANCE * 10:
            message = (
                f"It has the correct shape, but the log of its integral is {constant:.6g}, not 0. Only the first "
                "factor may be unnormalised."
            )
            example = FailingCall(factor.label, factor.build_arguments(state), factor.name)
            return FormulaStatus(factor.name, "failed", message, "", (abs(constant),), (True,), example)
    return None


def is_evidence_cheap(first: Formula, space: StateSpace) -> bool:
    """Whether the log evidence is worth computing when none is claimed."""
    values = enumerate_arrays(space.supports[first.name], first.shape, MAX_UNREQUESTED_VALUES)
    return values is not None or first.evaluate_at(space.start).distribution is not None


def compute_log_evidence(factors: Sequence[Formula], space: StateSpace, state: State) -> tuple[float, float]:
    """log p(y) = log p(θ, y) − log p(θ | y) at the data of `state`, and a bound on its rounding error."""
    estimates, errors = [], []
    for _ in range(REPETITION_COUNT):
        state, log_densities = draw_factors(state, factors, space.rng)
        terms = space.model.compute_terms(state, {})[0]
        estimates.append(terms.sum() - log_densities.sum())
        errors.append(np.abs(terms) @ space.model.term_errors + RELATIVE_ERROR * np.abs(log_densities).sum())
    log_evidence = np.median(estimates) + compute_log_normalizer(factors[0], space, state)
    return float(log_evidence), float(TOLERANCE + max(errors) + 100 * np.ptp(estimates))


def read_log_evidence(claim: Any, space: StateSpace) -> Formula:
    """The claimed log evidence, a number or a function of the data, as a formula."""
    if isinstance(claim, Real) and np.isfinite(float(claim)):
        return Formula("log_evidence", "log_evidence", lambda: claim, (), frozenset())
    if not callable(claim):
        raise InputError(f"log_evidence must be a finite number or a function of the data, but it is {claim!r:.80}.")
    formula = Formula.from_function("log_evidence", "log_evidence", claim, space.model, space.model.free)
    if unknowns := formula.declared.intersection(space.model.free):
        raise InputError(f"log_evidence takes the free variable {min(unknowns)}, but it can depend only on the data.")
    return formula


def check_log_evidence(
    claim: Formula, factors: Sequence[Formula], space: StateSpace, data_names: Collection[str], own: tuple[float, float]
) -> FormulaStatus:
    """Compare the claim with `own`, the result of `compute_log_evidence`, and again with other `data_names`."""
    states = [space.start, *(space.vary_data(space.start, data_names) for _ in range(2 * bool(data_names)))]
    implied, tolerances = np.transpose([own, *(compute_log_evidence(factors, space, state) for state in states[1:])])
    claimed = np.array([validate_return_value(claim.label, claim.call_function(state)[0], ()) for state in states])
    errors = np.where(np.isnan(claimed), np.inf, np.abs(claimed - implied))
    if not (refutes := errors > tolerances).any():
        if np.isfinite(implied[0]) and tolerances[0] <= MAX_TOLERANCE * max(1, abs(implied[0]) / 100):
            decided = errors[np.isfinite(errors)].tolist()
            return FormulaStatus(claim.name, "passed", errors=tuple(decided), refutes=(False,) * len(decided))
        message = f"Rounding allows an error of {tolerances[0]:.1g}. Centre and scale the data."
        return FormulaStatus(
            claim.name, "inconclusive", f"The first factor {UNKNOWN_CONSTANT}" if np.isnan(implied[0]) else message
        )
    row = refutes.argmax()
    message = f"The log evidence is {claimed[row]:.10g}, and the model implies {implied[row]:.10g}."
    data = [{name: value for name, value in state.items() if name not in space.model.free} for state in states]
    pattern = describe_offset(claimed - implied, data, np.log(2 * np.pi))
    pattern = pattern and f"It is {pattern}{', times log 2π' * ('which' in pattern)}."
    if row:
        pattern = "It holds for the model's own data, but not for other values of its arguments."
    example = FailingCall(
        claim.label,
        claim.build_arguments(states[row]),
        claim.name,
        claimed={"log evidence": claimed[row]},
        implied={"log evidence": implied[row]},
        wrong=("log evidence",),
    )
    return FormulaStatus(
        claim.name, "failed", message, pattern, tuple(errors.tolist()), tuple(refutes.tolist()), example
    )
