"""γ for each draw, inferred from β where the draws omit it."""

import numpy as np

from analytic.prior import get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.comparison.variables import compute_spike_thresholds, find_negligible_spikes
from validation.draws.draws import Draws

THRESHOLD_FACTOR = 2  # covers the error in the estimate of σ
GROUP_THRESHOLD_FACTOR = 10  # the spike of a whitened group is wider than each column's given the others
MAX_VARIANCE_RATIO = 100  # of one draw's estimate of σ² to the median
MAX_RELATIVE_THRESHOLD = 0.006  # in standard errors: under 0.5% of a slab lies below it


@np.errstate(all="ignore")  # the draws may have overflowed
def get_indicators(problem: Problem, draws: Draws) -> Array:
    """Return γ as booleans. Without draws of γ, a group is in the slab if a coefficient lies outside its spike."""
    if "gamma" in draws.variables:
        return draws.variables["gamma"] == 1
    beta, prior, data = draws.variables["beta"], get_hyperparameters(problem), get_reduced_data(problem)
    rss = np.square(beta @ data.triangle[:, :-1].T - data.triangle[:, -1]).sum(axis=-1, keepdims=True)
    sigma2 = prior.sigma2 or np.nan_to_num((rss + 2 * prior.b) / (data.row_count + 2 * prior.a), nan=np.inf)
    thresholds = THRESHOLD_FACTOR * compute_spike_thresholds(problem, 1.0)
    zero_widths = np.max(draws.rounding_error.get("beta", 0) * (beta == 0), axis=(0, 1)) / np.sqrt(np.median(sigma2))
    relative_thresholds = np.maximum(thresholds, zero_widths) * np.linalg.norm(data.triangle[:, :-1], axis=0)
    if not (find_negligible_spikes(problem) & (relative_thresholds <= MAX_RELATIVE_THRESHOLD)).all():
        raise InputError(
            "The models are too many to enumerate, and the spike is too wide or the draws are too coarsely rounded for "
            "beta to determine gamma, so the draws must include gamma. Save it, or name it with --rename NAME=gamma."
        )
    same_group = problem.group_indices[:, None] == problem.group_indices
    thresholds *= np.where(same_group.sum(axis=0) > 1, GROUP_THRESHOLD_FACTOR, 1)
    # An outlier inflates its own estimate of σ, which must not move it into the spike.
    in_slab = (
        np.abs(beta) > thresholds * np.sqrt(np.minimum(sigma2, MAX_VARIANCE_RATIO * np.median(sigma2)))
    ) @ same_group
    return in_slab | (problem.alpha == 1)
