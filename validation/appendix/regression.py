"""Reference values of Appendix B's symbols, computed without its formulas, and its evaluation points."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import beta as beta_function
from scipy.special import gamma as gamma_function
from scipy.special import roots_sh_jacobi

from slabspec.support.arrays import Array
from validation.appendix.lines import SymbolTable
from validation.appendix.quadrature import HALF_LINE, QuadratureRule, build_integrator, compute_normal_pdf

SIZES = (9, 2), (6, 3), (7, 5), (4, 6)  # n and p. The "⋯" of B12 and B13 holds a term from p = 6 on.
BETA_COUNT = 3  # values of β for each data set


class ModelConditional(NamedTuple):
    """The posterior's parameters, conditional on one γ."""

    evidence: float
    D: Array
    L: Array
    mu: Array
    r: float
    a_star: float
    Sigma: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Hierarchy:
    """The five densities of the model, and what follows from them by quadrature and normal conditioning."""

    x: Array
    y: Array
    tau: tuple[float, float]
    alpha: Array
    a: float
    b: float
    s: float = 2.0

    @cached_property
    def models(self) -> Array:
        return np.array(list(product((0, 1), repeat=len(self.alpha))))

    def select_models(self, k: int) -> Array:
        return self.models[np.sum(self.models == 0, axis=1) == k]

    def compute_likelihood(self, beta: Array, sigma2: Any) -> Any:
        return compute_normal_pdf(self.y, self.x @ beta, np.expand_dims(sigma2, -1)).prod(axis=-1)

    def compute_prior_of_beta(self, beta: Array, gamma: Array, sigma2: Any) -> Any:
        return compute_normal_pdf(beta, 0, np.multiply.outer(sigma2, np.take(self.tau, gamma) ** 2)).prod(axis=-1)

    def compute_prior_of_gamma(self, gamma: Array, q: Array) -> Any:
        return np.where(gamma, q, 1 - q).prod(axis=-1)

    def compute_prior_of_q(self, q: Array) -> Any:
        first, second = self.s * self.alpha, self.s * (1 - self.alpha)
        return (q ** (first - 1) * (1 - q) ** (second - 1) / beta_function(first, second)).prod(axis=-1)

    def compute_prior_of_sigma2(self, sigma2: Any) -> Any:
        return self.b**self.a / gamma_function(self.a) * sigma2 ** (-self.a - 1) * np.exp(-self.b / sigma2)

    @cached_property
    def q_rule(self) -> QuadratureRule:
        """Gauss–Jacobi on the unit cube, which handles a Beta density's endpoint singularities. One axis is for σ²."""
        shapes = self.s * self.alpha
        nodes, weights = zip(*(roots_sh_jacobi(2, self.s - 1, shape) for shape in shapes), strict=True)
        q = np.array(list(product(*nodes)))
        jacobi_weight = (q ** (shapes - 1) * (1 - q) ** (self.s - shapes - 1)).prod(axis=1)
        return QuadratureRule(q[:, None, :], np.prod(list(product(*weights)), axis=1) / jacobi_weight)

    @cached_property
    def model_priors(self) -> dict[tuple[int, ...], float]:
        """The prior probability of each γ, with q integrated out."""
        q = self.q_rule.nodes[:, 0]
        density = self.compute_prior_of_q(q)
        return {(*g,): self.q_rule.integrate(self.compute_prior_of_gamma(g, q) * density) for g in self.models}

    @cached_property
    def conditionals(self) -> dict[tuple[int, ...], ModelConditional]:
        return {(*gamma,): self._condition_on_model(gamma) for gamma in self.models}

    @cached_property
    def evidence(self) -> float:
        return sum(self.model_priors[gamma] * conditional.evidence for gamma, conditional in self.conditionals.items())

    def compute_prior_mass(self, beta: Array, models: Array, sigma2: Any) -> Any:
        """P(β, γ in `models` | σ²)."""
        return sum(self.model_priors[*gamma] * self.compute_prior_of_beta(beta, gamma, sigma2) for gamma in models)

    def compute_mass(self, beta: Array, models: Array) -> float:
        """P(y, β, γ in `models`)."""
        sigma2 = HALF_LINE.nodes
        joint = self.compute_likelihood(beta, sigma2) * self.compute_prior_mass(beta, models, sigma2)
        return HALF_LINE.integrate(joint * self.compute_prior_of_sigma2(sigma2))

    def _condition_on_model(self, gamma: Array) -> ModelConditional:
        """Given γ and σ², β ~ N(0, σ²V) and y ~ N(0, σ²K) are jointly normal: no square is completed."""
        V = np.diag(np.take(self.tau, gamma) ** 2)
        K = np.eye(len(self.y)) + self.x @ V @ self.x.T
        projection = np.linalg.solve(K, self.x @ V).T
        L = V - projection @ self.x @ V
        eigenvalues, eigenvectors = np.linalg.eigh(K)
        sigma2 = HALF_LINE.nodes
        marginal = compute_normal_pdf(self.y @ eigenvectors, 0, np.outer(sigma2, eigenvalues)).prod(axis=1)
        joint = marginal * self.compute_prior_of_sigma2(sigma2)
        evidence = HALF_LINE.integrate(joint)
        mean, precision, precision_squared = (HALF_LINE.integrate(sigma2**m * joint) / evidence for m in (1, -1, -2))
        r = precision / (precision_squared - precision**2)  # a gamma distribution's rate is its mean over its variance
        a_star = 2 * r * precision
        Sigma = mean * L * (a_star - 2) / a_star  # a t distribution's scale matrix, from its covariance
        return ModelConditional(evidence, np.linalg.inv(V), L, projection @ self.y, r, a_star, Sigma)

    def build_symbols(self, beta: Array) -> SymbolTable:
        """The value of each symbol at `beta`."""
        n, p = self.x.shape
        slab = self.models[-1:]
        # The factors free of β and σ² that are left out between B15 and B16.
        dropped = (2 * np.pi) ** (-(n + p) / 2) * self.tau[1] ** -p * prod(self.alpha) * self.b**self.a
        a_star = self.conditionals[*slab[0]].a_star
        unit = dropped / gamma_function(self.a) * gamma_function(a_star / 2) * (a_star * np.pi) ** (p / 2)
        densities = "likelihood", "prior_of_beta", "prior_of_gamma", "prior_of_q", "prior_of_sigma2"
        return {
            **{name: getattr(self, name) for name in ("x", "y", "alpha", "a", "b", "models")},
            **{name: getattr(self, f"compute_{name}") for name in densities},
            "with_zeros": self.select_models,
            **{f"{name}_": partial(self._get_parameter, name) for name in ("D", "L", "mu", "r", "Sigma")},
            "n": n,
            "p": p,
            "tau_0": self.tau[0],
            "tau_1": self.tau[1],
            "a_star": a_star,
            "beta": beta,
            "terms": range(p),
            "increasing": lambda k: combinations(range(p), k),
            "zero_at": lambda J: self.models[~self.models[:, J].any(axis=1)],
            "indicator_": lambda J, j: j in J,
            "integral": build_integrator({"sigma2": HALF_LINE, "q": self.q_rule}),
            "posterior": lambda beta: self.compute_mass(beta, self.models) / self.evidence,
            "joint_posterior": self._compute_joint_posterior,
            "f_": lambda k, value, sigma2: compute_normal_pdf(value, 0, sigma2 * self.tau[k] ** 2),
            "g_": self._compute_g,
            "h_": lambda k, beta: self.compute_mass(beta, self.select_models(k)) / unit,
            "T_": lambda degrees, location, scale: _compute_student_t_pdf(beta - location, degrees, scale),
        }

    def _compute_joint_posterior(self, beta: Array, gamma: Array, sigma2: Any, q: Array) -> Any:
        joint = self.compute_likelihood(beta, sigma2) * self.compute_prior_of_beta(beta, gamma, sigma2)
        joint = joint * self.compute_prior_of_sigma2(sigma2) * self.compute_prior_of_gamma(gamma, q)
        return joint * self.compute_prior_of_q(q) / self.evidence

    def _compute_g(self, k: int, beta: Array, sigma2: Any) -> Any:
        slab, mass = (self.compute_prior_mass(beta, self.select_models(count), sigma2) for count in (0, k))
        return mass / np.maximum(slab, np.finfo(float).tiny)  # `slab` underflows only where every model does

    def _get_parameter(self, name: str, index: float | tuple[int, ...] | Array) -> Any:
        """The appendix writes L_τ for one τ throughout, L_J for the terms J in the spike, and L_γ."""
        terms = range(len(self.alpha))
        if isinstance(index, float):
            gamma = [self.tau.index(index) for _ in terms]
        else:
            gamma = [int(j not in index) for j in terms] if isinstance(index, tuple) else list(index)
        return getattr(self.conditionals[*gamma], name)


