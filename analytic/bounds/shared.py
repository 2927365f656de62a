"""Bounds over one α that all free terms share.

The posterior is then a mixture over model sizes s, with weights M_s odds^s, so each moment is a ratio of polynomials
in the odds. Their coefficients can span thousands of orders of magnitude, too many for a polynomial root finder. But
in log odds the ratio is analytic within π / p of the real line, so a finer grid brackets its stationary points.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, logit, softmax

from analytic.bounds.extremes import TermExtrema, mask_unrepresentable
from analytic.bounds.models import ModelEnumeration, TermMoments
from slabspec.support.arrays import Array

STEPS_PER_TERM = 4  # grid points per unit of log odds, per free term
WINDOW_RADIUS = 40  # at this distance in log odds from a change of modal size, other sizes have weight e^-40
UNDERFLOW_RADIUS = 800  # at this distance, their weights underflow to 0
REFINEMENT_COUNT, REFINEMENT_POINTS = 6, 33
RELATIVE_TOLERANCE = 1e-13


class SharedAlphaSearch:
    """The search over a shared α in [low, high]."""

    def __init__(self, models: ModelEnumeration, low: Array, high: Array) -> None:
        self._endpoints = np.array([low, high])[:, models.free[0]]
        self._size = np.bitwise_count(np.arange(len(models.log_marginal))).astype(np.intp)
        largest = np.full(len(models.free) + 1, -np.inf)
        np.maximum.at(largest, self._size, models.log_marginal)
        weights = np.exp(models.log_marginal - largest[self._size])
        totals = np.bincount(self._size, weights)
        self._within_size, self._log_totals = weights / totals[self._size], largest + np.log(totals)
        self._grid = _build_grid(self._log_totals, *logit(self._endpoints))
        self._grid_weights = self._compute_size_weights(self._grid)

    def find_extrema(self, by_model: TermMoments) -> TermExtrema:
        """Compute the bounds of one term."""
        inclusion, mean = self._average_by_size(by_model.inclusion), self._average_by_size(by_model.mean)
        var = self._average_by_size(by_model.var + (by_model.mean - mean[self._size]) ** 2)
        quantities = (lambda w: w @ inclusion, lambda w: w @ mean, partial(_compute_variance, mean=mean, var=var))
        extrema = np.array([[self._find_extremum(quantity, sign) for sign in (-1, 1)] for quantity in quantities])
        return TermExtrema(extrema[..., 0], extrema[..., 1:], extrema[2, 1, 0])

    def _average_by_size(self, values: Array) -> Array:
        return np.bincount(self._size, self._within_size * values)

    def _compute_size_weights(self, log_odds: Array) -> Array:
        return softmax(self._log_totals + log_odds[..., None] * np.arange(len(self._log_totals)), axis=-1)

    def _find_extremum(self, quantity: Callable[[Array], Array], sign: int) -> tuple[float, float]:
        """Return the minimum (`sign` = −1) or maximum of a function of the size weights, and its α."""
        values = sign * quantity(self._grid_weights)
        end = values[[0, -1]].argmax()
        value, alpha = values[-end], self._endpoints[end]

        padded = np.pad(values, 1, mode="edge")
        increments = values - padded[:-2], values - padded[2:]
        is_peak = (np.minimum(*increments) >= 0) & (np.maximum(*increments) > RELATIVE_TOLERANCE * abs(values))
        peaks = np.append(np.flatnonzero(is_peak), values.argmax())
        points, best = np.broadcast_to(self._grid, (len(peaks), len(self._grid))), peaks[:, None]
        for _ in range(REFINEMENT_COUNT):
            brackets = np.take_along_axis(points, np.clip(best + np.array([-1, 1]), 0, points.shape[1] - 1), axis=1)
            points = np.linspace(brackets[:, 0], brackets[:, 1], REFINEMENT_POINTS, axis=1)
            values = sign * quantity(self._compute_size_weights(points))
            best = values.argmax(axis=1, keepdims=True)
        if values.max() > value + RELATIVE_TOLERANCE * abs(value):
            value, alpha = values.max(), mask_unrepresentable(expit(points.flat[values.argmax()]))
        return sign * value, alpha


def _compute_variance(weights: Array, mean: Array, var: Array) -> Array:
    """Lemma A.3."""
    return np.sum(weights * (var + (mean - (weights @ mean)[..., None]) ** 2), axis=-1)


def _build_grid(log_totals: Array, start: float, stop: float) -> Array:
    """Return log odds from `start` to `stop`, densely spaced wherever more than one size has weight."""
    count = len(log_totals)
    crossings = [[(log_totals[i] - log_totals[j]) / (j - i) for j in range(i + 1, count)] for i in range(count)]
    changes = np.array([max(min(crossings[i][size - i - 1 :]) for i in range(size)) for size in range(1, count)])
    start = max(start, min(changes.min(), stop) - UNDERFLOW_RADIUS)
    stop = min(stop, max(changes.max(), start) + UNDERFLOW_RADIUS)
    steps = STEPS_PER_TERM * count
    points = (np.round(changes * steps)[:, None] + np.arange(-WINDOW_RADIUS * steps, WINDOW_RADIUS * steps + 1)) / steps
    return np.unique(np.append(points.clip(start, stop), [start, stop]))
