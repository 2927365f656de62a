"""Zellner's g-prior, with the log evidence."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln

rng = np.random.default_rng(0)
design = rng.normal(size=(15, 3)) + rng.normal(size=(15, 1))
response = design @ [1.5, 0, -1] + rng.normal(size=15)

with pm.Model() as model:
    X = pm.Data("X", design)
    sigma2 = pm.InverseGamma("sigma2", pm.Data("a", 2.0), pm.Data("b", 1.0))
    beta = pm.MvNormal("beta", np.zeros(3), tau=X.T @ X / (pm.Data("g", 15.0) * sigma2))
    pm.Normal("y", X @ beta, sigma2**0.5, observed=pm.Data("response", response))


def compute_sum_of_squares(X, y, g):
    return y @ y - g / (1 + g) * y @ X @ np.linalg.solve(X.T @ X, X.T @ y)


def get_sigma2_factor(X, y, g, a, b):
    return stats.invgamma(a + len(y) / 2, scale=b + compute_sum_of_squares(X, y, g) / 2)


def get_beta_factor(sigma2, X, y, g):
    shrinkage, inverse = g / (1 + g), np.linalg.inv(X.T @ X)
    return stats.multivariate_normal(shrinkage * inverse @ X.T @ y, shrinkage * sigma2 * inverse)


def log_evidence(X, y, g, a, b):
    n, p = X.shape
    constant = a * np.log(b) + gammaln(a + n / 2) - gammaln(a) - n / 2 * np.log(2 * np.pi)
    return constant - p / 2 * np.log(1 + g) - (a + n / 2) * np.log(b + compute_sum_of_squares(X, y, g) / 2)


factors = {"sigma2": get_sigma2_factor, "beta": get_beta_factor}
BADLY_SCALED = [{"response": 1e5 * response, "g": 1e6}, {"X": design + 300}]
ERRORS = [
    (get_sigma2_factor, "len(y) / 2", "sum(X.shape) / 2"),
    (get_sigma2_factor, "a + len(y) / 2", "(a + len(y) / 2) * 1.001"),
    (get_beta_factor, "shrinkage * sigma2", "sigma2"),
    (get_beta_factor, "g / (1 + g)", "len(y) / (1 + len(y))"),
    (log_evidence, " - n / 2 * np.log(2 * np.pi)", ""),
    (log_evidence, "a * np.log(b) + ", ""),
]
