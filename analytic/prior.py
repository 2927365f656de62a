"""The parts of the prior, in the user's units. No other module of `analytic` interprets them."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import betaln, logsumexp

from analytic.reduction import get_reduced_data
from slabspec import prior_parts as parts
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

MIN_SCALE, MAX_SCALE = 1e-150, 1e150  # the square of a scale in this range neither underflows nor overflows


class GammaPrior(NamedTuple):
    """log P(γ) = Σ_i log_factors[γ_i, i] + log_size_factors[Σ_i γ_i], over the f free groups."""

    columns: Array  # (f,): the first column of each free group
    log_factors: Array  # (2, f)
    log_size_factors: Array  # (f + 1,): −∞ for a size with probability 0
    q_shapes: Array | None  # of q's beta prior: (2, f) for one q per group, (2,) for a shared q, or None without q

    @property
    def is_independent(self) -> bool:
        """Whether each free group has its own q, so that the γ_i are independent."""
        return np.ndim(self.q_shapes) == 2  # type: ignore[arg-type]

    @property
    def log_odds(self) -> Array:
        """log P(γ_i = 1) − log P(γ_i = 0) for each free group."""
        f = len(self.columns)
        others = self.log_size_factors[:-1], self.log_size_factors[1:]  # by the size of the other f − 1 groups
        spike, slab = (logsumexp(factors + _compute_log_binomials(f - 1)) for factors in others)
        return self.log_factors[1] - self.log_factors[0] + (slab - spike)

    def compute_log_probability(self, gamma: Array) -> Array:
        """log P(γ) for rows of p booleans, which must respect the groups and the forced terms."""
        free, (spike, slab) = gamma[..., self.columns], self.log_factors
        return np.where(free, slab, spike).sum(axis=-1) + self.log_size_factors[free.sum(axis=-1)]

    def compute_q_shapes(self, gamma: Array) -> tuple[Array, Array]:
        """q | γ, y is beta: each group that has this q adds γ to the first shape, and 1 − γ to the second."""
        assert self.q_shapes is not None
        free = gamma[..., self.columns]
        counts = np.stack([free, ~free])
        slab, spike = counts if self.is_independent else counts.sum(axis=-1)
        return self.q_shapes[0] + slab, self.q_shapes[1] + spike


class Hyperparameters(NamedTuple):
    """β | γ, σ² ~ N(0, σ² D^-1), where D_ij = C_ij / (tau[γ_i, i] tau[γ_j, j]), and σ² ~ InverseGamma(a, b).

    C is the identity, except within each of `correlated_blocks`, where it is the correlation matrix of the columns.
    """

    tau: Array  # (2, p): each coefficient's scale given the others, in the spike and in the slab. 0 is a point mass
    correlated_blocks: tuple[Array, ...]  # the columns of each standardised group, or all columns under a g-prior
    g: float | None
    gamma: GammaPrior
    a: float
    b: float  # multiplied by the square of `response_scale`. a = b = 0 is Jeffreys' prior
    sigma2: float | None  # None unless σ² is known
    column_scales: Array  # (p,): the divisors used to standardise X, or ones
    response_scale: float
    weight_sum: float  # Σ w_i, which is n without weights
    log_weight_product: float  # Σ log w_i

    @property
    def is_proper(self) -> bool:
        """False under Jeffreys' prior."""
        return self.sigma2 is not None or self.a > 0

    def select_tau(self, gamma: Array) -> Array:
        """Return τ_γ for rows of p booleans."""
        return np.where(gamma, self.tau[1], self.tau[0])


class SlabCoordinates(NamedTuple):
    """Coordinates θ, with β = basis θ, in which moving a group to the spike adds to the diagonal of the precision."""

    basis: Array
    precision_factor: Array  # U, where θ has the prior precision U'U / σ²
    determinant_power: float  # of |L| in m_γ
    point_mass_log_factor: float  # added to log m_γ for each column in a point mass


class DiagonalForm(NamedTuple):
    """The same posterior, from other data and independent priors on the coefficients. It requires ungrouped terms."""

    rows: Array  # replaces [X y]
    tau: Array  # (2, p): 0 for a point mass, and ∞ for a flat prior
    determinant_power: float  # as in SlabCoordinates
    point_mass_log_factor: float


_CACHE: WeakKeyDictionary[Problem, Hyperparameters] = WeakKeyDictionary()


def get_hyperparameters(problem: Problem) -> Hyperparameters:
    """Convert the prior of `problem` to the units of its X and y. The result is cached."""
    if problem not in _CACHE:
        _CACHE[problem] = _convert_prior(problem)
    return _CACHE[problem]


def build_precision_factor(problem: Problem, columns: Array, tau: Array) -> Array:
    """Return the upper triangular U with U'U = D, for the coefficients at `columns`, whose scales are `tau` > 0."""
    factor = np.eye(len(columns))
    for block in get_hyperparameters(problem).correlated_blocks:
        indices = np.flatnonzero(np.isin(columns, block))
        data = get_reduced_data(problem).triangle[:, columns[indices]]
        factor[np.ix_(indices, indices)] = np.linalg.qr(data / np.linalg.norm(data, axis=0), mode="r")
    return factor / tau


def build_slab_coordinates(problem: Problem, columns: Array, tau: Array) -> SlabCoordinates:
    """Return the coordinates for the coefficients at `columns`, whose scales in the largest model are `tau` > 0."""
    correlation_factor = build_precision_factor(problem, columns, np.ones(len(columns)))
    if (g := get_hyperparameters(problem).g) is not None:  # |D| |L| = (1 + g)^−columns
        return SlabCoordinates(np.diag(tau), correlation_factor, 0.0, math.log1p(g) / 2)
    return SlabCoordinates(tau[:, None] * np.linalg.inv(correlation_factor), np.eye(len(columns)), 0.5, 0.0)


