"""My full conditionals. Check them with: slabcheck check-derivation FILE.py

Replace the model with your own, and write one function for each conditional that you want checked.

A function takes, by name, any free variables, observed variables and pm.Data, as NumPy values on their own scales. It
returns a SciPy distribution, or the log density up to a constant. For one element of an array, it also takes `index`.
"""
# mypy: allow-untyped-defs

import numpy as np
import pymc as pm
from scipy import stats

with pm.Model() as model:
    location = pm.Normal("mu", 0, sigma=2)
    variance = pm.InverseGamma("sigma2", alpha=3, beta=2)
    pm.Normal("y", location, pm.math.sqrt(variance), observed=[0.8, 2.1, 1.4, -0.3])


def build_mu_conditional(sigma2, y):
    """mu | sigma2, y, as a distribution."""
    precision = len(y) / sigma2 + 1 / 2**2
    return stats.norm(y.sum() / sigma2 / precision, precision**-0.5)


def compute_sigma2_log_density(sigma2, mu, y):
    """sigma2 | mu, y, as a log density, which takes its own variable."""
    return -(3 + len(y) / 2 + 1) * np.log(sigma2) - (2 + np.sum((y - mu) ** 2) / 2) / sigma2


conditionals = {"mu": build_mu_conditional, "sigma2": compute_sigma2_log_density}
