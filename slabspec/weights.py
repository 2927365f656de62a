"""Validation of observation weights."""

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array

MAX_WEIGHT = 1e50  # keeps weighted sums of squares within float64


def check_weights(weights: Array, row_numbers: Array, name: str = "weights") -> None:
    """Raise InputError unless there is one positive weight for each of `row_numbers`."""
    if weights.shape != row_numbers.shape:
        raise InputError(f"{name} has shape {weights.shape}, but there are {len(row_numbers)} rows. Pass one per row.")
    for is_invalid, remedy in (
        (np.isnan(weights), "Supply the weight, or remove the row"),
        (weights <= 0, "A weight must be positive, as the row's variance is σ²/weight. Correct it, or remove the row"),
        ((weights < 1 / MAX_WEIGHT) | (weights > MAX_WEIGHT), f"Rescale to within a factor of {MAX_WEIGHT:g} of 1"),
    ):
        if is_invalid.any():
            index = is_invalid.argmax()
            value = "missing" if np.isnan(weights[index]) else f"{weights[index]:g}"
            raise InputError(f"{name} is {value} in row {row_numbers[index]}. {remedy}.")
