"""The posterior of an arbitrary design, from the sum over all its models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched
from typing import cast

import numpy as np
from scipy.special import softmax

from analytic.base import ExactPosterior
from analytic.component import Component, compute_t_covariance, expand_gamma, is_admissible
from analytic.distributions import tables
from analytic.distributions.mixtures import InverseGammaMixture, Marginal, StudentMixture, build_coefficient_marginal
from analytic.enumeration.approximation import MixtureApproximator, MixtureFamily, ReducedMixture
from analytic.enumeration.blocks import SetMoments
from analytic.enumeration.checkpoint import Checkpoint
from analytic.enumeration.executor import TaskExecutor
from analytic.enumeration.factorization import LinearTargets, ModelTree, factorize_problem, split_batches
from analytic.enumeration.summation import enumerate_models
from analytic.enumeration.weights import MAX_DENSE_TERMS, DenseWeights, SubtreeWeights
from analytic.prior import get_hyperparameters
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

TARGET_BATCH_SIZE = 64
CERTAIN_LOG_ODDS = 40.0  # at these odds, the other state has a probability below the rounding error


@dataclass(frozen=True, eq=False, repr=False)
class EnumeratedPosterior(ExactPosterior):
    """B56: a mixture with one t distribution per model."""

    _tree: ModelTree
    _moments: SetMoments
    _weights: DenseWeights | SubtreeWeights
    _marginals: dict[int, Marginal] = field(default_factory=dict)

    @cached_property
    def cov(self) -> Array:
        if np.isinf(self.var).any():
            return as_readonly(compute_t_covariance(np.diag(self.var > 0), self._tree.degrees_of_freedom))
        factor = _compute_cov_factor(self._tree.coefficients, self._moments) * (self.var > 0)[:, None]
        return as_readonly(factor @ factor.T)

    @cached_property
    def pairwise_inclusion(self) -> Array:
        free, by_bit = self.problem.free_indices, self._weights.compute_pairwise_inclusion()
        np.fill_diagonal(by_bit, _clip_probabilities(self._moments.inclusion))
        pairs, bits = np.outer(self.inclusion, self.inclusion), self._tree.bits[free]
        pairs[np.ix_(free, free)] = by_bit[np.ix_(bits, bits)]
        return as_readonly(np.minimum(pairs, np.minimum.outer(self.inclusion, self.inclusion)))

    @cached_property
    def size_distribution(self) -> Array:
        forced_in, forced_out = (self.problem.count_groups(self.problem.alpha == value) for value in (1, 0))
        return as_readonly(np.pad(_clip_probabilities(self._moments.sizes), (forced_in, forced_out)))

    @cached_property
    def sigma2(self) -> Marginal | None:
        if self._prior.sigma2 is not None:
            return None
        tree, k = self._tree, self._tree.degrees_of_freedom / 2
        components = partial(_tabulate_log_sigma2_components, tree)
        if isinstance(self._weights, DenseWeights):
            (log_scales,), _ = components(self._weights.bitmasks)
            return InverseGammaMixture(self._weights.probabilities, k, k * np.exp(log_scales))
        family = MixtureFamily(tables.build_log_inverse_gamma_table(k), components, np.array([-1]))
        (mixture,) = self._approximator.approximate_family(family)
        mean, spread = float(self._moments.mean[0]), float(self._moments.sigma2_spread)
        var = (spread + (spread + mean**2) / (k - 2)) * tree.sigma**4 if k > 2 else math.inf
        marginal = InverseGammaMixture(mixture.weights, k, k * np.exp(mixture.locations))
        return marginal.mark_approximate(mixture.cdf_error, mean * tree.sigma**2 if k > 1 else math.inf, var)

    @cached_property
    def _log_inclusion_odds(self) -> Array:
        return self._weights.compute_log_odds()[self._tree.bits[self._prior.gamma.columns]]

    def _build_marginal(self, index: int) -> Marginal:
        if index not in self._marginals:
            batch = np.arange(self.problem.p)[index // TARGET_BATCH_SIZE * TARGET_BATCH_SIZE :][:TARGET_BATCH_SIZE]
            self._marginals.update(self._build_coefficient_marginals(batch))
        return self._marginals[index]

    def _build_slab_marginal(self, index: int) -> Marginal:
        tree, bit = self._tree, int(self._tree.bits[index])
        if isinstance(self._weights, DenseWeights):
            bitmasks = self._weights.bitmasks[self._weights.bitmasks >> bit & 1 == 1]
            (locations,), (scales,) = _tabulate_target_components(tree, self._select_targets([index]), bitmasks)
            weights = softmax(self._weights.log_probabilities[bitmasks])
            return StudentMixture(weights, locations, scales, tree.degrees_of_freedom)
        # The sampled models may have none with this term, so enumerate again under a prior that makes it certain.
        log_odds = self._log_inclusion_odds[self._tree.bits[self._prior.gamma.columns] == bit].item()
        if log_odds >= CERTAIN_LOG_ODDS:
            return self._build_marginal(index)
        conditioned = tree.multiply_prior_odds(bit, CERTAIN_LOG_ODDS - log_odds)
        posterior = _sum_tree(self.problem, conditioned, self._weights.executor, None)
        return posterior._build_coefficient_marginals(np.array([index]))[index]

    def _build_linear_marginals(self, offset: float, directions: Array, noise: float) -> Iterator[StudentMixture]:
        noise_sd = self._tree.sigma * math.sqrt(noise)
        for batch in map(np.array, batched(directions, TARGET_BATCH_SIZE, strict=False)):
            loadings, noise_loadings = (batch @ part for part in self._tree.coefficients)
            loadings[:, 0] += offset
            noise_loadings = np.pad(noise_loadings, ((0, 0), (0, 1)), constant_values=noise_sd)
            bits, has_atom = np.full(len(batch), -1), np.zeros(len(batch), dtype=bool)
            yield from self._build_marginals(LinearTargets(loadings, noise_loadings), bits, has_atom)

    def _find_top_models(self, count: int) -> tuple[Array, Array]:
        bitmasks, log_probabilities = self._weights.find_top_models(count)
        return self._unpack_gamma(bitmasks), log_probabilities

    def _sample_parameters(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        bitmasks = rng.permutation(self._weights.find_quantiles(np.sort(rng.random(count))))
        gamma, (beta, sigma2) = self._unpack_gamma(bitmasks), self._tree.sample_conditionals(bitmasks, rng)
        return gamma, self._zero_point_masses(gamma, beta), sigma2

    def _compute_conditional_mean(self, gamma: Array) -> Array:
        columns = self._prior.gamma.columns
        bitmasks, indices = np.unique(gamma[:, columns] @ (1 << self._tree.bits[columns]), return_inverse=True)
        tabulate = partial(self._tree.tabulate_conditionals, targets=self._tree.coefficients)
        means = np.hstack([tabulate(batch).location for batch in split_batches(bitmasks)]).T[indices]
        # A model with prior probability 0 is not in the tree, but its conditional posterior is defined.
        impossible = ~is_admissible(self.problem, gamma)
        models, model_indices = np.unique(gamma[impossible], axis=0, return_inverse=True)
        if len(models):
            means[impossible] = np.array([Component(self.problem, model).location for model in models])[model_indices]
        return self._zero_point_masses(gamma, means)

    def _build_coefficient_marginals(self, columns: Array) -> dict[int, Marginal]:
        is_zero = self.var[columns] == 0
        zeros: dict[int, Marginal] = dict.fromkeys(columns[is_zero].tolist(), build_coefficient_marginal(*np.eye(3, 1)))
        if not (columns := columns[~is_zero]).size:
            return zeros
        bits = self._tree.bits[columns]
        has_atom = (self._prior.tau[0, columns] == 0) & (bits >= 0)
        marginals = self._build_marginals(self._select_targets(columns), bits, has_atom)
        return zeros | dict(zip(columns.tolist(), marginals, strict=True))

    def _build_marginals(self, targets: LinearTargets, bits: Array, has_atom: Array) -> Iterator[StudentMixture]:
        """Yield each target's marginal. A target that `has_atom` is 0 in the models in which its bit is clear."""
        nu, components = self._tree.degrees_of_freedom, partial(_tabulate_target_components, self._tree, targets)
        if isinstance(weights := self._weights, DenseWeights):
            for locations, scales, bit, atom in zip(*components(weights.bitmasks), bits, has_atom, strict=True):
                nonzero = weights.bitmasks >> bit & 1 if atom else 1
                marginal = build_coefficient_marginal(weights.probabilities, locations * nonzero, scales * nonzero, nu)
                marginal.log_weights = weights.log_probabilities
                yield marginal
            return
        mixtures = self._approximator.approximate_family(
            MixtureFamily(tables.build_student_table(nu), components, bits)
        )
        means, variances = _compute_mean_and_var(targets, self._moments, nu)
        for i, mixture in enumerate(mixtures):
            parts = mixture[:3]
            if has_atom[i]:
                root_component = np.array(components(np.array([(1 << self._tree.f) - 1])))[:, i]
                parts = _replace_spike_with_atom(mixture, min(self._moments.inclusion[bits[i]], 1), root_component)
            yield build_coefficient_marginal(*parts, nu).mark_approximate(mixture.cdf_error, means[i], variances[i])

    def _select_targets(self, columns: Array | list[int]) -> LinearTargets:
        return LinearTargets(*(part[columns] for part in self._tree.coefficients))

    def _zero_point_masses(self, gamma: Array, beta: Array) -> Array:
        """The kernel represents a point mass as a very narrow spike. Make those coefficients exactly 0."""
        return np.where(gamma | (self._prior.tau[0] > 0), beta, 0)

    @cached_property
    def _approximator(self) -> MixtureApproximator:
        return MixtureApproximator(cast(SubtreeWeights, self._weights))

    def _unpack_gamma(self, bitmasks: Array) -> Array:
        return expand_gamma(self.problem, bitmasks[:, None] >> self._tree.bits[self._prior.gamma.columns] & 1 == 1)


