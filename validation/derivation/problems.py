"""The test problems. They are the same in every run, so that a failure is reproducible."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from slabspec.prior import DEFAULT_ALPHA, DEFAULT_S, Prior
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.derivation.assumptions import DerivationAssumptions
from validation.derivation.reference import FormulaValues, evaluate_closed_form

N_BY_P = ((3, 4, 9, 30), (4, 5, 10, 13, 40), (4, 6, 8, 11, 16, 25, 50), (7, 8, 14, 20, 35), (9, 18), (24,))
ORTHOGONAL_N = 8  # these designs are always orthogonal, which identifies a formula that holds only for X'X = nI
SHARED_ALPHA_N = (5, 6, 14)  # likewise, these problems have one α for all terms
SEED = 23

WIDE_DESIGN, NARROW_SPIKE, EXTREME_WEIGHTS = "p > n", "τ0 = 1e-6", "n = 400 and the signal is strong"
NARROW_SLAB = "τ1 < 1"
ILL_CONDITIONED_REGIMES = (WIDE_DESIGN, NARROW_SPIKE, EXTREME_WEIGHTS)  # where correct algebra can fail numerically
PROBLEM_SPECIFICATIONS: tuple[tuple[str, int, int, dict[str, Any]], ...] = (  # regime, n, p, overrides of the prior
    *(("", n, p, {}) for p, row_counts in enumerate(N_BY_P, start=1) for n in row_counts),
    (WIDE_DESIGN, 2, 3, {}),
    (WIDE_DESIGN, 3, 5, {}),
    (NARROW_SLAB, 12, 3, {"tau0": 0.02, "tau1": 0.4}),
    (NARROW_SPIKE, 45, 3, {"tau0": 1e-6}),
    ("n > 50", 70, 2, {}),
    (EXTREME_WEIGHTS, 400, 2, {"tau0": 0.002, "tau1": 1.5}),
)


@dataclass(frozen=True, eq=False)
class ReferenceProblem:
    """A test problem with the closed form's values. `regime` is empty unless it is an edge case."""

    problem: Problem
    orthogonal: bool
    regime: str = ""

    @property
    def label(self) -> str:
        """The problem's dimensions."""
        return f"n = {self.problem.n}, p = {self.problem.p}"

    @cached_property
    def expected(self) -> FormulaValues:
        """The closed form's value of each formula."""
        return evaluate_closed_form(self.problem)

    @cached_property
    def symbols(self) -> dict[str, Any]:
        """The arguments that a formula may take, except gamma."""
        problem, prior = self.problem, self.problem.prior
        symbols = {"X": problem.X, "y": problem.y, "n": problem.n, "p": problem.p}
        symbols |= {"tau0": prior.tau0, "tau1": prior.tau1} if prior.g is None else {"g": prior.g}
        symbols |= {"a": prior.a, "b": prior.b} if prior.sigma2 is None else {"sigma2": prior.sigma2}
        if prior.beta_binomial is not None:
            symbols |= dict(zip("uv", prior.beta_binomial, strict=True))
        elif prior.size_prior is not None:
            symbols["size_prior"] = prior.size_prior
        else:
            symbols |= {"alpha": problem.alpha, "s": prior.s}
        root_weights = np.ones(problem.n)
        if problem.weights is not None:
            symbols["weights"], root_weights = problem.weights, np.sqrt(problem.weights)
        symbols["beta_hat"] = np.linalg.lstsq(problem.X * root_weights[:, None], problem.y * root_weights)[0]
        return {name: np.array(value) if isinstance(value, tuple) else value for name, value in symbols.items()}

    def with_changes(self, **changes: Any) -> ReferenceProblem:
        """The same data with the given hyperparameters, or `weights`, replaced."""
        weights = changes.pop("weights", self.problem.weights)
        prior = replace(self.problem.prior, **changes)
        return replace(self, problem=replace(self.problem, prior=prior, weights=weights))

    def rescale_inputs(self, factor: float) -> ReferenceProblem:
        """Multiply τ0, τ1, g and (unless X'X = nI) X by `factor`, and y by its cube so that no change cancels."""
        X, y = self.problem.X, self.problem.y
        rescaled = replace(self, problem=replace(self.problem, X=X if self.orthogonal else X * factor, y=y * factor**3))
        names = self.symbols.keys() & {"tau0", "tau1", "g"}
        return rescaled.with_changes(**{name: self.symbols[name] * factor for name in names})


def build_problems(assumptions: DerivationAssumptions) -> list[ReferenceProblem]:
    """Well-conditioned problems in order of size, then the edge cases. As in the paper, there is no intercept."""
    rng, references = np.random.default_rng(SEED), []
    variant_rng = rng.spawn(1)[0]
    for regime, n, p, overrides in PROBLEM_SPECIFICATIONS:
        orthogonal = assumptions.orthogonal or n == ORTHOGONAL_N
        if _is_applicable(regime, n, orthogonal, assumptions.variants):
            problem = _draw_problem(_draw_design(n, p, orthogonal, rng), regime, assumptions.known_sigma2, rng)
            problem = problem.with_prior(replace(problem.prior, **overrides))
            problem = _apply_variants(problem, orthogonal, regime, assumptions.variants, variant_rng)
            references.append(ReferenceProblem(problem, orthogonal, regime))
    return references


