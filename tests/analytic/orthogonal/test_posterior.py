import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import hadamard
from scipy.special import gammaln, softmax

import slabcheck as sc
from analytic.orthogonal.posterior import compute_orthogonal_posterior

LEVELS = np.array([1e-4, 0.02, 0.3, 0.5, 0.8, 0.999])
MIXED_ALPHA = [0.3, 0, 0.5, 1, 0.9, 0.5, 0.02, 0.5]


def make_problem(n, p, *, shift=0.0, signal=1.0, intercept=False, standardize=False, seed=0, **prior):
    """Columns of unequal lengths, shifted by `shift` times their size."""
    prior = sc.Prior(**{"a": 2, "b": 1} | prior)
    problem = sc.simulate(n, p, design="orthogonal", signal=signal, prior=prior, intercept=intercept, random_seed=seed)
    return replace(problem, X=(problem.X + shift) * np.geomspace(0.2, 30, p), standardize=standardize)


CASES = {
    "narrow spike": make_problem(40, 8),
    "known sigma2": make_problem(8, 8, tau0=0.1, tau1=2, sigma2=0.7),
    "forced terms": make_problem(20, 8, tau0=0.05, alpha=MIXED_ALPHA, intercept=True, standardize=True),
    "uncentred columns": make_problem(30, 8, shift=1, intercept=True, standardize=True, a=0.001, b=0.001),
    "far from zero": make_problem(30, 8, shift=np.geomspace(0.1, 1e4, 8), signal=0.4, intercept=True),
    "far from zero, known": make_problem(30, 8, shift=300, alpha=MIXED_ALPHA, intercept=True, sigma2=1),
    "overwhelming signal": make_problem(20_000, 6, signal=1e3, tau1=1e4, intercept=True, shift=2),
    "confident prior": make_problem(20, 5, a=1e9, b=2e9),
    "a hundred thousand rows": make_problem(100_000, 8, signal=0.02, intercept=True, standardize=True),
    "extreme alpha": make_problem(400, 4, alpha=[1e-300, 1e-40, 1 - 1e-15, 0.5]),
    "one term": make_problem(16, 1, signal=0.3),
    "nothing free": make_problem(16, 2, alpha=[1, 0]),
}


@pytest.fixture(scope="module", params=CASES)
def posteriors(request):
    """The same problem by Appendix A and by enumeration."""
    problem = CASES[request.param]
    enumerated = sc.exact_posterior(problem)
    assert "Appendix A" not in enumerated.method
    return compute_orthogonal_posterior(problem), enumerated


def test_moments_equal_the_enumeration(posteriors):
    actual, expected = posteriors
    sd = np.sqrt(expected.var)
    assert actual.inclusion == pytest.approx(expected.inclusion, abs=1e-10)
    assert actual.mean / sd == pytest.approx(expected.mean / sd, abs=1e-10, rel=1e-13)
    assert actual.cov / np.outer(sd, sd) == pytest.approx(expected.cov / np.outer(sd, sd), abs=1e-10)
    assert actual.log_evidence == pytest.approx(expected.log_evidence, rel=1e-10)
    assert actual.pairwise_inclusion == pytest.approx(expected.pairwise_inclusion, abs=1e-10)
    assert actual.size_distribution == pytest.approx(expected.size_distribution, abs=1e-10)


def test_marginals_equal_the_enumeration(posteriors):
    marginals = ([*map(exact.marginal, exact.terms), exact.sigma2, exact.intercept] for exact in posteriors)
    for actual, expected in zip(*marginals, strict=True):
        if expected is None:
            assert actual is None
            continue
        x, sd = expected.ppf(LEVELS), np.sqrt(expected.var)
        assert actual.cdf(x) == pytest.approx(expected.cdf(x), abs=1e-9)
        assert expected.cdf(actual.ppf(LEVELS)) == pytest.approx(LEVELS, abs=2e-9)
        assert actual.pdf(x) * sd == pytest.approx(expected.pdf(x) * sd, rel=1e-5, abs=1e-7)  # tabulated densities
        assert actual.mean == pytest.approx(expected.mean, abs=1e-8 * sd)
        assert [actual.var, actual.kurtosis] == pytest.approx([expected.var, expected.kurtosis], rel=1e-5, abs=0)


