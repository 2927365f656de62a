"""Simulated regression problems."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from slabspec.errors import InputError, validate_choice, validate_integer
from slabspec.prior import Prior
from slabspec.problem import Problem
from slabspec.support.arrays import Array, Seed
from validation.simulation.prior import GenerativePrior, sample_noise

BLOCK_SIZE = 3
MAX_ELEMENTS = 200_000_000
DEFAULT_PRIOR = Prior(a=2, b=1)

# The correlation of columns i and j, before any rescaling or orthogonalising.
CORRELATIONS: dict[str, Callable[[Array, Array, float], Array]] = {
    "independent": lambda i, j, rho: 1.0 * (i == j),
    "ar1": lambda i, j, rho: rho ** np.abs(i - j),
    "block": lambda i, j, rho: np.where(i == j, 1.0, rho * (i // BLOCK_SIZE == j // BLOCK_SIZE)),
}
DESIGNS = (*CORRELATIONS, "orthogonal", "duplicate", "unscaled")


def simulate(
    n: int = 100,
    p: int = 8,
    *,
    design: str = "ar1",
    rho: float = 0.6,
    beta: ArrayLike | Literal["prior"] | None = None,
    signal: float = 1.0,
    prior: Prior = DEFAULT_PRIOR,
    intercept: bool = False,
    standardize: bool = False,
    weights: ArrayLike | Literal["random"] | None = None,
    groups: Sequence[Hashable] | int | None = None,
    random_seed: Seed = None,
) -> Problem:
    """Simulate y = Xβ + noise.

    Args:
        n: The number of rows.
        p: The number of terms.
        design: "independent"; "ar1" (correlation ρ^|i − j|); "block" (ρ within blocks of three); "orthogonal"
            (X'X = nI); "duplicate" (ar1, with the last column a copy of the first); or "unscaled" (ar1, with column
            scales from 0.001 to 1,000).
        rho: ρ, for the correlated designs.
        beta: The coefficients, or "prior" to draw them and σ² from the prior. By default some are large, some are
            zero and some are borderline, so that the PIPs span (0, 1).
        signal: A factor on the default coefficients.
        prior: The problem's prior. The noise has its `sigma2` if that is known, and otherwise variance 1.
        intercept: Whether the problem has an intercept. Its true value is 1.
        standardize: Whether the problem's prior is stated for standardised data.
        weights: One weight per row, which divides its noise variance, or "random" for log-uniform ones in [0.1, 10].
        groups: One label per column, or the number of adjacent columns in each of the groups g1, g2, ….
        random_seed: Seeds the data.
    """
    rng = np.random.default_rng(random_seed)
    X = _simulate_design(n, p, design, rho, rng, centred=intercept)
    if isinstance(weights, str):
        if weights != "random":
            raise InputError(f"weights must be n numbers or 'random', but it is {weights!r}.")
        weights = 10 ** rng.uniform(-1, 1, n)
    problem = Problem(
        X,
        np.resize([1.0, -1.0], n),  # a placeholder
        prior,
        intercept=intercept,
        standardize=standardize,
        source=f"simulated, {design} design",
        weights=None if weights is None else np.asarray(weights),
        groups=build_group_labels(groups, p),
    )
    sigma2 = prior.sigma2 or 1.0
    if isinstance(beta, str):
        if beta != "prior":
            raise InputError(f"beta must be p numbers or 'prior', but it is {beta!r}.")
        truth = replace(GenerativePrior.from_problem(problem), b=prior.b).sample(rng)
        coefficients, sigma2 = truth["beta"], float(truth["sigma2"])
    elif beta is None:
        borderline = 3.2 / np.sqrt(n)
        pattern = np.resize([2, 0, 1.1 * borderline, 0, -1, borderline, 0, 0], p)
        coefficients = signal * np.sqrt(sigma2) * pattern / np.sqrt(np.mean(X**2, axis=0))
    else:
        coefficients = np.asarray(beta, dtype=float)
        if coefficients.shape != (p,):
            raise InputError(f"beta has {coefficients.size} values, but p is {p}. Specify one per term.")
    return replace(problem, y=intercept + X @ coefficients + sample_noise(problem, sigma2, rng))


def build_group_labels(groups: Any, p: int) -> Sequence[str] | None:
    """Convert a group size to one label per column. Labels and None are returned unchanged."""
    if not isinstance(groups, Integral):
        return groups
    return [f"g{index // validate_integer('groups', groups) + 1}" for index in range(p)]


def _simulate_design(n: int, p: int, design: str, rho: float, rng: np.random.Generator, centred: bool = False) -> Array:
    """An n × p design, as `simulate` describes. `centred` makes orthogonal columns orthogonal to a constant too."""
    n, p = validate_integer("n", n), validate_integer("p", p)
    validate_choice("design", design, DESIGNS)
    if not 0 <= rho < 1:
        raise InputError(f"rho must lie in [0, 1), but it is {rho}.")
    if max(n, p) * p > MAX_ELEMENTS:
        raise InputError(
            f"Simulation is limited to {MAX_ELEMENTS:,} elements, but n = {n:,} and p = {p:,}. Reduce n or p."
        )
    X = rng.standard_normal((n, p))
    if design == "orthogonal":
        if n < p + centred:
            raise InputError(f"{p} orthogonal columns need at least {p + centred} rows, but n is {n}. Increase n.")
        return np.sqrt(n) * np.linalg.qr(X - centred * X.mean(axis=0))[0]
    i, j = np.indices((p, p))
    X = X @ np.linalg.cholesky(CORRELATIONS.get(design, CORRELATIONS["ar1"])(i, j, rho)).T
    if design == "duplicate":
        X[:, -1] = X[:, 0]
    return X * np.logspace(-3, 3, p) if design == "unscaled" else X
