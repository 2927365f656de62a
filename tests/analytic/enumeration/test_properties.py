"""Property tests of the enumeration."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analytic.enumeration import blocks
from analytic.enumeration.factorization import factorize_problem
from analytic.posterior import exact_posterior
from analytic.reference import ReferenceMixture
from slabspec.prior import Prior
from slabspec.problem import Problem

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)


@st.composite
def generate_problems(draw):
    """Tall or wide, correlated or not, with any mix of free and forced terms."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.integers(4, 30)), draw(st.integers(1, 7))
    X = rng.normal(size=(n, p)) + draw(st.sampled_from([0, 1, 10])) * rng.normal(size=(n, 1))
    y = X @ (rng.normal(size=p) * rng.integers(2, size=p)) + rng.normal(size=n)
    prior = Prior(
        tau0=draw(st.sampled_from([1e-6, 1e-2, 0.5])),
        tau1=draw(st.sampled_from([1, 30])),
        alpha=draw(st.lists(st.sampled_from([0.5, 0.01, 0.9, 0, 1]), min_size=p, max_size=p)),
        **draw(st.sampled_from([{"a": 2, "b": 1}, {"sigma2": 0.7}])),
    )
    return Problem(X, y, prior, intercept=draw(st.booleans()))


def assert_same(result, expected, order=slice(None), scale=1.0, tolerance=1e-9):
    """Assert that `result` equals `expected` with its terms in `order` and its coefficients times `scale`."""
    sd = (np.sqrt(expected.var) * scale)[order]
    cov = (expected.cov * np.outer(*2 * [np.broadcast_to(scale, sd.shape)]))[order][:, order]
    assert np.abs(result.inclusion - expected.inclusion[order]).max() < tolerance
    assert np.abs((result.mean - (expected.mean * scale)[order]) / sd).max() < tolerance
    assert np.abs((result.cov - cov) / np.outer(sd, sd)).max() < tolerance


@seeded
@given(generate_problems())
def test_enumeration_equals_reference(problem):
    actual, reference = exact_posterior(problem), ReferenceMixture(problem)
    assert_same(actual, reference)
    assert actual.log_evidence == pytest.approx(reference.log_evidence, rel=1e-11)

    gamma = np.array([component.gamma for component in reference.components], dtype=float)
    np.testing.assert_allclose(actual.pairwise_inclusion, gamma.T * reference.weights @ gamma, atol=1e-10)
    sizes = np.bincount(gamma.sum(axis=1).astype(int), reference.weights, minlength=problem.p + 1)
    np.testing.assert_allclose(actual.size_distribution, sizes, atol=1e-10)
    np.testing.assert_allclose(actual.top_models(3).probability, np.sort(reference.weights)[::-1][:3], atol=1e-10)


@seeded
@given(generate_problems())
def test_marginal_cdfs_equal_those_of_scipy(problem):
    marginal, reference = exact_posterior(problem).marginal(0), ReferenceMixture(problem)
    levels = np.array([1e-6, 0.025, 0.5, 0.975])
    points = marginal.ppf(levels)
    parts = [
        stats.t.cdf(points, part.degrees_of_freedom, part.location[0], math.sqrt(part.scale_matrix[0, 0]))
        for part in reference.components
    ]
    np.testing.assert_allclose([marginal.cdf(points), reference.weights @ parts], [levels, levels], rtol=0, atol=1e-9)


@seeded
@given(generate_problems(), st.randoms(use_true_random=False))
def test_posterior_is_invariant_to_column_order(problem, random):
    order = random.sample(range(problem.p), problem.p)
    prior = replace(problem.prior, alpha=problem.alpha[order])
    shuffled = Problem(problem.X[:, order], problem.y, prior, intercept=problem.intercept)
    assert_same(exact_posterior(shuffled), exact_posterior(problem), order)


@seeded
@given(generate_problems(), st.sampled_from([1e-8, 3.0, 1e8]))
def test_rescaling_the_columns_and_the_prior_rescales_the_coefficients(problem, unit):
    prior = replace(problem.prior, tau0=problem.prior.tau0 / unit, tau1=problem.prior.tau1 / unit)
    rescaled = Problem(problem.X * unit, problem.y, prior, intercept=problem.intercept)
    assert_same(exact_posterior(rescaled), exact_posterior(problem), scale=1 / unit)


@seeded
@given(generate_problems(), st.lists(st.sampled_from([1e-6, 1.0, 1e9]), min_size=7, max_size=7))
def test_standardized_posterior_is_invariant_to_column_units(problem, units):
    units = np.array(units[: problem.p])
    first, second = (Problem(X, problem.y, problem.prior, standardize=True) for X in (problem.X, problem.X * units))
    assert_same(exact_posterior(second), exact_posterior(first), scale=1 / units)


@pytest.mark.parametrize(("noise_sd", "is_direct"), [(1, True), (0.06, True), (1e-5, False)])
def test_direct_and_square_root_moments_agree(monkeypatch, noise_sd, is_direct):
    rng = np.random.default_rng(0)
    X = noise_sd * rng.normal(size=(100, 23)) + rng.normal(size=(100, 1))
    problem = Problem(X, X[:, :3].sum(axis=1) + rng.normal(size=100), Prior(tau0=1e-3, tau1=100, a=2, b=1))
    assert (factorize_problem(problem).root.collinearity < blocks.MAX_DIRECT_COLLINEARITY) == is_direct
    default = exact_posterior(problem)
    monkeypatch.setattr(blocks, "MAX_DIRECT_COLLINEARITY", 0)
    assert_same(default, exact_posterior(problem), tolerance=1e-11)
