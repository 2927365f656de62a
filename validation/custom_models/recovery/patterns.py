"""Describes how a claimed parameter differs from the implied one. A pattern must fit every example."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from slabspec.support.arrays import Array

PARAMETER_TOLERANCE = 2e-6
# Each maps the implied value to the claimed one.
TRANSFORMATIONS: dict[str, Callable[[Array], Array]] = {
    "is the reciprocal of the implied value, as when a rate or a precision is used as a scale": lambda x: 1 / x,
    "is the square of the implied value, as when a variance is used as a standard deviation": lambda x: x**2,
    "is the square root of the implied value": np.sqrt,
    "is the precision, not the standard deviation": lambda x: x**-2.0,
    "has the opposite sign": np.negative,
    "is one minus the implied value": lambda x: 1 - x,
}
MATRIX_TRANSFORMATIONS: dict[str, Callable[[Array], Array]] = {
    "is the precision matrix, not its inverse": np.linalg.inv,
    "has the correct diagonal, but no correlations": lambda x: np.diag(np.diag(x)),
}
POWERS = {1: "{}", -1: "1/{}", 2: "{}²", -2: "1/{}²", 0.5: "sqrt({})", -0.5: "1/sqrt({})"}
MULTIPLES = {1: "{}", 0.5: "half of {}", 2: "twice {}"}


def is_same_parameter(claimed: Array, implied: Array, unit: Array | float | None = None) -> bool:
    """Equality up to the error of recovery, relative to `unit`: by default the value, or a matrix's diagonal."""
    if unit is None:
        unit = np.sqrt(np.abs(np.outer(*[np.diag(implied)] * 2))) if np.ndim(implied) == 2 else np.abs(implied)
    return bool((np.abs(claimed - implied) <= PARAMETER_TOLERANCE * unit).all())


def describe_parameter_error(
    parameter: str, pairs: Sequence[tuple[Array, Array]], states: Sequence[Mapping[str, Array]]
) -> str:
    """A sentence about the (claimed, implied) values of `parameter` at `states`, or "" if no pattern fits."""
    predicate = next(_find_patterns(pairs, states), "")
    if not predicate and parameter == "probability":
        predicate = next(_find_factors([(c / (1 - c), i / (1 - i)) for c, i in pairs], states), "")
        parameter = "ratio p / (1 − p)"
    return predicate and f"The {parameter} {predicate}."


def describe_offset(offsets: Array, states: Sequence[Mapping[str, Array]], unit: float = 1.0) -> str:
    """A clause such as "2.5 too small, which is half of the size of beta"; "" if the offsets follow no pattern."""
    direction = "too large" if offsets[0] > 0 else "too small"
    magnitudes = offsets * np.sign(offsets[0])
    is_constant = len(offsets) > 1 and is_same_parameter(magnitudes, magnitudes[:1])
    quantities, lengths = _list_scalars(states), {name: len(x) for name, x in states[0].items() if x.ndim}
    for length in dict.fromkeys(lengths.values()):
        names = [name for name in lengths if lengths[name] == length][:3]
        quantities[f"the length of {' or '.join(names)}"] = np.full(len(states), length)
    for name, values in quantities.items():
        for multiple, template in MULTIPLES.items():
            if is_same_parameter(magnitudes, multiple * unit * values):
                return f"{magnitudes[0]:.6g} {direction}, which is {template.format(name)}"
    return f"{magnitudes[0]:.6g} {direction} at every state" if is_constant else ""


def _find_patterns(pairs: Sequence[tuple[Array, Array]], states: Sequence[Mapping[str, Array]]) -> Iterator[str]:
    for predicate, transform in (MATRIX_TRANSFORMATIONS if np.ndim(pairs[0][1]) == 2 else TRANSFORMATIONS).items():
        if all(is_same_parameter(claimed, transform(implied)) for claimed, implied in pairs):
            yield predicate
    differences = [np.ravel(claimed - implied) for claimed, implied in pairs]
    offset = describe_offset(np.array([difference[0] for difference in differences]), states)
    if offset and all(is_same_parameter(difference, difference[:1]) for difference in differences):
        yield f"is {offset}"
    yield from _find_factors(pairs, states)


def _find_factors(pairs: Sequence[tuple[Array, Array]], states: Sequence[Mapping[str, Array]]) -> Iterator[str]:
    ratios = np.array([np.sum(claimed * implied) / np.sum(implied**2) for claimed, implied in pairs])
    if len(pairs) > 1 and all(is_same_parameter(c, r * i) for (c, i), r in zip(pairs, ratios, strict=True)):
        for name, values in _list_scalars(states).items():
            for power, template in POWERS.items():
                if is_same_parameter(ratios, values**power):
                    yield f"is the implied value times {template.format(name)}"
        if is_same_parameter(ratios, ratios[:1]):
            yield f"is the implied value times {ratios[0]:.6g}"


def _list_scalars(states: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """The values of each scalar that varies between `states`. A constant could match by coincidence."""
    scalars = {name: np.array([state[name] for state in states], float) for name, x in states[0].items() if not x.ndim}
    return {name: values for name, values in scalars.items() if np.ptp(values) > 0}
