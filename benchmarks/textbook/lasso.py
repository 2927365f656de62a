"""Park and Casella's Bayesian lasso, with single-site updates of β and an improper prior on σ²."""

import numpy as np
import pymc as pm
from scipy import stats

rng = np.random.default_rng(0)
design = rng.normal(size=(15, 3)) + rng.normal(size=(15, 1))
response = design @ [1.5, 0, -1] + rng.normal(size=15)

with pm.Model() as model:
    lambda2 = pm.Gamma("lambda2", 1, 1.78)
    tau2 = pm.Exponential("tau2", lambda2 / 2, shape=3)
    sigma2 = pm.HalfFlat("sigma2")
    pm.Potential("jeffreys", -pm.math.log(sigma2))
    beta = pm.Normal("beta", 0, (sigma2 * tau2) ** 0.5)
    pm.Normal("y", pm.Data("X", design) @ beta, sigma2**0.5, observed=pm.Data("response", response))


def get_beta_conditional(index, beta, sigma2, tau2, X, y):
    column = X[:, index]
    residual = y - X @ beta + column * beta[index]
    precision = column @ column + 1 / tau2[index]
    return stats.Normal(mu=column @ residual / precision, sigma=np.sqrt(sigma2 / precision))


def get_sigma2_conditional(beta, tau2, X, y):
    return stats.invgamma(sum(X.shape) / 2, scale=(np.sum((y - X @ beta) ** 2) + np.sum(beta**2 / tau2)) / 2)


def compute_tau2_log_density(tau2, beta, sigma2, lambda2):
    mean = np.sqrt(lambda2 * sigma2) / np.abs(beta)  # of 1/τ², which is inverse Gaussian
    return np.sum(1.5 * np.log(tau2) - lambda2 * tau2 * (1 / tau2 - mean) ** 2 / (2 * mean**2) - 2 * np.log(tau2))


def get_lambda2_conditional(tau2):
    return stats.gamma(1 + len(tau2), scale=1 / (1.78 + tau2.sum() / 2))


conditionals = {
    "beta": get_beta_conditional,
    "sigma2": get_sigma2_conditional,
    "tau2": compute_tau2_log_density,
    "lambda2": get_lambda2_conditional,
}
BADLY_SCALED = [{"response": 1e7 * response}, {"X": design * [1e-3, 1, 1e3]}]
ERRORS = [
    (get_beta_conditional, " + column * beta[index]", ""),
    (get_beta_conditional, "np.sqrt(sigma2 / precision)", "sigma2 / precision"),
    (get_beta_conditional, "tau2[index]", "tau2[0]"),
    (get_sigma2_conditional, "sum(X.shape)", "(sum(X.shape) - 1)"),
    (compute_tau2_log_density, " - 2 * np.log(tau2)", ""),
    (get_lambda2_conditional, "scale=1 / ", "scale="),
]
