"""Checks that draws are complete, finite, and arranged as distinct chains."""

import hashlib
from collections.abc import Mapping

import numpy as np

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.draws.raw import RawDraws

MIN_DRAWS_PER_CHAIN = 4  # required by ArviZ's diagnostics
MAX_INTERLEAVING_ELEMENTS = 20  # the number of elements tested for interleaving
MAX_TIED_FRACTION = 0.1  # an element with more draws at one value has an unreliable autocorrelation
MIN_EXCESS_AUTOCORRELATION = 0.1
MIN_EXCESS_Z_SCORE = 6


def check_shapes(raw: RawDraws, warmup: int) -> None:
    """Raise InputError unless all arrays share a (chain, draw) shape with enough draws after `warmup`."""
    shapes = {values.shape[:2] for values in raw.variables.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
        found = format_list(f"{name} is {values.shape}" for name, values in raw.variables.items()) or "there is none"
        raise InputError(
            f"Every variable must have the same (chain, draw) as its first two axes, but {found}. "
            "Save them over the same iterations, or use --ignore."
        )
    chain_count, draw_count = shape
    if chain_count > draw_count and not raw.has_named_axes:
        raise InputError(
            f"The arrays hold {chain_count:,} chains of {draw_count:,} draws, which looks transposed. Arrays must be "
            "ordered (chain, draw, ...). If they are, pass an xarray Dataset with dimensions named chain and draw."
        )
    if draw_count - warmup < MIN_DRAWS_PER_CHAIN or not chain_count:
        raise InputError(
            f"There are {chain_count:,} chains of {draw_count:,} draws"
            f"{f', less {warmup:,} of warm-up' if warmup else ''}. The minimum is {MIN_DRAWS_PER_CHAIN} per chain."
        )
    if raw.diverging is not None and raw.diverging.shape[:2] != shape:
        raise InputError(f"diverging must have the (chain, draw) shape {shape}, but it has {raw.diverging.shape}.")


def check_same_iterations(iterations: Mapping[str, Array]) -> None:
    """Raise InputError unless all elements of all variables were saved at the same iterations."""
    first_name, first = next(iter(iterations.items()))
    expected = first.reshape(*first.shape[:2], -1)[..., :1]
    for name, values in iterations.items():
        if (values.reshape(*values.shape[:2], -1) != expected).any():
            raise InputError(
                f"The draws of {format_list(dict.fromkeys([first_name, name]))} come from different iterations. "
                "Monitor every variable over the same iterations, or use --ignore."
            )


def extract_finite_draws(name: str, values: Array, warmup: int) -> Array:
    """Return the draws after `warmup` as floats. Raise InputError if one is not a finite number."""
    if values.dtype.kind not in "fiub":
        text = next((f"hold {cell!r}" for cell in values.flat if isinstance(cell, str)), f"have type {values.dtype}")
        raise InputError(
            f"{name} must hold numbers, but its draws {text}. Correct that, and keep each run in a separate file."
        )
    draws = values[:, warmup:].astype(float, order="C")
    if not (is_finite := np.isfinite(draws)).all():
        chain, draw = np.argwhere(~is_finite)[0, :2]
        raise InputError(
            f"{name} is NaN, infinite or missing at draw {warmup + draw + 1:,} of chain {chain + 1} "
            f"({np.count_nonzero(~is_finite):,} such values in total). The sampler failed, a file is truncated, or "
            "the chains have unequal lengths: sample again."
        )
    return draws


def check_distinct_chains(variables: Mapping[str, Array]) -> None:
    """Raise InputError for a duplicated chain, which would inflate the ESS. Constant chains are left to the verdict."""
    first_chain_by_digest: dict[bytes, int] = {}
    for chain, arrays in enumerate(zip(*variables.values(), strict=True)):
        digest = b"".join(hashlib.sha256(values).digest() for values in arrays)
        first = first_chain_by_digest.setdefault(digest, chain)
        if first != chain and any(np.ptp(values, axis=0).any() for values in arrays):
            raise InputError(
                f"Chains {first + 1} and {chain + 1} are identical. Pass each file once, and use a seed per chain."
            )


def check_not_interleaved(variables: Mapping[str, Array]) -> None:
    """Raise InputError if a single chain cycles through several chains, which hides their autocorrelation."""
    for name, values in variables.items():
        if len(values) > 1:
            return
        for element in values.reshape(values.shape[1], -1).T[:MAX_INTERLEAVING_ELEMENTS]:
            if period := _find_interleaving_period(element):
                raise InputError(
                    f"The draws look like {period:,} interleaved chains: the autocorrelation of {name} is higher at "
                    f"lag {period:,} than at any shorter lag, so the ESS would be overestimated. Pass arrays of shape "
                    "(chain, draw, ...) or add a column named chain. With emcee, use get_chain().swapaxes(0, 1)."
                )


def _find_interleaving_period(element: Array) -> int | None:
    """Return the lag whose rank autocorrelation significantly exceeds that of every shorter lag, if there is one."""
    draw_count = len(element)
    _, ranks, tie_counts = np.unique(element, return_inverse=True, return_counts=True)
    if tie_counts.max() > MAX_TIED_FRACTION * draw_count:
        return None
    power = np.abs(np.fft.rfft(ranks - ranks.mean(), 2 * draw_count)) ** 2
    autocovariance = np.fft.irfft(power)[: draw_count // 2 + 1]
    autocorrelation = autocovariance[1:] / autocovariance[0]  # from lag 1
    excess = autocorrelation[1:] - np.maximum.accumulate(np.abs(autocorrelation[:-1]))  # from lag 2
    standard_error = np.sqrt((1 + 2 * np.cumsum(autocorrelation[:-1] ** 2)) / draw_count)  # Bartlett's formula
    is_significant = excess > np.maximum(MIN_EXCESS_AUTOCORRELATION, MIN_EXCESS_Z_SCORE * standard_error)
    return int(is_significant.argmax()) + 2 if is_significant.any() else None
