"""The eight schools, with flat priors on μ and τ."""

import numpy as np
import pymc as pm
from scipy import stats

effects, errors = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

with pm.Model() as model:
    tau, mu = pm.HalfFlat("tau"), pm.Flat("mu")
    theta = pm.Normal("theta", mu, tau, shape=8)
    pm.Normal("y", theta, pm.Data("sigma", errors), observed=pm.Data("response", effects))


def compute_tau_log_density(tau, y, sigma):
    weights = 1 / (sigma**2 + tau**2)
    mean = weights @ y / weights.sum()
    return (np.log(weights).sum() - np.log(weights.sum()) - weights @ (y - mean) ** 2) / 2


def get_mu_factor(tau, y, sigma):
    weights = 1 / (sigma**2 + tau**2)
    return stats.Normal(mu=weights @ y / weights.sum(), sigma=weights.sum() ** -0.5)


def get_theta_conditional(mu, tau, y, sigma):
    precision = 1 / sigma**2 + 1 / tau**2
    return stats.Normal(mu=(y / sigma**2 + mu / tau**2) / precision, sigma=precision**-0.5)


def get_mu_conditional(theta, tau):
    return stats.Normal(mu=theta.mean(), sigma=tau / np.sqrt(len(theta)))


factors = {"tau": compute_tau_log_density, "mu": get_mu_factor, "theta": get_theta_conditional}
conditionals = {"mu": get_mu_conditional, "theta": get_theta_conditional}
BADLY_SCALED = [{"response": effects + 1e7}, {"response": effects * 1e-8, "sigma": errors * 1e-8}]
ERRORS = [
    (compute_tau_log_density, " - np.log(weights.sum())", ""),
    (get_mu_factor, "sigma**2 + tau**2", "(sigma + tau) ** 2"),
    (get_theta_conditional, "sigma=precision**-0.5", "sigma=1.001 * precision**-0.5"),
    (get_mu_conditional, "np.sqrt(len(theta))", "len(theta)"),
]
