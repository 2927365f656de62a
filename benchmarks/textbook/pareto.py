"""Uniform(0, θ) data with a Pareto prior, where the data determine the support."""

import numpy as np
import pymc as pm
from scipy import stats

data = np.array([0.4, 2.2, 1.3, 0.9])

with pm.Model() as model:
    theta = pm.Pareto("theta", pm.Data("alpha", 3.0), pm.Data("m", 1.0))
    pm.Uniform("y", 0, theta, observed=pm.Data("response", data))


def get_theta_conditional(y, alpha, m):
    return stats.pareto(alpha + len(y), scale=max(m, y.max()))


def compute_theta_log_density(theta, y, alpha):
    return -(alpha + len(y) + 1) * np.log(theta) if theta >= y.max() else -np.inf


conditionals, factors = {"theta": get_theta_conditional}, {"theta": compute_theta_log_density}
BADLY_SCALED = [{"response": 1e-7 * data, "m": 1e-7}]
ERRORS = [
    (get_theta_conditional, "max(m, y.max())", "m"),
    (get_theta_conditional, "y.max())", "1.001 * y.max())"),
    (compute_theta_log_density, " if theta >= y.max() else -np.inf", ""),
]
