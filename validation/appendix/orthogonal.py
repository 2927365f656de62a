"""Reference values of Appendix A's symbols, computed without its formulas, and its evaluation points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.legendre import leggauss
from scipy.optimize import brentq
from scipy.special import ndtr

from slabspec.support.arrays import Array
from validation.appendix.lines import SymbolTable
from validation.appendix.quadrature import REAL_LINE, build_integrator, compute_derivative, compute_normal_pdf

ORDINATES = np.searchsorted(REAL_LINE.nodes, np.linspace(-2, 2, 17))  # the nodes at which densities are compared
BOUNDARY_OFFSET = 1e-8  # relative distance from a boundary at which an inequality is tested


@dataclass(frozen=True, kw_only=True)
class CoefficientModel:
    """One column of ones, so that x'x = n, and a response whose least-squares coefficient is β̂."""

    n: int
    sigma2: float
    tau: tuple[float, float]
    alpha: float
    beta_hat: float

    @cached_property
    def likelihood_times_prior(self) -> Array:
        """On the grid of β, for the spike and for the slab, relative to the likelihood's peak."""
        y = self.beta_hat + np.linspace(-1, 1, self.n)
        excess = np.sum((y - REAL_LINE.nodes[:, None]) ** 2, axis=1) - np.sum((y - self.beta_hat) ** 2)
        priors = compute_normal_pdf(REAL_LINE.nodes, 0, self.sigma2 * np.square(self.tau)[:, None])
        return np.exp(-excess / (2 * self.sigma2)) * priors

    def compute_joint(self, alpha: complex) -> Array:
        """The unnormalised posterior density on the grid."""
        return np.array([1 - alpha, alpha]) @ self.likelihood_times_prior

    def compute_pip(self, alpha: Any) -> Any:
        spike, slab = self.likelihood_times_prior @ REAL_LINE.weights
        return alpha * slab / (alpha * slab + (1 - alpha) * spike)

    def build_symbols(self) -> SymbolTable:
        joint = self.compute_joint(self.alpha)
        names = {
            "n": self.n,
            "sigma2": self.sigma2,
            "alpha_j": self.alpha,
            "beta_hat_j": self.beta_hat,
            "W_j": REAL_LINE.integrate(joint),
            "distribution_of_beta_j": joint[ORDINATES] / REAL_LINE.integrate(joint),
            "N": lambda mean, variance: compute_normal_pdf(REAL_LINE.nodes[ORDINATES], mean, variance),
            "mean_of_beta_j": lambda alpha: _compute_moments(self.compute_joint(alpha))[0],
            "variance_of_beta_j": _compute_moments(joint)[1],
        }
        for k, component in enumerate(self.likelihood_times_prior):
            names[f"tau_{k}"], names[f"w_{k}_j"] = self.tau[k], REAL_LINE.integrate(component)
            names[f"beta_hat_{k}_j"], names[f"sigma2_{k}"] = _compute_moments(component)
        return names


def generate_coefficient_points(rng: np.random.Generator) -> list[list[SymbolTable]]:
    """Four priors, each with β̂ far from and close to both boundaries of Lemma A.1, on either side of zero."""
    return [_generate_boundary_points(n, rng) for n in (5, 10, 17, 30)]


def _generate_boundary_points(n: int, rng: np.random.Generator) -> list[SymbolTable]:
    tau = rng.uniform(0.08, 0.15), rng.uniform(2, 3)
    start = CoefficientModel(n=n, sigma2=rng.uniform(0.5, 0.9), tau=tau, alpha=rng.uniform(0.1, 0.45), beta_hat=0)
    epsilon_1, epsilon_2 = rng.uniform(0.05, 0.2), rng.uniform(0.3, 0.45)
    alphas = np.linspace(epsilon_1, 1 - epsilon_2, 21)

    def compute_margin(beta_hat: float, reduce: Callable[[Array], float]) -> float:
        """The minimum or maximum PIP over the set of priors, minus ½."""
        return reduce(replace(start, beta_hat=beta_hat).compute_pip(alphas)) - 0.5

    boundaries = [brentq(compute_margin, 0, 3, args=(reduce,), xtol=1e-13) for reduce in (np.min, np.max)]
    return [
        {
            **replace(start, beta_hat=beta_hat).build_symbols(),
            "epsilon_1": epsilon_1,
            "epsilon_2": epsilon_2,
            "the slab dominates": compute_margin(beta_hat, np.min) > 0,
            "the spike dominates": compute_margin(beta_hat, np.max) < 0,
        }
        for beta_hat in np.outer(boundaries, [-0.5, 1 - BOUNDARY_OFFSET, 1 + BOUNDARY_OFFSET, -1.5]).flat
    ]


def generate_ratio_points(rng: np.random.Generator) -> list[list[SymbolTable]]:
    """Constants of either sign for Lemma A.2, with cα + d positive on (0, 1)."""
    nodes, weights = leggauss(40)

    def build_point(a: float, b: float, c: float, d: float, alpha: float) -> SymbolTable:
        def integrate_derivative(alpha: float) -> Any:
            return b / d + alpha / 2 * weights @ ((a * d - b * c) / (c * alpha * (nodes + 1) / 2 + d) ** 2)

        return {"a": a, "b": b, "c": c, "d": d, "alpha": alpha, "g": integrate_derivative}

    return [[build_point(*values)] for values in rng.uniform([-2, -2, -0.6, 0.8, 0], [2, 2, 2, 2, 1], size=(40, 5))]


def generate_mixture_points(rng: np.random.Generator) -> list[list[SymbolTable]]:
    """Mixtures of two normal distributions, for Lemma A.3."""
    return [[_build_mixture_symbols(rng)] for _ in range(5)]


def _build_mixture_symbols(rng: np.random.Generator) -> SymbolTable:
    w, mu, sd = rng.dirichlet([3, 3]), rng.uniform(-2, 2, 2), rng.uniform(0.3, 1.4, 2)
    standard, weights = hermegauss(8)
    X = mu[:, None] + sd[:, None] * standard
    probabilities = np.outer(w, weights / weights.sum())
    at = REAL_LINE.nodes[ORDINATES]

    def compute_component_pdf(i: int, x: Array) -> Array:
        return compute_normal_pdf(x, mu[i - 1], sd[i - 1] ** 2)

    return {
        **{name: dict(enumerate(pair, 1)) for name, pair in {"w": w, "mu": mu, "sigma2": sd**2}.items()},
        "f": {i: compute_component_pdf(i, at) for i in (1, 2)},
        "f_": compute_component_pdf,
        "integral": build_integrator({"x": REAL_LINE}),
        "distribution_of_X": compute_derivative(lambda x: ndtr((x[:, None] - mu) / sd) @ w, at),
        "mean_of_X": np.average(X, weights=probabilities),
        "mean_square_of_X": np.average(X**2, weights=probabilities),
        "variance_of_X": np.average((X - np.average(X, weights=probabilities)) ** 2, weights=probabilities),
    }


def _compute_moments(unnormalised: Array) -> tuple[Any, Any]:
    density = unnormalised / REAL_LINE.integrate(unnormalised)
    mean = REAL_LINE.integrate(REAL_LINE.nodes * density)
    return mean, REAL_LINE.integrate((REAL_LINE.nodes - mean) ** 2 * density)
