"""The exact posterior of orthogonal columns: A1 for each term, averaged over σ²."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit, logit, softmax

from analytic.base import ExactPosterior
from analytic.component import Component, validate_models
from analytic.distributions.mixtures import Marginal, StudentMixture, build_coefficient_marginal
from analytic.orthogonal.design import OrthogonalDesign, detect_orthogonal_design, select_by_gamma
from analytic.orthogonal.linear_combinations import build_linear_marginals
from analytic.orthogonal.quadrature import MIN_SHAPE, Sigma2Distribution, Sigma2Quadrature, compute_log_inclusion_odds
from analytic.orthogonal.ranking import find_top_models
from analytic.orthogonal.two_normals import SpikeSlabPair, TwoNormals
from slabspec.errors import TooManyModelsError
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly


def compute_orthogonal_posterior(problem: Problem, required: bool = False) -> OrthogonalPosterior | None:
    """Compute the posterior by Appendix A, or return None if the columns are not orthogonal to working precision.

    If `required`, because there are too many terms to enumerate, nearly orthogonal columns raise an error.
    """
    design = detect_orthogonal_design(problem)
    if design is None or (design.shape < MIN_SHAPE and not design.prior.sigma2):
        return None
    nodes = Sigma2Quadrature.from_design(design)
    conditional = design.compute_conditional(nodes.sigma2[:, None], problem.alpha)
    if not design.is_orthogonal(float(nodes.weights @ design.bound_error(conditional))):
        if required:
            raise TooManyModelsError(
                f"The columns are nearly orthogonal (correlations of about {design.correlation_norm / problem.p:.0e}), "
                f"but not close enough for an exact result, and {len(problem.free_indices):,} free terms are too "
                "many to enumerate. If the columns were rounded, supply them at full precision. Otherwise "
                "orthogonalise them, drop terms, or raise max_terms (--max-terms)."
            )
        return None
    spike, slab = (nodes.weights @ probabilities for probabilities in conditional.weights)
    spike, slab = spike / (spike + slab), slab / (spike + slab)  # so that a forced term has exactly 0 or 1
    within = nodes.weights @ sum(np.multiply(conditional.weights, conditional.variances))
    mean = spike * conditional.means.spike + slab * conditional.means.slab
    moments = as_readonly(slab), as_readonly(mean), as_readonly(within + spike * slab * conditional.mean_difference**2)
    method = "Appendix A for orthogonal columns" + ("" if design.prior.sigma2 else ", with a quadrature over σ²")
    return OrthogonalPosterior(problem, method, nodes.log_evidence, *moments, design, nodes, conditional)


@dataclass(frozen=True, eq=False, repr=False)
class OrthogonalPosterior(ExactPosterior):
    """`_conditional` stores A1 by node (row) and term (column). Only `cov` and `pairwise_inclusion` are p × p."""

    _design: OrthogonalDesign
    _nodes: Sigma2Quadrature
    _conditional: TwoNormals

    @cached_property
    def cov(self) -> Array:
        """Cov[β | y]. Terms covary only through σ²."""
        deviations = (self._conditional.inclusion - self.inclusion) * self._conditional.mean_difference
        return self._average_products(deviations, self.var)

    @cached_property
    def pairwise_inclusion(self) -> Array:
        return self._average_products(self._conditional.inclusion, self.inclusion)

    @cached_property
    def size_distribution(self) -> Array:
        """The coefficients of Π (1 − π_j + π_j z), averaged over σ². The factors are multiplied in pairs, by FFT."""
        free, forced_in = self.problem.free_indices, np.count_nonzero(self.problem.alpha == 1)
        factors = np.zeros((len(self._nodes.weights), 1 << len(free).bit_length(), 2))
        factors[..., 0] = 1
        factors[:, : len(free)] = np.stack(self._conditional.weights, axis=-1)[:, free]
        while factors.shape[1] > 1:
            spectra = np.fft.rfft(factors, 2 * factors.shape[2])
            factors = np.fft.irfft(spectra[:, ::2] * spectra[:, 1::2])
        sizes = (self._nodes.weights @ factors[:, 0, : len(free) + 1]).clip(0, 1)
        return as_readonly(np.pad(sizes, (forced_in, self.problem.p - len(free) - forced_in)))

    @cached_property
    def sigma2(self) -> Marginal | None:
        return Sigma2Distribution(self._nodes) if self._prior.sigma2 is None else None

    def build_component(self, gamma: ArrayLike) -> Component:
        return _DiagonalComponent(self._design, gamma)

    def _average_products(self, values: Array, diagonal: Array) -> Array:
        scaled = np.sqrt(self._nodes.weights)[:, None] * values
        products = scaled.T @ scaled
        np.fill_diagonal(products, diagonal)
        return as_readonly(products)

    def _build_marginal(self, index: int) -> Marginal:
        conditional = self._conditional
        weights = np.ravel([self._nodes.weights * probabilities[:, index] for probabilities in conditional.weights])
        locations = np.repeat([means[index] for means in conditional.means], len(self._nodes.weights))
        scales = np.sqrt([var[:, index] for var in conditional.variances]).ravel()
        return build_coefficient_marginal(weights, locations, scales)

    def _build_slab_marginal(self, index: int) -> Marginal:
        conditional = self._conditional
        log_odds = logit(self.problem.alpha[index]) + conditional.log_bayes_factor[:, index]
        weights = softmax(np.log(self._nodes.weights) + log_expit(log_odds))
        scales = np.sqrt(conditional.variances.slab[:, index])
        return StudentMixture(weights, conditional.means.slab[index], scales)

    @cached_property
    def _log_inclusion_odds(self) -> Array:
        return compute_log_inclusion_odds(self._design)

    def _build_linear_marginals(self, offset: float, directions: Array, noise: float) -> Iterable[StudentMixture]:
        return build_linear_marginals(self._design, self._nodes, offset, directions, noise)

    def _find_top_models(self, count: int) -> tuple[Array, Array]:
        gamma, log_weights = find_top_models(self._design, count)
        log_best = _DiagonalComponent(self._design, gamma[0]).log_weight - self.log_evidence
        return gamma, log_weights - log_weights[0] + log_best

    def _sample_parameters(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Sample γ given a node, which is exact. Then resample σ² given γ, so that it is not confined to the nodes."""
        design, problem = self._design, self.problem
        nodes = rng.choice(len(self._nodes.weights), size=count, p=self._nodes.weights)
        gamma = rng.random((count, problem.p)) < self._conditional.inclusion[nodes]
        if self._prior.sigma2 is None:
            sigma2 = (self._prior.b + design.compute_Q(gamma) / 2) / rng.gamma(design.shape, size=count)
        else:
            sigma2 = np.full(count, self._prior.sigma2)
        sd = np.sqrt(sigma2[:, None] * select_by_gamma(design.unit.variances, gamma))
        return gamma, self._compute_conditional_mean(gamma) + sd * rng.standard_normal(gamma.shape), sigma2

    def _compute_conditional_mean(self, gamma: Array) -> Array:
        return select_by_gamma(self._design.unit.means, gamma)


class _DiagonalComponent(Component):
    """A component's weight and density in O(p), since L is diagonal."""

    def __init__(self, design: OrthogonalDesign, gamma: ArrayLike) -> None:
        from scipy.sparse import diags_array

        self.problem, self._prior, self._data = design.problem, design.prior, design  # type: ignore[assignment]
        self.gamma = validate_models(gamma, self.problem.p, ndim=1)
        pairs = SpikeSlabPair(*self._prior.tau), design.unit.variances, design.unit.means
        self.tau, self._L_diagonal, self.location = (select_by_gamma(pair, self.gamma) for pair in pairs)
        self._active = np.flatnonzero(self.tau)
        L, self._half_log_det_D = self._L_diagonal[self._active], -float(np.log(self.tau[self._active]).sum())
        self.degrees_of_freedom = 2 * design.shape if self._prior.sigma2 is None else np.inf
        self.Q = float(design.compute_Q(self.gamma))
        self.shape, self.rate = design.shape, self._prior.b + self.Q / 2
        self._precision_factor, self._half_log_det_L = diags_array(L**-0.5), float(np.log(L).sum()) / 2
