"""Power: the smallest errors in the scale and in the prior odds that a run could have detected."""

from collections.abc import Mapping, Sequence

import numpy as np

from slabspec.support.arrays import Array
from validation.comparison.dependence import POOLED_SPREAD
from validation.comparison.indicators import MODEL_SIZE, Indicators
from validation.inference.test_statistics import ScalarVariable

RELATIVE_STEP = 0.05  # of the central difference
MIN_REFERENCE_ROWS, MAX_REFERENCE_VALUES = 1000, 100_000  # used to estimate a derivative


def compute_detectable_errors(
    resolutions: Mapping[str, float],
    coefficients: Sequence[ScalarVariable],
    indicators: Indicators,
    reference: Mapping[str, Array],
) -> dict[str, float]:
    """The minimum over checks of the resolution divided by the derivative of the check's mean in the error.

    "scale" multiplies every model's β − μ_γ, and "odds" every α / (1 − α). An error above 100% is omitted.
    """
    derivatives = {
        "scale": _estimate_scale_derivatives(coefficients, indicators, reference),
        "odds": _estimate_odds_derivatives(indicators, reference),
    }
    limits = {
        kind: min((resolutions[name] / abs(slope) for name, slope in by_check.items() if slope), default=np.inf)
        for kind, by_check in derivatives.items()
    }
    return {kind: float(limit) for kind, limit in limits.items() if limit <= 1}


def _estimate_scale_derivatives(
    coefficients: Sequence[ScalarVariable], indicators: Indicators, reference: Mapping[str, Array]
) -> dict[str, float]:
    """By central differences over exact draws."""
    rows = slice(max(MIN_REFERENCE_ROWS, MAX_REFERENCE_VALUES // len(coefficients)))
    beta = reference["beta"][rows]
    step = RELATIVE_STEP * (beta - indicators.exact.conditional_mean(reference["gamma"][rows]))
    derivatives = {}
    for scalar, wider, narrower in zip(coefficients, (beta + step).T, (beta - step).T, strict=True):
        difference = np.mean(scalar.score_function(wider) ** 2 - scalar.score_function(narrower) ** 2)
        derivatives[scalar.build_spread_statistic().name] = difference / (2 * RELATIVE_STEP)
    return derivatives | {POOLED_SPREAD: float(np.mean(list(derivatives.values())))}


def _estimate_odds_derivatives(indicators: Indicators, reference: Mapping[str, Array]) -> dict[str, float]:
    """The log odds tilt the posterior by the model size, so a mean's derivative is its covariance with the size."""
    size = reference["gamma"][:, indicators.columns].sum(axis=1)
    covariance = float(np.mean(indicators.count_slab_terms(reference) * (size - size.mean())))
    return {MODEL_SIZE: covariance} if indicators.size_varies else {}
