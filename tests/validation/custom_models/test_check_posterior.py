"""`check_posterior`. Each correct claim has a false-failure rate of 0.5%, and each wrong one has a large error."""

import math
import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import slabcheck as sc
from benchmarks.claims import CLAIM_FAMILIES, CLAIM_FORMS, MIXTURES

SHAPE = (4, 1000)
NORMAL = np.random.default_rng(1).normal(size=(*SHAPE, 2))
DRAWS = {"x": NORMAL, "positive": np.abs(np.random.default_rng(2).normal(size=SHAPE))}


@pytest.mark.parametrize("form", CLAIM_FORMS)
@pytest.mark.parametrize("name", CLAIM_FAMILIES)
def test_wrong_claim_disagrees(name, form):
    family = CLAIM_FAMILIES[name]
    assert family.check_claim(form, family.error, 0, np.random.default_rng(1)).verdict == "disagree"


@pytest.mark.slow
def test_correct_claims_agree():
    # At 0.5% for disagree and 5% for anything but agree, 18 runs exceed each limit with probability below 0.3%.
    rng = np.random.default_rng(1)
    verdicts = [
        family.check_claim(form, 0, 0.6, rng).verdict for family in CLAIM_FAMILIES.values() for form in CLAIM_FORMS
    ]
    assert verdicts.count("disagree") <= 2
    assert verdicts.count("agree") >= 14


@pytest.mark.parametrize("form", CLAIM_FORMS)
@pytest.mark.parametrize("name", list(MIXTURES)[:4])
@pytest.mark.slow
def test_true_shift_of_wrong_mode_weights_is_below_the_stated_shift(name, form):
    # One error is far below each stated shift, and the other far above it: the false-failure rate is under 0.1%.
    mixture, rng = MIXTURES[name], np.random.default_rng(1)
    for error in (0.05, 4.4):
        result = mixture.build_family().check_claim(form, error, 0, rng)
        assert result.verdict != "agree" or mixture.compute_true_shift(error) <= result.judgement.detectable["shift"]


def test_unconnected_modes_are_inconclusive_and_state_no_shift():
    family = MIXTURES["a joint spike and slab in four dimensions"].build_family()
    result = family.check_claim("log_density", 0, 0, np.random.default_rng(1))
    assert (result.verdict, result.judgement.detectable) == ("inconclusive", {})
    assert "weights of separated modes" in result.reason
    assert not any("95%" in note for note in result.judgement.notes)


@pytest.mark.parametrize(("alpha", "expected"), [(0.1, "agree"), (0.9, "disagree")])
def test_spike_and_slab_regression_with_gamma_summed_out(alpha, expected):
    rng, tau = np.random.default_rng(1), np.array([[1e-4], [1]])
    X = rng.normal(size=(40, 4))
    y = X @ [1, 0.35, 0.2, 0] + rng.normal(size=40)
    prior = sc.Prior(tau0=1e-4, tau1=1, alpha=0.1, sigma2=1)
    exact = sc.exact_posterior(sc.Problem(X, y, prior, intercept=False, standardize=False))

    def log_density(beta):
        components = np.log([[1 - alpha], [alpha]]) - np.log(tau) - (beta / tau) ** 2 / 2
        return np.logaddexp(*components).sum() - np.sum((y - X @ beta) ** 2) / 2

    draws = {"beta": exact.sample(1000, random_seed=1)["beta"]}
    assert sc.check_posterior(draws, log_density=log_density).verdict == expected


def test_normal_inverse_gamma_claimed_as_independent_disagrees():
    def log_density(mu, v):  # the product of the correct marginals, t(6) and InverseGamma(3, 3)
        return -3.5 * math.log1p(mu**2 / 6) - 4 * math.log(v) - 3 / v

    result = sc.check_posterior(CLAIM_FAMILIES["normal-inverse-gamma"].transform(NORMAL), log_density=log_density)
    assert result.verdict == "disagree"
    assert result.checks().index[0] == "flow of the spread of mu given v"


def test_rounded_draws_agree_with_a_correct_marginal():
    draws = {"x": np.round(NORMAL[..., 0] * 3e-4, 4)}
    sc.check_posterior(draws, marginals={"x": stats.norm(0, 3e-4)}).assert_agrees()


def test_draws_outside_a_truncated_marginal_disagree():
    assert sc.check_posterior(DRAWS, marginals={"x": stats.truncnorm(-3, 3)}).verdict == "disagree"


