"""Quadrature over σ². The terms are independent given σ², so one quadrature serves any number of them:

    p(σ² | y) ∝ (σ²)^−(k+1) exp(−(b + RSS/2) / σ²) Π W_j(σ²)

This is a mixture of InverseGamma(k, r_γ). In log σ² its components are translates with scale 1/√k, between those of the
largest and smallest models. A uniform grid over that interval covers every mode, and converges geometrically.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logit, logsumexp, sici, softmax

from analytic.component import compute_log_marginal_from_fit
from analytic.distributions.mixtures import validate_levels
from analytic.orthogonal.design import OrthogonalDesign
from analytic.orthogonal.two_normals import TwoNormals
from slabspec.support.arrays import Array

MIN_SHAPE = 8  # below it, the tail of σ² is too long for a short grid
STEP_IN_SDS = 0.4  # interpolation, and a sum over every other node, have error exp(−π² / (2 step²))
LOG_CUTOFF = 70  # nodes with a relative weight below exp(−LOG_CUTOFF) are dropped
MAX_ORDER = 4  # the grid is wide enough for moments of σ² up to this order
ELEMENT_BATCH_SIZE = 1 << 16
BISECTION_COUNT = 56


@dataclass(frozen=True, eq=False)
class Sigma2Quadrature:
    """Nodes on a grid with spacing `step` in log σ², and their weights. A known σ² is a single node."""

    sigma2: Array
    weights: Array
    step: float
    log_evidence: float

    @classmethod
    def from_design(cls, design: OrthogonalDesign) -> Sigma2Quadrature:
        """Build the quadrature for `design`."""
        problem, prior = design.problem, design.prior
        log_constant = compute_log_marginal_from_fit(problem, design.row_count, design.rss)
        if prior.sigma2 is not None:
            known = np.array([prior.sigma2])
            return cls(known, np.ones(1), math.inf, log_constant + float(_compute_log_product(design, known)[0]))

        u, sigma2, log_kernel, step = _build_grid(design)
        log_weights = log_kernel + _compute_log_product(design, sigma2)
        log_evidence = log_constant + float(logsumexp(log_weights) - logsumexp(log_kernel))

        tilted = log_weights + MAX_ORDER * u
        kept = (log_weights > log_weights.max() - LOG_CUTOFF) | (tilted > tilted.max() - LOG_CUTOFF)
        return cls(sigma2[kept], softmax(log_weights[kept]), step, log_evidence)


def compute_log_inclusion_odds(design: OrthogonalDesign) -> Array:
    """Return each free term's log posterior odds. No node is dropped: an improbable γ_j can imply an improbable σ²."""
    if design.prior.sigma2 is None:
        _, sigma2, log_kernel, _ = _build_grid(design)
    else:
        sigma2, log_kernel = np.array([design.prior.sigma2]), np.zeros(1)
    free = design.problem.free_indices
    log_sums = np.full((2, len(free)), -np.inf)
    for nodes, conditional in _iterate_conditionals(design, sigma2):
        log_weights = (log_kernel[nodes] + conditional.log_evidence.sum(axis=1))[:, None]
        log_odds = logit(design.problem.alpha[free]) + conditional.log_bayes_factor[:, free]
        log_sums = np.logaddexp(log_sums, logsumexp(log_weights + log_expit([-log_odds, log_odds]), axis=1))
    return log_sums[1] - log_sums[0]


def _build_grid(design: OrthogonalDesign) -> tuple[Array, Array, Array, float]:
    """Return u = log(σ² / the mode of the first two factors), σ², the log of those factors, and the step of u."""
    prior, k = design.prior, design.shape
    origin, step = (prior.b + design.rss / 2) / k, STEP_IN_SDS / math.sqrt(k + 6)
    margin = math.sqrt(2 * LOG_CUTOFF / (k - MAX_ORDER)) + (LOG_CUTOFF + MAX_ORDER) / (k - MAX_ORDER)
    u_smallest_model = math.log((prior.b + design.compute_Q(design.problem.alpha == 1) / 2) / k / origin)
    u = np.arange(-margin, u_smallest_model + margin, step)
    return u, origin * np.exp(u), -k * (u + np.expm1(-u)), step


def _iterate_conditionals(design: OrthogonalDesign, sigma2: Array) -> Iterator[tuple[Array, TwoNormals]]:
    """Yield batches of indices into `sigma2`, and A1 at those nodes."""
    batch_count = min(1 + len(sigma2) * design.problem.p // ELEMENT_BATCH_SIZE, len(sigma2))
    for nodes in np.array_split(np.arange(len(sigma2)), batch_count):
        yield nodes, design.compute_conditional(sigma2[nodes, None], design.problem.alpha)


def _compute_log_product(design: OrthogonalDesign, sigma2: Array) -> Array:
    """log Π W_j(σ²)."""
    return np.concatenate(
        [posterior.log_evidence.sum(axis=1) for _, posterior in _iterate_conditionals(design, sigma2)]
    )


class Sigma2Distribution:
    """The posterior of σ², by sinc interpolation between the nodes."""

    cdf_error = atom = 0.0

    def __init__(self, nodes: Sigma2Quadrature) -> None:
        self._nodes, self._log_nodes = nodes, np.log(nodes.sigma2)
        self.mean = float(nodes.weights @ nodes.sigma2)
        self.var = float(nodes.weights @ (nodes.sigma2 - self.mean) ** 2)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(mean={self.mean:.6g}, sd={math.sqrt(self.var):.6g})"

    @cached_property
    def kurtosis(self) -> float:
        """The fourth central moment over the squared variance."""
        return float(self._nodes.weights @ ((self._nodes.sigma2 - self.mean) / math.sqrt(self.var)) ** 4)

    def pdf(self, x: ArrayLike) -> Array:
        clipped, offsets = self._compute_node_offsets(x)
        density = np.sinc(offsets) @ self._nodes.weights / (self._nodes.step * clipped)
        return np.where(abs(x - clipped) > 0, 0, density.clip(0))[()]

    def cdf(self, x: ArrayLike) -> Array:
        clipped, offsets = self._compute_node_offsets(x)
        probability = 0.5 + sici(np.pi * offsets)[0] @ self._nodes.weights / np.pi
        return np.where(abs(x - clipped) > 0, x > clipped, probability.clip(0, 1))[()]

    def ppf(self, level: ArrayLike) -> Array:
        levels = validate_levels(level)
        below, width = np.full(levels.shape, self._log_nodes[0]), np.ptp(self._log_nodes)
        for _ in range(BISECTION_COUNT):
            width /= 2
            below = below + width * (self.cdf(np.exp(below + width)) < levels)
        return np.select([levels == 0, levels == 1], [0, np.inf], np.exp(below))[()]

    def _compute_node_offsets(self, x: ArrayLike) -> tuple[Array, Array]:
        clipped = np.clip(x, *self._nodes.sigma2[[0, -1]])
        return clipped, (np.log(clipped)[..., None] - self._log_nodes) / self._nodes.step
