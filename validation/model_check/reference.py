"""The problem's joint density, by part of the hierarchy, and the points at which a model is compared with it.

The total is the closed form's: log p(y, γ) + log p(β, σ², intercept, q | γ, y). No enumeration is needed.
"""

from collections.abc import Iterator
from itertools import cycle, product

import numpy as np
from scipy.special import logsumexp

from analytic.component import Component
from analytic.prior import get_hyperparameters
from slabspec.support.arrays import Array
from validation.model_check.parts import HierarchyPart, Parameters
from validation.model_check.variables import MatchedVariables

MAX_EXHAUSTIVE_GROUPS = 5  # with at most this many free groups, every model is tried
RANDOM_MODEL_COUNT, MIN_POINT_COUNT = 24, 64
MAX_LOG_SIGMA2_SHIFT = 7
RESIDUAL_ERROR = 16 * float(np.finfo(float).eps)  # relative to the magnitudes that cancel in y − intercept − Xβ


class ReferenceDensity:
    """log p(y, parameters) of the problem, with those of γ, q and the intercept that the model lacks summed out."""

    def __init__(self, variables: MatchedVariables) -> None:
        self.variables, self.problem = variables, variables.problem
        self._prior = get_hyperparameters(self.problem)
        self._weights = np.ones(self.problem.n) if self.problem.weights is None else self.problem.weights
        self._components: dict[bytes, Component] = {}

    @property
    def excluded_models(self) -> list[Array]:
        """One γ of each size whose prior probability is 0."""
        factors = self._prior.gamma.log_size_factors
        return [self._build_nested_model(size) for size, factor in enumerate(factors) if factor == -np.inf]

    def draw_points(self, rng: np.random.Generator) -> list[Parameters]:
        """Pairs of points, in models of every size: one from the posterior given γ, and one far in its tails."""
        models, points = list(self._generate_models(rng)), []
        for _, gamma in zip(range(max(len(models), MIN_POINT_COUNT // 2)), cycle(models)):
            typical = {"gamma": gamma, **self._get_component(gamma).sample(rng)}
            points += [typical, self._draw_tail_point(typical, rng)]
        for point in points:
            if "intercept" not in self.variables.names:
                point.pop("intercept", None)
            if "q" in self.variables.names:
                q = rng.uniform(0.01, 0.99, len(self.problem.group_names))
                point["q"] = q[0] if self.variables.has_shared_q else q[self.problem.group_indices]
        return points

    def evaluate_parts(self, point: Parameters) -> dict[HierarchyPart, float]:
        """The log density of each part, up to constants that sum to 0. If γ is summed out, its prior is part of β's."""
        parts, gamma = dict.fromkeys(HierarchyPart, 0.0), point["gamma"]
        residuals, sigma2 = self._compute_residuals(point), self._get_sigma2(point)
        row_count = self.problem.n - (self.problem.intercept and "intercept" not in point)
        parts[HierarchyPart.LIKELIHOOD] = -(self._weights @ residuals**2 / sigma2 + row_count * np.log(sigma2)) / 2
        if "sigma2" in point:
            parts[HierarchyPart.SIGMA2] = -(self._prior.a + 1) * np.log(sigma2) - self._prior.b / sigma2
        log_prior = float(self._prior.gamma.compute_log_probability(gamma == 1))
        if "q" in point:
            log_posterior = self._evaluate_given_model(gamma, point, point["q"]) - self._evaluate_given_model(
                gamma, point
            )
            log_bernoulli = np.choose(gamma[self._prior.gamma.columns], self._compute_log_bernoulli(point["q"])).sum()
            parts[HierarchyPart.Q], log_prior = log_prior + log_posterior - log_bernoulli, log_bernoulli
        if "gamma" in self.variables.names:
            parts[HierarchyPart.GAMMA], log_joint = log_prior, self._evaluate_given_model(gamma, point)
        else:
            log_joint = self._sum_over_models(point)
        parts[HierarchyPart.BETA] = log_joint - parts[HierarchyPart.LIKELIHOOD] - parts[HierarchyPart.SIGMA2]
        return parts

    def bound_cancellation_error(self, point: Parameters) -> float:
        """The error in the log likelihood from rounding the residuals."""
        magnitudes = np.abs(self.problem.y) + np.abs(self.problem.X) @ np.abs(point["beta"])
        sensitivities = self._weights * np.abs(self._compute_residuals(point)) / self._get_sigma2(point)
        return RESIDUAL_ERROR * float(sensitivities @ magnitudes)

    def _sum_over_models(self, point: Parameters) -> float:
        """log Σ_γ p(γ | q) p(y, β, σ², intercept | γ), in time quadratic in the number of free groups.

        Each group contributes one factor, and the prior of γ is Bernoulli times a function of the model's size. So the
        sum over the models of size k is the coefficient of t^k in Π_g (spike_g + slab_g t).
        """
        prior, full = self._prior.gamma, self._build_nested_model(len(self.problem.free_groups))
        log_full = self._evaluate_given_model(full, point)
        log_spike, log_slab = self._compute_log_bernoulli(point["q"]) if "q" in point else prior.log_factors
        log_sums = np.zeros(1)
        for group, slab, spike in zip(self.problem.free_groups, log_slab, log_spike, strict=True):
            log_ratio = self._evaluate_given_model(full * (self.problem.group_indices != group), point) - log_full
            log_sums = np.logaddexp(np.r_[log_sums + spike + log_ratio, -np.inf], np.r_[-np.inf, log_sums + slab])
        return log_full + float(logsumexp(log_sums + (0 if "q" in point else prior.log_size_factors)))

    def _generate_models(self, rng: np.random.Generator) -> Iterator[Array]:
        """Models of every size that the prior allows, beginning with the largest."""
        count, sizes = len(self.problem.free_groups), np.flatnonzero(self._prior.gamma.log_size_factors > -np.inf)
        if count <= MAX_EXHAUSTIVE_GROUPS:
            yield from (self._build_model(bits) for bits in product((1, 0), repeat=count) if sum(bits) in sizes)
        else:
            for size in (*sizes[::-1], *rng.choice(sizes, RANDOM_MODEL_COUNT)):
                yield self._build_model(rng.permutation(count) < size)

    def _build_nested_model(self, size: int) -> Array:
        return self._build_model(np.arange(len(self.problem.free_groups)) < size)

    def _build_model(self, bits: Array | tuple[int, ...]) -> Array:
        included = self.problem.free_groups[np.asarray(bits, bool)]
        return ((self.problem.alpha == 1) | np.isin(self.problem.group_indices, included)).astype(int)

    def _draw_tail_point(self, typical: Parameters, rng: np.random.Generator) -> Parameters:
        """Rescale σ², draw β at the scale of its prior, and shift the intercept, which exposes a truncated prior."""
        point = dict(typical)
        if "sigma2" in point:
            point["sigma2"] = typical["sigma2"] * np.exp(MAX_LOG_SIGMA2_SHIFT * rng.uniform(-1, 1))
        sigma = np.sqrt(self._get_sigma2(point))
        point["beta"] = 2 * sigma * np.choose(point["gamma"], self._prior.tau) * rng.normal(size=self.problem.p)
        if "intercept" in point:
            point["intercept"] = typical["intercept"] + sigma * rng.normal() * 10 ** rng.uniform(0, 3)
        return point

    def _get_sigma2(self, point: Parameters) -> float:
        return self._prior.sigma2 or point["sigma2"]

    def _compute_residuals(self, point: Parameters) -> Array:
        residuals = self.problem.y - self.problem.X @ point["beta"]
        if not self.problem.intercept:
            return residuals
        return residuals - point.get("intercept", np.average(residuals, weights=self._weights))

    def _compute_log_bernoulli(self, q: Array) -> Array:
        """log(1 − q) in row 0 and log q in row 1, for each free group."""
        q = np.broadcast_to(q, self.problem.p)[self._prior.gamma.columns]
        return np.log([1 - q, q])

    def _evaluate_given_model(self, gamma: Array, point: Parameters, q: Array | None = None) -> float:
        component = self._get_component(gamma)
        log_posterior = component.log_density(point["beta"], point.get("sigma2"), point.get("intercept"), q)
        return component.log_marginal_likelihood + log_posterior

    def _get_component(self, gamma: Array) -> Component:
        if (key := gamma.tobytes()) not in self._components:
            self._components[key] = Component(self.problem, gamma)
        return self._components[key]