@pytest.mark.parametrize("form", CLAIM_FORMS)
@pytest.mark.parametrize(("log_odds", "expected"), [(12, "agree"), (7, "agree"), (-12, "disagree")])
def test_near_certain_indicator_is_tested(form, log_odds, expected):
    draws = {"x": NORMAL[..., 0], "g": np.ones(SHAPE)}
    claims = {
        "marginals": {"x": stats.norm(), "g": stats.bernoulli(expit(log_odds))},
        "log_density": lambda x, g: g * log_odds - x**2 / 2 if g in (0, 1) else -np.inf,
    }
    assert sc.check_posterior(draws, **{form: claims[form]}).verdict == expected


def test_near_certain_indicator_is_excluded_from_the_stated_shift_and_hides_no_error():
    draws = {"x": NORMAL[..., 0], "g": np.ones(SHAPE)}

    def check_density(mean, log_odds):
        return sc.check_posterior(draws, log_density=lambda x, g: -log_odds * abs(g - 1) - (x - mean) ** 2 / 2)

    assert "The detectable shift excludes g" in " ".join(check_density(0, 12).judgement.notes)
    assert check_density(0.5, 12).verdict == "disagree"
    assert check_density(0, 2).verdict == "disagree"
    marginals = {"x": stats.norm(0.5), "g": stats.bernoulli(expit(12))}
    assert sc.check_posterior(draws, marginals=marginals).verdict == "disagree"


def test_indicator_that_is_constant_at_different_values_does_not_agree():
    draws = {"x": NORMAL[..., 0], "g": np.broadcast_to([[0], [1], [0], [1]], SHAPE)}
    result = sc.check_posterior(draws, log_density=lambda x, g: -(x**2) / 2 if g in (0, 1) else -np.inf)
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("build_claim", "source"),
    [
        (lambda e: stats.Normal(mu=[0, 3 + e], sigma=2), stats.norm([0, 3], 2)),
        (lambda e: [stats.Normal(), 2 * stats.Normal() + e], stats.norm(0, [1, 2])),
        (lambda e: stats.make_distribution(stats.gamma)(a=3 + e), stats.gamma(3)),
        (lambda e: stats.Binomial(n=[3, 6], p=0.2 + e / 5), stats.binom([3, 6], 0.2)),
        (lambda e: stats.make_distribution(stats.poisson)(mu=2 + e), stats.poisson(2)),
    ],
    ids=["array parameters", "list", "make_distribution", "discrete", "discrete make_distribution"],
)
def test_new_style_distribution_is_a_claim(build_claim, source):
    draws = {"x": source.rvs((*SHAPE, 2), random_state=1)}
    result = sc.check_posterior(draws, marginals={"x": build_claim(0)})
    result.assert_agrees()
    assert result.summary()["exact_var"].to_numpy() == pytest.approx(np.broadcast_to(source.var(), 2))
    levels = np.array([0.5, 1.5, 2])
    assert result.marginals["x[1]"].cdf(levels) == pytest.approx(source.cdf(levels[:, None])[:, -1])
    assert sc.check_posterior(draws, marginals={"x": build_claim(1)}).verdict == "disagree"


@pytest.mark.parametrize(
    "build_claim",
    [
        lambda e: stats.multivariate_normal([0, 1], [[1, e / 2], [e / 2, 1]]),
        lambda e: stats.dirichlet([2, 3, 4 + 2 * e]),
        lambda e: stats.multinomial(10, [0.2 + e / 10, 0.3, 0.5 - e / 10]),
    ],
    ids=["normal", "dirichlet", "multinomial"],
)
def test_frozen_multivariate_distribution_is_a_claim(build_claim):
    values = build_claim(0).rvs(2000, random_state=1)
    draws = {"x": values.reshape(4, 500, *values.shape[1:])}
    sc.check_posterior(draws, marginals={"x": build_claim(0)}).assert_agrees()
    assert sc.check_posterior(draws, marginals={"x": build_claim(1)}).verdict == "disagree"


def test_correct_log_density_does_not_hide_a_wrong_multivariate_claim():
    marginals = {"x": stats.multivariate_normal([0, 0.5])}
    result = sc.check_posterior(DRAWS, marginals=marginals, log_density=lambda x: -x @ x / 2)
    assert result.verdict == "disagree"
    assert "under the claimed distribution of x" in result.reason


