"""Checking a derivation for a model other than spike-and-slab regression: counts with a Gamma prior on their rates.

    counts_ij ~ Poisson(rate_j × exposure_ij)        rate_j ~ Gamma(shape 2, rate 1)

The posterior of rate_j is Gamma(2 + Σ_i counts_ij, rate 1 + Σ_i exposure_ij). A common error is to use the number of
rows instead of the total exposure.
"""

import numpy as np
import pymc as pm
from scipy import stats

import slabcheck as sc

counts = np.array([[0, 4, 11], [1, 2, 6], [0, 7, 15], [2, 3, 9]])
exposure = np.array([[0.5, 1.5, 1.0], [1.0, 1.0, 0.5], [0.8, 2.0, 1.5], [1.2, 1.0, 1.0]])

with pm.Model() as model:
    rate = pm.Gamma("rate", alpha=2, beta=1, shape=3)
    pm.Poisson("counts", rate * exposure, observed=counts)

shape, inverse_scale = 2 + counts.sum(axis=0), 1 + exposure.sum(axis=0)


def log_density(rate):
    """The log posterior up to a constant. Its parameter is named after the model's variable."""
    return np.sum((shape - 1) * np.log(rate) - inverse_scale * rate)


correct = sc.check_posterior(
    model, marginals={"rate": stats.gamma(shape, scale=1 / inverse_scale)}, log_density=log_density, random_seed=1
)
print(correct)

# Draws from any sampler can replace the model. This call reuses the draws above.
wrong = sc.check_posterior(correct.draws, marginals={"rate": stats.gamma(shape, scale=1 / (1 + len(counts)))})
print(f"\nWith the row count as exposure: {wrong.verdict}. {wrong.reason}")
