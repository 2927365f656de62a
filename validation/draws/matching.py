"""Matches a sampler's variables to a problem's: their names, shapes and element order."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from slabspec.errors import InputError, build_unknown_name_error, format_list, validate_choice
from slabspec.prior_parts import IndependentInclusion, SizePrior
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.draws.elements import join_elements, pop_stacked
from validation.draws.labels import find_term_indices
from validation.draws.raw import ElementLabels, RawDraws

VECTOR_NAMES = ("beta", "gamma", "q")
NOISE_EXPONENTS = {"sigma2": 1, "sigma": 2, "precision": -1}  # each variable to this power is σ²
SCALAR_NAMES = (*NOISE_EXPONENTS, "intercept")
MODEL_NAMES = (*VECTOR_NAMES, *SCALAR_NAMES)
INTERCEPT_INDICES = {"first": 0, "last": -1}


def rename_variables(
    raw: RawDraws, rename: Mapping[str, str], ignore: Collection[str], problem: Problem | None
) -> RawDraws:
    """Join elements and apply `rename` and `ignore`. A renamed element, such as beta[1], leaves its vector."""
    terms = tuple(problem.terms) if problem else ()
    vector_names = [name for name in VECTOR_NAMES if name not in (*rename, *rename.values(), *ignore)]
    vector_names += [source for source, target in rename.items() if target in VECTOR_NAMES]
    raw = join_elements(raw, vector_names if problem else (), {*rename, *ignore, *terms}, terms)
    for source in (*rename, *ignore):
        validate_choice("variable in the draws named", source, raw.variables)
    if problem and "beta" not in (*raw.variables, *rename.values()):
        capitalized = [name for name in raw.variables if name != name.lower() in MODEL_NAMES]
        rename = {name: name.lower() for name in capitalized if name not in (*ignore, *terms)} | dict(rename)
    for target in rename.values():
        if problem and target not in (*MODEL_NAMES, *terms):
            raise build_unknown_name_error("variable of the model named", target, (*MODEL_NAMES, *terms))
    overridden = set(rename.values())  # a variable that already has a target's name is dropped
    if len(overridden) < len(rename):
        raise InputError("Two variables are renamed to the same name. Use a different target for each.")
    if problem and overridden & set(NOISE_EXPONENTS):
        overridden |= set(NOISE_EXPONENTS)
    targets = {name: name for name in raw.variables if name not in (*overridden, *ignore)} | dict(rename)
    return replace(
        raw,
        variables={target: raw.variables[source] for source, target in targets.items()},
        labels={target: raw.labels[source] for source, target in targets.items() if source in raw.labels},
        notes=(*raw.notes, *(f"{source} was read as {target}." for source, target in rename.items())),
    )


def select_variables(raw: RawDraws, problem: Problem, intercept_at: str | None) -> RawDraws:
    """Keep the model's variables, as (chain, draw) arrays and (chain, draw, p) arrays in the order of its terms."""
    available, labels, notes = dict(raw.variables), dict(raw.labels), list(raw.notes)
    if "beta" not in available and all(term in available for term in problem.terms):
        labels["beta"] = term_order = tuple(name for name in available if name in problem.terms)
        available["beta"] = pop_stacked(available, term_order)
        notes.append("The variables named after the terms were read as beta.")
    if "beta" not in available:
        raise InputError(
            f"The draws have no variable named beta, only {format_list(available, 12) or 'diagnostics'}. "
            "Name the variable that holds the coefficients, as in --rename b=beta."
        )
    noise_names = [name for name in NOISE_EXPONENTS if name in available][:1]
    has_q, has_q_per_term = (
        not isinstance(problem.model_prior, SizePrior),
        isinstance(problem.model_prior, IndependentInclusion),
    )
    vector_names = [name for name in VECTOR_NAMES if name != "q" or has_q_per_term]
    selected = {
        name: available[name]
        for name in ("beta", "gamma", *["q"] * has_q, *noise_names, "intercept")
        if name in available
    }
    if unused := [name for name in available if name not in selected]:
        notes.append(f"Not checked: {format_list(unused)}. If the model has one under another name, use --rename.")
    if not noise_names:
        _check_no_ambiguous_sigma([name for name in unused if name not in problem.terms])
    if intercept_at:
        selected, labels = _split_intercept(selected, labels, INTERCEPT_INDICES[intercept_at], problem)
        notes.append(f"The {intercept_at} element of beta was read as the intercept.")
    beta = selected["beta"]
    if (beta.ndim == 2 and beta.shape[1] == problem.p) or (beta.ndim == 1 and problem.p == 1):
        selected = {name: values[None] for name, values in selected.items()}
        raw = replace(raw, diverging=None if raw.diverging is None else raw.diverging.reshape(1, -1))
        notes.append("The draws have no chain axis, so they were read as one chain.")
    for name, values in selected.items():
        selected[name] = (
            _reshape_vector(name, values, problem) if name in vector_names else _reshape_scalar(name, values)
        )
    by_group = [name for name in vector_names if name in selected and selected[name].shape[2] != problem.p]
    group_order = find_term_indices({name: labels.get(name) for name in by_group}, problem.group_names)
    for name in by_group:
        selected[name] = selected[name][..., group_order.get(name, slice(None))][..., problem.group_indices]
    vector_labels = {name: labels.get(name) for name in vector_names if name in selected and name not in by_group}
    term_indices = find_term_indices(vector_labels, problem.terms)
    selected |= {name: selected[name][..., indices] for name, indices in term_indices.items()}
    return replace(
        raw, variables=selected, labels=dict.fromkeys(term_indices, tuple(problem.terms)), notes=tuple(notes)
    )


