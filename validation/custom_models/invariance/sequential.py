"""An exact sequential test that independent differences Δ in [−1, 1] have mean zero.

For |λ| < 1 and ψ(λ) = −log(1 − |λ|) − |λ|, exp(λΔ − ψ(λ)Δ²) ≤ 1 + λΔ. So if E Δ = 0, then exp(λ ΣΔ − ψ(λ) ΣΔ²) is a
nonnegative supermartingale, and so is its average over λ, the e-value. By Ville's inequality, it ever reaches 1/α with
probability at most α. This holds at any sample size, under any stopping rule, and however rarely Δ is nonzero.
"""

import numpy as np
from scipy.special import logsumexp, ndtri

from slabspec.support.arrays import Array

POWER = 0.95
LAMBDAS = np.outer([1, -1], [0.85, 0.6, 0.35, 0.2, 0.1, 0.04]).reshape(-1, 1)
PSI = -np.log1p(-np.abs(LAMBDAS)) - np.abs(LAMBDAS)


class SequentialMeanTest:
    """One test per column of differences, with a Bonferroni correction for `family_size` tests."""

    def __init__(self, column_count: int, family_size: int) -> None:
        self.family_size, self.count = family_size, 0
        self.sums, self.square_sums, self.max_log_e_values = np.zeros((3, column_count))

    def add_differences(self, differences: Array) -> None:
        """Add a batch, shaped (replicate, column)."""
        self.count += len(differences)
        self.sums += differences.sum(axis=0)
        self.square_sums += np.einsum("ij,ij->j", differences, differences)
        log_e_values = logsumexp(LAMBDAS * self.sums - PSI * self.square_sums, axis=0) - np.log(len(LAMBDAS))
        np.maximum(self.max_log_e_values, log_e_values, out=self.max_log_e_values)

    @property
    def p_values(self) -> Array:
        """The adjusted p-values, which are valid whenever the test stops."""
        return np.minimum(self.family_size * np.exp(-self.max_log_e_values), 1)

    def compute_detectable_means(self, false_alarm_rate: float) -> Array:
        """The smallest |E Δ| that is rejected with probability `POWER`, at the present count and second moments."""
        log_threshold = np.log(self.family_size * len(LAMBDAS) / false_alarm_rate)
        critical_sums = ((log_threshold + PSI * self.square_sums) / np.abs(LAMBDAS)).min(axis=0)
        return (critical_sums + ndtri(POWER) * np.sqrt(self.square_sums)) / self.count
