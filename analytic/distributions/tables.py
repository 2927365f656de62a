"""Lookup tables of standardised distributions, and compiled evaluation of their location-scale mixtures.

A mixture CDF evaluates a t CDF per component, and the special function is about a hundred times slower than a cubic.
A table has 128 cubic segments per octave of 1 + |z|, indexed by the float's leading bits, and is accurate to 1e-10.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import special

from analytic.simd.compilation import compile_inline, compile_kernel
from slabspec.support.arrays import Array, as_readonly

_OCTAVE_COUNT, _INDEX_BITS = 64, 7
_SEGMENT_COUNT = _OCTAVE_COUNT << _INDEX_BITS
_LOW_BITS = 52 - _INDEX_BITS
_BITS_OF_ONE = 1023 << 52  # the bits of 1.0
_KNOTS = (_BITS_OF_ONE + (np.arange(_SEGMENT_COUNT + 1) << _LOW_BITS)).view(float) - 1
_MAX_ABS_Z = float(_KNOTS[-2])

type ArrayFunction = Callable[[Array], Array]


@lru_cache(maxsize=16)
def build_student_table(degrees_of_freedom: float) -> Array:
    """Tabulate a t distribution, or the standard normal if `degrees_of_freedom` is ∞."""
    nu = degrees_of_freedom
    if math.isinf(nu):
        return _build_table(special.ndtr, lambda z: np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
    constant = -special.betaln(0.5, nu / 2) - math.log(nu) / 2
    return _build_table(lambda z: special.stdtr(nu, z), lambda z: np.exp(constant - (nu + 1) / 2 * np.log1p(z**2 / nu)))


@lru_cache(maxsize=16)
def build_log_inverse_gamma_table(k: float) -> Array:
    """Tabulate √k log V, for V ~ InverseGamma(k, k)."""
    # Stirling's series takes over where the terms of the constant would cancel.
    constant = (k - 0.5) * math.log(k) - k - math.lgamma(k) if k < 1e3 else -math.log(2 * math.pi) / 2 - 1 / (12 * k)
    root = math.sqrt(k)
    with np.errstate(over="ignore"):
        return _build_table(
            lambda z: special.gammaincc(k, k * np.exp(-z / root)),
            lambda z: np.exp(constant - k * (np.expm1(-z / root) + z / root)),
        )


def _build_table(cdf: ArrayFunction, pdf: ArrayFunction) -> Array:
    """Return (2, segments, 5): each segment's start and Hermite cubic in |z| − start, for z ≥ 0 and for z < 0."""
    sides, width = np.array([[1.0], [-1.0]]), np.diff(_KNOTS)
    values, slopes = cdf(sides * _KNOTS), sides * pdf(sides * _KNOTS)
    chord, left, right = np.diff(values) / width, slopes[:, :-1], slopes[:, 1:]
    cubic = values[:, :-1], left, (3 * chord - 2 * left - right) / width, (left + right - 2 * chord) / width**2
    return as_readonly(np.stack(np.broadcast_arrays(_KNOTS[:-1], *cubic), axis=-1))


@compile_inline
def _interpolate_table(table: Array, z: float) -> tuple[float, float]:
    """Return the CDF and the density at z."""
    magnitude, side = abs(z) if abs(z) < _MAX_ABS_Z else _MAX_ABS_Z, int(z < 0)
    segment = (np.float64(1 + magnitude).view(np.int64) - _BITS_OF_ONE) >> _LOW_BITS
    t = magnitude - table[side, segment, 0]
    c1, c2, c3 = table[side, segment, 2], table[side, segment, 3], table[side, segment, 4]
    return table[side, segment, 1] + t * (c1 + t * (c2 + t * c3)), abs(c1 + t * (2 * c2 + 3 * t * c3))


@compile_inline
def _evaluate_point(table: Array, components: Array, x: float) -> tuple[float, float]:
    cdf = pdf = 0.0
    for i in range(len(components)):
        weight, location, inverse_scale = components[i, 0], components[i, 1], components[i, 2]
        probability, density = _interpolate_table(table, (x - location) * inverse_scale)
        cdf += weight * probability
        pdf += weight * density * inverse_scale
    return cdf, pdf


@compile_kernel
def evaluate_mixture(table: Array, components: Array, points: Array, out: Array) -> None:
    """`out` receives the CDF and the density of a mixture whose `components` are rows of weight, location, 1/scale."""
    for i in range(len(points)):
        out[0, i], out[1, i] = _evaluate_point(table, components, points[i])


@compile_kernel
def invert_mixture_cdf(table: Array, components: Array, levels: Array, x: float, first_step: float, out: Array) -> None:
    """Compute the quantiles at ascending `levels` by Newton's method, starting at `x`, with bisection fallback.

    `first_step` is the first step length used to find a bracket.
    """
    cdf, pdf = _evaluate_point(table, components, x)
    for i in range(len(levels)):
        level, low, high, stride, last_step = levels[i], -np.inf, np.inf, first_step, np.inf
        while abs(cdf - level) > 1e-12 * min(level, 1 - level) + 1e-15 * level:
            low, high = (x, high) if cdf < level else (low, x)
            step = (level - cdf) / pdf
            if high - low == np.inf:
                if not abs(step) < stride:
                    step = stride if cdf < level else -stride
                    stride *= 2
            elif not (low < x + step < high and abs(step) < last_step / 2):
                step = (low + high) / 2 - x
            if not low < x + step < high:
                break  # x is the nearest float
            x, last_step = x + step, abs(step)
            cdf, pdf = _evaluate_point(table, components, x)
        out[i] = x
