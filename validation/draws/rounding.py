"""Infers the resolution at which draws were stored: fixed decimals, fixed significant digits, or float32."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from slabspec.support.arrays import Array

MAX_DIGITS = 12  # values with more significant digits count as full precision
MAX_FLOAT32_DIGITS = 6  # the decimal digits that survive a cast to float32
MIN_DISTINCT_VALUES = 5  # this many values fit a ten times coarser grid with probability 1e-5
MIN_MAGNITUDE = 1e-290  # smaller values count as 0, since their powers of ten underflow
PROBE_SIZE = 16


class RoundingGrid(NamedTuple):
    """The coarsest formats that represent a set of values exactly. A count is infinite if no such format does."""

    decimals: float
    significant_digits: float
    is_float32: bool


def infer_rounding_errors(variables: Mapping[str, Array], continuous: Collection[str]) -> dict[str, Array]:
    """Return the half-width of each value's rounding interval, or 0 where the values show no rounding.

    Args:
        variables: Finite draws of shape (chain, draw, ...), before any conversion.
        continuous: The variables whose integer values result from rounding. In others they may be exact counts.
    """
    return {name: _infer_rounding_error(name, variables, name in continuous) for name in variables}


def _infer_rounding_error(name: str, variables: Mapping[str, Array], is_continuous: bool) -> Array:
    values = variables[name]
    elements = values.reshape(values.shape[0] * values.shape[1], -1)
    half_widths = np.zeros(elements.shape)
    undetermined = []
    for index, element in enumerate(elements.T):
        if _fit_grid(_take_probe(element)) is None:
            continue
        if not _can_determine_grid(distinct := np.unique(element), is_continuous):
            undetermined.append(index)
        elif grid := _fit_grid(distinct):
            half_widths[:, index] = _compute_half_widths(element, grid)
    # An element such as 0.0000 or 101325 in every draw takes the grid of its variable, or else of all variables.
    for pool in ([values], variables.values()) if undetermined else ():
        if _fit_grid(np.concatenate([_take_probe(array) for array in pool])) is None:
            break
        distinct = np.unique(np.concatenate([array.ravel() for array in pool]))
        if _can_determine_grid(distinct, is_continuous) and (grid := _fit_grid(distinct)):
            pooled = _compute_half_widths(elements[:, undetermined], grid)
            is_exact_count = (elements[:, undetermined] % 1 == 0) & (pooled < 0.5) & (not is_continuous)
            half_widths[:, undetermined] = np.where(is_exact_count, 0, pooled)
            break
    return half_widths.reshape(values.shape)


def _take_probe(values: Array) -> Array:
    """Return a few evenly spaced values, which are enough to recognize full precision."""
    return values.flat[:: max(1, values.size // PROBE_SIZE)]


def _can_determine_grid(distinct: Array, is_continuous: bool) -> bool:
    return len(distinct) >= MIN_DISTINCT_VALUES and (is_continuous or bool((distinct % 1).any()))


def _fit_grid(values: Array) -> RoundingGrid | None:
    """Return the coarsest grid that holds all `values`, or None if they have full precision."""
    magnitudes = np.abs(values[np.abs(values) > MIN_MAGNITUDE])
    with np.errstate(over="ignore"):
        is_float32 = bool((magnitudes.astype(np.float32) == magnitudes).all())
    exponents = _compute_exponents(magnitudes)
    formats = [(MAX_DIGITS, 2e-15), (MAX_FLOAT32_DIGITS, 2.0**-24)] if is_float32 else [(MAX_DIGITS, 2e-15)]
    for max_digits, relative_tolerance in formats:
        mantissas = magnitudes / 10.0 ** (exponents + 1 - max_digits)
        integers = np.rint(mantissas)
        if (np.abs(mantissas - integers) <= relative_tolerance * mantissas).all():
            digits = max_digits - sum(integers % 10**power == 0 for power in range(1, max_digits))
            decimals = np.max(digits - 1 - exponents, initial=0)
            return RoundingGrid(float(decimals), float(np.max(digits, initial=1)), is_float32)
    return RoundingGrid(np.inf, np.inf, is_float32) if is_float32 else None


def _compute_exponents(magnitudes: Array) -> Array:
    """Return the decimal exponents. The margin covers a power of ten that is stored just below its true value."""
    return np.floor(np.log10(magnitudes) + 3e-8)


def _compute_half_widths(values: Array, grid: RoundingGrid) -> Array:
    """Return, for each value, the largest half-width among the formats of `grid`."""
    magnitudes = np.abs(values)
    exponents = np.where(magnitudes > MIN_MAGNITUDE, _compute_exponents(magnitudes.clip(MIN_MAGNITUDE)), -np.inf)
    spacings = 10.0 ** np.maximum(-grid.decimals, exponents + 1 - grid.significant_digits)
    if grid.is_float32:
        spacings = np.maximum(spacings, np.spacing(magnitudes.astype(np.float32)))
    return spacings / 2
