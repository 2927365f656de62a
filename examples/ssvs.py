"""George and McCulloch's (1993) stochastic search variable selection (SSVS), as a Gibbs sampler.

    y ~ N(X beta, sigma2 I)                      beta_j ~ N(0, tau_j²), where tau_j is TAU[gamma_j]
    gamma_j ~ Bernoulli(ALPHA)                   sigma2 ~ InverseGamma(A, scale B)

The prior of beta is not scaled by sigma2, so the posterior has no closed form. To check the derivation and the code:

    slabcheck check-derivation examples/ssvs.py
"""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit, logit

TAU, ALPHA, A, B = np.array([0.2, 2.0]), 0.3, 3.0, 2.0

data_rng = np.random.default_rng(1)
design = data_rng.normal(size=(8, 3))

with pm.Model() as model:
    indicators = pm.Bernoulli("gamma", ALPHA, shape=3)
    coefficients = pm.Normal("beta", 0, pm.math.switch(indicators, TAU[1], TAU[0]))
    variance = pm.InverseGamma("sigma2", A, B)
    response = design @ [2, 0, 0] + data_rng.normal(size=8)
    pm.Normal("y", pm.Data("X", design) @ coefficients, pm.math.sqrt(variance), observed=response)


def compute_beta_moments(X, y, gamma, sigma2):
    covariance = np.linalg.inv(X.T @ X / sigma2 + np.diag(TAU[gamma] ** -2))
    return covariance @ X.T @ y / sigma2, covariance


def compute_sigma2_parameters(X, y, beta):
    residuals = y - X @ beta
    return A + len(y) / 2, B + residuals @ residuals / 2


def compute_slab_probability(beta):
    return expit(logit(ALPHA) + np.log(TAU[0] / TAU[1]) + beta**2 * (TAU[0] ** -2 - TAU[1] ** -2) / 2)


def build_sigma2_conditional(X, y, beta):
    shape, scale = compute_sigma2_parameters(X, y, beta)
    return stats.invgamma(shape, scale=scale)


# The derivation: each function takes variables of the model by name, and returns a full conditional.
conditionals = {
    "beta": lambda X, y, gamma, sigma2: stats.multivariate_normal(*compute_beta_moments(X, y, gamma, sigma2)),
    "sigma2": build_sigma2_conditional,
    "gamma": lambda beta: stats.bernoulli(compute_slab_probability(beta)),
}


def update_beta(state, rng):
    mean, covariance = compute_beta_moments(state["X"], state["y"], state["gamma"], state["sigma2"])
    return {"beta": mean + np.linalg.cholesky(covariance) @ rng.normal(size=len(mean))}


def update_sigma2(state, rng):
    shape, scale = compute_sigma2_parameters(state["X"], state["y"], state["beta"])
    return {"sigma2": scale / rng.gamma(shape)}


def update_gamma(state, rng):
    probability = compute_slab_probability(state["beta"])
    return {"gamma": (rng.random(len(probability)) < probability).astype(int)}


# The code: each step reads the data from `state`, and returns its new values.
step = {"beta": update_beta, "sigma2": update_sigma2, "gamma": update_gamma}
