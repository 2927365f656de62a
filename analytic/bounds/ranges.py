"""Validation of the user's range of α, and its expansion to one interval per term."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slabspec.errors import InputError, format_list
from slabspec.inclusion import DEFAULT_KEY, expand_groups
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

type AlphaLimit = ArrayLike | Mapping[str, float]


def resolve_alpha_ranges(problem: Problem, low: AlphaLimit, high: AlphaLimit, shared: bool) -> tuple[Array, Array]:
    """Return each term's minimum and maximum α. Both are 0, or both 1, for a forced term."""
    lower, upper = _broadcast_to_terms("low", low, problem), _broadcast_to_terms("high", high, problem)
    uniform = np.ptp(lower) == np.ptp(upper) == 0
    if shared and not uniform:
        raise InputError("A shared α has one range, but low or high differs between terms. Give one number for each.")
    if (inverted := np.flatnonzero(lower > upper)).size:
        j = inverted[0]
        where = "" if uniform else f" for {problem.terms[j]!r}"
        raise InputError(f"low must not exceed high, but they are {lower[j]:g} and {upper[j]:g}{where}. Swap them.")
    forced = np.isin(problem.alpha, (0, 1))
    return as_readonly(np.where(forced, problem.alpha, lower)), as_readonly(np.where(forced, problem.alpha, upper))


def _broadcast_to_terms(name: str, value: Any, problem: Problem) -> Array:
    if hasattr(value, "items") and all(isinstance(key, str) for key, _ in value.items()):  # a pandas Series too
        value = _order_by_term(name, dict(value), problem)
    try:
        values = np.array(value, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be one number, or one for each term, but it is {value!r}.") from None
    if values.shape not in ((), (problem.p,)):
        raise InputError(f"{name} has {values.size} values, but there are {problem.p} terms. Give 1 or {problem.p}.")
    if (outside := values[~((values >= 0) & (values <= 1))]).size:
        raise InputError(f"{name} is a probability, so it must lie in [0, 1], but {outside[0]:g} was given.")
    return np.full(problem.p, values)


def _order_by_term(name: str, value: dict[str, float], problem: Problem) -> list[float | None]:
    default = value.pop(DEFAULT_KEY, None)
    named = expand_groups(value, problem.terms, problem.factor_columns)
    if default is None and (missing := [term for term in problem.terms if term not in named]):
        raise InputError(
            f"{name} is not given for {format_list(missing)}. Add a value for the others, as in "
            f"{{'*': 0.5, 'x1': 0.9}} or --{name} 0.5,x1=0.9."
        )
    return [named.get(term, default) for term in problem.terms]