def _check_no_ambiguous_sigma(names: list[str]) -> None:
    for name in names:
        if re.fullmatch(r"sigma(\.2\.?|_2|\[2\])", name, re.IGNORECASE):
            raise InputError(
                f"{name} could be the noise variance or the second element of a vector of standard deviations. "
                f"Use --rename {name}=sigma2, --rename {name}=sigma or --ignore {name}."
            )


def _split_intercept(
    variables: Mapping[str, Array], labels: Mapping[str, ElementLabels], index: int, problem: Problem
) -> tuple[dict[str, Array], dict[str, ElementLabels]]:
    """Move element `index` of beta to a variable named intercept, and drop that element of gamma and q."""
    extended = [name for name in VECTOR_NAMES if name in variables and variables[name].shape[-1:] == (problem.p + 1,)]
    if "beta" not in extended:
        raise InputError(
            f"Including the intercept, beta must have {problem.p + 1} elements, but its shape is "
            f"{variables['beta'].shape}. Check the table's terms, or omit --intercept-at."
        )
    terms = slice(None, -1) if index else slice(1, None)
    vectors = {name: variables[name][..., terms] for name in extended}
    vector_labels = {name: labels[name][terms] for name in extended if name in labels}
    return {**variables, **vectors, "intercept": variables["beta"][..., index]}, {**labels, **vector_labels}


def _reshape_vector(name: str, values: Array, problem: Problem) -> Array:
    lengths = {problem.p} if name == "beta" else {problem.p, len(problem.group_names)}  # γ and q may be per group
    if 1 in lengths and values.ndim == 2:
        values = values[..., None]
    if values.ndim != 3:
        raise InputError(f"{name} must have the shape (chain, draw, {problem.p}), but it has {values.shape}.")
    if values.shape[2] not in lengths:
        may_hold_intercept = name == "beta" and values.shape[2] == problem.p + 1
        hint = "If one is the intercept, use --intercept-at first or last. " if may_hold_intercept else ""
        raise InputError(
            f"{name} has {values.shape[2]} columns, but the model has {problem.p} terms: {format_list(problem.terms)}. "
            f"{hint}Check that the table and the formula are those that the sampler used."
        )
    return values


def _reshape_scalar(name: str, values: Array) -> Array:
    if values.ndim < 2 or values.shape[2:] not in ((), (1,)):
        raise InputError(f"{name} must have the shape (chain, draw), but it has {values.shape}.")
    return values.reshape(values.shape[:2])