def generate_regression_points(rng: np.random.Generator) -> list[list[SymbolTable]]:
    """Data sets with correlated columns, one with p > n, each with its own prior and at several β.

    τ0 is large, so that no term of any sum is negligible.
    """
    groups: list[list[SymbolTable]] = []
    for n, p in SIZES:
        hierarchy = Hierarchy(
            x=rng.normal(size=(n, p)) + rng.normal(size=(n, 1)),
            y=rng.normal(0.5, 1.5, n),
            tau=(rng.uniform(0.3, 0.6), rng.uniform(1.2, 2)),
            alpha=rng.uniform(0.15, 0.85, p),
            a=rng.uniform(1.2, 3),
            b=rng.uniform(1.2, 3),
            s=rng.uniform(1.5, 4),
        )
        free = {"sigma2": rng.uniform(0.5, 2), "a_": rng.uniform(0.2, 2, p).item, **_build_cases(hierarchy.models)}
        groups.append([{**hierarchy.build_symbols(beta), **free} for beta in rng.normal(0, 0.5, (BETA_COUNT, p))])
    return groups


def _build_cases(models: Array) -> dict[str, list[SymbolTable]]:
    """The cases for each valid value of a line's `where`."""
    p = models.shape[1]
    return {
        "0 ≤ k ≤ p": [{"k": k} for k in range(p + 1)],
        "1 ≤ k ≤ p − 1": [{"k": k} for k in range(1, p)],
        "p ≥ 5": [{}] if p >= 5 else [],
        "every γ": [{"gamma": gamma} for gamma in models],
        "every j, in the spike and in the slab": [
            {"j": j, "gamma": gamma} for j in range(p) for gamma in (models[0], models[-1])
        ],
        "every set of terms in the spike": [{"J": J} for k in range(p + 1) for J in combinations(range(p), k)],
    }


def _compute_student_t_pdf(offset: Array, degrees: float, scale: Array) -> float:
    power = (degrees + len(offset)) / 2
    constant = gamma_function(power) / gamma_function(degrees / 2) / np.sqrt(np.linalg.det(degrees * np.pi * scale))
    return constant * (1 + offset @ np.linalg.solve(scale, offset) / degrees) ** -power
