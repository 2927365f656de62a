"""Determines which element of a vector variable belongs to which term."""

from collections.abc import Mapping, Sequence

from slabspec.errors import InputError, format_list
from validation.draws.raw import ElementLabels


def is_positional(labels: Sequence[str | int]) -> bool:
    """Return whether `labels` are the integers 0, 1, 2, ... or 1, 2, 3, ..., in order."""
    return any(list(labels) == list(range(start, start + len(labels))) for start in (0, 1))


def find_term_indices(labels: Mapping[str, ElementLabels | None], terms: Sequence[str]) -> dict[str, list[int]]:
    """Return, for each vector variable, the index of each term's element.

    An unlabelled vector is in the order of `terms`. If another vector's labels show that the sampler used a different
    order, it could be in either, and InputError is raised.
    """
    in_order = list(range(len(terms)))
    indices = {name: _match_labels(name, vector_labels, terms) for name, vector_labels in labels.items()}
    unlabelled = [name for name, order in indices.items() if order is None]
    reordered = [name for name, order in indices.items() if order not in (None, in_order)]
    if unlabelled and reordered:
        raise InputError(
            f"{reordered[0]} is labelled {format_list(labels[reordered[0]] or ())}, but the terms are in the order "
            f"{format_list(terms)}, so the order of the unlabelled {format_list(unlabelled)} is ambiguous. "
            f"Label {format_list(unlabelled)} too, or put the terms in the sampler's order."
        )
    return {name: order or in_order for name, order in indices.items()}


def _match_labels(name: str, labels: ElementLabels | None, terms: Sequence[str]) -> list[int] | None:
    """Return the index of each term in `labels`, or None if the labels only number the elements."""
    if labels is None:
        return None
    names = list(map(str, labels))
    if set(names) == set(terms):
        if not is_positional(labels):
            return [names.index(term) for term in terms]
        if names == list(terms):
            return None
        reason = f"which could be positions or the names of the terms, whose order is {format_list(terms)}"
    elif not all(label.removeprefix("-").isdecimal() for label in names):
        reason = f"which omits {format_list(term for term in terms if term not in names)}"
    elif is_positional(sorted(numbers := list(map(int, names)))) and not is_positional(numbers):
        reason = "which are neither in order nor the names of the terms"
    else:
        return None
    raise InputError(
        f"{name} is labelled {format_list(names)}, {reason}. "
        "Label it with the names of the terms as strings, or pass an unlabelled array in their order."
    )
