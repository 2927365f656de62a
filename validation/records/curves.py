"""Reduces one variable's distribution and draws to the few hundred numbers that a figure shows."""

from typing import Any

import numpy as np

from slabspec.support.arrays import Array

BIN_COUNT, SPIKE_BIN_COUNT, GRID_SIZE = 40, 20, 140
TAIL_FRACTION = 0.002  # of the slab, omitted on each side
MIN_COMPONENT_PROBABILITY = 1e-4  # a less probable spike or slab is not plotted
MIN_SPIKE_FRACTION = 1 / 8  # of the axis; a narrower spike gets its own panel
ECDF_LEVELS = np.arange(1, 40) / 40
TRACE_POINT_COUNT = 480


def compute_marginal(distribution: Any, draws: Array | None) -> dict[str, Any]:
    """Compute the density of `distribution` and a histogram of `draws`."""
    x = _build_grid(distribution, draws)
    if getattr(distribution, "discrete", False):  # every bin contains the same number of integers
        step = np.ceil((x[-1] - x[0] + 1) / BIN_COUNT)
        edges = np.arange(np.floor(x[0]) - 0.5, x[-1] + 0.5 + step, step)
        pdf = round_values(np.repeat(np.diff(distribution.cdf(edges)) / step, 2))
        return _compute_panel(distribution, draws, edges, edges) | {"x": np.repeat(edges, 2)[1:-1], "pdf": pdf}
    return _compute_panel(distribution, draws, x, np.linspace(x[0], x[-1], BIN_COUNT + 1))


