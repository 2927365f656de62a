"""A normal sample with the conjugate normal–inverse-gamma prior. Its mean is 0, as is the prior's."""

import numpy as np
import pymc as pm
from scipy import stats

data = np.array([-2.0, -1, 0, 0.5, 2.5])

with pm.Model() as model:
    sigma2 = pm.InverseGamma("sigma2", pm.Data("a", 2.0), pm.Data("b", 1.0))
    mu = pm.Normal("mu", pm.Data("m0", 0.0), (sigma2 / pm.Data("k0", 1.0)) ** 0.5)
    pm.Normal("y", mu, sigma2**0.5, observed=pm.Data("response", data))


def get_sigma2_factor(y, m0, k0, a, b):
    n = len(y)
    return stats.invgamma(a + n / 2, scale=b + (n * y.var() + n * k0 / (n + k0) * (y.mean() - m0) ** 2) / 2)


def get_mu_factor(sigma2, y, m0, k0):
    return stats.Normal(mu=(k0 * m0 + y.sum()) / (k0 + len(y)), sigma=np.sqrt(sigma2 / (k0 + len(y))))


factors = {"sigma2": get_sigma2_factor, "mu": get_mu_factor}
BADLY_SCALED = [{"response": 1e8 + data, "m0": 1e8}, {"response": 1e-9 * data, "b": 1e-18}, {"k0": 1e-10, "a": 1e-3}]
ERRORS = [
    (get_sigma2_factor, " + n * k0 / (n + k0) * (y.mean() - m0) ** 2", ""),
    (get_sigma2_factor, "y.var()", "y.var(ddof=1)"),
    (get_mu_factor, "k0 * m0", "m0"),
]
