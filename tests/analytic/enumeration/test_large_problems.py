"""Above 16 terms, model weights are stored per subtree. Each result is compared with that from dense weights."""

import numpy as np
import pytest
from scipy import stats

from analytic.enumeration import posterior
from analytic.posterior import exact_posterior
from slabspec.prior import Prior
from slabspec.problem import Problem

P = 18
FALSE_FAILURE_RATE = 1e-4


SETTINGS = {
    "narrow": (Prior(tau0=1e-6, tau1=1, a=2, b=1), 0),
    "flat": (Prior(tau0=0.3, tau1=1, a=2, b=1), 0),
    "g-prior": (Prior(g="n", beta_binomial=(1, 2)), 3),
}


@pytest.fixture(scope="module", params=SETTINGS)
def posteriors(request):
    """P groups, of which the first has the additional columns."""
    rng, (prior, additional_count) = np.random.default_rng(0), SETTINGS[request.param]
    X = rng.normal(size=(40, P + additional_count)) + rng.normal(size=(40, 1))
    y = X[:, :4] @ [1, 0.5, 0.3, -0.3] + rng.normal(size=40)
    problem = Problem(X, y, prior, intercept=True, groups=[*range(P), *[0] * additional_count])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(posterior, "MAX_DENSE_TERMS", P)
        dense = exact_posterior(problem)
    return exact_posterior(problem), dense


def test_marginals_are_within_their_stated_error(posteriors):
    for select_marginal in (
        lambda e: e.marginal(1),
        lambda e: e.marginal(P - 1),
        lambda e: e.sigma2,
        lambda e: e.intercept,
    ):
        marginal, expected = map(select_marginal, posteriors)
        levels = np.linspace(0.005, 0.995, 34)
        assert expected.cdf_error <= 1e-9 < marginal.cdf_error <= 1e-3
        quantiles = marginal.ppf(levels)
        assert np.abs(expected.cdf(quantiles) - marginal.cdf(quantiles)).max() <= marginal.cdf_error
        assert np.abs(marginal.cdf(quantiles) - levels)[quantiles != 0].max(initial=0) < 1e-9
        assert marginal.atom == pytest.approx(expected.atom, abs=1e-11)
        assert (marginal.mean, marginal.var) == pytest.approx((expected.mean, expected.var), rel=1e-9)


def test_top_models_and_pairwise_inclusion_are_exact(posteriors):
    top, expected = (exact.top_models(50) for exact in posteriors)
    assert list(top.terms) == list(expected.terms)
    np.testing.assert_allclose(top.probability, expected.probability, rtol=1e-10)
    np.testing.assert_allclose(*(exact.pairwise_inclusion for exact in posteriors), atol=1e-11)


def test_marginal_given_inclusion_is_within_its_stated_error(posteriors):
    rarest = int(posteriors[1].inclusion.argmin())
    marginal, expected = (exact._condition_on_inclusion(rarest) for exact in posteriors)
    levels = np.array([0.025, 0.5, 0.975])
    assert np.abs(expected.cdf(marginal.ppf(levels)) - levels).max() <= marginal.cdf_error <= 1e-3
    assert (marginal.mean, marginal.var) == pytest.approx((expected.mean, expected.var), rel=1e-9)


def test_draws_follow_the_posterior(posteriors):
    (exact, dense), rng = posteriors, np.random.default_rng(1)
    draws = {name: values[0] for name, values in exact.sample(20_000, chains=1, random_seed=0).items()}
    counts = draws["gamma"].sum(axis=0)
    p_values = [
        stats.binomtest(k, 20_000, probability).pvalue for k, probability in zip(counts, dense.inclusion, strict=True)
    ]
    for values, marginal in ((draws["beta"][:, 2], dense.marginal(2)), (draws["sigma2"], dense.sigma2)):
        levels = marginal.cdf(values[:500]) - (values[:500] == 0) * marginal.atom * rng.random(500)
        p_values.append(stats.kstest(levels, "uniform").pvalue)
    assert min(p_values) > FALSE_FAILURE_RATE / len(p_values)
