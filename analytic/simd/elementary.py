"""Elementary functions on lanes, using only basic SIMD arithmetic. The relative error is below 1e-14."""

import math
from collections.abc import Sequence
from itertools import zip_longest

from numpy.polynomial import Chebyshev, Polynomial

from analytic.simd.vector import Lanes, register_traced

EXP_LIMIT = 600.0  # `exp` clips its argument to ± this, so that sums and ratios of weights stay finite

# Adding this to a small float rounds it to an integer n, and leaves n + 1023 in the low bits: the exponent of 2^n.
_ROUNDER = 2.0**52 + 1023
_LOG_2, _SQRT_2 = math.log(2), math.sqrt(2)


def _economize_series(series: Sequence[float], low: float, high: float, length: int) -> list[float]:
    """Truncate a power series to `length` Chebyshev polynomials on [low, high], which is a near-minimax fit."""
    return Polynomial(series).convert([low, high], Chebyshev).truncate(length).convert(kind=Polynomial).coef.tolist()


_EXP_SERIES = _economize_series([1 / math.factorial(power) for power in range(16)], -_LOG_2 / 2, _LOG_2 / 2, length=11)
_ATANH_SERIES = _economize_series([2 / (2 * power + 1) for power in range(12)], 0, (3 - 2 * _SQRT_2) ** 2, length=7)


@register_traced
def maximum(x: Lanes, y: Lanes) -> Lanes:
    """The lane-wise maximum."""
    return x.call_intrinsic("maxnum", y)


@register_traced
def minimum(x: Lanes, y: Lanes) -> Lanes:
    """The lane-wise minimum."""
    return x.call_intrinsic("minnum", y)


@register_traced
def exp(x: Lanes) -> Lanes:
    """e^x = 2^n e^r, with |r| ≤ ½ log 2."""
    x = minimum(maximum(x, -EXP_LIMIT), EXP_LIMIT)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    return rounded.apply_bitwise("shl", 52) * _evaluate_polynomial(_EXP_SERIES, x - (rounded - _ROUNDER) * _LOG_2)


@register_traced
def log(x: Lanes) -> Lanes:
    """The natural logarithm."""
    return _compute_log_of_sum(x, 0.0)


@register_traced
def log1p(x: Lanes) -> Lanes:
    """log(1 + x), without the rounding of that sum."""
    return _compute_log_of_sum(x, 1.0)


def _compute_log_of_sum(x: Lanes, addend: float) -> Lanes:
    """n log 2 + 2 atanh(f / (2 + f)), where x + addend = 2^n (1 + f)."""
    scaled = x * _SQRT_2 + addend * _SQRT_2
    n = scaled.apply_bitwise("lshr", 52).apply_bitwise("or_", (1023 + 52) << 52) - _ROUNDER
    inverse_power = scaled.apply_bitwise("xor", -1).apply_bitwise("and_", 2047 << 52)  # 2^(1 − n)
    twice_f = x * inverse_power + (addend * inverse_power - 2.0)
    ratio = twice_f / (4.0 + twice_f)
    return n * _LOG_2 + ratio * _evaluate_polynomial(_ATANH_SERIES, ratio * ratio)


def _evaluate_polynomial(coefficients: Sequence[float], x: Lanes) -> Lanes:
    """Estrin's scheme, which has short dependency chains."""
    if len(coefficients) == 1:
        return coefficients[0]
    pairs = zip_longest(coefficients[::2], coefficients[1::2], fillvalue=0.0)
    return _evaluate_polynomial([even + odd * x for even, odd in pairs], x * x)
