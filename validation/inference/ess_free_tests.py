"""Hypothesis tests that need no effective sample size, and so stay valid when the diagnostics fail.

They show that draws are not from the posterior, but not whether a bug or non-convergence is the cause.
"""

import numpy as np
from scipy.special import rel_entr

from validation.inference.judgement import Check
from validation.inference.test_statistics import ScalarVariable

RANK_RATIO = 10
MIN_CDF_ERROR = 1e-9


def compute_chain_p_value(frequency: float, probability: float, chain_count: int) -> float:
    """Hoeffding's one-sided bound exp(−C KL(f ‖ π)), for C chain averages in [0, 1] with mean π."""
    return float(np.exp(-chain_count * (rel_entr(frequency, probability) + rel_entr(1 - frequency, 1 - probability))))


def check_tails(scalar: ScalarVariable, level: float) -> Check:
    """Markov's bound: among stationary draws, a fraction f lies in a tail of mass t with probability at most t / f.

    It is applied to the most extreme 1, 10, 100, … draws on each side, with Bonferroni's correction.
    """
    draw_count, moments = scalar.values.size, scalar.moments
    ranks = RANK_RATIO ** np.arange(int(np.emath.logn(RANK_RATIO, draw_count)) + 1)
    order = np.argsort(scalar.values, axis=None)
    indices = np.stack([order[ranks - 1], order[-ranks]])
    masses = np.stack([scalar.compute_tail_masses(indices[side])[side] for side in (0, 1)])
    cdf_error = scalar.score_function.cdf_error
    masses = masses + max(cdf_error, MIN_CDF_ERROR)

    # Beyond the accuracy of the CDF, the exact moments bound the mass.
    with np.errstate(all="ignore"):
        distances = (scalar.values.flat[indices] - moments.mean) * [[-1], [1]] - scalar.rounding_error.flat[indices]
        chebyshev = moments.var / distances.clip(0) ** 2
        masses = np.fmin(masses, chebyshev)
        if cdf_error <= MIN_CDF_ERROR:  # the kurtosis of an approximate distribution is no bound
            masses = np.fmin(masses, moments.kurtosis * chebyshev**2)
    support = np.array(getattr(scalar.distribution, "support", lambda: (-np.inf, np.inf))())[:, None]
    masses[(support - scalar.values.flat[indices]) * [[1], [-1]] > scalar.rounding_error.flat[indices]] = 0

    ratios = masses * draw_count / ranks
    side, column = np.unravel_index(np.lexsort((-np.tile(ranks, 2), ratios.ravel()))[0], ratios.shape)
    p_value = float(np.fmin(1, ratios.size * ratios[side, column]))
    name = f"probability that {scalar.name} {'≤≥'[side]} {scalar.values.flat[indices[side, column]]:.6g}"
    exact, sampled = float(masses[side, column]), float(ranks[column] / draw_count)
    return Check(name, "tail", exact, sampled, np.nan, np.nan, p_value, p_value < level, (scalar.name,), level)
