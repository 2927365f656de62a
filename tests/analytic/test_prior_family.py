"""Random combinations of priors, weights, forced terms and groups: every result against the reference loop."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from scipy.special import logsumexp

import slabcheck as sc
from analytic import posterior as entry_point
from analytic.component import Component
from analytic.enumeration import posterior as enumeration
from analytic.reference import ReferenceMixture

FALSE_FAILURE_RATE = 1e-4
LEVELS = np.array([0.025, 0.5, 0.975])


def generate_problem(seed, group_count=None, *, independent=False, orthogonal=False):
    """With `independent` there are no groups and no prior on size. With `group_count`, no term is forced."""
    rng = np.random.default_rng(seed)

    def choose(*options):
        return options[rng.integers(len(options))]

    alpha = np.full(group_count, 0.5) if group_count else rng.choice([0.5, 0.5, 0.5, 0, 1], rng.integers(1, 8))
    sizes = np.ones(len(alpha), dtype=int) if independent else rng.integers(choose(1, 3), size=len(alpha)) + 1
    groups, f = rng.permutation(np.repeat(np.arange(len(alpha)), sizes)), np.count_nonzero(alpha == 0.5)
    p, n, intercept = len(groups), len(groups) + 20, choose(False, True)
    weights = choose(None, rng.uniform(0.2, 5, n))
    X = rng.normal(size=(n, p)) + choose(0, 2) * rng.normal(size=(n, 1))
    if orthogonal:
        root_weights = np.ones((n, 1)) if weights is None else np.sqrt(weights)[:, None]
        X = np.linalg.qr(np.hstack([root_weights, X]))[0][:, 1:] / root_weights * 5
    y = X @ (rng.normal(size=p) * rng.integers(2, size=p)) * choose(0.3, 1, 30) + rng.normal(size=n) + 1
    spikes, slabs = rng.choice([0, 1e-6, 0.1], len(alpha))[groups], rng.uniform(0.5, 9, len(alpha))[groups]
    size_prior = rng.random(f + 1) * (rng.random(f + 1) < 0.6)
    size_prior[rng.integers(f + 1)] += 0.1
    model_priors = (
        {"alpha": np.where(alpha == 0.5, rng.random(len(alpha)), alpha)[groups]},
        {"alpha": alpha[groups], "beta_binomial": rng.uniform(0.3, 4, 2)},
        {"alpha": alpha[groups], "size_prior": size_prior},
    )
    prior = sc.Prior(
        **choose({"tau0": 0}, {"tau0": spikes, "tau1": slabs}, {"g": choose("n", 3.0)}),
        **choose(*model_priors[: 1 if independent else 3]),
        **choose({"a": 2, "b": 1}, {"a": 0, "b": 0}, {"sigma2": 0.7}),
    )
    options = {"intercept": intercept, "standardize": choose(False, True), "weights": weights, "groups": groups}
    return sc.Problem(X * (1 if prior.g is None else rng.uniform(0.1, 10, p)), y, prior, **options)


class Reference(ReferenceMixture):
    """The reference loop's models as arrays."""

    def __init__(self, problem):
        super().__init__(problem)
        self.gamma, self.locations, self.scales, self.log_weights = (
            np.array([getattr(component, name) for component in self.components])
            for name in ("gamma", "location", "scales", "log_weight")
        )
        self.distribution = stats.t(self.components[0].degrees_of_freedom)

    def compute_cdf(self, j, points, weights):
        scales, offsets = self.scales[:, j], np.subtract.outer(points, self.locations[:, j])
        return np.where(scales > 0, self.distribution.cdf(offsets / (scales + (scales == 0))), offsets >= 0) @ weights


def assert_moments_equal(actual, expected):
    sd = np.sqrt(expected.var) + (expected.var == 0)
    assert actual.log_evidence == pytest.approx(expected.log_evidence, rel=1e-10)
    np.testing.assert_allclose(actual.inclusion, expected.inclusion, rtol=1e-8, atol=1e-200)
    np.testing.assert_allclose(actual.mean / sd, expected.mean / sd, rtol=0, atol=1e-8)
    np.testing.assert_allclose(actual.cov / np.outer(sd, sd), expected.cov / np.outer(sd, sd), rtol=0, atol=1e-8)


