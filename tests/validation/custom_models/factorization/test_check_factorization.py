"""Attribution among factors, normalisation, the log evidence, and draws."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import betaln

import slabcheck as sc
from benchmarks.textbook import changepoint, normal, shared_q

EVIDENCE = stats.multivariate_t(np.zeros(5), (np.eye(5) + 1) / 2, df=4).logpdf(normal.data)
SIGMA2 = stats.invgamma(4.5, scale=6.75)


def check(**options):
    factors = {name: options.pop(name, function) for name, function in normal.factors.items()}
    return sc.check_factorization(normal.model, factors, random_seed=1, **options)


def draw_posterior(mu_scale=1.0):
    rng = np.random.default_rng(3)
    sigma2 = SIGMA2.rvs((4, 500), random_state=rng)
    return {"sigma2": sigma2, "mu": rng.normal(0, mu_scale * np.sqrt(sigma2 / 6))}


def test_the_log_evidence_is_computed_and_checked():
    assert check().log_evidence == pytest.approx(EVIDENCE, abs=1e-9)
    assert check(log_evidence=EVIDENCE + 1e-4).failed == ("log_evidence",)


def test_an_unnormalised_scalar_first_factor_is_integrated():
    result = check(sigma2=lambda sigma2: -5.5 * np.log(sigma2) - 6.75 / sigma2, log_evidence=EVIDENCE)
    result.assert_agrees()
    assert result.log_evidence == pytest.approx(EVIDENCE, abs=1e-6)


def test_a_claimed_evidence_that_cannot_be_computed_is_inconclusive():
    with pm.Model() as model:
        pm.Laplace("x", 0, 1, shape=2)
    result = sc.check_factorization(model, {"x": lambda x: -np.abs(x).sum()}, log_evidence=0.0, random_seed=1)
    assert (result.verdict, result["x"].status) == ("inconclusive", "passed")


def test_earlier_factors_are_not_judged_after_a_failure():
    result = check(mu=lambda sigma2: stats.norm(0, sigma2), log_evidence=EVIDENCE)
    assert result.summary()["status"].tolist() == ["not judged", "failed", "not judged"]
    assert result.notes == ("Not judged until the factor of mu holds: sigma2 and log_evidence.",)


def test_an_omitted_constant_cannot_cancel_an_error_in_an_earlier_factor():
    result = check(sigma2=lambda: stats.invgamma(5, scale=6.75), mu=lambda mu, sigma2: -3 * mu**2 / sigma2)
    assert result.failed == ("mu",)
    assert "Only the first factor may be unnormalised" in result.reason


def test_a_factor_may_use_data_without_taking_it():
    result = check(mu=lambda sigma2, m0, k0: normal.get_mu_factor(sigma2, normal.data, m0, k0))
    result.assert_agrees()
    assert "model's own values of y." in result.notes[0]


@pytest.mark.parametrize("first", [lambda gamma: 0.0, lambda: stats.bernoulli(0.5)])
def test_a_later_factor_that_is_wrong_in_one_of_256_models_is_named(first):
    """Only the first factor visits that model, where the draws of the wrong factor resemble rounding noise."""
    rare = [0, 1, 1, 0, 1, 0, 0, 1]
    with pm.Model() as model:
        pm.Normal("x", pm.Bernoulli("gamma", 0.5, shape=8).sum())
    factors = {"gamma": first, "x": lambda gamma: stats.Normal(mu=gamma.sum() + (gamma.tolist() == rare))}
    assert sc.check_factorization(model, factors, random_seed=1).failed == ("x",)


@pytest.mark.slow
def test_draws_are_judged_against_the_factors(tmp_path):
    """The correct draws fail with a probability of at most 0.005."""
    result = check(draws=draw_posterior())
    result.assert_agrees()
    assert result.comparison.summary().loc["sigma2", "exact_mean"] == pytest.approx(SIGMA2.mean(), rel=0.05)
    assert "sampled mean" in sc.write_report(result, tmp_path).read_text()
    assert repr(sc.load_result(tmp_path)) == repr(result)
    assert (tmp_path / "draws.nc").exists()

    wrong = check(draws=draw_posterior(mu_scale=1.3))
    assert (wrong.verdict, wrong.failed) == ("disagree", ())
    assert "the sampler is at fault" in wrong.notes[0]


@pytest.mark.slow
def test_the_appendix_agrees_with_the_built_in_model_and_with_exact_draws():
    """The draws fail with a probability of at most 0.005."""
    problem = sc.Problem(
        shared_q.design, shared_q.response, sc.Prior(tau0=0.05, tau1=3, a=2, b=1, s=2), intercept=False
    )
    data = {"X": problem.X, "y": problem.y, "tau": np.array([0.05, 3])}
    factors = {
        "gamma": lambda gamma: (
            shared_q.compute_log_weight(gamma, a=2, b=1, **data) - betaln(2 + gamma.sum(), 6 - gamma.sum())
        ),
        "sigma2": lambda gamma: shared_q.get_sigma2_factor(gamma, a=2, b=1, **data),
        "beta": lambda gamma, sigma2: shared_q.get_beta_factor(gamma, sigma2, **data),
        "q": lambda gamma: stats.beta(1 + gamma, 2 - gamma),
    }
    draws = sc.exact_posterior(problem).sample(500, random_seed=1)
    sc.check_factorization(sc.build_model(problem), factors, draws=draws, random_seed=1).assert_agrees()


def test_draws_of_the_correct_marginals_but_no_dependence_disagree():
    draws = draw_posterior()
    assert check(draws=draws | {"mu": draws["mu"][:, ::-1]}).verdict == "disagree"


@pytest.mark.slow
def test_factors_that_cannot_be_sampled_are_tested_as_a_log_density():
    """The correct draws fail with a probability of at most 0.005."""
    with pm.Model() as model:
        pm.Laplace("x", 0, 1, shape=2)
    x, factors = np.random.default_rng(0).laplace(size=(4, 300, 2)), {"x": lambda x: -np.abs(x).sum()}
    sc.check_factorization(model, factors, draws={"x": x}, random_seed=1).assert_agrees()
    assert sc.check_factorization(model, factors, draws={"x": 2 * x}, random_seed=1).verdict == "disagree"


@pytest.mark.slow
def test_the_model_is_sampled_on_request():
    """It disagrees with a probability of at most 0.005."""
    options = {"draws": 500, "tune": 300, "random_seed": 1, "progressbar": False}
    result = sc.check_factorization(changepoint.model, changepoint.factors, **options)
    assert result.verdict != "disagree"
    assert (result.comparison.judgement.draws, result.run["random_seed"]) == (500, 1)


def test_the_page_shows_the_implied_parameter_and_the_failing_call(tmp_path):
    result = check(sigma2=lambda y, a, b: stats.invgamma(a + 3, scale=b + y @ y / 2 - y.sum() ** 2 / 12))
    page = sc.write_report(result, tmp_path).read_text()
    assert "The shape of sigma2 is 5, and the model implies 4.5." in page
    assert "y=np.array([-2.0, -1.0, 0.0, 0.5, 2.5])" in repr(sc.load_result(tmp_path))


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ({"mu": normal.get_mu_factor}, {}, "no factor for sigma2"),
        (dict(reversed(normal.factors.items())), {}, r"factors\['mu'\] takes sigma2"),
        (normal.factors, {"log_evidence": "1"}, "finite number or a function"),
        (normal.factors, {"log_evidence": lambda mu: mu}, "takes the free variable mu"),
        (normal.factors, {"tune": 10}, "only with draws= or mcmc=True"),
        (normal.factors, {"draws": {"x": np.ones((2, 20))}}, "none of the model's variables"),
        (normal.factors, {"draws": {"mu": np.ones((2, 20, 2))}}, r"draws of mu have shape \(2,\)"),
    ],
)
def test_invalid_input_raises(factors, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check_factorization(normal.model, factors, **options)