def test_predictions_and_models_equal_the_enumeration(posteriors):
    actual, expected = posteriors
    new = np.vstack([actual.problem.X[:2], 50 * actual.problem.X[2], np.full(actual.problem.p, np.nan)])
    assert actual.predict(new).to_numpy() == pytest.approx(expected.predict(new).to_numpy(), rel=1e-7, nan_ok=True)
    top, expected_top = actual.top_models(12), expected.top_models(12)
    assert top["probability"].to_numpy() == pytest.approx(expected_top["probability"].to_numpy(), rel=1e-8)
    possible = expected_top["probability"] > 0
    assert top["terms"][possible].tolist() == expected_top["terms"][possible].tolist()
    point = {name: values[0, 0] for name, values in expected.sample(1, 1, random_seed=0).items()}
    assert actual.log_density(**point) == pytest.approx(expected.log_density(**point), abs=1e-8)
    assert actual.conditional_mean([point["gamma"]]) == pytest.approx(expected.conditional_mean([point["gamma"]]))


def test_draws_follow_the_enumeration(posteriors):
    """At most 10 tests at 1e-6 for each of 12 cases: a false failure has probability under 2e-4."""
    actual, expected = posteriors
    draws = actual.sample(2000, 2, random_seed=1)
    marginals = [(draws["beta"][..., j], expected.marginal(j)) for j in range(expected.problem.p)]
    marginals += [(draws[name], getattr(expected, name)) for name in ("sigma2", "intercept") if name in draws]
    for values, marginal in marginals:
        assert stats.kstest(values.ravel(), marginal.cdf).pvalue > 1e-6


def test_appendix_a_as_printed_equals_the_enumeration():
    prior = sc.Prior(tau0=0.05, tau1=2, alpha=MIXED_ALPHA, sigma2=1.5)
    problem = sc.simulate(25, 8, design="orthogonal", prior=prior, random_seed=2)
    marginal = sc.two_normal_posterior(
        problem.y @ problem.X / 25, n=25, tau0=0.05, tau1=2, alpha=MIXED_ALPHA, sigma2=1.5
    )
    exact = sc.exact_posterior(problem)
    for name in ("inclusion", "mean", "var"):
        assert getattr(marginal, name) == pytest.approx(getattr(exact, name), abs=1e-10)


@pytest.mark.parametrize("alpha", [0.5, 0.515])
def test_bimodal_sigma2_posterior(alpha):
    """With every β̂ equal, models of one size have equal weight, and B56 is a sum over the 101 sizes."""
    exact = sc.exact_posterior(
        sc.Problem(10 * np.eye(100), np.full(100, 10), sc.Prior(tau0=0.01, tau1=2, a=1, b=1, alpha=alpha))
    )
    size, c0, c1 = np.arange(101), 1.01, 401
    rates = 1 + 50 * (size / c1 + (100 - size) / c0)
    log_model = size * np.log(alpha / (1 - alpha) * np.sqrt(c0 / c1)) - 51 * np.log(rates)
    log_count = gammaln(101) - gammaln(size + 1) - gammaln(101 - size)
    weights = softmax(log_model + log_count)
    assert exact.size_distribution == pytest.approx(weights, abs=1e-12)
    assert exact.inclusion == pytest.approx(weights @ size / 100, abs=1e-12)
    x = np.geomspace(0.1, 200, 50)
    assert exact.sigma2.cdf(x) == pytest.approx(stats.invgamma.cdf(x[:, None], 51, scale=rates) @ weights, abs=1e-11)
    assert exact.sigma2.pdf(x) == pytest.approx(stats.invgamma.pdf(x[:, None], 51, scale=rates) @ weights, abs=1e-11)
    ranked = np.repeat(weights / np.exp(log_count), np.exp(log_count).round().clip(0, 150).astype(int))
    assert exact.top_models(150)["probability"].to_numpy() == pytest.approx(np.sort(ranked)[:-151:-1], rel=1e-9, abs=0)
    assert exact.sigma2.pdf([0.27, 90]).min() > 1e6 * exact.sigma2.pdf(5)


