"""Albert and Chib's probit regression with latent variables."""

import numpy as np
import pymc as pm
from scipy import stats

rng = np.random.default_rng(0)
design = rng.normal(size=(15, 3)) + rng.normal(size=(15, 1))
response = design @ [1.5, 0, -1] + rng.normal(size=15)

with pm.Model() as model:
    beta = pm.Normal("beta", 0, pm.Data("sd", 1.0), shape=3)
    z = pm.Normal("z", pm.Data("X", design) @ beta, 1)
    pm.Bernoulli("y", pm.math.switch(z > 0, 1.0, 0.0), observed=response > 0)


def get_beta_conditional(z, X, sd):
    precision = X.T @ X + np.eye(3) / sd**2
    return stats.multivariate_normal(np.linalg.solve(precision, X.T @ z), stats.Covariance.from_precision(precision))


def get_z_conditional(beta, X, y):
    mean = X @ beta
    return stats.truncnorm(np.where(y, -mean, -np.inf), np.where(y, np.inf, -mean), loc=mean)


conditionals = {"beta": get_beta_conditional, "z": get_z_conditional}
BADLY_SCALED = [{"X": design * [1e-3, 1, 1e3], "sd": 1e3}]
ERRORS = [
    (get_beta_conditional, "sd**2", "sd"),
    (get_z_conditional, "np.where(y, -mean, -np.inf)", "np.where(y, 0, -np.inf)"),
    (get_z_conditional, "np.where(y, np.inf, -mean)", "np.where(y, 5, -mean)"),
    (get_z_conditional, "np.where(y, np.inf, -mean)", "np.inf"),
]