def test_correct_marginals_do_not_hide_a_wrong_dependence():
    def log_density(x):
        return -(x @ x - 0.6 * x[0] * x[1]) / (2 * 0.91)

    result = sc.check_posterior(DRAWS, marginals={"x": stats.norm()}, log_density=log_density)
    assert result.verdict == "disagree"
    assert "dependence of x[0] and x[1]" in result.checks().index[0]


def test_one_wrong_element_of_a_long_vector_is_detected():
    draws = {"z": np.random.default_rng(1).normal(size=(4, 500, 30))}
    result = sc.check_posterior(draws, log_density=lambda z: z[7] - z @ z / 2)
    assert result.verdict == "disagree"
    assert "location of z[7]" in result.reason


@pytest.mark.parametrize(
    "claim", [{"marginals": {"x": stats.norm()}}, {"log_density": lambda x: -x @ x / 2}], ids=CLAIM_FORMS
)
def test_result_round_trips_through_a_report(tmp_path, claim):
    result = sc.check_posterior(DRAWS, **claim)
    assert str(sc.load_result(sc.write_report(result, tmp_path).parent)) == str(result)


def test_unclaimed_variables_are_listed():
    result = sc.check_posterior(DRAWS, marginals={"x[1]": stats.norm()})
    assert result.verdict == "agree"
    assert "No claim was made about positive and x[0]." in result.judgement.notes


def test_missing_support_constraint_is_reported():
    result = sc.check_posterior(DRAWS, log_density=lambda positive: -(positive**2) / 2)
    assert result.verdict == "disagree"
    assert "values of positive outside the range" in result.reason


@pytest.mark.parametrize("value", [0, -np.inf, np.inf, np.nan])
def test_constant_log_density_never_agrees(value):
    assert sc.check_posterior(DRAWS, log_density=lambda x: value).verdict != "agree"


def test_log_density_that_rejects_every_proposal_is_inconclusive():
    visited = set(DRAWS["positive"].flat)
    result = sc.check_posterior(DRAWS, log_density=lambda positive: 0 if positive in visited else -np.inf)
    assert result.verdict == "inconclusive"


def test_chains_that_differ_are_inconclusive():
    draws = {"x": NORMAL[..., 0] + np.array([[0], [0], [0], [1]])}
    assert sc.check_posterior(draws, marginals={"x": stats.norm()}).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({}, "no claim"),
        ({"marginals": stats.norm()}, "no claim"),
        ({"marginals": {"positiv": stats.norm()}}, "Did you mean 'positive'"),
        ({"marginals": {"x[2]": stats.norm()}}, "no element"),
        ({"marginals": {"x": stats.norm([0, 0, 0])}}, r"x has shape \(2,\)"),
        ({"marginals": {"x": stats.norm(), "x[0]": stats.norm()}}, "two claims"),
        ({"marginals": {"x": stats.multivariate_normal([0, 0, 0])}}, r"has shape \(3,\)"),
        ({"marginals": {"x": stats.Normal(mu=[0, 0, 0], sigma=1)}}, r"x has shape \(2,\)"),
        ({"marginals": {"x": stats.Normal(mu=0, sigma=-1)}}, "undefined quartiles"),
        ({"marginals": {"x": stats.Normal}}, "with its parameters"),
        ({"marginals": {"x": pm.Normal}}, "must be a SciPy distribution"),
        ({"marginals": {"x": stats.norm(0, -1)}}, "undefined quartiles"),
        ({"marginals": {"x": stats.norm()}, "draws": 100}, "Remove draws"),
        ({"log_density": lambda z: 0}, "no variable 'z'"),
        ({"log_density": lambda x: -(x**2)}, "must return one number"),
        ({"log_density": lambda x: math.log(x[0])}, r"(?s)check_posterior.py\", line.*math domain error"),
    ],
)
def test_invalid_claim_raises_input_error(claim, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check_posterior(DRAWS, **claim)


@pytest.mark.slow
def test_poisson_gamma_example():
    namespace = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "poisson_gamma.py"))
    assert (namespace["correct"].verdict, namespace["wrong"].verdict) == ("agree", "disagree")
    assert namespace["correct"].judgement.density.worst_error < 1e-9


@pytest.fixture
def check_with_draws(monkeypatch):
    """Check a claim about a model on given draws, without compiling a sampler."""

    def check_claim(model, draws, **claim):
        monkeypatch.setattr("mcmc_models.any_model.sample_model", lambda *_, **__: draws)
        return sc.check_posterior(model, **claim)

    return check_claim


