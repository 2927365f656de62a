"""Unusual models and formulas, errors that could hide, and invalid input."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit

import slabcheck as sc
from benchmarks.textbook import normal, ssvs


def check(model, **conditionals):
    return sc.check_conditionals(model, conditionals, random_seed=1)


def get_mu_conditional(sigma2, y):
    return stats.Normal(mu=y.sum() / 6, sigma=np.sqrt(sigma2 / 6))


def test_the_failing_call_reproduces_the_claimed_parameters():
    def get_wrong_conditional(sigma2, y):
        return stats.norm(y.sum() / 6 + 1, np.sqrt(sigma2 / 5))

    result = check(normal.model, mu=get_wrong_conditional)
    example = result["mu"].example
    returned, correct = get_wrong_conditional(**example.arguments), get_mu_conditional(**example.arguments)
    np.testing.assert_allclose(list(example.claimed.values()), [returned.mean(), returned.std()], atol=1e-9)
    np.testing.assert_allclose(list(example.implied.values()), [correct.mu, correct.sigma], atol=1e-9)
    assert result.summary().loc["mu", "status"] == "failed"
    with pytest.raises(AssertionError, match=r"formula for mu is wrong.*Not given, and so not checked: sigma2"):
        result.assert_agrees()


def test_a_seed_reproduces_the_result():
    first = sc.check_conditionals(normal.model, {"mu": get_mu_conditional})
    second = sc.check_conditionals(normal.model, {"mu": get_mu_conditional}, **first.run)
    assert first["mu"].errors == second["mu"].errors


def test_a_cached_model_follows_new_data_and_new_terms():
    with pm.Model() as model:
        x = pm.Normal("x", pm.Data("m", 1.0))
        assert check(model, x=lambda: stats.Normal(mu=1))
        pm.set_data({"m": 2.0})
        assert check(model, x=lambda: stats.Normal(mu=1)).failed == ("x",)
        pm.Potential("tilt", -x)
        assert check(model, x=lambda: stats.Normal(mu=1))


def test_independent_marginals_of_a_correlated_block_disagree():
    def get_marginals(gamma, sigma2, X, y, tau):
        joint = ssvs.get_beta_conditional(gamma, sigma2, X, y, tau)
        return stats.Normal(mu=joint.mean, sigma=np.sqrt(np.diag(joint.cov)))

    assert "The elements of beta are not independent" in check(ssvs.model, beta=get_marginals).reason


def test_an_error_at_one_index_of_many_is_found():
    with pm.Model() as model:
        pm.Normal("x", 1, 2, shape=150)
    result = check(model, x=lambda index: stats.Normal(mu=1, sigma=2.002 if index == 97 else 2))
    assert "It is wrong only for x[97]." in result.reason


@pytest.mark.parametrize(
    "formula",
    [
        lambda: stats.truncnorm(-5, 5),
        lambda x: -(x**2) / 2 if x > 0 else -np.inf,
        lambda x: -(x**2) / 2 + 0.01 * (abs(x) > 3),
        lambda: stats.t(1e4),
        lambda: stats.norm(0, -1),
        lambda: stats.poisson(1),
        lambda x: stats.norm(x, 1),
        lambda x: 0 * x,
    ],
)
def test_near_misses_of_a_normal_distribution_disagree(formula, standard_normal):
    assert check(standard_normal, x=formula).failed == ("x",)


@pytest.fixture(scope="module")
def standard_normal():
    with pm.Model() as model:
        pm.Normal("x")
    return model


def test_an_error_at_one_value_of_a_discrete_variable_is_found():
    with pm.Model() as model:
        pm.Normal("x", pm.DiscreteUniform("k", 0, 99))
    assert check(model, x=lambda k: stats.Normal(mu=k + 0.01 * (k == 71))).failed == ("x",)


def test_a_missed_mode_disagrees():
    with pm.Model() as model:
        pm.NormalMixture("x", [0.5, 0.5], [-50, 50], initval=50)
    assert check(model, x=lambda: stats.Normal(mu=50)).failed == ("x",)


def test_an_ordering_constraint_is_part_of_the_model():
    with pm.Model() as model:
        pm.Normal("x", shape=2, transform=pm.distributions.transforms.ordered, initval=[-1, 1])
    assert check(model, x=lambda index, x: stats.truncnorm(*[(-np.inf, x[1]), (x[0], np.inf)][index]))
    assert "support is too wide" in check(model, x=lambda index: stats.Normal()).reason


def test_index_selects_a_row_or_an_element_of_a_matrix():
    alpha = np.array([[1.0, 2, 3], [0.5, 4, 2]])
    with pm.Model() as model:
        pm.Dirichlet("w", alpha)
        pm.Normal("x", alpha)
    assert check(model, w=lambda index: stats.dirichlet(alpha[index]), x=lambda index: stats.Normal(mu=alpha[index]))
    assert check(model, w=lambda: [stats.dirichlet(row) for row in alpha])
    assert check(model, w=lambda index: stats.dirichlet(alpha[0])).failed == ("w",)


def test_constants_that_pytensor_computes_in_float32_agree():
    with pm.Model() as model:
        pm.Gamma("g", 7, 3)
        pm.Normal("x", 0, tau=3)
        pm.Exponential("e", 3)
    scale = 1 / 3
    assert check(
        model,
        g=lambda: stats.gamma(7, scale=scale),
        x=lambda: stats.norm(0, scale**0.5),
        e=lambda: stats.expon(scale=scale),
    )


def test_a_log_density_that_saturates_agrees_but_an_error_in_it_does_not():
    X = np.random.default_rng(0).normal(size=(30, 2)) * 4
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 10, shape=2)
        pm.Bernoulli("y", pm.math.invprobit(X @ beta), observed=X[:, 0] + X[::-1, 1] > 0)
        pm.Bernoulli("v", logit_p=X @ beta, observed=X[:, 0] > 0)

    def compute_log_density(beta, y, v, prior_variance=100):
        p = expit(X @ beta)
        logit = np.log(np.where(v, p, 1 - p)).sum()
        return stats.norm.logcdf((2 * y - 1) * (X @ beta)).sum() + logit - beta @ beta / (2 * prior_variance)

    check(model, beta=compute_log_density).assert_agrees()
    assert check(model, beta=lambda beta, y, v: compute_log_density(beta, y, v, 10)).failed == ("beta",)


def test_an_unbounded_discrete_variable_and_imputed_data():
    with pm.Model() as model:
        count = pm.Poisson("count", 20)
        pm.Binomial("caught", count, 0.3, observed=7)
        with pytest.warns(pm.exceptions.ImputationWarning):
            pm.Normal("y", pm.Normal("mu"), observed=[1.0, np.nan, 2.0])
    assert check(model, count=lambda caught: stats.poisson(14, loc=caught), y_unobserved=lambda mu: stats.norm(mu))
    assert check(model, count=lambda caught: stats.poisson(14 + caught)).failed == ("count",)


def test_a_formula_that_always_underflows_is_inconclusive(standard_normal):
    result = check(standard_normal, x=lambda: stats.norm(np.exp(-800.0) / np.exp(-800.0) - 1))
    assert (result.verdict, result.failed) == ("inconclusive", ())


def test_an_error_that_rounding_could_hide_does_not_agree():
    with pm.Model() as model:
        pm.Normal("x", 1e15, 1)
    assert not check(model, x=lambda: stats.Normal(mu=1e15, sigma=1.01))


def raise_error(sigma2):
    return {}["missing"]


@pytest.mark.parametrize(
    ("conditionals", "message"),
    [
        ({"mu": raise_error}, r"(?s)conditionals\['mu'\] raised an exception.*line \d+, in raise_error.*KeyError"),
        ({"mu": lambda sigma: stats.norm()}, "no value 'sigma'. Did you mean 'sigma2'"),
        ({"mu": lambda index: stats.norm()}, "no value 'index'"),
        ({"mu": lambda y: stats.norm(y)}, r"distribution of shape \(5,\), but the shape must be \(\)"),
        ({"mu": lambda: stats.multivariate_normal([0, 0])}, r"distribution of shape \(2,\)"),
        ({"mu": lambda mu, y: -((y - mu) ** 2)}, "Sum the log densities"),
        ({"mu": lambda sigma2: 0.5}, "must return a SciPy distribution"),
        ({"mu": lambda mu: None}, "returned None"),
        ({"mu": stats.norm(0, 1)}, "must be a function"),
        ({"y": lambda: stats.norm()}, "no free variable 'y'"),
        ({}, "must map the names of variables to functions"),
    ],
)
def test_invalid_formulas_raise(conditionals, message):
    with pytest.raises(sc.InputError, match=message):
        sc.check_conditionals(normal.model, conditionals)


@pytest.mark.parametrize(
    ("add_variables", "message"),
    [
        (lambda x: pm.CustomDist("y", x, random=lambda x, rng, size: rng.normal(x), observed=1.0), "no log density"),
        (lambda x: pm.Normal("z", shape=2000), "2,001 unknowns"),
        (lambda x: pm.HalfNormal("y", observed=-1.0), "log density of y is not finite"),
    ],
)
def test_invalid_models_raise(add_variables, message):
    with pm.Model() as model:
        add_variables(pm.Normal("x"))
    with pytest.raises(sc.InputError, match=message):
        check(model, x=lambda: stats.norm())
