"""George and McCulloch's SSVS, whose slab is not scaled by σ."""

import numpy as np
import pymc as pm
from scipy import stats

rng = np.random.default_rng(0)
design = rng.normal(size=(15, 3)) + rng.normal(size=(15, 1))
response = design @ [1.5, 0, -1] + rng.normal(size=15)

with pm.Model() as model:
    tau, w = pm.Data("tau", [0.05, 3.0]), pm.Data("w", 0.5)
    gamma = pm.Bernoulli("gamma", w, shape=3)
    beta = pm.Normal("beta", 0, tau[gamma])
    sigma2 = pm.InverseGamma("sigma2", pm.Data("a", 2.0), pm.Data("b", 1.0))
    pm.Normal("y", pm.Data("X", design) @ beta, sigma2**0.5, observed=pm.Data("response", response))


def get_beta_conditional(gamma, sigma2, X, y, tau):
    precision = X.T @ X / sigma2 + np.diag(1 / tau[gamma] ** 2)
    mean = np.linalg.solve(precision, X.T @ y / sigma2)
    return stats.multivariate_normal(mean, stats.Covariance.from_precision(precision))


def get_sigma2_conditional(beta, X, y, a, b):
    return stats.invgamma(a + len(y) / 2, scale=b + np.sum((y - X @ beta) ** 2) / 2)


def get_gamma_conditional(beta, tau, w):
    slab = w * np.exp(-(beta**2) / (2 * tau[1] ** 2)) / tau[1]
    spike = (1 - w) * np.exp(-(beta**2) / (2 * tau[0] ** 2)) / tau[0]
    return stats.bernoulli(slab / (slab + spike))


conditionals = {"beta": get_beta_conditional, "sigma2": get_sigma2_conditional, "gamma": get_gamma_conditional}
BADLY_SCALED = [
    {"tau": [1e-6, 3.0]},
    {"response": 1e6 * response, "tau": [10, 1e7], "a": 1e-3, "b": 1e-3},
    {"X": design * [1e-4, 1, 1e4], "tau": [1e-5, 1e5]},
]
ERRORS = [
    (get_beta_conditional, "X.T @ y / sigma2", "X.T @ y"),
    (get_beta_conditional, "tau[gamma] ** 2", "tau[gamma]"),
    (get_beta_conditional, "tau[gamma] ** 2", "(sigma2 * tau[gamma] ** 2)"),
    (get_beta_conditional, "stats.Covariance.from_precision(precision)", "precision"),
    (get_beta_conditional, "from_precision(precision)", "from_precision(precision * 1.001)"),
    (get_beta_conditional, "normal(mean,", "normal(mean * 1.001,"),
    (get_sigma2_conditional, "len(y) / 2", "(len(y) + len(beta)) / 2"),
    (get_sigma2_conditional, "scale=b +", "scale=1 / b +"),
    (get_sigma2_conditional, "stats.invgamma", "stats.gamma"),
    (get_sigma2_conditional, "scale=", ""),
    (get_gamma_conditional, "(1 - w) *", "w *"),
    (get_gamma_conditional, " / tau[1]\n", "\n"),
    (get_gamma_conditional, "slab / (slab + spike)", "spike / (slab + spike)"),
    (get_gamma_conditional, "slab = w", "slab = 1.001 * w"),
]