def assert_equals_reference(exact):
    problem, reference = exact.problem, Reference(exact.problem)
    gamma, weights = reference.gamma, reference.weights
    assert_moments_equal(exact, reference)
    np.testing.assert_allclose(exact.pairwise_inclusion, gamma.T * weights @ gamma, atol=1e-9)
    sizes = [len(set(problem.group_indices[model])) for model in gamma]
    expected = np.bincount(sizes, weights, len(problem.group_names) + 1)
    np.testing.assert_allclose(exact.size_distribution, expected, atol=1e-9)
    np.testing.assert_allclose(exact.conditional_mean(gamma), reference.locations, rtol=1e-7, atol=1e-12)

    top, order = exact.top_models(5), np.argsort(-reference.log_weights)[:5]
    log_marginals = np.array([reference.components[index].log_marginal_likelihood for index in order])
    smallest = Component(problem, problem.alpha == 1).log_marginal_likelihood
    assert list(top["size"]) == [sizes[index] for index in order]
    np.testing.assert_allclose(top.probability, weights[order], atol=1e-9)
    np.testing.assert_allclose(top.log_bayes_factor, log_marginals - smallest, rtol=1e-9, atol=1e-8)

    conditional, log_priors = exact.summary(given_inclusion=True), reference.log_weights.copy()
    log_priors -= [component.log_marginal_likelihood for component in reference.components]
    assert logsumexp(log_priors) == pytest.approx(0, abs=1e-8)
    for j, slab in enumerate(gamma.T):
        marginal = exact.marginal(j)
        quantiles = marginal.ppf(LEVELS)
        cdf, atom = reference.compute_cdf(j, quantiles, weights), weights @ (reference.scales[:, j] == 0)
        np.testing.assert_allclose([*marginal.cdf(quantiles), marginal.atom], [*cdf, atom], atol=1e-8)
        assert (cdf - atom * (quantiles == 0) - 1e-8 <= LEVELS).all()
        assert (cdf + 1e-8 >= LEVELS).all()

        expected = np.nan
        if slab.any() and not slab.all():
            odds = [
                logsumexp(values[slab]) - logsumexp(values[~slab]) for values in (reference.log_weights, log_priors)
            ]
            expected = odds[0] - odds[1]
        assert exact.log_inclusion_bayes_factor[j] == pytest.approx(expected, rel=1e-9, abs=1e-8, nan_ok=True)

        row = conditional.iloc[j]
        if not slab.any():
            assert row.drop("inclusion").isna().all()
            continue
        given = np.exp(np.where(slab, reference.log_weights, -np.inf) - logsumexp(reference.log_weights[slab]))
        variances = [component.cov[j, j] for component in reference.components]
        assert row["mean"] == pytest.approx(given @ reference.locations[:, j], abs=1e-8 * row["sd"])
        assert row["sd"] ** 2 == pytest.approx(given @ (variances + (reference.locations[:, j] - row["mean"]) ** 2))
        limits = row[["lower", "median", "upper"]].to_numpy()
        np.testing.assert_allclose(reference.compute_cdf(j, limits, given), LEVELS, atol=1e-8)


@pytest.mark.parametrize("seed", range(60))
def test_enumeration_equals_reference(seed):
    assert_equals_reference(sc.exact_posterior(generate_problem(seed)))


@pytest.mark.parametrize("seed", range(4))
def test_traversal_of_several_levels_equals_reference(seed):
    problem = generate_problem(seed, group_count=10)
    assert_moments_equal(sc.exact_posterior(problem), ReferenceMixture(problem))


@pytest.mark.parametrize("seed", range(20))
def test_orthogonal_closed_form_equals_reference(seed, monkeypatch):
    monkeypatch.setattr(entry_point, "MAX_ALWAYS_ENUMERATED_TERMS", 0)
    exact = sc.exact_posterior(generate_problem(seed, independent=True, orthogonal=True))
    assert exact.method.startswith("Appendix A")
    assert_equals_reference(exact)


@pytest.mark.parametrize("options", [{"groups": [0, *range(16)]}, {"prior": sc.Prior(beta_binomial=(1, 1))}])
def test_orthogonal_columns_with_dependent_indicators_are_enumerated(options):
    columns = linalg.hadamard(32)
    problem = sc.Problem(columns[:, 1:18], columns[:, 1] + columns[:, 20], **options)
    assert sc.exact_posterior(problem).method == "compiled enumeration"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_subtree_weights_equal_dense_weights(seed, monkeypatch):
    """At 17 groups. The dense weights are tabulated model by model, as in the tests against the reference loop."""
    problem = generate_problem(seed, group_count=17)
    exact = sc.exact_posterior(problem)
    monkeypatch.setattr(enumeration, "MAX_DENSE_TERMS", 17)
    dense = sc.exact_posterior(problem)
    np.testing.assert_allclose(exact.log_inclusion_bayes_factor, dense.log_inclusion_bayes_factor, rtol=1e-9, atol=1e-8)
    np.testing.assert_allclose(exact.pairwise_inclusion, dense.pairwise_inclusion, atol=1e-9)
    for terms, probability in exact.top_models(3)[["terms", "probability"]].to_numpy():
        log_weight = Component(problem, np.isin(problem.terms, terms)).log_weight
        assert probability == pytest.approx(np.exp(log_weight - exact.log_evidence), abs=1e-9)
    marginal, expected = (posterior._build_coefficient_marginals(np.array([0]))[0] for posterior in (exact, dense))
    points = expected.ppf(np.linspace(0.01, 0.99, 20))
    assert np.abs(marginal.cdf(points) - expected.cdf(points)).max() <= marginal.cdf_error <= 1e-3
    assert (exact.mean[0], exact.var[0]) == pytest.approx((expected.mean, expected.var), rel=1e-8)