def test_model_density_detects_a_small_error_and_the_prior_supplies_the_support(check_with_draws):
    with pm.Model() as model:
        w = pm.Dirichlet("w", [2, 3, 4])
        pm.Bernoulli("k", w[0])
        pm.HalfNormal("scale")
    rng = np.random.default_rng(1)
    w = rng.dirichlet([2, 3, 4], (4, 400))
    draws = {"w": w, "k": rng.random((4, 400)) < w[..., 0], "scale": DRAWS["positive"][:, :400]}

    def build_claim(precision):
        return lambda w, k, scale: (
            np.log(w) @ [1, 2, 3] + k * np.log(w[0]) + (1 - k) * np.log1p(-w[0]) - precision * scale**2 / 2
        )

    check_with_draws(model, draws, log_density=build_claim(1)).assert_agrees()
    perturbed = check_with_draws(model, draws, log_density=build_claim(1.001))
    assert (perturbed.verdict, perturbed.judgement.density.passed) == ("disagree", False)


def test_wrong_marginal_is_not_attributed_to_the_sampler_by_a_correct_log_density(check_with_draws):
    with pm.Model() as model:
        pm.Normal("x")
    claims = {"marginals": {"x": stats.norm(1)}, "log_density": lambda x: -(x**2) / 2}
    result = check_with_draws(model, {"x": NORMAL[:, :200, 0]}, **claims)
    assert (result.verdict, result.judgement.density.passed) == ("disagree", True)
    assert "so the sampler" not in " ".join(result.judgement.notes)


def test_data_dependent_support_must_be_claimed(check_with_draws):
    with pm.Model() as model:
        pm.Uniform("y", 0, pm.Pareto("upper", 2, 1), observed=[3, 1, 2])
    draws = {"upper": stats.pareto(5, scale=3).rvs((4, 400), random_state=1)}
    assert check_with_draws(model, draws, log_density=lambda upper: -6 * np.log(upper)).verdict == "disagree"
    check_with_draws(
        model, draws, log_density=lambda upper: -6 * np.log(upper) if upper > 3 else -np.inf
    ).assert_agrees()


@pytest.mark.slow
def test_model_with_a_discrete_variable_is_sampled_and_tested():
    with pm.Model() as model:
        k = pm.Categorical("k", [0.2, 0.3, 0.5])
        pm.Deterministic("twice", 2 * k)
        pm.Poisson("y", k + 1, observed=1)
    weights = np.array([0.2, 0.3, 0.5]) * stats.poisson([1, 2, 3]).pmf(1)
    distribution = stats.rv_discrete(values=([0, 2, 4], weights / weights.sum()))
    options = {"log_density": lambda k: np.log(weights[k]), "random_seed": 1, "tune": 100}
    result = sc.check_posterior(model, marginals={"twice": distribution}, **options)
    result.assert_agrees()
    assert sc.check_posterior(result.draws, marginals={"k": stats.randint(0, 3)}).verdict == "disagree"


def test_float32_model_passes_density_check_only_for_correct_claim():
    import pymc as pm
    import pytensor

    y = np.random.default_rng(0).normal(3, 1, 200)

    def build_claim(mean):
        return lambda mu: -100 * (mu - mean) ** 2

    with pytensor.config.change_flags(floatX="float32"):
        with pm.Model() as model:
            pm.Normal("y", pm.Flat("mu"), 1, observed=y)
        options = {"draws": 20, "tune": 20, "chains": 1, "random_seed": 0}
        checks = [
            sc.check_posterior(model, log_density=build_claim(mean), **options).judgement.density
            for mean in (y.mean(), y.mean() + 0.002)
        ]
    assert [check.passed for check in checks] == [True, False]


@pytest.mark.parametrize(("power", "expected"), [(0, ()), (0.01, ("rate",))])
def test_density_check_without_sampling(monkeypatch, power, expected):
    """The claim is finite at a negative delay, which is outside the support of the prior."""
    monkeypatch.delattr(pm, "sample")
    with pm.Model() as model:
        pm.Poisson("count", pm.Gamma("rate", 2, 1), observed=[3, 5])
        pm.Normal("y", pm.Exponential("delay", 1), observed=0.5)

    def log_density(rate, delay):
        return (9 + power) * np.log(rate) - 3 * rate - delay - (delay - 0.5) ** 2 / 2

    result = sc.check_posterior(model, log_density=log_density, sample=False, random_seed=0)
    assert (result.failed, bool(result)) == (expected, not expected), result.reason
    with pytest.raises(sc.InputError, match="Add delay"):
        sc.check_posterior(model, log_density=lambda rate: -rate, sample=False)
