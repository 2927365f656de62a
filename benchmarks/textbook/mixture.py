"""A mixture of three normal distributions with latent labels."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import softmax

data = np.random.default_rng(0).normal([-4, -4, -4, 0, 0, 0, 0, 5, 5, 5])

with pm.Model() as model:
    w = pm.Dirichlet("w", pm.Data("alpha", np.ones(3)))
    mu = pm.Normal("mu", pm.Data("m0", 0.0), pm.Data("s0", 10.0), shape=3)
    precision = pm.Gamma("precision", 2, pm.Data("rate", 1.0), shape=3)
    z = pm.Categorical("z", w, shape=10)
    pm.Normal("y", mu[z], tau=precision[z], observed=pm.Data("response", data))


def get_w_conditional(z, alpha):
    return stats.dirichlet(alpha + np.bincount(z, minlength=3))


def get_mu_conditional(z, precision, y, m0, s0):
    total = 1 / s0**2 + np.bincount(z, minlength=3) * precision
    return stats.Normal(mu=(m0 / s0**2 + np.bincount(z, y, 3) * precision) / total, sigma=total**-0.5)


def get_precision_conditional(z, mu, y, rate):
    counts = np.bincount(z, minlength=3)
    return stats.gamma(2 + counts / 2, scale=1 / (rate + np.bincount(z, (y - mu[z]) ** 2, 3) / 2))


def get_z_conditional(w, mu, precision, y):
    log_weights = np.log(w) + np.log(precision) / 2 - precision * (y[:, None] - mu) ** 2 / 2
    return stats.multinomial(1, softmax(log_weights, axis=1))


conditionals = {
    "w": get_w_conditional,
    "mu": get_mu_conditional,
    "precision": get_precision_conditional,
    "z": get_z_conditional,
}
BADLY_SCALED = [{"response": 1e4 * data, "s0": 1e5, "rate": 1e8}, {"alpha": np.full(3, 0.01)}]
ERRORS = [
    (get_w_conditional, "alpha +", "alpha * 1.001 +"),
    (get_mu_conditional, "m0 / s0**2", "m0"),
    (get_precision_conditional, "counts / 2", "np.maximum(counts, 1) / 2"),
    (get_z_conditional, " + np.log(precision) / 2", ""),
    (get_z_conditional, "np.log(w) + ", ""),
]
