"""The density check, which needs no sampler: log p(y, θ) − log p(θ | y) equals the log evidence at every θ."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from analytic.component import Component, expand_free_groups, expand_gamma
from analytic.posterior import ExactPosterior
from analytic.prior import get_hyperparameters
from slabspec.problem import Problem
from slabspec.support.arrays import Array, LogDensity, Seed
from validation.inference.density_check import check_constant_difference, estimate_rounding_error
from validation.inference.judgement import DensityCheck

type ParameterValues = dict[str, Any]  # gamma and beta, and q, sigma2 and intercept where the problem has them

POINT_COUNT = 100


def check_density(target: ExactPosterior | Problem, joint: LogDensity, random_seed: Seed = None) -> DensityCheck:
    """Compare the closed form with `joint`, the PyMC model's log density, at likely and unlikely points.

    Given only a problem, the closed form is each model's weight times its conditional density.
    """

    def evaluate_closed_form(values: Mapping[str, Any]) -> float:
        if isinstance(target, ExactPosterior):
            return target.log_density(**values) + target.log_evidence
        component, others = Component(target, values["gamma"]), {k: v for k, v in values.items() if k != "gamma"}
        return component.log_weight + component.log_density(**others)

    problem, inclusion = (target, target.alpha) if isinstance(target, Problem) else (target.problem, target.inclusion)
    points = list(_draw_test_points(problem, inclusion, np.random.default_rng(random_seed)))
    pairs = [(joint(values), evaluate_closed_form(values)) for values in points]
    differences = np.array([0 if actual == expected else actual - expected for actual, expected in pairs])  # both −∞
    return check_constant_difference(differences, max(estimate_rounding_error(joint, values) for values in points), 0)


def _draw_test_points(problem: Problem, inclusion: Array, rng: np.random.Generator) -> Iterator[ParameterValues]:
    """Points in models drawn in turn from `inclusion`, from the sizes that the prior allows, and from all sizes."""
    prior = get_hyperparameters(problem).gamma
    group_count, allowed_sizes = len(prior.columns), np.flatnonzero(np.isfinite(prior.log_size_factors))
    for index in range(POINT_COUNT):
        size = rng.choice(allowed_sizes) if index % 3 == 1 else rng.integers(group_count + 1)
        free_gamma = (
            rng.permutation(group_count) < size if index % 3 else rng.random(group_count) < inclusion[prior.columns]
        )
        gamma = expand_gamma(problem, free_gamma).astype(int)
        values = {"gamma": gamma, **Component(problem, gamma).sample(rng)}
        if prior.q_shapes is not None:
            q = rng.uniform(0.01, 0.99, prior.q_shapes.shape[1:])
            values["q"] = expand_free_groups(problem, q) if prior.is_independent else q
        yield values
