"""Gaver and O'Muircheartaigh's hierarchical model of failure counts."""

import numpy as np
import pymc as pm
from scipy import stats

times = np.array([94.3, 15.7, 62.9, 126, 5.24])

with pm.Model() as model:
    beta = pm.Gamma("beta", 0.1, pm.Data("d", 1.0))
    rates = pm.Gamma("rates", pm.Data("alpha", 1.8), beta, shape=5)
    pm.Poisson("y", rates * pm.Data("t", times), observed=[5, 1, 5, 14, 3])


def get_rates_conditional(beta, y, t, alpha):
    return stats.gamma(alpha + y, scale=1 / (beta + t))


def get_beta_conditional(rates, alpha, d):
    return stats.gamma(0.1 + len(rates) * alpha, scale=1 / (d + rates.sum()))


conditionals = {"rates": get_rates_conditional, "beta": get_beta_conditional}
BADLY_SCALED = [{"t": 1e9 * times, "d": 1e-9}, {"alpha": 1e5}]
ERRORS = [(get_rates_conditional, "beta + t", "beta + 1"), (get_beta_conditional, "len(rates) * alpha", "alpha")]
