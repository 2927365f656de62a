"""The scales of a problem's columns and spikes, which decide what a figure or a table can resolve."""

import numpy as np

from analytic.prior import get_hyperparameters
from slabspec.problem import Problem
from slabspec.support.arrays import Array

SPIKE_HALF_WIDTH = 4.5  # in spike standard deviations
MAX_NEGLIGIBLE_SPIKE = 0.01  # the spike's standard deviation, in standard errors of least squares on that term alone


def compute_column_scale(problem: Problem, column: Array) -> float:
    """Return the weighted root mean square of `column`, about its weighted mean if there is an intercept."""
    weights = 1 if problem.weights is None else problem.weights
    deviations = column - problem.intercept * np.average(column, weights=problem.weights)
    return float(np.sqrt(np.mean(weights * deviations**2)))


def compute_spike_half_widths(problem: Problem, sigma2: float) -> Array:
    """Return the half-width of the interval about 0 that contains each term's spike. It is 0 for a point mass."""
    return SPIKE_HALF_WIDTH * np.sqrt(sigma2) * get_hyperparameters(problem).tau[0]


def compute_zero_tolerances(problem: Problem, sigma2: float) -> Array:
    """Return each spike's half-width if the data cannot distinguish that spike from 0, and otherwise 0."""
    norms = np.sqrt(problem.n) * np.array([compute_column_scale(problem, column) for column in problem.X.T])
    is_negligible = get_hyperparameters(problem).tau[0] * norms < MAX_NEGLIGIBLE_SPIKE
    return is_negligible * compute_spike_half_widths(problem, sigma2)