def test_sigma2_distribution_at_domain_boundaries():
    marginal = compute_orthogonal_posterior(CASES["narrow spike"]).sigma2
    assert marginal.cdf([-1, 0, np.inf]).tolist() == [0, 0, 1]
    assert marginal.pdf([-1, 0, np.inf]).tolist() == [0, 0, 0]
    assert marginal.ppf([0, 1]).tolist() == [0, np.inf]
    assert np.isnan(marginal.cdf(np.nan))


def test_zero_column_has_prior_inclusion():
    problem = make_problem(30, 18, alpha=0.3)
    exact = sc.exact_posterior(replace(problem, X=problem.X * (np.arange(18) != 1)))
    assert "Appendix A" in exact.method
    assert exact.inclusion[1] == pytest.approx(0.3)


@pytest.mark.parametrize("noise", [1e-14, 1e-12, 1e-11, 1e-10, 1e-8, 1e-5])
def test_nearly_orthogonal_columns_give_exact_result_or_none(noise):
    problem = make_problem(30, 8, signal=100, tau1=1000)
    problem = replace(problem, X=problem.X * (1 + noise * np.random.default_rng(0).standard_normal((30, 8))))
    actual, expected = compute_orthogonal_posterior(problem), sc.exact_posterior(problem)
    assert actual is not None or noise > 1e-12
    if actual is not None:
        assert actual.inclusion == pytest.approx(expected.inclusion, abs=1e-9)
        assert (actual.mean - expected.mean) / np.sqrt(expected.var) == pytest.approx(0, abs=1e-9)


def test_rounding_error_is_tolerated_under_misspecified_prior():
    problem = make_problem(5000, 8, signal=100, tau1=0.002, alpha=MIXED_ALPHA, sigma2=1)
    actual, expected = compute_orthogonal_posterior(problem), sc.exact_posterior(problem)
    assert actual.inclusion == pytest.approx(expected.inclusion, abs=1e-10)
    assert (actual.mean - expected.mean) / np.sqrt(expected.var) == pytest.approx(0, abs=1e-10)


def test_factorial_design_is_detected_under_misspecified_prior():
    X = hadamard(256)[:, 1:]
    y = X @ np.random.default_rng(0).normal(0, 1000, 255)
    exact = sc.exact_posterior(sc.Problem(X, y, sc.Prior(tau1=0.01, sigma2=1)))
    assert exact.mean == pytest.approx(
        sc.two_normal_posterior(y @ X / 256, n=256, tau0=1e-6, tau1=0.01, alpha=0.5).mean
    )


def test_one_correlated_pair_among_many_is_rejected():
    problem = make_problem(100, 60)
    X = problem.X.copy()
    X[:, 41] += 1e-5 * X[:, 57]
    with pytest.raises(sc.InputError, match="nearly orthogonal"):
        sc.exact_posterior(replace(problem, X=X))


def test_orthogonality_is_tested_after_centring():
    assert compute_orthogonal_posterior(sc.Problem(np.eye(20)[:, :18], np.arange(20), intercept=True)) is None


def test_queries_allocate_no_p_by_p_matrix():
    p, rng = 2000, np.random.default_rng(0)
    problem = sc.Problem(np.eye(p + 500, p), rng.standard_normal(p + 500) * np.resize([9, 1, 1, 1], p + 500))
    compute_orthogonal_posterior(CASES["narrow spike"]).top_models()  # triggers lazy imports before tracing
    tracemalloc.start()
    exact = sc.exact_posterior(problem)
    point = {name: values[0, 0] for name, values in exact.sample(2, 1, random_seed=0).items()}
    assert np.isfinite(exact.log_density(**point))
    assert len(exact.top_models()) == 10
    assert exact.predict(problem.X[:1]).notna().all(axis=None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * p * p


@pytest.mark.slow
@pytest.mark.parametrize("sigma2", [None, 1.0])
def test_fifty_terms_agree_with_mcmc(sigma2):
    """The verdict's family-wise error rate, at most 1%, applies to each case."""
    prior = sc.Prior(tau0=0.01, tau1=2, a=2, b=1, sigma2=sigma2)
    problem = sc.simulate(120, 50, design="orthogonal", prior=prior, intercept=sigma2 is None, random_seed=0)
    result = sc.validate(replace(problem, X=problem.X + problem.intercept), random_seed=0, progressbar=False)
    assert "Appendix A" in result.exact.method
    result.assert_agrees()
