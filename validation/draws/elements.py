"""Joins scalar elements such as beta[1] and beta[2] into array variables."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.draws.labels import is_positional
from validation.draws.raw import RawDraws

# beta[2], beta[age] and beta[1,2]; beta.2 and beta.1.2; beta.2., which is R's syntactic name for beta[2]
INDEXED_NAME = r"([^\[]+)\[(.+)\]|(.+?)\.(\d+(?:\.\d+)*)\.?"


def join_elements(
    raw: RawDraws, vector_names: Collection[str], excluded_names: Collection[str], terms: Collection[str]
) -> RawDraws:
    """Join the elements of each array variable.

    Args:
        raw: Draws in which each element may be a separate variable.
        vector_names: Variables that must be complete if present. Their elements may also be named beta1 or beta_1.
            That form has lower priority, because beta0 next to beta[1] is an intercept.
        excluded_names: Variables that stay separate.
        terms: The model's terms, which may be numbers and then serve as labels.
    """
    variables, labels = dict(raw.variables), dict(raw.labels)
    for pattern in (INDEXED_NAME, *(rf"({re.escape(name)})_?(\d+)" for name in vector_names)):
        elements: dict[str, dict[str, str]] = defaultdict(dict)
        for name, values in variables.items():
            if values.ndim <= 2 and name not in excluded_names and (match := re.fullmatch(pattern, name)):
                variable, index = filter(None, match.groups())
                elements[variable][name] = index
        for variable, indices in elements.items():
            if variable in variables:
                continue
            if _are_labels(list(indices.values()), terms):
                variables[variable], labels[variable] = pop_stacked(variables, list(indices)), tuple(indices.values())
                continue
            names = {tuple(map(int, re.findall(r"\d+", index))): name for name, index in indices.items()}
            shape = [max(axis) - min(axis) + 1 for axis in zip(*names, strict=False)]
            is_complete = prod(shape) == len(names) == len(indices)
            if variable in vector_names and not is_complete:
                raise InputError(
                    f"The draws hold {format_list(indices, 25)}, with a gap or a duplicate. Save every element once."
                )
            is_suffix = len(names) == 1 and max(min(names)) > 1  # as in sigma.2, R's usual name for σ²
            if variable in vector_names or (is_complete and not is_suffix):
                stacked = pop_stacked(variables, [names[index] for index in sorted(names)])
                variables[variable] = stacked.reshape(*stacked.shape[:-1], *shape)
                if len(shape) == 1:
                    labels[variable] = tuple(index[0] for index in sorted(names))
    return replace(raw, variables=variables, labels=labels)


def pop_stacked(variables: dict[str, Array], names: Sequence[str]) -> Array:
    """Remove `names` from `variables`, and return their values stacked along a new last axis."""
    if len({variables[name].shape for name in names}) > 1:
        raise InputError(f"The draws of {format_list(names)} have unequal lengths. Truncate them to one length.")
    return np.stack([variables.pop(name) for name in names], axis=-1)


def _are_labels(indices: list[str], terms: Collection[str]) -> bool:
    """Return whether `indices` are names rather than positions."""
    numbers = [re.findall(r"\d+", index) for index in indices]
    if not all(numbers) or not all(re.fullmatch(r"[\d., ]+", index) for index in indices):
        return True
    return bool(terms) and set(terms) == set(indices) and not is_positional(sorted(int(first) for first, *_ in numbers))
