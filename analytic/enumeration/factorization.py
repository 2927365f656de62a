"""Factorisation of a problem into kernel units with forced terms eliminated, and posteriors given listed models."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from analytic.component import compute_log_marginal_from_fit
from analytic.enumeration.kernel.factors import RootModel, factorize_models, tabulate_targets
from analytic.prior import build_slab_coordinates, get_hyperparameters
from analytic.reduction import get_reduced_data
from analytic.simd.vector import WIDTH, allocate_lanes
from slabspec.errors import InputError, format_list
from slabspec.problem import Problem
from slabspec.support.arrays import Array

KNOWN_SIGMA2_SHAPE = 2.0**130  # with this k, k log(1 + Q / 2k) rounds to Q / 2, as it is for a known σ²
MAX_SCALE_RATIO = 1e100
POINT_MASS_SCALE = 1e-60  # a point mass is a spike this narrow, relative to the coefficient's conditional posterior
MAX_SQRT_DELTA = 1e140
MAX_FREE_COLUMNS = 500  # a matrix of lanes then occupies 64 MB
MAX_AMPLIFICATION = 1e10  # of rounding errors: about six correct digits remain
MODEL_BATCH_SIZE = 4096
MAX_BATCH_ELEMENTS = 10_000_000  # in the factors of one batch of draws


class LinearTargets(NamedTuple):
    """Quantities of the form loadings · (1, β_1 … β_d) + σ noise · z, for z independent standard normals."""

    loadings: Array  # (targets, d + 1)
    noise: Array  # (targets, any)


class ConditionalTable(NamedTuple):
    """The t or normal distribution of each target, conditional on each of several models."""

    log_weight: Array  # (models,): log m_γ + log P(γ)
    sigma2_scale: Array  # (models,): r/k, or σ² if it is known
    location: Array  # (targets, models)
    squared_scale: Array  # (targets, models)


@dataclass(frozen=True, eq=False)
class ModelTree:
    """The root model and its conversion to the user's units."""

    root: RootModel
    log_weight: float  # log m_γ + log P(γ) of the root model, without its size factor
    sigma: float  # the kernel's unit of σ
    degrees_of_freedom: float  # 2k, or ∞ if σ² is known
    coefficients: LinearTargets  # all p coefficients, in the user's units
    bits: Array  # (p,): the bit of a bitmask that is each column's γ, or −1 for a forced term

    @property
    def f(self) -> int:
        """The number of free groups."""
        return self.root.f

    def multiply_prior_odds(self, bit: int, log_factor: float) -> ModelTree:
        """Return the tree with the prior inclusion odds of the group at `bit` multiplied by exp(`log_factor`)."""
        log_odds = self.root.log_odds.copy()
        log_odds[self.root.level_ends[bit + 1]] -= log_factor
        return replace(self, root=self.root._replace(log_odds=log_odds))

    def tabulate_conditionals(self, bitmasks: Array, targets: LinearTargets | None = None) -> ConditionalTable:
        """Compute the distribution of each of `targets`, if any, given each model in `bitmasks`."""
        groups, size = pack_lanes(bitmasks), len(self.root.factor)
        loadings, noise = targets or (np.empty((0, size)), np.empty((0, 0)))
        out = allocate_lanes(2, 1 + len(loadings), len(groups))
        scratch = allocate_lanes(1, size, size), allocate_lanes(size)
        tabulate_targets(self.root, groups, np.array(loadings, order="C"), *scratch, out)
        means, variances = out.reshape(2, 1 + len(loadings), -1)[:, :, : len(bitmasks)]
        variances[0] += 1
        variances[1:] += np.square(noise).sum(axis=1, keepdims=True)
        variances[1:] *= variances[0]
        log_weights = means[0] + self.root.log_size_factors[np.bitwise_count(bitmasks)] + self.log_weight
        return ConditionalTable(log_weights, variances[0] * self.sigma**2, means[1:], variances[1:])

    def sample_conditionals(self, bitmasks: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw (β, σ²) once given each model in `bitmasks`."""
        batches = split_batches(bitmasks, min(MODEL_BATCH_SIZE, MAX_BATCH_ELEMENTS // self.root.factor.size))
        beta, sigma2 = zip(*(self._sample_batch(batch, rng) for batch in batches), strict=True)
        return np.concatenate(beta), np.concatenate(sigma2)

    def _sample_batch(self, bitmasks: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        groups, size, k = pack_lanes(bitmasks), len(self.root.factor), self.root.shape
        factors = allocate_lanes(len(groups), size, size)
        factorize_models(self.root, groups, allocate_lanes(size), factors)
        sigma2_known = math.isinf(self.degrees_of_freedom)
        sigma2 = np.ones(groups.shape) if sigma2_known else (k + factors[:, 0, 0] / 2) / rng.gamma(k, size=groups.shape)
        beta = np.ones((size, *groups.shape))
        for m in range(1, size):
            innovation = np.sqrt(sigma2 * factors[:, m, m]) * rng.normal(size=groups.shape)
            beta[m] = innovation - np.einsum("gjl,jgl->gl", factors[:, m, :m], beta[:m])
        loadings, noise = self.coefficients
        forced_noise = np.sqrt(sigma2.ravel()) * rng.normal(size=(noise.shape[1], groups.size))
        draws = loadings @ beta.reshape(size, -1) + noise @ forced_noise
        return draws.T[: len(bitmasks)], sigma2.ravel()[: len(bitmasks)] * self.sigma**2


def split_batches(values: Array, size: int = MODEL_BATCH_SIZE) -> list[Array]:
    """Split the last axis of `values` into batches of at most `size`."""
    return np.split(values, range(size, values.shape[-1], size), axis=-1)


def pack_lanes(bitmasks: Array) -> Array:
    """Convert bitmasks to floats in groups of WIDTH lanes, padding the last group with the empty model."""
    return np.concatenate([bitmasks, np.zeros(-len(bitmasks) % WIDTH)]).reshape(-1, WIDTH)


def unpack_bits(bitmasks: Array, count: int) -> Array:
    """Unpack the lowest `count` bits of each bitmask along a new last axis."""
    return bitmasks[..., None] >> np.arange(count) & 1


def factorize_problem(problem: Problem) -> ModelTree:
    """Factorise the root model, and raise InputError if float64 is too imprecise for the problem."""
    data, prior = get_reduced_data(problem), get_hyperparameters(problem)
    free, bits = _assign_levels(problem)
    root_tau = prior.select_tau(problem.alpha > 0)
    forced = np.flatnonzero((bits < 0) & (root_tau > 0))  # a term forced into a point mass is left out
    order, forced_count = np.concatenate([forced, free[::-1]]), len(forced)

    with np.errstate(all="ignore"):
        coordinates = build_slab_coordinates(problem, order, root_tau[order])
        columns = np.column_stack([data.triangle[:, order] @ coordinates.basis, -data.triangle[:, -1]])
        R = np.linalg.qr(np.vstack([columns, np.pad(coordinates.precision_factor, ((0, 0), (0, 1)))]), mode="r")
        Q, k = float(R[-1, -1] ** 2), prior.a + data.row_count / 2
        sigma = math.sqrt(prior.sigma2 or (prior.b + Q / 2) / k)
        R[:, -1] /= sigma
        _check_precision(R, [*(problem.terms[j] for j in order), problem.response], data.row_count)

    tail = R[forced_count:, forced_count:][::-1, ::-1]
    pivots = np.diag(tail)
    factor = np.diag(np.append(0, pivots[1:] ** -2))
    factor[1:] += np.tril(tail, -1)[1:] / pivots[1:, None]
    level_ends = np.append(0, np.bincount(bits[free]).cumsum())
    ratios = _compute_scale_ratios(prior.tau[:, free], np.linalg.norm(R, axis=0)[forced_count:-1][::-1])
    log_odds = np.append(0, 2 * coordinates.determinant_power * np.log(ratios) + coordinates.point_mass_log_factor)
    log_spike, log_slab = prior.gamma.log_factors
    log_odds[level_ends[1 + bits[prior.gamma.columns]]] += log_spike - log_slab
    dof = 2 * k if prior.sigma2 is None else math.inf
    root = RootModel(
        factor=factor,
        level_ends=level_ends,
        log_odds=log_odds,
        sqrt_delta=np.append(0, np.sqrt((ratios - 1) * (ratios + 1))),
        log_size_factors=prior.gamma.log_size_factors,
        determinant_power=coordinates.determinant_power,
        shape=min(dof / 2, KNOWN_SIGMA2_SHAPE),
        inflation=1 / (1 - 2 / dof) if dof > 2 else 1.0,
        collinearity=float(np.square(_compute_error_amplification(R[forced_count:-1, forced_count:-1])).sum()),
    )

    # Back-substitution gives each forced coefficient in terms of the free ones.
    triangle, coupling = R[:forced_count, :forced_count], R[:forced_count, forced_count:]
    loadings = np.vstack([-np.linalg.solve(triangle, coupling), np.eye(len(free), len(free) + 1)])
    noise = np.vstack([np.linalg.inv(triangle), np.zeros((len(free), forced_count))])
    to_user_units = np.zeros((problem.p, len(order)))
    to_user_units[order] = sigma * coordinates.basis
    coefficients = LinearTargets(to_user_units @ loadings[:, ::-1], to_user_units @ noise)

    log_determinants = np.log(np.abs(np.diag(coordinates.precision_factor) / np.diag(R)[:-1])).sum()
    log_weight = compute_log_marginal_from_fit(problem, data.row_count, Q) + log_determinants + log_slab.sum()
    return ModelTree(root, float(log_weight), sigma, dof, coefficients, bits)


def _assign_levels(problem: Problem) -> tuple[Array, Array]:
    """Return the free columns in kernel order, and each column's bit. Small groups get the low, frequent levels."""
    if len(problem.free_indices) > MAX_FREE_COLUMNS:
        raise InputError(
            f"The free groups have {len(problem.free_indices):,} columns, but at most {MAX_FREE_COLUMNS} can be "
            "enumerated. Merge levels of a factor, or force a large group in or out with alpha = 1 or 0."
        )
    _, groups, sizes = np.unique(problem.group_indices[problem.free_indices], return_inverse=True, return_counts=True)
    bits = np.full(problem.p, -1)
    bits[problem.free_indices] = np.argsort(np.argsort(sizes, kind="stable"))[groups]
    return problem.free_indices[np.argsort(bits[problem.free_indices], kind="stable")], bits


def _compute_scale_ratios(tau: Array, column_lengths: Array) -> Array:
    """Return τ1 / τ0 or, for a point mass, a ratio at which the spike's scale is far below any rounding error."""
    spike, slab = tau
    if ((spike > 0) & (slab > MAX_SCALE_RATIO * spike)).any():
        raise InputError(
            f"tau1 is more than {MAX_SCALE_RATIO:g} times tau0, which would overflow. Raise tau0, or set it to 0."
        )
    return np.divide(slab, spike, out=np.minimum(column_lengths / POINT_MASS_SCALE, MAX_SQRT_DELTA), where=spike > 0)


def _compute_error_amplification(R: Array) -> Array:
    """Return the square root of each column's variance inflation factor, prior included."""
    return np.linalg.norm(np.linalg.inv(R / np.linalg.norm(R, axis=0)), axis=1)


def _check_precision(R: Array, names: list[str], row_count: int) -> None:
    """Bound the rounding errors at the root model, where the prior regularises least and they are largest."""
    lengths = np.linalg.norm(R, axis=0)
    if not (lengths < MAX_SCALE_RATIO).all():
        raise InputError("At these scales of data and prior, the posterior overflows. Standardise the data.")
    amplification = _compute_error_amplification(R[:-1, :-1])
    if collinear := [name for name, g in zip(names[:-1], amplification, strict=True) if not g < MAX_AMPLIFICATION]:
        raise InputError(
            f"{format_list(map(repr, collinear))} are so nearly collinear, and the slab so wide, that fewer than six "
            "digits of the result would be correct. Lower tau1, drop one of them, or use orthogonal polynomials."
        )
    if lengths[-1] > MAX_AMPLIFICATION * math.sqrt(row_count):
        raise InputError(
            f"The noise is less than {1 / MAX_AMPLIFICATION:g} of {names[-1]!r}, so rounding errors would dominate "
            "the result. Raise b or sigma2, or subtract the known part of the response."
        )
