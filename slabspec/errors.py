"""The exception for invalid input, and the argument validation that raises it."""

import operator
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Invalid input. The message names the cause and the remedy."""


class TooManyModelsError(InputError):
    """The problem has more models than may be enumerated."""


def format_list(names: Iterable[object], max_count: int = 8) -> str:
    """Join names for a sentence: "a, b and c", or "a, b and 5 more"."""
    words = [str(name) for name in names]
    if len(words) > max_count:
        words = [*words[: max_count - 1], f"{len(words) - max_count + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def build_unknown_name_error(kind: str, name: object, known: Collection[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one as a hint."""
    by_lower_case = {word.lower(): word for word in known}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"There is no {kind} {name!r}.{hint} Choose from {format_list(map(repr, known), max_count=25)}.")


def validate_choice(kind: str, name: object, known: Collection[str]) -> None:
    """Raise InputError, with the nearest name as a hint, unless `name` is in `known`."""
    if name not in known:
        raise build_unknown_name_error(kind, name, known)


def validate_error_rate(false_alarm_rate: float) -> None:
    """Raise InputError unless the family-wise error rate is in (0, 1)."""
    if not 0 < false_alarm_rate < 1:
        raise InputError(f"false_alarm_rate must lie in (0, 1), but it is {false_alarm_rate}.")


def validate_integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int, or raise InputError if it is not an integer or is below the minimum."""
    if not hasattr(value, "__index__") or value < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, but it is {value!r}.")
    return operator.index(value)
