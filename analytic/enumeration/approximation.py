"""Approximation of mixtures with more than 2^16 components, with a bound on the CDF error.

Models are selected by stratified sampling, which matches the weight of a probable model to within two draws. A pilot
sample estimates the variance and sets the number of draws. Similar components are then merged. The seed is fixed, so
results are reproducible.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from analytic.distributions import tables
from analytic.enumeration.factorization import split_batches
from analytic.enumeration.weights import SubtreeWeights
from slabspec.support.arrays import Array

MAX_CDF_ERROR = 1e-3
STANDARD_ERRORS = 5
RARE_DRAWS = 15  # a set of models with this expected draw count is missed with probability 3e-7
PILOT_DRAWS, MAX_DRAWS = 1 << 16, 1 << 23  # the latter meets MAX_CDF_ERROR at the maximum variance, ¼
PILOT_PAIRS, PILOT_POINTS = 1024, 24

# Merging components whose log scale, and location in scales, agree to within h moves a CDF by less than h² / 4.
GRID_STEP = 0.02
MERGING_ERROR = GRID_STEP**2 / 4
MODELS_PER_TASK = 1 << 16


class MixtureFamily(NamedTuple):
    """Several mixtures over the same models."""

    table: Array  # the standardised distribution of their components
    components: Callable[[Array], tuple[Array, Array]]  # maps bitmasks to each mixture's locations and scales
    bits: Array  # per mixture, the bit of the group whose spike and slab masses are matched exactly, or −1 for none


class ReducedMixture(NamedTuple):
    """A small mixture, and a bound on the difference between its CDF and that of the full mixture."""

    weights: Array
    locations: Array
    scales: Array
    in_slab: Array  # whether each component has the mixture's bit set
    cdf_error: float


class MixtureApproximator:
    """Approximates the mixtures of one posterior. Sampled models are cached, since they cost up to an enumeration."""

    def __init__(self, weights: SubtreeWeights) -> None:
        self._weights, self._draw_cache = weights, dict[int, Array]()

    def approximate_family(self, family: MixtureFamily) -> list[ReducedMixture]:
        """Approximate each mixture of `family`."""
        sampling_sd = _estimate_sampling_sd(family, self._sample_models(PILOT_DRAWS))
        draw_count = PILOT_DRAWS
        while draw_count < MAX_DRAWS and _bound_cdf_error(sampling_sd.max(), draw_count) > MAX_CDF_ERROR:
            draw_count *= 2
        bitmasks, errors = self._sample_models(draw_count), _bound_cdf_error(sampling_sd, draw_count)
        starts = np.append(0, np.flatnonzero(np.diff(bitmasks)) + 1)
        tasks = split_batches(np.stack([bitmasks[starts], np.diff(starts, append=draw_count)]), MODELS_PER_TASK)

        merged = [np.empty((4, 0))] * len(family.bits)
        for parts in self._weights.executor.map(partial(_tabulate_merged_components, family), tasks, "Marginals"):
            merged = [_merge_components(np.hstack(pair)) for pair in zip(merged, parts, strict=True)]
        inclusion = np.append(self._weights.total.moments.inclusion, 0.0)[family.bits]  # index −1 selects the 0
        return list(map(_normalize_mixture, merged, inclusion, errors.tolist(), strict=True))

    def _sample_models(self, count: int) -> Array:
        """Sample one model from each of `count` strata of equal probability, in bitmask order."""
        # Oversampling adds little to the cost of the traversal, and may avoid a second one.
        min_size = min(MAX_DRAWS, 1 << self._weights.tree.f - 8)
        size, rng = max(count, min_size), np.random.default_rng(count)
        if size not in self._draw_cache:
            levels = (np.arange(size) + np.random.default_rng(0).random(size)) / size
            self._draw_cache[size] = self._weights.find_quantiles(levels)
        return self._draw_cache[size][np.arange(0, size, size // count) + rng.integers(size // count, size=count)]


def _bound_cdf_error(sampling_sd: Array, draw_count: int) -> Array:
    return STANDARD_ERRORS * sampling_sd / math.sqrt(draw_count) + RARE_DRAWS / draw_count + MERGING_ERROR


def _extract_indicators(bitmasks: Array, bit: int) -> Array:
    return bitmasks >> bit & 1 if bit >= 0 else np.zeros_like(bitmasks)


def _estimate_sampling_sd(family: MixtureFamily, bitmasks: Array) -> Array:
    """For each mixture, estimate √draw_count times the maximum standard error of its CDF.

    Differences between adjacent strata overestimate the within-stratum variance, and finer strata only reduce it.
    """
    rng, pairs = np.random.default_rng(0), bitmasks.reshape(-1, 2)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    differing_fraction = 2 * len(pairs) / len(bitmasks)
    if not differing_fraction:
        return np.zeros(len(family.bits))
    models = rng.permutation(pairs)[:PILOT_PAIRS].ravel()
    all_locations, all_scales = family.components(models)
    sampling_sds, unit = [], np.array([[1.0, 0.0, 1.0]])
    for bit, locations, scales in zip(family.bits, all_locations, all_scales, strict=True):
        slab = _extract_indicators(models, bit)
        groups = [group for group in (np.flatnonzero(slab == value) for value in (0, 1)) if len(group)]
        indices = np.concatenate([rng.choice(group, PILOT_POINTS) for group in groups])
        points = locations[indices] + scales[indices] * rng.normal(size=len(indices))
        out = np.empty((2, len(models) * len(points)))
        tables.evaluate_mixture(family.table, unit, ((points - locations[:, None]) / scales[:, None]).ravel(), out)
        cdfs = out[0].reshape(len(models), -1)
        for group in groups:
            cdfs[group] -= cdfs[group].mean(axis=0)
        sampling_sds.append(math.sqrt(differing_fraction * np.square(cdfs[::2] - cdfs[1::2]).mean(axis=0).max() / 2))
    return np.minimum(sampling_sds, 0.5)


def _tabulate_merged_components(family: MixtureFamily, models: Array) -> list[Array]:
    bitmasks, counts = models
    locations, scales = family.components(bitmasks)
    return [
        _merge_components(np.stack([counts, location, np.log(scale), _extract_indicators(bitmasks, bit)]))
        for bit, location, scale in zip(family.bits, locations, scales, strict=True)
    ]


def _merge_components(components: Array) -> Array:
    """Replace the columns of (weight, location, log scale, γ) in each grid bin by their weighted average."""
    import pandas as pd

    weights, locations, log_scales, slab = components
    scale_bin = np.floor(log_scales / GRID_STEP)
    location_bin = np.floor(locations * np.exp(-GRID_STEP * scale_bin) / GRID_STEP)
    bin_index, bins = pd.factorize(location_bin + 1j * (2 * scale_bin + slab))
    total = np.bincount(bin_index, weights)
    averages = (np.bincount(bin_index, weights * row) / total for row in (locations, log_scales))
    return np.stack([total, *averages, bins.imag % 2])


def _normalize_mixture(components: Array, inclusion: float, cdf_error: float) -> ReducedMixture:
    counts, locations, log_scales, slab = components
    group = slab.astype(int)
    weights = counts / np.bincount(group, counts)[group] * np.where(group, inclusion, 1 - inclusion)
    return ReducedMixture(weights / weights.sum(), locations, np.exp(log_scales), group == 1, cdf_error)
