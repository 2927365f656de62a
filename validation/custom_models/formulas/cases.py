"""The test of one formula at one state: model minus formula must not change with the variable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.custom_models.formulas.claims import is_representable
from validation.custom_models.formulas.formula import FormulaOutput, Index, embed_parts, replace_part, select_parts
from validation.custom_models.formulas.target import Target, compute_claimed_density
from validation.custom_models.formulas.values import (
    DRAW_COUNT,
    enumerate_arrays,
    propose_array_values,
    propose_claimed_values,
    propose_element_values,
)
from validation.inference.density_check import ABSOLUTE_ERROR, RELATIVE_ERROR

if TYPE_CHECKING:
    from mcmc_models.batched_model import State

EPSILON = float(np.finfo(float).eps)
MAX_CONFIRMING_ERROR, MAX_CONFIRMING_TOLERANCE, MIN_INFORMATIVE_CHANGE = 1e-4, 1e-2, 0.1
# A depth is the distance of a log density below the highest one in its case.
BULK_DEPTH, NEGLIGIBLE_DEPTH, UNDERFLOW_DEPTH = 10, 28, 600
PERTURBATION, PERTURBATION_COUNT, NOISE_FACTOR = 4 * EPSILON, 4, 100
VALUES_PER_CASE = 20  # an estimate, which sets the batch size


class Outcome(Enum):
    """The outcome of one case."""

    CONFIRMED = auto()
    REFUTED = auto()
    SATURATED = auto()  # both give one discrete value a probability of 1, up to rounding
    UNRESOLVED = auto()  # rounding, overflow or underflow could hide an error


@dataclass(frozen=True, eq=False)
class Case:
    """The two log densities at several `values` of the part `index`, relative to those at `values[reference]`.

    Attributes:
        mismatch_row: The row of `values` with the largest mismatch in the bulk, or else the one nearest to the bulk.
        error: The mismatch there; if there is none, the largest error among the confirming values.
        defect: Why the formula's distribution is invalid, or "".
    """

    state: State
    index: Index
    outcome: Outcome
    values: Array
    model: Array
    claimed: Array
    reference: int = 0
    mismatch_row: int = 0
    error: float = np.inf
    defect: str = ""


@dataclass(frozen=True, eq=False)
class _Probe:
    """The inputs of a case. `claimed` is given if it was computed for many elements at once."""

    index: Index
    output: FormulaOutput
    values: Array
    claimed: Array | None = None


def run_cases(
    target: Target, state: State, indices: Sequence[Index], support: Array | None, max_enumerated: int
) -> Iterator[Case]:
    """Test the formula for the parts `indices`. A variable with at most `max_enumerated` values takes them all."""
    current, probes = state[target.formula.name], []
    for probe in _generate_probes(target, state, indices, support, max_enumerated):
        if (claim := probe.output.distribution) and claim.defect:
            outcome = Outcome.UNRESOLVED if probe.output.has_range_error else Outcome.REFUTED
            yield Case(state, probe.index, outcome, probe.values, np.zeros(1), np.full(1, np.nan), defect=claim.defect)
        else:
            probes.append(_remove_redundant_values(probe, target.formula.is_discrete))
    is_refuted = False
    for batch in batched(probes, max(1, target.batch_size // VALUES_PER_CASE), strict=False):
        points = [embed_parts(current, probe.index, probe.values) for probe in batch]
        terms = target.compute_terms(state, np.concatenate(points))
        for probe, rows in zip(batch, np.split(terms, np.cumsum([len(x) for x in points])[:-1]), strict=True):
            yield (case := _judge_probe(target, state, probe, rows, estimates_noise=not is_refuted))
            is_refuted |= case.outcome == Outcome.REFUTED


def _generate_probes(
    target: Target, state: State, indices: Sequence[Index], support: Array | None, max_enumerated: int
) -> Iterator[_Probe]:
    """A probe for each index of the formula; or for each element in `indices`, and then for the whole variable."""
    formula, rng = target.formula, target.rng
    elements = [] if formula.is_indexed else [element for element in indices if element]

    def propose_parts(index: Index) -> Array:
        return select_parts(propose_array_values(target.model, formula.name, state, support, rng), index)

    for index in indices if formula.is_indexed else [()]:
        output, part = formula.evaluate_at(state, index), np.asarray(state[formula.name][index])
        if (claim := output.distribution) and claim.defect:
            yield _Probe(index, output, part[None])
            continue
        if claim:
            values = propose_claimed_values(claim, part, support, formula.is_discrete, rng)
            if elements:
                terms = claim.compute_terms(values)
                yield from (_Probe(i, output, select_parts(values, i), select_parts(terms, i)) for i in elements)
                values = values[:DRAW_COUNT]
            elif not claim.is_elementwise:
                values = np.concatenate([values, propose_parts(index)[1::3]])
        else:
            values = propose_element_values(part, support, formula.is_discrete, rng)
            yield from (_Probe(i, output, select_parts(values, i)) for i in elements)
            if part.ndim or not (index or formula.is_discrete):
                values = propose_parts(index)
            if target.dependents and not (part.ndim or formula.is_discrete):  # each distance has two values
                values = np.concatenate([values[:1], values[1::2]])
        if (enumerated := enumerate_arrays(support, part.shape, max_enumerated)) is not None:
            values = np.concatenate([values, enumerated])
        yield _Probe(index, output, values)


def _remove_redundant_values(probe: _Probe, is_discrete: bool) -> _Probe:
    """Remove repeated discrete values, and continuous ones that have rounded to 0 or to infinity."""
    rows = probe.values.reshape(len(probe.values), -1)
    if is_discrete:
        kept = np.array(list({row.tobytes(): index for index, row in enumerate(rows)}.values()))
    else:
        kept = np.flatnonzero(is_representable(rows).all(axis=1))
        kept = kept if len(kept) else np.zeros(1, int)
    return replace(probe, values=probe.values[kept], claimed=None if probe.claimed is None else probe.claimed[kept])


def _judge_probe(target: Target, state: State, probe: _Probe, terms: Array, estimates_noise: bool) -> Case:
    formula, claim, values = target.formula, probe.output.distribution, probe.values
    totals, claimed = terms.sum(axis=1), probe.claimed
    if claim is None:  # a log density is restricted to the support of the prior
        claimed, rows = np.full(len(values), -np.inf), target.is_in_prior_support(terms)
        claimed[rows] = compute_claimed_density(formula, probe.output, state, probe.index, values[rows], totals[rows])
    elif claimed is None:
        claimed = claim.compute_log_density(values)
    is_finite = np.isfinite(totals) & np.isfinite(claimed)
    reference = int(np.where(is_finite if is_finite.any() else np.isfinite(totals), totals, -np.inf).argmax())
    changes = terms - terms[reference]
    model = changes.sum(axis=1) if np.isfinite(totals[reference]) else totals
    model_depth, claimed_depth = _compute_depths(model), _compute_depths(claimed)
    depth = np.fmin(model_depth, claimed_depth)
    claimed_change = claimed - (claimed[reference] if is_finite.any() else 0)
    errors = np.where(is_finite, np.abs(model - claimed_change), 0)

    term_count = len(target.model.term_names)
    magnitudes = np.where(changes != 0, np.abs(terms) + np.abs(terms[reference]), 0).sum(axis=1)
    tolerance = ABSOLUTE_ERROR + RELATIVE_ERROR * (magnitudes + np.abs(claimed) + np.abs(claimed[reference]))
    tolerance += np.abs(changes[:, :term_count]) @ target.model.term_errors
    is_narrow, is_wide = np.isfinite(totals) & (claimed == -np.inf), (totals == -np.inf) & np.isfinite(claimed)
    is_mismatch = (errors > tolerance) | is_narrow | is_wide
    is_refuted = is_mismatch
    if is_mismatch.any():
        allowance = _bound_saturation_error(target, probe, terms, reference, depth, magnitudes)
        is_log_weight = formula.is_discrete and claim is None
        is_refuted = (errors > tolerance + allowance) & is_finite
        if is_refuted.any() and estimates_noise:
            excess = np.where(is_refuted, errors - tolerance - allowance, 0)
            is_refuted &= _exceeds_noise(target, state, probe, reference, model, claimed_change, excess)
            if target.dependents and not is_refuted.any():  # draws of a wrong later factor also look like noise
                suspects = values[[int(excess.argmax()), reference]]
                target.suspect_states.extend(replace_part(state, formula.name, probe.index, x) for x in suspects)
        is_refuted |= is_narrow & (allowance < 1) & (is_log_weight | (model_depth < UNDERFLOW_DEPTH))
        is_refuted |= is_wide & (allowance < 1) & (is_log_weight | (claimed_depth < NEGLIGIBLE_DEPTH))
    errors[is_narrow | is_wide] = np.inf

    is_close = (errors <= MAX_CONFIRMING_ERROR * np.fmax(np.abs(model), 1)) & is_finite
    is_informative = is_close & (tolerance <= MAX_CONFIRMING_TOLERANCE) & (np.arange(len(values)) != reference)
    if claim is None and not formula.is_discrete:  # a tiny step confirms nothing, unless the density is flat
        is_informative &= (np.abs(model) >= MIN_INFORMATIVE_CHANGE) | (magnitudes == 0).all(where=is_finite)
    mismatch_row, error = 0, float(errors.max(where=is_informative & (depth <= NEGLIGIBLE_DEPTH), initial=0))
    if is_refuted.any():
        typical = is_refuted & (depth <= BULK_DEPTH)  # preferred as the reported example
        mismatch_row = int(
            np.where(typical, errors, -1).argmax() if typical.any() else np.where(is_refuted, depth, np.inf).argmin()
        )
        outcome, error = Outcome.REFUTED, float(errors[mismatch_row])
    elif not is_finite.any() or (is_mismatch & ~is_close & (depth <= BULK_DEPTH)).any():
        outcome = Outcome.UNRESOLVED
    elif is_informative.any():
        outcome = Outcome.CONFIRMED
    else:
        is_saturated = formula.is_discrete and (depth <= BULK_DEPTH).sum() == 1 and not np.isnan(totals + claimed).any()
        outcome = Outcome.SATURATED if is_saturated else Outcome.UNRESOLVED
    return Case(state, probe.index, outcome, values, model, claimed_change, reference, mismatch_row, error)


def _compute_depths(log_densities: Array) -> Array:
    return log_densities.max(where=np.isfinite(log_densities), initial=-np.inf) - log_densities


def _bound_saturation_error(
    target: Target, probe: _Probe, terms: Array, reference: int, depth: Array, magnitudes: Array
) -> Array:
    """The error in log p where p was computed as a complement or has underflowed. From 1, p may have rounded to 0."""
    claim, is_discrete = probe.output.distribution, target.formula.is_discrete
    probabilities = terms[:, np.flatnonzero(target.model.is_probability_term)]
    lowest = np.minimum(probabilities, probabilities[reference])
    is_changed = probabilities != probabilities[reference]
    # −∞ is a true constraint for a distribution, and for a term that is otherwise exactly 0.
    is_constraint = (lowest == -np.inf) & (claim is not None or is_discrete or probabilities[reference] == 0)
    bound = NOISE_FACTOR * EPSILON * np.exp(-lowest).sum(axis=1, where=is_changed & ~is_constraint)
    if claim and is_discrete:
        bound += np.where(depth < NEGLIGIBLE_DEPTH, np.exp(depth - NEGLIGIBLE_DEPTH), np.inf)
        bound[(magnitudes > UNDERFLOW_DEPTH) & np.isfinite(magnitudes) & probe.output.has_range_error] = np.inf
    return bound


def _exceeds_noise(
    target: Target, state: State, probe: _Probe, reference: int, model: Array, claimed: Array, excess: Array
) -> Array:
    """An algebraic error is stable when every input changes in its last digits. A rounding error is not."""

    def perturb_values(values: Array) -> Array:
        if values.dtype.kind != "f":
            return values
        perturbed = values * (1 + PERTURBATION * target.rng.choice([-2, -1, 1, 2], values.shape))
        return np.where((values == values.round()) & (np.abs(values) < 1e6), values, perturbed)

    formula, claim, rows = target.formula, probe.output.distribution, np.append(np.flatnonzero(excess), reference)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, VALUES_PER_CASE).astype(int))]
    values, exceeds = probe.values[rows], np.zeros(len(excess), bool)
    noise = EPSILON * (claim.compute_condition_number() if claim else 1) * (1 + np.abs(model[rows]))
    for _ in range(PERTURBATION_COUNT):
        if not (excess[rows] > NOISE_FACTOR * noise).any():
            break
        nearby = {name: perturb_values(value) for name, value in state.items()}
        terms = target.compute_terms(nearby, embed_parts(nearby[formula.name], probe.index, perturb_values(values)))
        try:
            output = formula.evaluate_at(nearby, probe.index if formula.is_indexed else ())
        except InputError:
            return exceeds
        new_claimed = compute_claimed_density(formula, output, nearby, probe.index, values)
        differences = (terms - terms[-1]).sum(axis=1) - (new_claimed - new_claimed[-1])
        noise = np.fmax(noise, np.nan_to_num(np.abs(differences - (model - claimed)[rows]), posinf=0))
    exceeds[rows] = excess[rows] > NOISE_FACTOR * noise
    return exceeds
