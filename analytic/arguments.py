"""Validation of the arguments of a posterior's methods: a model given by names, and the response of new rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.component import expand_gamma
from slabspec.errors import InputError, format_list
from slabspec.inclusion import normalize_names
from slabspec.problem import Problem
from slabspec.support.arrays import Array


def parse_model(problem: Problem, names: str | Iterable[str]) -> Array:
    """Return the γ that has the named terms, factors or groups in the slab, and the terms that are forced in."""
    gamma = problem.alpha == 1
    for name in normalize_names(names):
        if name in problem.group_names and name not in problem.terms:
            gamma |= problem.group_indices == problem.group_names.index(name)
        else:
            terms = [name] if name in problem.terms else problem.factor_columns.get(name, [name])
            gamma[list(map(problem.get_term_index, terms))] = True
    if excluded := problem.select_terms(gamma & (problem.alpha == 0)):
        raise InputError(f"model contains {format_list(map(repr, excluded))}, which alpha = 0 forces out. Omit it.")
    whole_groups = expand_gamma(problem, np.isin(problem.free_groups, problem.group_indices[gamma]))
    if missing := problem.select_terms(whole_groups & ~gamma):
        raise InputError(f"model contains only part of a group. Add {format_list(map(repr, missing))}.")
    return gamma


def read_new_response(problem: Problem, new: Any, y: ArrayLike | None, row_count: int) -> Array:
    """Return `y` as `row_count` floats or, if it is None, the response in the table `new`. NaN is a missing value."""
    values = problem.build_response(new) if y is None else y
    try:
        response = np.atleast_1d(np.array(values, dtype=float))
    except (TypeError, ValueError) as error:
        raise InputError(f"y must contain numbers ({error}).") from None
    if response.shape != (row_count,):
        raise InputError(f"y must have one value for each of the {row_count} rows, but its shape is {response.shape}.")
    if np.isinf(response).any():
        raise InputError(f"y is infinite in new row {np.isinf(response).argmax() + 1}. Correct or remove that row.")
    return response
