"""Calibration under every proper prior. Each run that must agree has a false-failure rate of 0.5%."""

from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from validation.calibration import ranks

BASE = sc.Prior(tau0=0, tau1=0.5, a=3, b=2)
UNITS = {"weights": "random", "groups": ["a", "b", "a", "c"], "intercept": True, "standardize": True}
PROBLEMS = {
    name: sc.simulate(9, 4, rho=0.9, prior=BASE.with_changes(**changes), random_seed=1, **options)
    for name, changes, options in (
        ("g-prior", {"g": 2, "beta_binomial": (1, 3)}, UNITS),
        ("groups", {"tau0": {"a": 0.05, "*": 0}, "size_prior": [0.1, 0.6, 0.3, 0]}, UNITS),
        ("point mass", {"sigma2": 3, "alpha": 0.1}, {}),  # the log likelihood of the empty model is an atom too
    )
}


def calibrate_exact(name, replicates=100):
    return sc.calibrate(PROBLEMS[name], replicates, side="exact", random_seed=1, cores=1)


def get_rejected(result):
    return {test.quantity for test in result.tests if test.rejected}


@pytest.mark.parametrize("name", PROBLEMS)
def test_closed_form_is_calibrated(name):
    assert calibrate_exact(name).verdict == "agree"


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
def test_both_sides_are_calibrated(name):
    assert sc.calibrate(PROBLEMS[name], 300, thin=2, random_seed=1, cores=1).verdict == "agree"


def test_atom_is_calibrated_only_if_ties_are_broken(monkeypatch):
    monkeypatch.setattr(ranks, "compare_with_truth", lambda draws, truth, rng: draws < truth)
    assert {"beta[x1]", "prior distance", "log likelihood"} < get_rejected(calibrate_exact("point mass"))


@pytest.mark.parametrize(
    ("name", "prior_changes", "changes", "quantity"),
    [
        ("g-prior", {"g": 40}, {}, "model size"),
        ("g-prior", {"beta_binomial": (3, 1)}, {}, "model size"),
        ("g-prior", {}, {"weights": np.ones(9)}, "log likelihood"),
        ("groups", {"size_prior": [0, 0, 0.5, 0.5]}, {}, "model size"),
        ("point mass", {"tau0": 1e-3}, {}, "prior distance"),
    ],
)
def test_injected_error_is_detected(monkeypatch, name, prior_changes, changes, quantity):
    def compute_wrong_posterior(problem, **options):
        prior = problem.prior.with_changes(**prior_changes)
        return sc.exact_posterior(replace(problem, prior=prior, **changes), **options)

    monkeypatch.setattr(ranks, "exact_posterior", compute_wrong_posterior)
    result = calibrate_exact(name)
    assert result.verdict == "disagree"
    assert quantity in get_rejected(result)


def test_improper_prior_is_rejected(cli):
    outcome = cli("calibrate", "--scenario", "g-prior", "--a", 0, "--b", 0)
    assert outcome.status == 2
    assert "improper" in outcome.err
