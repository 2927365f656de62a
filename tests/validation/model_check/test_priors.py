"""check_model under each prior, with models written from the definitions of the priors."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.special import comb

import slabcheck as sc

RNG = np.random.default_rng(1)
X = RNG.normal(size=(25, 4)) @ np.triu(np.ones((4, 4))) * [1, 1e3, 1, 1e-2] + 5
Y = 100 + 3 * X[:, 0] + RNG.normal(size=25)
WEIGHTS = RNG.uniform(0.5, 2, 25)
GRAM = 25 * np.cov(X.T, bias=True)
SCALES = X.std(axis=0)
SIZE_PRIOR = np.array([0.2, 0, 0.5, 0.3, 0])


def build_problem(groups=None, weights=None, **prior):
    return sc.Problem(X, Y, sc.Prior(**prior), intercept=True, standardize=True, groups=groups, weights=weights)


def build_model(add_gamma, add_beta, is_jeffreys=False, weights=1.0):
    with pm.Model() as model:
        if is_jeffreys:
            sigma2 = pm.Deterministic("sigma2", pt.exp(pm.Flat("log_sigma2")))
        else:
            sigma2 = pm.InverseGamma("sigma2", 0.001, 0.001 * Y.var())
        beta = add_beta(add_gamma(), pt.sqrt(sigma2))
        pm.Normal("y", pm.Flat("intercept") + X @ beta, pt.sqrt(sigma2 / weights), observed=Y)
    return model


def add_independent_gamma():
    return pm.Bernoulli("gamma", 0.5, shape=4)


def add_size_prior_gamma(probabilities=SIZE_PRIOR):
    gamma = add_independent_gamma()
    pm.Potential("size", pt.log(pt.as_tensor(probabilities / comb(4, range(5)))[gamma.sum()]))
    return gamma


def add_point_mass(gamma, sigma):
    return pm.Deterministic("beta", gamma * pm.Normal("latent", 0, 5 * sigma / SCALES))


def add_g_prior(gamma, sigma):
    precision = pt.outer(gamma, gamma) * GRAM / (25 * sigma**2) + pt.diag(1 - gamma)
    return pm.Deterministic("beta", gamma * pm.MvNormal("latent", np.zeros(4), tau=precision))


def add_masked_full_g_prior(gamma, sigma):
    return pm.Deterministic("beta", gamma * pm.MvNormal("latent", np.zeros(4), 25 * sigma**2 * np.linalg.inv(GRAM)))


def add_group_prior(gamma, sigma):
    """Terms 0 and 2 form a group, and gamma has one element per group."""
    indices = np.array([0, 1, 0, 2])
    cov = 25 * 5**2 * np.linalg.inv(GRAM * (indices[:, None] == indices))
    latent = pm.MvNormal("latent", np.zeros(4), sigma**2 * cov)
    return pm.Deterministic("beta", gamma[indices if gamma.type.shape == (3,) else [0, 1, 0, 3]] * latent)


def add_mixture(q, sigma):
    components = [pm.Normal.dist(0, tau * sigma / SCALES) for tau in (1e-6, 5)]
    return pm.Mixture("beta", pt.stack([1 - q, q]), components)


def add_size_mixture(_, sigma):
    beta, models = pm.Flat("beta", shape=4), np.array(list(np.ndindex(2, 2, 2, 2)))
    log_priors = pm.logp(pm.Normal.dist(0, sigma * np.where(models, 5, 0.5) / SCALES), beta).sum(axis=1)
    sizes = models.sum(axis=1)
    pm.Potential("mixture", pt.logsumexp(log_priors + pt.log(SIZE_PRIOR[sizes] / comb(4, sizes))))
    return beta


def add_shared_q():
    return pm.Beta("q", 2, 3)


CASES = {
    "point mass, beta-binomial": (
        {"tau0": 0, "beta_binomial": (2, 3)},
        (lambda: pm.Bernoulli("gamma", add_shared_q(), shape=4), add_point_mass),
        (),
    ),
    "g-prior, size prior": ({"g": "n", "size_prior": SIZE_PRIOR}, (add_size_prior_gamma, add_g_prior, True), ()),
    "groups, forced term": (
        {"tau0": 0, "groups": list("abac"), "alpha": [0.3, 1, 0.3, 0.6]},
        (lambda: pm.Bernoulli("gamma", [0.3, 1, 0.6]), add_group_prior),
        (),
    ),
    "narrow spike, shared q, gamma summed out": ({"beta_binomial": (2, 3)}, (add_shared_q, add_mixture), ()),
    "size prior, gamma summed out": ({"tau0": 0.5, "size_prior": SIZE_PRIOR}, (lambda: None, add_size_mixture), ()),
    "g-prior of the full model": (
        {"g": "n"},
        (add_independent_gamma, add_masked_full_g_prior, True),
        ("prior of beta",),
    ),
    "no point mass": ({"tau0": 0}, (lambda: 0.5, add_mixture), ("prior of beta",)),
    "excluded size": (
        {"tau0": 0, "size_prior": SIZE_PRIOR},
        (lambda: add_size_prior_gamma(SIZE_PRIOR + np.eye(5)[1]), add_point_mass),
        ("prior of gamma",),
    ),
    "unforced term": (
        {"tau0": 0, "alpha": [1, 0.5, 0.5, 0.5]},
        (add_independent_gamma, add_point_mass),
        ("prior of gamma",),
    ),
    "split group": ({"tau0": 0, "groups": list("abac")}, (add_independent_gamma, add_group_prior), ("prior of gamma",)),
    "Jeffreys' prior": ({"tau0": 0}, (add_independent_gamma, add_point_mass, True), ("prior of sigma2",)),
}


@pytest.mark.parametrize("name", CASES)
def test_failed_parts(name):
    prior, arguments, expected = CASES[name]
    result = sc.check_model(build_problem(**prior), build_model(*arguments))
    assert (result.failed, bool(result)) == (expected, not expected), result.reason


def test_g_prior_with_collinear_columns_agrees():
    columns = (X / SCALES + 1e3 * np.sin(np.arange(25))[:, None]) * [1e-4, 1, 1e4, 1]
    with pm.Model() as model:
        gamma = add_independent_gamma()
        precision = pt.outer(gamma, gamma) * (columns.T @ columns) / 25 + pt.diag(1 - gamma)
        beta = pm.Deterministic("beta", gamma * pm.MvNormal("latent", np.zeros(4), tau=precision))
        pm.Normal("y", columns @ beta, observed=Y - Y.mean())
    sc.check_model(sc.Problem(columns, Y - Y.mean(), sc.Prior(g="n", sigma2=1)), model).assert_agrees()


def test_weights():
    problem = replace(build_problem(weights=WEIGHTS, tau0=0, tau1=5 / SCALES, a=0, b=0), standardize=False)
    model = build_model(add_independent_gamma, add_point_mass, is_jeffreys=True, weights=WEIGHTS)
    assert sc.check_model(problem, model)
    assert sc.check_model(replace(problem, weights=None), model).failed == ("likelihood",)


def test_built_in_model_agrees_under_a_g_prior():
    problem = sc.simulate(30, 4, prior=sc.Prior(g="n"), intercept=True, random_seed=0)
    sc.check_model(problem, sc.build_model(problem)).assert_agrees()