def _is_applicable(regime: str, n: int, orthogonal: bool, variants: tuple[str, ...]) -> bool:
    if "g-prior" in variants:
        return regime not in (WIDE_DESIGN, NARROW_SLAB, NARROW_SPIKE)
    if regime == WIDE_DESIGN:
        return not orthogonal and (n > 2 or "jeffreys" not in variants)  # variances are infinite for n + 2a ≤ 2
    return regime != NARROW_SPIKE or "point-mass" not in variants


def _apply_variants(
    problem: Problem, orthogonal: bool, regime: str, variants: tuple[str, ...], rng: np.random.Generator
) -> Problem:
    """Replace parts of the paper's model, with random values. With weights, orthogonal means X'WX = nI."""

    def draw_values(low: float, high: float, count: int) -> Array:
        return np.array([_draw_log_uniform(low, high, rng) for _ in range(count)])

    p, prior = problem.p, problem.prior
    size_counts = rng.multinomial(99 - p, rng.dirichlet(np.full(p + 1, 3))) + 1
    changes_by_variant: dict[str, dict[str, Any]] = {
        "per-term-scales": {
            "tau0": prior.expand_values("tau0", problem.terms) * draw_values(0.3, 1, p),
            "tau1": prior.expand_values("tau1", problem.terms) * draw_values(1, 2, p),
        },
        "point-mass": {"tau0": np.zeros(p) if "per-term-scales" in variants else 0},
        "g-prior": {"tau0": 0, "tau1": None, "g": 900 if regime == EXTREME_WEIGHTS else draw_values(0.5, 200, 1)[0]},
        "jeffreys": {"a": 0, "b": 0},
        "beta-binomial": {"alpha": DEFAULT_ALPHA, "s": DEFAULT_S, "beta_binomial": draw_values(0.4, 6, 2)},
        "size-prior": {"alpha": DEFAULT_ALPHA, "s": DEFAULT_S, "size_prior": size_counts / 100},
    }
    changes = {
        key: value for name, item in changes_by_variant.items() if name in variants for key, value in item.items()
    }
    problem = problem.with_prior(replace(prior, **changes))
    if "weights" not in variants:
        return problem
    weights = draw_values(0.2, 8, problem.n)
    scales = np.sqrt(weights) if orthogonal else np.ones(problem.n)
    return replace(problem, X=problem.X / scales[:, None], y=problem.y / scales, weights=weights)


def _draw_design(n: int, p: int, orthogonal: bool, rng: np.random.Generator) -> Array:
    """X'X = nI, with entries ±1 at n = 4; or correlated, uncentred columns of unequal norm."""
    if orthogonal:
        return hadamard(n)[:, 1 : p + 1] if n == 4 else np.linalg.qr(rng.normal(size=(n, p)))[0] * np.sqrt(n)
    return ((rng.normal(size=(n, p)) + rng.normal(0.5, 0.7, (n, 1))) * rng.uniform(0.6, 3, p)).round(1)


def _draw_problem(X: Array, regime: str, known_sigma2: bool, rng: np.random.Generator) -> Problem:
    """Every value is random, with two significant digits. No weight underflows outside EXTREME_WEIGHTS."""
    draw_log_uniform = partial(_draw_log_uniform, rng=rng)
    n, p = X.shape
    sigma = noise_sd = draw_log_uniform(0.05, 20)
    z_scores = np.asarray(rng.choice([-3, -1.5, 0, 2, 4], p))
    if regime == EXTREME_WEIGHTS:  # exp(−Q/2σ²) and r^-k underflow, and the Bayes factor of x1 overflows
        sigma, noise_sd, z_scores[0] = 30, 90, 600
    beta = sigma * z_scores / np.linalg.norm(X, axis=0)
    alpha = np.asarray(rng.choice([0.1, 0.15, 0.2, 0.3, 0.35, 0.4, 0.55, 0.6, 0.75, 0.9], p, replace=False))
    prior = Prior(
        tau0=draw_log_uniform(0.003 if p > 1 else 0.1, 0.4),
        tau1=draw_log_uniform(1.1, 9),
        alpha=alpha[0] if n in SHARED_ALPHA_N else alpha,
        a=draw_log_uniform(0.3, 6),
        b=_round_value(sigma**2 * draw_log_uniform(0.3, 6)),
        s=draw_log_uniform(1.1, 9),
        sigma2=_round_value(sigma**2) if known_sigma2 else None,
    )
    return Problem(X, np.vectorize(_round_value)(rng.normal(X @ beta, noise_sd)), prior)


def _draw_log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return _round_value(np.exp(rng.uniform(np.log(low), np.log(high))))


def _round_value(value: float) -> float:
    return float(f"{value:.2g}")
