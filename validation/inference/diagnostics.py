"""ArviZ's diagnostics on plain arrays. No other module calls ArviZ."""

from collections.abc import Mapping, Sequence

import numpy as np
from arviz_stats.base import array_stats

from slabspec.support.arrays import Array
from validation.inference.judgement import Estimate
from validation.inference.test_statistics import ExactMoments


@np.errstate(invalid="ignore", divide="ignore")
def compute_mean_ess(series: Sequence[Array]) -> Array:
    """The effective sample size for the mean of each (chain, draw) array."""
    return np.array([array_stats.ess(_standardize(values), method="mean") for values in series])


def compute_estimates(series: Mapping[str, Array], exact: Sequence[ExactMoments] | None = None) -> list[Estimate]:
    """Sampled moments with their MCSE, R-hat, and bulk and tail ESS, for each (chain, draw) array."""
    return [
        _compute_estimate(name, values, moments)
        for (name, values), moments in zip(series.items(), exact or [ExactMoments()] * len(series), strict=True)
    ]


@np.errstate(all="ignore")
def _compute_estimate(name: str, values: Array, exact: ExactMoments) -> Estimate:
    """A constant series gets NaN for its errors and diagnostics, where ArviZ would give it the best possible values."""
    data, mean, sd = values.astype(float, copy=False), float(values.mean()), values.std()
    if np.ptp(data) == 0:
        mcse_mean = mcse_var = r_hat = bulk = tail = np.nan
    elif values.dtype == bool:  # ranks, tails and squares of two values add nothing
        bulk = tail = array_stats.ess(data, method="mean")
        r_hat, mcse_mean = array_stats.rhat(_split_single_chain(data), method="split"), sd / np.sqrt(bulk)
        mcse_var = mcse_mean * abs(1 - 2 * mean)
    else:
        bulk, tail = array_stats.ess(data), array_stats.ess(data, method="tail", prob=(0.05, 0.95))
        r_hat = array_stats.rhat(_split_single_chain(data))
        # A variance is a mean of squares.
        mcse_mean, mcse_var = (sd**power * array_stats.mcse(_standardize(data) ** power) for power in (1, 2))
    return Estimate(
        name, exact.mean, mean, float(mcse_mean), exact.var, *map(float, (sd**2, mcse_var, r_hat, bulk, tail))
    )


def _standardize(values: Array) -> Array:
    """Mean 0 and variance 1, so that higher powers neither overflow nor cancel."""
    return (values - values.mean()) / (values.std() or 1)


def _split_single_chain(values: Array) -> Array:
    """R-hat needs two chains, so a single one is split in half."""
    return values if len(values) > 1 else values[0, values.shape[1] % 2 :].reshape(2, -1)
