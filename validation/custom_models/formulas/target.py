"""The two log densities that must differ by a constant: the model's, and the formula's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.custom_models.formulas.claims import is_representable
from validation.custom_models.formulas.formula import (
    NUMERICAL_ERRORS,
    Formula,
    FormulaOutput,
    Index,
    embed_parts,
    replace_part,
    select_parts,
)

if TYPE_CHECKING:
    from mcmc_models.batched_model import BatchedModel, State

MAX_BATCH_TERMS = 500_000  # points times terms, which bounds the memory of one call of the model


@dataclass(frozen=True, eq=False)
class Target:
    """The model's log density of a formula's variable, with the variables of the `later` factors integrated out.

    By Chib's identity, p(θ_1..k, y) = p(θ, y) / ∏_{j > k} p(θ_j | θ_1..j−1, y) at any value of the later variables.

    Attributes:
        suspect_states: States at which a later factor may be wrong, since it was undefined or the target was noisy.
    """

    model: BatchedModel
    formula: Formula
    later: Sequence[Formula]
    rng: np.random.Generator
    suspect_states: list[State] = field(default_factory=list)

    @property
    def dependents(self) -> list[Formula]:
        """The later factors that change with the variable. The others contribute a constant."""
        changed, dependents = {self.formula.name}, []
        for factor in self.later:
            if changed.intersection(factor.parameters):
                changed.add(factor.name)
                dependents.append(factor)
        return dependents

    @property
    def batch_size(self) -> int:
        return max(1, MAX_BATCH_TERMS // len(self.model.term_names))

    def compute_terms(self, state: State, points: Array) -> Array:
        """The model's terms at `points` of the whole variable, then minus those of `dependents`. NaN is unknown."""
        name, dependents = self.formula.name, self.dependents
        if not dependents:
            return self.model.compute_terms(state, {name: points})
        states, log_densities = zip(
            *(draw_factors({**state, name: x}, dependents, self.rng) for x in points), strict=True
        )
        batch = {item.name: np.array([s[item.name] for s in states]) for item in (self.formula, *dependents)}
        terms, factor_terms = self.model.compute_terms(state, batch), np.array(log_densities)
        factor_terms[~self.is_in_prior_support(terms)] = 0  # a factor need not be defined there
        if self.formula.is_discrete:
            is_undefined = np.isnan(factor_terms).any(axis=1) & np.isfinite(terms).all(axis=1)
            self.suspect_states.extend(compress(states, is_undefined))
        return np.hstack([terms, -factor_terms])

    def is_in_prior_support(self, terms: Array) -> Array:
        """Whether the variable's own terms are finite, for each row of `terms`."""
        return np.isfinite(terms[:, np.flatnonzero(self.model.term_names == self.formula.name)]).all(axis=1)

    def compute_log_density(self, state: State, index: Index, values: Array, reference_terms: Array) -> Array:
        """The log density at `values` of the part `index`, relative to the point with `reference_terms`."""
        batches = np.array_split(values, -(-len(values) // self.batch_size))
        points = (embed_parts(state[self.formula.name], index, batch) for batch in batches)
        return np.concatenate([(self.compute_terms(state, batch) - reference_terms).sum(axis=1) for batch in points])


def draw_factors(state: State, factors: Sequence[Formula], rng: np.random.Generator) -> tuple[State, Array]:
    """Draw each variable from its factor, which avoids cancellation. Also return each log density, or NaN."""
    log_densities = np.full(len(factors), np.nan)
    for index, factor in enumerate(factors):
        try:
            output = factor.evaluate_at(state)
        except InputError:
            break
        log_density = output.log_density
        if (claim := output.distribution) and not claim.defect:
            values = np.array([claim.draw_values(1, rng)[0], state[factor.name]])
            terms = claim.compute_terms(values)
            is_fit = factor.is_discrete or is_representable(values[0])
            is_fit = np.isfinite(terms[0]) & (is_fit if claim.is_elementwise else np.all(is_fit))
            state = {**state, factor.name: np.where(is_fit, *values).astype(state[factor.name].dtype)}
            log_density = np.where(is_fit, *terms).sum()
        if not np.isfinite(log_density):
            break
        log_densities[index] = log_density
    return state, log_densities


def compute_claimed_density(
    formula: Formula, output: FormulaOutput, state: State, index: Index, values: Array, model: Array | None = None
) -> Array:
    """The formula's log density at `values` of the part `index`. NaN where an overflow or an underflow hides it.

    Args:
        formula: The formula.
        output: Its output at `state`.
        state: The values of everything else.
        index: The part of the variable, which may be one element of an elementwise distribution.
        values: The values of that part.
        model: The model's log density at `values`. Where that is −∞, the formula may raise an exception.
    """
    formula_index = index if formula.is_indexed else ()
    if claim := output.distribution:
        if formula_index == index:
            return claim.compute_log_density(values)
        return select_parts(claim.compute_terms(embed_parts(state[formula.name], index, values)), index)
    log_densities = np.full(len(values), np.nan)
    for row, value in enumerate(values):
        try:
            item = formula.evaluate_at(replace_part(state, formula.name, index, value), formula_index)
        except InputError as error:
            if model is None or model[row] == -np.inf:
                log_densities[row] = -np.inf
            elif formula.is_discrete or not isinstance(error.__cause__, NUMERICAL_ERRORS):
                raise
            continue
        if np.isfinite(item.log_density) or not item.has_range_error:
            log_densities[row] = -np.inf if np.isnan(item.log_density) else item.log_density
    return log_densities
