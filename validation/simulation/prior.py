"""Draws from the prior.

The parts of the prior are interpreted here independently of `analytic` and `mcmc_models`, so that calibration detects
an error in either of them, or in both.
"""

from dataclasses import dataclass, replace

import numpy as np

from slabspec import prior_parts as parts
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array

MIN_SHAPE = 0.1  # with a smaller a, draws of σ² can overflow


@dataclass(frozen=True)
class GenerativePrior:
    """The prior of `problem` in the units of its data.

    Standardisation scales b by the mean square of y, and a prior that depends on y cannot generate y. So b is fixed at
    its value for the response of `problem`.
    """

    problem: Problem
    columns: Array  # X, centred and weighted
    b: float

    @classmethod
    def from_problem(cls, problem: Problem) -> GenerativePrior:
        """Raises `InputError` if the prior of σ² is improper, or too vague to sample."""
        match problem.noise_prior:
            case parts.JeffreysNoise():
                raise InputError(
                    "Jeffreys' prior (a = b = 0, the default with g) is improper, so data cannot be drawn from it. "
                    "Try a = 2 and b = 1."
                )
            case parts.InverseGammaNoise(a, _) if a < MIN_SHAPE:
                raise InputError(f"With a = {a:g} the prior of σ² is too vague to sample. Try a = 2 and b = 1.")
        return cls(
            problem, _center_and_weight(problem, problem.X), problem.prior.b * _compute_b_unit(problem, problem.y)
        )

    def sample(self, rng: np.random.Generator) -> dict[str, Array]:
        """One draw of gamma, sigma2 and beta, with q marginalized."""
        sigma2 = self.problem.prior.sigma2 or self.b / rng.gamma(self.problem.prior.a)
        gamma = self._sample_indicators(rng)
        beta = np.sqrt(sigma2) * self._sample_coefficients(gamma, rng)
        return {"gamma": gamma, "sigma2": np.asarray(sigma2), "beta": beta}

    def build_problem(self, y: Array) -> Problem:
        """The problem with response `y`, whose prior equals this one once it is converted to the units of `y`."""
        prior = replace(self.problem.prior, b=self.b / _compute_b_unit(self.problem, y))
        return replace(self.problem, y=y, prior=prior)

    def compute_squared_distance(self, gamma: Array, beta: Array) -> Array:
        """β'V⁻¹β for each row, where β | γ ~ N(0, σ² V). A coefficient in a point mass adds 0 if it is 0."""
        problem = self.problem
        match problem.coefficient_prior:
            case parts.ZellnerSlab(g):
                return np.sum((beta @ self.columns.T) ** 2, axis=1) / g
            case parts.NormalSpikeSlab(tau0, tau1):
                with np.errstate(divide="ignore"):
                    z = np.divide(beta, np.where(gamma, tau1, tau0), where=beta != 0, out=np.zeros(beta.shape))
                if not problem.standardize or np.isinf(z).any():
                    return np.sum(z**2, axis=1)
                same_group = np.equal.outer(problem.group_indices, problem.group_indices)
                return np.sum(z @ (self.columns.T @ self.columns * same_group) * z, axis=1) / problem.n

    def _sample_indicators(self, rng: np.random.Generator) -> Array:
        problem, free = self.problem, self.problem.free_groups
        probabilities = np.empty(len(problem.group_names))
        probabilities[problem.group_indices] = problem.alpha
        match problem.model_prior:
            case parts.BetaBinomial(u, v):
                probabilities[free] = rng.beta(u, v)
            case parts.SizePrior(size_probabilities):
                probabilities[free] = rng.permutation(len(free)) < rng.choice(len(free) + 1, p=size_probabilities)
        return (rng.random(len(probabilities)) < probabilities).astype(int)[problem.group_indices]

    def _sample_coefficients(self, gamma: Array, rng: np.random.Generator) -> Array:
        """β given γ, for σ² = 1."""
        problem = self.problem
        match problem.coefficient_prior:
            case parts.ZellnerSlab(g):
                beta = np.zeros(problem.p)
                beta[gamma == 1] = np.sqrt(g) * _regress_noise(self.columns[:, gamma == 1], rng)
                return beta
            case parts.NormalSpikeSlab(tau0, tau1):
                beta = rng.standard_normal(problem.p)
                if problem.standardize:
                    beta /= np.linalg.norm(self.columns, axis=0) / np.sqrt(problem.n)
                    for group in np.flatnonzero(np.bincount(problem.group_indices) > 1):
                        members = problem.group_indices == group
                        beta[members] = np.sqrt(problem.n) * _regress_noise(self.columns[:, members], rng)
                return np.where(gamma, tau1, tau0) * beta


def sample_noise(problem: Problem, sigma2: float, rng: np.random.Generator) -> Array:
    """One error for each row of `problem`, with variance σ²/w_i."""
    return np.sqrt(sigma2 if problem.weights is None else sigma2 / problem.weights) * rng.standard_normal(problem.n)


def _regress_noise(columns: Array, rng: np.random.Generator) -> Array:
    """A draw from N(0, (X'X)⁻¹): the least-squares coefficients of standard normal noise on X = `columns`."""
    norms = np.linalg.norm(columns, axis=0)
    return np.linalg.lstsq(columns / norms, rng.standard_normal(len(columns)))[0] / norms


def _center_and_weight(problem: Problem, values: Array) -> Array:
    if problem.intercept:
        values = values - np.average(values, axis=0, weights=problem.weights)
    return values if problem.weights is None else (values.T * np.sqrt(problem.weights)).T


def _compute_b_unit(problem: Problem, y: Array) -> float:
    return float(np.mean(_center_and_weight(problem, y) ** 2)) if problem.standardize else 1.0
