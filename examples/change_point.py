"""A model that is not a regression: counts whose rate changes once, with its conditionals, its posterior and a sampler.

counts_t ~ Poisson(rates[0] if t < change else rates[1])      change ~ uniform on 1, …, T − 1
rates_j ~ Gamma(shape A, rate B)

slabcheck check-derivation examples/change_point.py
"""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln, xlogy

A, B, T = 2.0, 1.0, 8

with pm.Model() as model:
    is_late = np.arange(T) >= pm.DiscreteUniform("change", 1, T - 1)
    early, late = pm.Gamma("rates", A, B, shape=2)
    pm.Poisson("counts", pm.math.switch(is_late, late, early), observed=[5, 3, 4, 6, 1, 0, 2, 0])


def compute_rate_parameters(change, counts):
    """The shapes and inverse scales of rates | change, counts. `change` may be an array."""
    early_total = np.cumsum(counts)[change - 1]
    return A + np.array([early_total, counts.sum() - early_total]), B + np.array([change, T - change])


def build_rates_conditional(change, counts):
    shapes, inverse_scales = compute_rate_parameters(change, counts)
    return stats.gamma(shapes, scale=1 / inverse_scales)


def compute_change_log_conditional(change, rates, counts):
    """log p(change | rates, counts), up to a constant."""
    shapes, inverse_scales = compute_rate_parameters(change, counts)
    return np.sum(xlogy(shapes.T, rates) - inverse_scales.T * rates, axis=-1)


def compute_change_log_marginal(change, counts):
    """log p(change | counts), up to a constant: the rates are integrated out."""
    shapes, inverse_scales = compute_rate_parameters(change, counts)
    return np.sum(gammaln(shapes) - shapes * np.log(inverse_scales))


conditionals = {"rates": build_rates_conditional, "change": compute_change_log_conditional}
factors = {"change": compute_change_log_marginal, "rates": build_rates_conditional}


def step(state, rng):
    """One Gibbs sweep. The change point is drawn by the Gumbel-max trick."""
    log_weights = compute_change_log_conditional(np.arange(1, T), state["rates"], state["counts"])
    change = 1 + np.argmax(log_weights + rng.gumbel(size=T - 1))
    shapes, inverse_scales = compute_rate_parameters(change, state["counts"])
    return {"change": change, "rates": rng.gamma(shapes) / inverse_scales}
