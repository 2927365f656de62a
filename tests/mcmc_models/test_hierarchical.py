import re
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import mcmc_models
import slabcheck as sc
from mcmc_models.any_model import compile_joint_log_density
from mcmc_models.joint_step.log_density import CompiledLogDensity

PROBLEM_OPTIONS = {
    "default": {"prior": sc.Prior(tau0=0.1, a=2, b=3, s=5, alpha=[0.2, 0.5, 0.7])},
    "table": {"prior": sc.Prior(tau0=0.1, a=2, b=3), "intercept": True, "standardize": True},
    "forced, known variance": {"prior": sc.Prior(tau0=0.1, sigma2=1.5, alpha=[0, 1, 0.3])},
}


def test_only_hyperparameters_reads_the_prior():
    sources = {path.name: path.read_text() for path in Path(mcmc_models.__file__).parent.rglob("*.py")}
    readers = [name for name, text in sources.items() if re.search(r"problem\.\w*prior\b", text)]
    assert readers == ["hyperparameters.py"]


@pytest.mark.parametrize("floatX", ["float64", "float32"])
@pytest.mark.parametrize("kind", PROBLEM_OPTIONS)
def test_density_matches_the_scipy_reference(kind, floatX):
    problem = sc.simulate(12, 3, random_seed=0, **PROBLEM_OPTIONS[kind])
    prior, free = problem.prior, problem.free_indices
    gamma, beta, q = np.array([0, 1, 1]), np.array([0.05, -1, 2]), np.array([0.3, 0.6, 0.8])
    sigma2, intercept = prior.sigma2 or 0.8, 0.4 * problem.intercept
    x_scale, y_scale = (problem.X.std(axis=0), problem.y.std()) if problem.standardize else (1, 1)

    expected = (
        stats.beta(prior.s * problem.alpha[free], prior.s * (1 - problem.alpha[free])).logpdf(q[free]).sum()
        + stats.bernoulli(q[free]).logpmf(gamma[free]).sum()
        + stats.norm(0, np.sqrt(sigma2) * np.where(gamma, prior.tau1, prior.tau0) / x_scale).logpdf(beta).sum()
        + stats.norm(intercept + problem.X @ beta, np.sqrt(sigma2)).logpdf(problem.y).sum()
    )
    values = {"gamma": gamma, "beta": beta, "q": q, "intercept": intercept}
    if prior.sigma2 is None:
        expected += stats.invgamma(prior.a, scale=prior.b * y_scale**2).logpdf(sigma2)
        values["sigma2"] = sigma2
    with pytensor.config.change_flags(floatX=floatX):
        assert CompiledLogDensity(problem, sc.build_model(problem)).evaluate_untransformed(values) == pytest.approx(
            expected, rel=1e-12
        )
        assert pytensor.config.floatX == floatX


def test_weighted_g_prior_with_a_shared_q_matches_the_scipy_reference():
    problem = sc.simulate(12, 3, prior=sc.Prior(g=7, beta_binomial=(2, 5)), weights="random", random_seed=0)
    gamma, latent, q, sigma2 = np.array([1, 0, 1]), np.array([0.5, -1, 2]), 0.3, 0.8
    gram = problem.X.T * problem.weights @ problem.X
    expected = (
        stats.beta(2, 5).logpdf(q)
        + stats.bernoulli(q).logpmf(gamma).sum()
        - np.log(sigma2)
        + stats.multivariate_normal(cov=7 * sigma2 * np.linalg.inv(gram[::2, ::2])).logpdf(latent[::2])
        + stats.norm(0, np.sqrt(7 * sigma2 / gram[1, 1])).logpdf(latent[1])
        + stats.norm(problem.X @ (gamma * latent), np.sqrt(sigma2 / problem.weights)).logpdf(problem.y).sum()
    )
    values = {"gamma": gamma, "beta_latent": latent, "q": q, "sigma2": sigma2}
    assert compile_joint_log_density(sc.build_model(problem))(values) == pytest.approx(expected, rel=1e-12)


def test_build_model_returns_a_pymc_model_with_the_documented_variables():
    model = sc.build_model(sc.simulate(intercept=True, random_seed=0))
    assert isinstance(model, pm.Model)
    assert {variable.name for variable in model.free_RVs} == {"beta", "gamma", "q", "sigma2", "intercept"}


def test_density_stays_finite_where_q_underflows():
    """At α = 0.001 a fifth of q's mass lies below the smallest float, and losing it would bias the PIP."""
    density = CompiledLogDensity(sc.simulate(12, 1, prior=sc.Prior(alpha=0.001), random_seed=0))
    logp_100, logp_2100 = (
        density.bind_point(density.layout.to_point(np.array([0, 0, 0, 1, logit_q, 0, 0.0])))()
        for logit_q in (-100, -2100)
    )
    assert logp_100 - logp_2100 == pytest.approx(2000 * 0.002)
