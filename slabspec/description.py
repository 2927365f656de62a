"""Text for the model specification that opens every output."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from slabspec import prior_parts as parts
from slabspec.errors import format_list
from slabspec.problem_data import ProblemData
from slabspec.support.arrays import Array

if TYPE_CHECKING:
    from slabspec.design.matrix import DesignMetadata

MAX_LISTED_VALUES = 8


def describe_problem(problem: ProblemData) -> list[str]:
    """Describe the data, the model and the prior."""
    origin = problem.origin
    constant = "an intercept with a flat prior" if problem.intercept else "no intercept"
    units = "standardised data, and results are in the data's units" if problem.standardize else "the data as they are"
    return [
        f"Data: {problem.source}; response {problem.response}; n = {problem.n:,}, p = {problem.p:,}.",
        *(_describe_origin(origin, problem.n) if origin else ()),
        *_describe_weights(problem),
        *_describe_groups(problem),
        f"Model: {constant}; the prior is stated for {units}.",
        f"Prior: {_describe_coefficient_prior(problem)}; {_describe_model_prior(problem)}; "
        f"{_describe_noise_prior(problem.noise_prior)}.",
        *(origin.notes if origin else ()),
    ]


def _describe_origin(origin: DesignMetadata, row_count: int) -> list[str]:
    """Describe the omitted rows, the dropped columns and the coding. `row_count` is the number of rows used."""
    lines = []
    if origin.rows_left_out:
        counts = format_list(f"{count:,} in {name}" for name, count in origin.missing_counts.items())
        total = row_count + origin.rows_left_out
        lines.append(f"Rows left out: {origin.rows_left_out:,} of {total:,}, for missing values ({counts}).")
    if origin.dropped:
        lines.append(f"Columns dropped: {format_list(origin.dropped)}.")
    if origin.formula:
        lines.append(f"Formula: {origin.formula}")
    if origin.encoding and origin.encoding.empty_columns:
        names = format_list(origin.encoding.empty_columns.values())
        lines.append(f"Interaction terms left out because they are 0 in every row: {names}.")
    if levels := origin.reference_levels:
        line = f"Reference levels: {format_list((f'{name} = {level}' for name, level in levels.items()), len(levels))}."
        if not origin.coding.group_factors:
            line += " Without --group-factors, PIPs and predictions can depend on these levels."
        lines.append(line)
    if origin.encoding and origin.encoding.symmetric_factors:
        names = format_list(dict.fromkeys(coding.name for coding in origin.encoding.symmetric_factors.values()))
        kind = "[S.level] are sum-to-zero" if origin.coding.standardize else "[O.level] are orthonormal Helmert"
        lines.append(f"Columns named {kind} contrasts of {names}, so that no PIP depends on the order of levels.")
    return lines


def _describe_weights(problem: ProblemData) -> list[str]:
    if (weights := problem.weights) is None:
        return []
    column = f"column {problem.origin.weights_column}, " if problem.origin and problem.origin.weights_column else ""
    return [f"Weights: {column}from {weights.min():g} to {weights.max():g}; a row's variance is σ²/weight."]


def _describe_groups(problem: ProblemData) -> list[str]:
    sizes = zip(problem.group_names, np.bincount(problem.group_indices), strict=True)
    groups = format_list(f"{name} ({size} columns)" for name, size in sizes if size > 1)
    return [f"Groups, each with one γ: {groups}."] if groups else []


def _describe_coefficient_prior(problem: ProblemData) -> str:
    match problem.coefficient_prior:
        case parts.ZellnerSlab(g):
            return f"point-mass spike, Zellner's slab with g = {'n = ' * (problem.prior.g == 'n')}{g:g}"
        case parts.NormalSpikeSlab(tau0, tau1):
            spike = _format_by_term("τ0", tau0, problem.terms) + ("" if tau0.any() else " (point mass)")
            separator = "; " if np.ptp(tau0) or np.ptp(tau1) else ", "
            return spike + separator + _format_by_term("τ1", tau1, problem.terms)


def _describe_model_prior(problem: ProblemData) -> str:
    match problem.model_prior:
        case parts.IndependentInclusion(s):
            return f"{_format_by_term('α', problem.alpha, problem.terms)}; s = {s:g}"
        case parts.BetaBinomial(u, v):
            clauses = [f"beta-binomial model size, with one q ~ Beta(u = {u:g}, v = {v:g})"]
        case parts.SizePrior(probabilities):
            values = [f"{value:.4g}" for value in np.trim_zeros(probabilities, "b")]
            clauses = [f"P(model size = 0 to {len(values) - 1}) = {format_list(values, 2 * MAX_LISTED_VALUES)}"]
    for alpha, direction in ((1, "in"), (0, "out")):
        if forced := list(compress(problem.terms, problem.alpha == alpha)):
            clauses.append(f"{format_list(forced)} forced {direction} and not counted")
    return "; ".join(clauses)


def _describe_noise_prior(prior: parts.NoisePrior) -> str:
    match prior:
        case parts.InverseGammaNoise(a, b):
            return f"σ² ~ InverseGamma(a = {a:g}, b = {b:g})"
        case parts.JeffreysNoise():
            return "Jeffreys' prior p(σ²) ∝ 1/σ²"
        case parts.KnownNoise(sigma2):
            return f"σ² = {sigma2:g}, known"


def _format_by_term(symbol: str, values: Array, terms: Sequence[str]) -> str:
    terms_by_value = defaultdict(list)
    for term, value in zip(terms, values, strict=True):
        terms_by_value[f"{value:g}"].append(term)
    if len(terms_by_value) > MAX_LISTED_VALUES:
        return f"{symbol} from {values.min():g} to {values.max():g}, by term"
    *exceptions, (mode, mode_terms) = sorted(terms_by_value.items(), key=lambda item: len(item[1]))
    if not exceptions:
        return f"{symbol} = {mode}"
    clauses = [f"{value} for {format_list(names)}" for value, names in exceptions]
    return f"{symbol} = {', '.join(clauses)}, {mode} for {mode_terms[0] if len(mode_terms) == 1 else 'the others'}"
