"""Conjugate spike-and-slab regression with one inclusion probability q, factorized as in the appendix."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import betaln, expit

rng = np.random.default_rng(0)
design = rng.normal(size=(15, 3)) + rng.normal(size=(15, 1))
response = design @ [1.5, 0, -1] + rng.normal(size=15)

with pm.Model() as model:
    tau = pm.Data("tau", [0.05, 3.0])
    q = pm.Beta("q", 2, 3)
    gamma = pm.Bernoulli("gamma", q, shape=3)
    sigma2 = pm.InverseGamma("sigma2", pm.Data("a", 2.0), pm.Data("b", 1.0))
    beta = pm.Normal("beta", 0, sigma2**0.5 * tau[gamma])
    pm.Normal("y", pm.Data("X", design) @ beta, sigma2**0.5, observed=pm.Data("response", response))


def solve_model(gamma, X, y, tau):
    precision = X.T @ X + np.diag(tau[gamma] ** -2.0)
    mean = np.linalg.solve(precision, X.T @ y)
    return precision, mean, y @ y - y @ X @ mean


def compute_log_weight(gamma, X, y, tau, a, b):
    precision, _, Q = solve_model(gamma, X, y, tau)
    log_prior = betaln(2 + gamma.sum(), 6 - gamma.sum())
    log_determinant = np.linalg.slogdet(precision)[1] / 2 + np.log(tau[gamma]).sum()
    return log_prior - log_determinant - (a + len(y) / 2) * np.log(b + Q / 2)


def get_sigma2_factor(gamma, X, y, tau, a, b):
    return stats.invgamma(a + len(y) / 2, scale=b + solve_model(gamma, X, y, tau)[2] / 2)


def get_beta_factor(gamma, sigma2, X, y, tau):
    precision, mean, _ = solve_model(gamma, X, y, tau)
    return stats.multivariate_normal(mean, stats.Covariance.from_precision(precision / sigma2))


def get_q_factor(gamma):
    return stats.beta(2 + gamma.sum(), 3 + len(gamma) - gamma.sum())


def get_sigma2_conditional(gamma, beta, X, y, tau, a, b):
    squares = np.sum((y - X @ beta) ** 2) + np.sum((beta / tau[gamma]) ** 2)
    return stats.invgamma(a + len(y) / 2 + len(beta) / 2, scale=b + squares / 2)


def get_gamma_conditional(index, beta, sigma2, q, tau):
    log_densities = -np.log(tau) - beta[index] ** 2 / (2 * sigma2 * tau**2)
    return stats.Binomial(
        n=1, p=expit(np.log(q / (1 - q)) + log_densities[1] - log_densities[0]).clip(1e-300, 1 - 1e-16)
    )


factors = {"gamma": compute_log_weight, "sigma2": get_sigma2_factor, "beta": get_beta_factor, "q": get_q_factor}
conditionals = {"sigma2": get_sigma2_conditional, "gamma": get_gamma_conditional}
BADLY_SCALED = [{"tau": [1e-6, 5.0]}, {"response": 1e-6 * response, "b": 1e-12}]
ERRORS = [
    (get_sigma2_conditional, " + len(beta) / 2", ""),
    (get_gamma_conditional, "2 * sigma2 *", "2 *"),
    (get_gamma_conditional, "beta[index]", "beta[min(index, 1)]"),
    (compute_log_weight, " + np.log(tau[gamma]).sum()", ""),
    (compute_log_weight, "betaln(2 + gamma.sum(), 6 - gamma.sum())", "gamma.sum() * np.log(2 / 3)"),
    (compute_log_weight, "return log_prior", "return log_prior * gamma.any()"),
    (get_sigma2_factor, "len(y) / 2", "(len(y) + len(gamma)) / 2"),
    (get_beta_factor, "precision / sigma2", "precision / sigma2 / 1.001"),
    (get_beta_factor, "normal(mean,", "normal(mean * (gamma.tolist() != [0, 1, 0]),"),
    (get_q_factor, " - gamma.sum()", ""),
]