def enumerate_posterior(problem: Problem, executor: TaskExecutor, checkpoint: Checkpoint | None) -> ExactPosterior:
    """Sum over all models of `problem`."""
    return _sum_tree(problem, factorize_problem(problem), executor, checkpoint)


def _sum_tree(
    problem: Problem, tree: ModelTree, executor: TaskExecutor, checkpoint: Checkpoint | None
) -> EnumeratedPosterior:
    total = enumerate_models(tree, executor, checkpoint)
    moments, nu = total.moments, tree.degrees_of_freedom
    log_evidence = tree.log_weight + float(moments.log_mass)
    inclusion = problem.alpha.astype(float)
    inclusion[problem.free_indices] = _clip_probabilities(moments.inclusion)[tree.bits[problem.free_indices]]
    varies = (inclusion > 0) | (get_hyperparameters(problem).tau[0] > 0)  # False for a certain point mass
    with np.errstate(over="ignore", invalid="ignore"):
        mean, var = np.where(varies, _compute_mean_and_var(tree.coefficients, moments, nu), 0)
    is_representable = nu <= 2 or ((var > 0) & (var < np.inf))[varies].all()
    if not (is_representable and np.isfinite([log_evidence, *inclusion, *mean]).all()):
        raise InputError("The posterior's moments are beyond the range of floating point. Change the data's units.")
    weights = DenseWeights(tree) if tree.f <= MAX_DENSE_TERMS else SubtreeWeights(tree, total, executor)
    results = as_readonly(inclusion), as_readonly(mean), as_readonly(var)
    return EnumeratedPosterior(problem, "compiled enumeration", log_evidence, *results, tree, moments, weights)


