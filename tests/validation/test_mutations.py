"""An error injected into any stage of either side must give disagree.

Unless a test says otherwise, the error is too small for the draws, so a deterministic, sampler-free check must find it.
"""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest

import slabcheck as sc
from analytic import prior as analytic_prior
from analytic.component import Component
from analytic.distributions.mixtures import StudentMixture
from analytic.enumeration import posterior as enumeration
from mcmc_models.hyperparameters import Hyperparameters

FACTOR = 1.001


def simulate_problem(p=4):
    return replace(sc.simulate(60, p, intercept=True, random_seed=1), standardize=True)


def run_validate(problem, **options):
    return sc.validate(problem, 200, random_seed=0, progressbar=False, **options)


def get_failed_quantities(result):
    return {check.name for check in result.judgement.consistency if not check.passed}


def mutate_return_value(monkeypatch, owner, name, mutate):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **kwargs: mutate(original(*args, **kwargs)))


def mutate_kernel_moment(monkeypatch, field, mutate):
    def mutate_total(total):
        return total._replace(moments=total.moments._replace(**{field: mutate(getattr(total.moments, field))}))

    mutate_return_value(monkeypatch, enumeration, "enumerate_models", mutate_total)


def test_unmutated_code_passes_sampler_free_checks():
    result = run_validate(simulate_problem())
    assert result.judgement.density.passed
    assert not get_failed_quantities(result)


@pytest.mark.parametrize(
    ("field", "mutate", "quantity"),
    [
        ("inclusion", lambda inclusion: inclusion / FACTOR, "inclusion"),
        ("sizes", lambda sizes: sizes / FACTOR, "size_distribution"),
        ("mean", lambda mean: mean * FACTOR, "mean"),
        ("cov_factor", lambda factor: factor * FACTOR, "var"),
        ("cov_factor", lambda factor: factor * (-1) ** np.arange(len(factor)), "cov"),
        ("log_mass", lambda log_mass: log_mass + np.log(FACTOR), "log_evidence"),
    ],
)
def test_error_in_kernel_sums_disagrees(monkeypatch, field, mutate, quantity):
    mutate_kernel_moment(monkeypatch, field, mutate)
    result = run_validate(simulate_problem())
    assert result.verdict == "disagree"
    assert quantity in get_failed_quantities(result)
    assert result.notes[0].startswith("The closed form is at fault")


def test_error_in_kernel_weights_disagrees(monkeypatch):
    """Every product of the enumeration uses the wrong prior odds, so the products are consistent with one another."""
    problem, factorize_problem = simulate_problem(), enumeration.factorize_problem
    tilted = problem.with_prior(replace(problem.prior, alpha=0.5 * FACTOR))
    monkeypatch.setattr(enumeration, "factorize_problem", lambda _: factorize_problem(tilted))
    result = run_validate(problem)
    assert result.verdict == "disagree"
    assert {"top_models", "inclusion"} <= get_failed_quantities(result)


def test_error_in_marginals_disagrees(monkeypatch):
    mutate_return_value(monkeypatch, StudentMixture, "ppf", lambda quantiles: quantiles * FACTOR)
    result = run_validate(simulate_problem())
    assert result.verdict == "disagree"
    assert get_failed_quantities(result) == {"marginal"}


@pytest.mark.parametrize(
    ("owner", "name", "mutate"),
    [
        (analytic_prior, "compute_scale", lambda scale: scale * FACTOR),
        (Hyperparameters, "from_problem", lambda prior: replace(prior, tau=prior.tau * FACTOR)),
        (Hyperparameters, "from_problem", lambda prior: replace(prior, b=prior.b * FACTOR)),
        (Component, "log_density", lambda log_density: log_density * FACTOR),
    ],
    ids=["analytic scaling", "PyMC tau", "PyMC b", "component density"],
)
def test_error_in_prior_scaling_or_density_disagrees(monkeypatch, owner, name, mutate):
    mutate_return_value(monkeypatch, owner, name, mutate)
    result = run_validate(simulate_problem())
    assert (result.verdict, result.judgement.density.passed) == ("disagree", False)


def test_error_in_pymc_model_disagrees():
    problem = simulate_problem()
    with sc.build_model(problem) as model:
        pm.Potential("tilt", np.log(FACTOR) * model["gamma"].sum())
    assert run_validate(problem, model=model).verdict == "disagree"


@pytest.mark.parametrize("p", [4, 12, 18])
@pytest.mark.parametrize("quantity", ["mean", "var", "log_evidence", "inclusion"])
def test_replaced_quantity_disagrees(p, quantity):
    exact = sc.exact_posterior(simulate_problem(p))
    mutated = replace(exact, **{quantity: getattr(exact, quantity) / FACTOR})
    result = sc.compare(mutated, exact.sample(50, random_seed=0))
    assert result.verdict == "disagree"
    assert quantity in get_failed_quantities(result)


def test_replaced_quantities_disagree_in_validate():
    exact = sc.exact_posterior(problem := simulate_problem())
    mutated = replace(exact, mean=exact.mean + 5, var=exact.var * 100, log_evidence=exact.log_evidence + 100)
    assert {"mean", "var", "log_evidence"} <= get_failed_quantities(run_validate(problem, exact=mutated))


@pytest.mark.parametrize(
    ("field", "mutate"),
    [
        ("mean", lambda mean: mean * 1.05),
        ("cov_factor", lambda factor: factor * 1.2),
        ("cov_factor", lambda factor: factor * (-1) ** np.arange(len(factor))),
        ("log_mass", lambda log_mass: log_mass + 0.5),
    ],
)
def test_large_error_in_kernel_sums_disagrees_beyond_reference_limit(monkeypatch, field, mutate):
    """With 18 terms there is no loop over models, and the draws or bridge sampling must find the error."""
    problem = simulate_problem(18)
    draws = sc.exact_posterior(problem).sample(random_seed=0)
    mutate_kernel_moment(monkeypatch, field, mutate)
    assert sc.compare(sc.exact_posterior(problem), draws).verdict == "disagree"


@pytest.mark.parametrize("design", ["ar1", "orthogonal", "duplicate", "unscaled"])
@pytest.mark.parametrize(("n", "p"), [(6, 9), (40, 13), (100, 20)])
def test_correct_posterior_passes_consistency_checks(design, n, p):
    exact = sc.exact_posterior(sc.simulate(max(n, p) if design == "orthogonal" else n, p, design=design, random_seed=2))
    assert not get_failed_quantities(sc.compare(exact, exact.sample(10, random_seed=0)))
