"""Every prior against the reference loop. Means are allowed 5 standard errors: a false-failure rate of 1e-3 in all."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import slabcheck as sc
from analytic.reference import ReferenceMixture
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.proposal_parameters import build_proposal_parameters
from mcmc_models.joint_step.runner import run_chains

TABLE = {"intercept": True, "standardize": True}
FORCED = [1, 0.5, 0.5, 0.5, 0, 0.5]
PROBLEM_OPTIONS = {
    "default": {"prior": sc.Prior(tau0=0.1, tau1=2, a=2, b=1, alpha=[0.2, 0.5, 0.7, 0.1, 0.5, 0.9])},
    "g, beta-binomial, weights, forced": {
        "prior": sc.Prior(g=20, beta_binomial=(0.5, 2), alpha=FORCED),
        "weights": "random",
        **TABLE,
    },
    "mixed spikes, size gaps, whitened groups": {
        "prior": sc.Prior(tau0=[0, 0.2, 0, 0, 0.2, 0.1], tau1=2, sigma2=2, size_prior=[1, 0, 0, 1, 0]),
        "groups": list("abacbd"),
        **TABLE,
    },
    "point mass, Jeffreys": {"prior": sc.Prior(tau0=0, tau1=[1, 2, 3, 1, 2, 3], a=0, b=0)},
    "g, known variance, groups": {"prior": sc.Prior(g="n", sigma2=3), "groups": list("abacbd")},
    "one size": {"prior": sc.Prior(tau0=0, size_prior=[0, 0, 1, 0, 0], alpha=FORCED), **TABLE},
    "rare shared q": {"prior": sc.Prior(beta_binomial=(0.001, 1)), "signal": 0.5},
    "weighted groups": {"prior": sc.Prior(tau0=0.05), "groups": list("aabcbd"), "weights": "random", **TABLE},
    "all forced": {"prior": sc.Prior(tau0=0, alpha=[1, 0, 1, 1, 0, 0])},
    "all forced, shared q": {"prior": sc.Prior(g=5, beta_binomial=(2, 3), alpha=[1, 0, 1, 1, 0, 0])},
    "one group": {"prior": sc.Prior(tau0=0, tau1=1), "groups": list("aaaaaa")},
}
DRAW_COUNTS = {"rare shared q": 50_000}  # standard errors of squares need hundreds of draws from each slab
FAST_KINDS = ("default", "mixed spikes, size gaps, whitened groups")  # each further kind is another compilation


def mark_kinds(kinds):
    return [pytest.param(kind, marks=[] if kind in FAST_KINDS else [pytest.mark.slow]) for kind in kinds]


KINDS = mark_kinds(PROBLEM_OPTIONS)


@cache
def simulate_problem(kind):
    return sc.simulate(25, 6, random_seed=1, **({"signal": 0.3} | PROBLEM_OPTIONS[kind]))


def sample_posterior(problem, params, draws):
    return run_chains(CompiledLogDensity(problem), params, np.random.default_rng(0).spawn(4), draws, 200)


@pytest.fixture
def assert_posterior(assert_mean):
    def compare_moments(problem, draws):
        reference = ReferenceMixture(problem)
        assert_mean(draws["gamma"], reference.inclusion)
        assert_mean(draws["beta"], reference.mean)
        assert_mean((draws["beta"] - reference.mean) ** 2, reference.var)
        rng = np.random.default_rng(0)
        exact_draws = [
            component.sample(rng) for component in rng.choice(reference.components, 2000, p=reference.weights)
        ]
        for name in draws.keys() & {"sigma2", "intercept"}:
            values = np.array([draw[name] for draw in exact_draws])
            # The sampler's own ESS is at least 500, and the variances of the two means add.
            assert draws[name].mean() == pytest.approx(
                values.mean(), abs=5 * values.std() * np.sqrt(1 / 2000 + 1 / 500)
            )
        if problem.prior.beta_binomial:
            (u, v), size = problem.prior.beta_binomial, reference.inclusion[problem.free_indices].sum()
            assert_mean(draws["q"], (u + size) / (u + v + len(problem.free_indices)))
        elif "q" in draws:
            assert_mean(draws["q"], (problem.prior.s * problem.alpha + reference.inclusion) / (problem.prior.s + 1))

    return compare_moments


@pytest.mark.parametrize("kind", KINDS)
def test_joint_density_matches_each_component(kind):
    problem, rng = simulate_problem(kind), np.random.default_rng(0)
    density = CompiledLogDensity(problem)
    for component in ReferenceMixture(problem).components:
        values = component.sample(rng)
        if problem.prior.size_prior is None:
            q = rng.uniform(0.1, 0.9, problem.p)[problem.group_indices]
            values["q"] = q[0] if problem.prior.beta_binomial else q
        expected = component.log_weight + component.log_density(**values)
        assert density.evaluate_untransformed(values | {"gamma": component.gamma}) == pytest.approx(expected, abs=1e-9)


def test_joint_density_is_zero_outside_the_support():
    density = CompiledLogDensity(simulate_problem("mixed spikes, size gaps, whitened groups"))
    for gamma, beta, is_supported in (
        ([0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 1, 1], True),
        ([0, 0, 0, 0, 0, 0], [0, 1, 0, 1, 1, 1], False),  # a nonzero coefficient in a point mass
        ([0, 0, 0, 1, 0, 0], [0, 1, 0, 1, 1, 1], False),  # a size of prior probability 0
        ([0, 0, 1, 0, 0, 0], [0, 1, 0, 0, 1, 1], False),  # half of a group
    ):
        assert (density.evaluate_untransformed({"gamma": gamma, "beta": beta}) > -np.inf) == is_supported


@pytest.mark.parametrize("is_ill_conditioned", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_block_moves_are_accepted_and_reach_the_posterior(kind, is_ill_conditioned, assert_posterior):
    problem = simulate_problem(kind)
    params = build_proposal_parameters(problem)
    assert not params.weights.is_ill_conditioned
    params = params._replace(weights=params.weights._replace(is_ill_conditioned=is_ill_conditioned))
    draws, accepted = sample_posterior(problem, params, DRAW_COUNTS.get(kind, 2000))
    assert accepted.all()
    assert_posterior(problem, draws)


@pytest.mark.parametrize("kind", KINDS)
def test_wrong_proposal_parameters_do_not_change_the_target(kind, assert_posterior):
    problem = simulate_problem(kind)
    weights, moves, conditional = build_proposal_parameters(replace(problem, y=1.1 * problem.y + 0.1))
    weights = weights._replace(column_log_weights=weights.column_log_weights + 0.3)
    conditional = conditional._replace(q_shapes=1.2 * conditional.q_shapes, spike_factor=1.1 * conditional.spike_factor)
    params = build_proposal_parameters(problem)._make([weights, moves, conditional])
    draws, accepted = sample_posterior(problem, params, DRAW_COUNTS.get(kind, 2000))
    assert accepted.mean() < 0.9
    assert_posterior(problem, draws)


@pytest.mark.parametrize("kind", mark_kinds(["default", "g, beta-binomial, weights, forced", "weighted groups"]))
def test_local_moves_alone_reach_the_posterior(kind, assert_posterior):
    problem = simulate_problem(kind)
    params = build_proposal_parameters(problem)
    params = params._replace(weights=params.weights._replace(sigma2_shape=50 * params.weights.sigma2_shape))
    draws, accepted = sample_posterior(problem, params, DRAW_COUNTS.get(kind, 2000))
    assert accepted.mean() < 0.001
    assert_posterior(problem, draws)


@pytest.mark.parametrize(
    "options",
    [
        {"rho": 0.99},
        {"design": "duplicate"},
        {"design": "duplicate", "prior": sc.Prior(tau1=1e7)},
        {"n": 5},
        {"prior": sc.Prior(alpha=0.001)},
        {"signal": 1e8, "prior": sc.Prior(tau1=1e8)},
    ],
    ids=["correlated", "duplicate", "duplicate in a wide slab", "wide", "rare", "nearly exact fit"],
)
def test_hard_posteriors_have_the_exact_inclusion_probabilities(options, assert_mean):
    problem = sc.simulate(**({"n": 40, "p": 8, "random_seed": 0} | options))
    draws, accepted = sample_posterior(problem, build_proposal_parameters(problem), 2000)
    assert accepted.mean() > 0.99
    assert_mean(draws["gamma"], ReferenceMixture(problem).inclusion)