def _replace_spike_with_atom(mixture: ReducedMixture, inclusion: float, default: Array) -> tuple[Array, Array, Array]:
    """Return weights, locations and scales. `default` is the slab's location and scale if no slab model was sampled."""
    slab = np.array(mixture[:3])[:, mixture.in_slab] if mixture.in_slab.any() else np.vstack([[1.0], default])
    slab[0] *= inclusion / slab[0].sum()
    weights, locations, scales = np.column_stack([slab, [1 - inclusion, 0, 0]])
    return weights, locations, scales


def _compute_cov_factor(targets: LinearTargets, moments: SetMoments) -> Array:
    return np.hstack([targets.loadings[:, 1:] @ moments.cov_factor.T, targets.noise * math.sqrt(moments.mean[0])])


def _compute_mean_and_var(targets: LinearTargets, moments: SetMoments, nu: float) -> tuple[Array, Array]:
    mean = targets.loadings @ np.append(1, moments.mean[1:])
    var = np.square(_compute_cov_factor(targets, moments)).sum(axis=1)
    return mean, var if nu > 2 else np.full_like(var, np.inf)


def _tabulate_target_components(tree: ModelTree, targets: LinearTargets, bitmasks: Array) -> tuple[Array, Array]:
    table = tree.tabulate_conditionals(bitmasks, targets)
    return table.location, np.sqrt(table.squared_scale)


def _tabulate_log_sigma2_components(tree: ModelTree, bitmasks: Array) -> tuple[Array, Array]:
    locations = np.log(tree.tabulate_conditionals(bitmasks).sigma2_scale)[None]
    return locations, np.full_like(locations, (tree.degrees_of_freedom / 2) ** -0.5)


def _clip_probabilities(values: Array) -> Array:
    """Remove rounding errors above 1, and the kernel's lower bound on weights."""
    return np.where(values > 1e-240, np.minimum(values, 1), 0)