def test_groups_may_have_more_columns_than_the_limit_on_terms():
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(90, 70)), np.minimum(np.arange(70) // 5, 6)
    problem = sc.Problem(X, X[:, 0] + rng.normal(size=90), sc.Prior(g=0.5), groups=groups)
    assert_moments_equal(sc.exact_posterior(problem), ReferenceMixture(problem))


@pytest.mark.parametrize("seed", range(12))
def test_bounds_equal_the_posteriors_at_the_attaining_priors(seed):
    problem = generate_problem(seed, independent=True)
    result = sc.bounds(problem, 0.1, 0.8, progressbar=False)
    for quantity in ("inclusion", "mean", "var"):
        for j in range(problem.p):
            expected = getattr(sc.exact_posterior(result.attaining(j, quantity, "lower")), quantity)[j]
            assert getattr(result, quantity)[j, 0] == pytest.approx(expected, rel=1e-7, abs=1e-100)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"groups": "aab"}, "groups"), ({"prior": sc.Prior(beta_binomial=(1, 1))}, "prior on model size")],
)
def test_bounds_reject_dependent_indicators(options, message):
    options = options | {"groups": list(options.get("groups", "abc"))}
    with pytest.raises(sc.InputError, match=message):
        sc.bounds(sc.Problem(np.vander([1, 2, 3, 5], 3), [1, 0, 2, 4], **options), 0.1, 0.9)


def compute_joint_log_density(problem, draw):
    """log p(y, γ, β, σ², intercept, q) from the hierarchy, for a g-prior with a shared q and Jeffreys' prior."""
    slab, sigma2, q, weights = draw["gamma"] == 1, draw["sigma2"], draw["q"], problem.weights
    columns = ((problem.X - np.average(problem.X, 0, weights)) * np.sqrt(weights)[:, None])[:, slab]
    covariance = problem.prior.g * sigma2 * np.linalg.inv(columns.T @ columns)
    return (
        stats.norm.logpdf(problem.y, draw["intercept"] + problem.X @ draw["beta"], np.sqrt(sigma2 / weights)).sum()
        + stats.multivariate_normal.logpdf(draw["beta"][slab], cov=covariance)
        + stats.bernoulli.logpmf(draw["gamma"][[1, 2, 4]], q).sum()
        + stats.beta.logpdf(q, *problem.prior.beta_binomial)
        - np.log(sigma2)
    )


@pytest.fixture(scope="module")
def combined():
    rng = np.random.default_rng(0)
    X, prior = rng.normal(size=(25, 5)) + 1, sc.Prior(g=9, beta_binomial=(1, 3), alpha=[1, 0.5, 0.5, 0.5, 0.5])
    y, weights = X @ [1, 0.4, 0.4, 0, 0] + rng.normal(size=25), rng.uniform(0.5, 4, 25)
    return sc.exact_posterior(sc.Problem(X, y, prior, intercept=True, weights=weights, groups=list("abccd")))


def test_joint_density_is_evidence_times_posterior_density(combined):
    draws = combined.sample(10, chains=1, random_seed=0)
    assert not combined.has_absolute_evidence
    for index in range(10):
        draw = {name: values[0, index] for name, values in draws.items()}
        expected = compute_joint_log_density(combined.problem, draw)
        assert combined.log_density(**draw) + combined.log_evidence == pytest.approx(expected, abs=1e-9)
    assert combined.log_density([1, 0, 1, 0, 0], [1, 0, 1, 0, 0]) == -np.inf  # part of a group
    assert combined.log_density([1, 0, 0, 0, 0], [1, 1e-9, 0, 0, 0]) == -np.inf  # outside the point mass


