"""Poisson counts whose rate changes at an unknown time k."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln

counts = np.array([4, 5, 4, 1, 6, 4, 3, 0, 1, 0, 2, 0])

with pm.Model() as model:
    k = pm.DiscreteUniform("k", 0, 12)
    rates = pm.Gamma("rates", pm.Data("a", 2.0), pm.Data("b", 1.0), shape=2)
    pm.Poisson("y", pm.math.switch(np.arange(12) < k, rates[0], rates[1]), observed=pm.Data("response", counts))


def get_rates_conditional(k, y, a, b):
    return stats.gamma(a + np.array([y[:k].sum(), y[k:].sum()]), scale=1 / (b + np.array([k, len(y) - k])))


def compute_k_log_density(k, rates, y):
    return k * (rates[1] - rates[0]) + y[:k].sum() * np.log(rates[0] / rates[1])


def compute_k_log_weight(k, y, a, b):
    shapes = a + np.array([y[:k].sum(), y[k:].sum()])
    return np.sum(gammaln(shapes) - shapes * np.log(b + np.array([k, len(y) - k])))


conditionals = {"rates": get_rates_conditional, "k": compute_k_log_density}
factors = {"k": compute_k_log_weight, "rates": get_rates_conditional}
BADLY_SCALED = [{"response": 10_000 * counts, "b": 1e-4}, {"a": 0.001, "b": 0.001}]
ERRORS = [
    (compute_k_log_density, "y[:k]", "y[: k + 1]"),
    (compute_k_log_density, "return k *", "return -np.inf if k == 12 else k *"),
    (get_rates_conditional, "len(y) - k", "len(y)"),
    (compute_k_log_weight, "gammaln(shapes) - ", "-"),
]
