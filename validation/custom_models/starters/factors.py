"""My posterior, as a product of factors. Check it with: slabcheck check-derivation FILE.py

Replace the model with your own, and list one factor for every free variable, in order. Each is conditional on the
variables before it, with those after it integrated out.

A function takes, by name, any earlier variables, observed variables and pm.Data. It returns a SciPy distribution, or a
log density, which only the first factor may leave unnormalized. To check log p(y) too, define `log_evidence`.
"""
# mypy: allow-untyped-defs

import pymc as pm
from scipy import stats

with pm.Model() as model:
    sigma = pm.math.sqrt(pm.InverseGamma("sigma2", alpha=3, beta=2))
    pm.Normal("y", pm.Normal("mu", 0, sigma), sigma, observed=[0.8, 2.1, 1.4, -0.3])


def build_sigma2_factor(y):
    """sigma2 | y, with mu integrated out."""
    return stats.invgamma(3 + len(y) / 2, scale=2 + (y @ y - y.sum() ** 2 / (len(y) + 1)) / 2)


def build_mu_factor(sigma2, y):
    """mu | sigma2, y."""
    return stats.norm(y.sum() / (len(y) + 1), (sigma2 / (len(y) + 1)) ** 0.5)


factors = {"sigma2": build_sigma2_factor, "mu": build_mu_factor}