def build_diagonal_form(problem: Problem) -> DiagonalForm:
    """Return the data and the scales, where a g-prior is a flat slab and the additional rows [X / √g, 0]."""
    prior, rows = get_hyperparameters(problem), get_reduced_data(problem).triangle
    if prior.g is None:
        return DiagonalForm(rows, prior.tau, 0.5, 0.0)
    prior_rows = np.pad(rows[:, :-1] / math.sqrt(prior.g), ((0, 0), (0, 1)))
    tau = np.where(prior.tau > 0, np.inf, 0)
    return DiagonalForm(np.vstack([rows, prior_rows]), tau, 0.0, math.log1p(prior.g) / 2)


def get_fingerprint_values(problem: Problem) -> tuple[tuple[object, ...], dict[str, Array]]:
    """Return what a checkpoint hashes: the five values of the paper's prior, and each extension that is in use.

    Changing them invalidates stored checkpoints.
    """
    stated, prior = problem.prior, get_hyperparameters(problem)
    extensions = {
        "tau": None if isinstance(stated.tau0, float) and isinstance(stated.tau1, float) else prior.tau,
        "sizes": None if prior.gamma.is_independent else prior.gamma.log_size_factors,
        "weights": problem.weights,
        "groups": None if len(problem.group_names) == problem.p else problem.group_indices,
    }
    values = stated.tau0, stated.tau1, stated.a, stated.b, stated.sigma2
    return values, {name: array for name, array in extensions.items() if array is not None}


def compute_scale(column: Array, centred: bool, weights: Array | None = None) -> float:
    """Return the root mean square of √w · `column`, about its weighted mean if `centred`, without overflow."""
    with np.errstate(all="ignore"):
        squares = (column - np.average(column, weights=weights) if centred else column) ** 2
        scale = float(np.sqrt(np.mean(squares if weights is None else weights * squares)))
    if MIN_SCALE < scale < MAX_SCALE:
        return scale
    _, exponent = math.frexp(np.abs(column).max())  # scaling by a power of 2 is exact
    return math.ldexp(compute_scale(np.ldexp(column, -exponent), centred, weights), exponent) if exponent else scale


def _convert_prior(problem: Problem) -> Hyperparameters:
    columns = problem.y, *problem.X.T
    scales = _compute_scales(problem, columns) if problem.standardize else np.ones(len(columns))
    tau, blocks, g = _convert_coefficient_prior(problem, scales[1:])
    weights = np.ones(problem.n) if problem.weights is None else problem.weights
    return Hyperparameters(
        tau=as_readonly(tau),
        correlated_blocks=blocks,
        g=g,
        gamma=_convert_model_prior(problem),
        a=problem.prior.a,
        b=problem.prior.b * float(scales[0]) ** 2,
        sigma2=problem.prior.sigma2,
        column_scales=as_readonly(scales[1:]),
        response_scale=float(scales[0]),
        weight_sum=float(weights.sum()),
        log_weight_product=float(np.log(weights).sum()),
    )


def _compute_scales(problem: Problem, columns: tuple[Array, ...]) -> Array:
    return np.array([compute_scale(column, problem.intercept, problem.weights) for column in columns])


def _convert_coefficient_prior(problem: Problem, scales: Array) -> tuple[Array, tuple[Array, ...], float | None]:
    match problem.coefficient_prior:
        case parts.NormalSpikeSlab(tau0, tau1):
            groups = np.flatnonzero(np.bincount(problem.group_indices) > 1) if problem.standardize else ()
            blocks = tuple(np.flatnonzero(problem.group_indices == group) for group in groups)
            return np.array([tau0, tau1]) * (1 / scales), blocks, None
        case parts.ZellnerSlab(g):  # D = X'X / g
            scales = _compute_scales(problem, tuple(problem.X.T))
            tau1 = math.sqrt(g / problem.n) / np.where(scales > 0, scales, np.inf)
            return np.array([np.zeros(problem.p), tau1]), (np.arange(problem.p),), g


def _convert_model_prior(problem: Problem) -> GammaPrior:
    columns = np.unique(problem.group_indices, return_index=True)[1][problem.free_groups]
    alpha, f = problem.alpha[columns], len(columns)
    match problem.model_prior:
        case parts.IndependentInclusion(s):
            log_factors = np.array([np.log1p(-alpha), np.log(alpha)])
            return GammaPrior(columns, log_factors, np.zeros(f + 1), s * np.array([alpha, 1 - alpha]))
        case parts.BetaBinomial(u, v):  # B(u + k, v + f − k) / B(u, v), as rising factorials, which do not cancel
            slab, spike, total = (np.append(0, np.log(start + np.arange(f)).cumsum()) for start in (u, v, u + v))
            return GammaPrior(columns, np.zeros((2, f)), slab + spike[::-1] - total[-1], np.array([u, v]))
        case parts.SizePrior(probabilities):
            with np.errstate(divide="ignore"):
                return GammaPrior(columns, np.zeros((2, f)), np.log(probabilities) - _compute_log_binomials(f), None)


def _compute_log_binomials(count: int) -> Array:
    """log C(count, k) for k = 0 … count."""
    k = np.arange(count + 1)
    return -np.log(count + 1.0) - betaln(k + 1, count - k + 1)