def compute_coefficient_marginal(
    distribution: Any, draws: Array | None, half_width: float, inclusion: float
) -> dict[str, Any]:
    """Compute the marginal of a coefficient whose spike lies within ±`half_width`. A narrow spike is separate."""
    if half_width == 0:
        return _compute_atom_marginal(distribution, draws) | {"inclusion": inclusion}
    x = _build_grid(distribution, draws, inclusion if inclusion > MIN_COMPONENT_PROBABILITY else 1)
    low, high = x[0], x[-1]
    spike_mass = np.diff(distribution.cdf(np.array([-half_width, half_width])))[0]
    spike_count = 0 if draws is None else int(np.count_nonzero(np.abs(draws) <= half_width))
    oversampled = draws is not None and spike_count / draws.size > 2 * spike_mass + 0.01
    negligible = inclusion > 1 - MIN_COMPONENT_PROBABILITY and not oversampled
    if 2 * half_width > MIN_SPIKE_FRACTION * (high - low) or negligible:
        return _compute_panel(distribution, draws, x, np.linspace(low, high, BIN_COUNT + 1)) | {"inclusion": inclusion}
    bin_count = BIN_COUNT if draws is None else _choose_bin_count(draws.size - spike_count, 10, BIN_COUNT)
    step = (max(high, 0) - min(low, 0)) / bin_count
    left, right = (half_width + step * np.arange(max(np.ceil(end / step), 2) + 1) for end in (-low, high))
    margin = half_width + step / 4  # the spike's density is negligible beyond this
    x = np.union1d(x[np.abs(x) > margin], [-left[-1], -margin, margin, right[-1]])
    slab = _compute_panel(distribution, draws, x, np.concatenate([-left[::-1], right]), excluded_bin=len(left) - 1)
    edges = np.linspace(-half_width, half_width, _choose_bin_count(spike_count, 5, SPIKE_BIN_COUNT) + 1)
    spike = _compute_panel(distribution, draws, np.linspace(-half_width, half_width, GRID_SIZE // 2), edges)
    return slab | {"inclusion": inclusion, "spike": spike}


def _compute_atom_marginal(distribution: Any, draws: Array | None) -> dict[str, Any]:
    """Compute the continuous part of a coefficient with a point-mass spike, and the mass of its atom at 0."""
    slab_mass = 1 - distribution.atom
    slab_draws = np.empty(0) if draws is None else draws[draws != 0]
    atom = {"mass": distribution.atom} | ({} if draws is None else {"share": 1 - slab_draws.size / draws.size})
    x = _build_grid(distribution, draws, slab_mass) if slab_mass > MIN_COMPONENT_PROBABILITY else slab_draws
    has_atom = max(atom.values()) > MIN_COMPONENT_PROBABILITY
    low, high = (x.min(initial=0), x.max(initial=0)) if has_atom else (x[0], x[-1])
    margin = has_atom * 0.05 * (high - low) if high > low else 1
    x = np.linspace(low - margin, high + margin, GRID_SIZE)
    edges = np.linspace(x[0], x[-1], _choose_bin_count(slab_draws.size, 10, BIN_COUNT) + 1)
    panel = _compute_panel(distribution, None if draws is None else np.where(draws == 0, np.inf, draws), x, edges)
    return panel | ({"atom": atom} if has_atom else {})


def _choose_bin_count(draw_count: int, minimum: int, maximum: int) -> int:
    """Use few bins for few draws, so that sampling noise does not look like a misfit."""
    return int(np.clip(np.sqrt(2 * draw_count), minimum, maximum))


def _build_grid(distribution: Any, draws: Array | None, weight: float = 1) -> Array:
    """Cover the mixture component of probability `weight`, with heavy tails truncated, and any outlying draws."""
    levels = weight * np.array([TAIL_FRACTION, 0.1])
    low, inner_low, inner_high, high = distribution.ppf(np.concatenate([levels, 1 - levels[::-1]]))
    max_tail_length = 2 * (inner_high - inner_low)
    low, high = max(low, inner_low - max_tail_length), min(high, inner_high + max_tail_length)
    x = np.linspace(low, high, GRID_SIZE)
    draws_low, draws_high = (low, high) if draws is None else np.quantile(draws, [0.01, 0.99])
    if draws_low < low or draws_high > high:
        return np.union1d(x, np.linspace(min(draws_low, low), max(draws_high, high), GRID_SIZE // 2))
    return x


def _compute_panel(
    distribution: Any, draws: Array | None, x: Array, edges: Array, excluded_bin: int | None = None
) -> dict[str, Any]:
    mass = np.diff(distribution.cdf(edges[[0, -1]]))[0]
    pdf = round_values(distribution.pdf(x)) if hasattr(distribution, "pdf") else []  # draws alone have no density
    panel = {"x": round_values(x if pdf else x[[0, -1]]), "pdf": pdf, "mass": mass}
    if draws is not None:
        fractions = np.histogram(draws, edges)[0] / draws.size
        if excluded_bin is not None:
            fractions[excluded_bin] = 0
        heights = round_values(fractions / np.diff(edges))
        panel |= {"edges": round_values(edges), "heights": heights, "share": fractions.sum()}
    return panel


def compute_ecdf_difference(distribution: Any, draws: Array, ess: float, error_rate: float) -> dict[str, Any]:
    """Compute the ECDF of `draws` minus the exact CDF, and a band with simultaneous coverage 1 − `error_rate`.

    At each level the band is binomial, with `ess` trials and a Bonferroni correction across levels.
    """
    from scipy.stats import binom

    x = distribution.ppf(ECDF_LEVELS)
    exact = np.clip(distribution.cdf(x), 0, 1)
    sampled = np.searchsorted(np.sort(draws, axis=None), x, side="right") / draws.size
    trials, tail = max(int(min(ess, draws.size)), 1), error_rate / (2 * len(x))
    tolerance = getattr(distribution, "cdf_error", 0.0) + 0.5 / trials  # with a continuity correction
    return {
        "level": exact.round(5),
        "difference": (sampled - exact).round(5),
        "lower": (binom.ppf(tail, trials, exact) / trials - exact - tolerance).round(5),
        "upper": (binom.isf(tail, trials, exact) / trials - exact + tolerance).round(5),
    }


def compute_trace(draws: Array) -> dict[str, Any]:
    """Thin the chains evenly, and quantize them to integers from 0 at `low` to 100 at `high`."""
    thinned = draws[:, :: -(-draws.size // TRACE_POINT_COUNT)]
    low, high = thinned.min(), thinned.max()
    heights = (thinned - low) / (high - low) if high > low else np.full(thinned.shape, 0.5)
    return {"low": low, "high": high, "chains": np.rint(100 * heights).astype(int)}


def round_values(values: Array) -> list[float]:
    """Round `values` to 1e-4 of their range, which is below a figure's resolution and keeps the JSON short."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(finite) if finite.size else 0
    digits = 4 - int(np.floor(np.log10(spread))) if spread > 0 else 300
    return [round(value, digits) for value in values.tolist()]