def test_draws_follow_the_marginals(combined):
    draws = {name: values[0] for name, values in combined.sample(4000, chains=1, random_seed=0).items()}
    assert ((draws["beta"] == 0) == (draws["gamma"] == 0)).all()
    pairs = [(draws["beta"][:, j], combined.marginal(j)) for j in range(5)]
    pairs += [(draws["q"], combined.q(1)), (draws["sigma2"], combined.sigma2), (draws["intercept"], combined.intercept)]
    uniform = np.random.default_rng(1).random(4000)
    levels = (marginal.cdf(values) - (values == 0) * marginal.atom * uniform for values, marginal in pairs)
    assert min(stats.kstest(values, "uniform").pvalue for values in levels) > FALSE_FAILURE_RATE / len(pairs)


def test_size_prior_has_no_q(combined):
    exact = sc.exact_posterior(combined.problem.with_prior(sc.Prior(size_prior=[1, 1, 0, 0, 0])))
    assert "q" not in exact.sample(1)
    assert len(exact.top_models(10)) == 5
    with pytest.raises(sc.InputError, match="has no q"):
        exact.q(0)


def test_summary_of_one_model_equals_its_t_distribution(combined):
    summary, component = combined.summary(0.9, model=["c"]), Component(combined.problem, [1, 0, 1, 1, 0])
    slab = component.gamma
    expected = stats.t(24, component.location[slab], np.sqrt(np.diag(component.scale_matrix)[slab]))
    columns = [slab[slab], expected.mean(), expected.std(), *map(expected.ppf, (0.05, 0.5, 0.95))]
    np.testing.assert_allclose(summary[slab], np.transpose(columns), rtol=1e-8)
    assert (summary[~slab] == 0).all(axis=None)
    for options, message in (
        ({"model": ["x3"]}, "Add 'x4'"),
        ({"model": "x9"}, "x9"),
        ({"model": [], "given_inclusion": True}, "only one"),
    ):
        with pytest.raises(sc.InputError, match=message):
            combined.summary(**options)


@pytest.mark.parametrize("prior", [sc.Prior(), sc.Prior(g="n")], ids=["default", "g-prior"])
def test_results_for_analysts_equal_reference(prior):
    """The first term's PIP rounds to 1, and the last new response is 1,000 standard deviations from its prediction."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(404, 3)), columns=["a", "b", "c"])
    table["y"] = np.exp(9 * table.a + 0.1 * table.b + rng.normal(size=404))
    problem, new = sc.Problem.from_table(table[:400], formula="log(y) ~ a + b + c", prior=prior), table[400:].copy()
    exact, reference = sc.exact_posterior(problem), Reference(problem)
    assert_equals_reference(exact)
    assert exact.inclusion[0] > 1 - 1e-15
    assert 700 < exact.log_inclusion_bayes_factor[0] < np.inf
    expected = Component(problem, [1, 0, 1])
    np.testing.assert_allclose(exact.summary(model=["a", "c"])["sd"], np.sqrt(np.diag(expected.cov)), rtol=1e-12)

    y, offsets = np.log(new.y.to_numpy()) + np.array([0, 0, 0, 1000]), new[["a", "b", "c"]] - problem.X.mean(axis=0)
    parts = []
    for component in reference.components:
        variance = (
            component.rate / component.shape * (1 + 1 / 400 + np.vecdot(offsets.values @ component.L, offsets.values))
        )
        location = problem.y.mean() + offsets.values @ component.location
        parts.append(component.log_weight + stats.t.logpdf(y, component.degrees_of_freedom, location, variance**0.5))
    expected = logsumexp(parts, axis=0) - reference.log_evidence
    np.testing.assert_allclose(exact.log_predictive_density(new, y), expected, rtol=1e-9)
    new.loc[403, "y"] = np.nan
    np.testing.assert_allclose(exact.log_predictive_density(new), [*expected[:3], np.nan], rtol=1e-9)
    with pytest.raises(sc.InputError, match="one value for each of the 4 rows"):
        exact.log_predictive_density(new, y[:2])


def test_point_mass_has_zero_variance_where_the_slab_has_none():
    problem = sc.Problem([[1, 2], [2, 1]], [1, 3], sc.Prior(tau0=0, alpha=[0.5, 0], a=0, b=0))
    exact = sc.exact_posterior(problem)
    assert exact.var.tolist() == [exact.marginal(0).var, exact.marginal(1).var] == [np.inf, 0]
    np.testing.assert_array_equal(exact.cov, ReferenceMixture(problem).cov)


def test_scaling_the_weights_changes_no_standardized_result(combined):
    problem = replace(combined.problem, prior=sc.Prior(tau0=0.1), standardize=True)
    first, second = (sc.exact_posterior(replace(problem, weights=problem.weights * unit)) for unit in (1, 1e6))
    assert_moments_equal(first, second)
