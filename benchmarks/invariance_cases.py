"""Small models with a correct sampler, into which errors can be injected."""

from collections.abc import Callable
from math import exp, log, sqrt
from typing import Any

import numpy as np
import pymc as pm
from scipy.special import expit

type Step = Callable[[dict[str, Any], np.random.Generator], dict[str, Any]]

SHAPE, SCALE = 3.0, 2.0  # of the inverse-gamma prior of sigma2, and of the gamma prior of a rate (as its rate)


def build_normal_model(n: int = 4) -> pm.Model:
    """mu ~ N(0, 1), and n observations y ~ N(mu, 1)."""
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=np.zeros(n))
    return model


def build_autoregressive_step(rho: float = 0.0, shift: float = 0.0) -> Step:
    """A chain with autocorrelation `rho`, whose stationary mean is off by `shift` posterior standard deviations."""

    def step(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        variance = 1 / (1 + len(state["y"]))
        mean = variance * state["y"].sum() + shift * sqrt(variance)
        return {"mu": mean + rho * (state["mu"] - mean) + sqrt(variance * (1 - rho**2)) * rng.normal()}

    return step


def build_poisson_model(n: int = 5) -> pm.Model:
    """rate ~ Gamma(3, rate 2), and n counts y ~ Poisson(rate)."""
    with pm.Model() as model:
        pm.Poisson("y", pm.Gamma("rate", SHAPE, SCALE), observed=np.ones(n, int))
    return model


def build_metropolis_step(width: float = 0.5, error: str = "") -> Step:
    """Three updates by a random walk on log(rate). `error` is "hastings" or "stale"."""

    def step(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        shape, inverse_scale, rate = SHAPE + state["y"].sum(), SCALE + len(state["y"]), state["rate"]
        current = (shape - 1) * log(rate) - inverse_scale * rate
        for _ in range(3):
            proposal = rate * exp(width * rng.normal())
            proposed = (shape - 1) * log(proposal) - inverse_scale * proposal
            if -rng.exponential() < proposed - current + (0 if error == "hastings" else log(proposal / rate)):
                rate, current = proposal, current if error == "stale" else proposed
        return {"rate": rate}

    return step


def build_regression_model(n: int = 8, p: int = 3, tau0: float = 0.2, tau1: float = 2.0) -> pm.Model:
    """Spike-and-slab regression, with beta_j ~ N(0, sigma2 tau_j²) and gamma_j ~ Bernoulli(1/2)."""
    with pm.Model() as model:
        X, tau = pm.Data("X", np.random.default_rng(1).normal(size=(n, p))), pm.Data("tau", [tau0, tau1])
        gamma, sigma = pm.Bernoulli("gamma", 0.5, shape=p), pm.math.sqrt(pm.InverseGamma("sigma2", SHAPE, SCALE))
        pm.Normal("y", X @ pm.Normal("beta", 0, sigma * tau[gamma]), sigma, observed=np.zeros(n))
    return model


def build_gibbs_sweep(error: str = "", gamma_first: bool = False) -> Step:
    """Updates beta and gamma, in either order, then sigma2. `error` is "previous gamma", "stale" or "shape"."""

    def draw_gamma(beta: Any, sigma2: float, tau: Any, rng: np.random.Generator) -> Any:
        log_odds = log(tau[0] / tau[1]) + beta**2 * ((tau[0] ** -2 - tau[1] ** -2) / (2 * sigma2))
        return (rng.random(len(beta)) < expit(log_odds)).astype(int)

    def step(state: dict[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        X, y, tau, sigma2, beta = state["X"], state["y"], state["tau"], state["sigma2"], state["beta"]
        gamma = draw_gamma(beta, sigma2, tau, rng) if gamma_first else state["gamma"]
        variances, residuals = tau[gamma] ** 2, y - X @ beta
        for j, column in enumerate(X.T):
            precision, previous = column @ column + 1 / variances[j], beta[j]
            mean = column @ (residuals + column * previous) / precision
            beta[j] = mean + sqrt(sigma2 / precision) * rng.normal()
            if error != "stale":
                residuals -= column * (beta[j] - previous)
        gamma = gamma if gamma_first else draw_gamma(beta, sigma2, tau, rng)
        variances = tau[state["gamma"] if error == "previous gamma" else gamma] ** 2
        shape = SHAPE + (len(y) + (0 if error == "shape" else len(beta))) / 2
        sigma2 = (SCALE + (residuals @ residuals + beta @ (beta / variances)) / 2) / rng.gamma(shape)
        return {"beta": beta, "gamma": gamma, "sigma2": sigma2}

    return step
