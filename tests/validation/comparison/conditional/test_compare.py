"""Verdicts without enumeration. The problems are small, so that exact draws exist.

Each `agree` has a false-failure rate of at most 0.5%.
"""

from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from validation.selftest.correct_chains import STORAGE_FORMATS
from validation.selftest.injected_errors import compute_changed_posterior, inject_odds_error, inject_scale_error


@pytest.fixture(scope="module")
def exact():
    return sc.exact_posterior(sc.simulate(60, 6, beta=[2, 0.45, 0, 0.45, 0, 0.3], intercept=True, random_seed=1))


@pytest.fixture
def draws(exact):
    return {name: np.array(values) for name, values in exact.sample(random_seed=1).items()}


@pytest.mark.parametrize("names", [("beta",), ("beta", "gamma"), ("beta", "gamma", "sigma2", "intercept", "q")])
def test_exact_draws_agree_and_state_what_is_untested(exact, draws, names):
    result = sc.compare(exact.problem, {name: draws[name] for name in names})
    result.assert_agrees()
    assert set(result.judgement.detectable) == {"scale", "odds"}
    assert "Not tested: the weight of a mode" in " ".join(result.notes)
    assert result.summary().loc["gamma[x2]", "mean"] == pytest.approx(draws["gamma"][..., 1].mean(), abs=1e-3)


@pytest.mark.parametrize("storage_format", STORAGE_FORMATS)
def test_rounded_draws_agree(exact, draws, storage_format):
    sc.compare(exact.problem, STORAGE_FORMATS[storage_format](draws)).assert_agrees()


@pytest.mark.parametrize("sample", [inject_scale_error(0.08), inject_odds_error(0.5)], ids=["scale", "odds"])
def test_injected_error_disagrees(exact, sample):
    assert sc.compare(exact.problem, sample(exact, 1000, np.random.default_rng(0))).verdict == "disagree"


def test_stuck_term_is_named(exact):
    stuck = compute_changed_posterior(exact, alpha=[0.5, 0, 0.5, 0.5, 0.5, 0.5])
    result = sc.compare(exact.problem, stuck.sample(random_seed=0))
    assert not result
    assert result.judgement.stuck == ("x2",)


@pytest.mark.parametrize(("name", "factor"), [("sigma2", 1.03), ("intercept", 1.3), ("beta", 1.02)])
def test_rescaled_variable_disagrees(exact, draws, name, factor):
    assert sc.compare(exact.problem, draws | {name: draws[name] * factor}).verdict == "disagree"


@pytest.mark.parametrize("name", ["beta", "sigma2", "intercept"])
def test_thinning_does_not_hide_an_outlier(exact, draws, monkeypatch, name):
    monkeypatch.setattr("validation.comparison.conditional.compare.MAX_TESTED_DRAWS", 2000)
    assert sc.compare(exact.problem, draws)
    draws[name][1, 501] = 1e200
    assert sc.compare(exact.problem, draws).verdict == "disagree"


def test_chains_in_disconnected_modes_do_not_agree():
    """Each chain is correct within its own mode, where one of two identical columns is in the slab."""
    problem = sc.simulate(200, 2, design="duplicate", beta=[3, 0], prior=sc.Prior(alpha=1e-4), random_seed=0)
    exact = sc.exact_posterior(problem)
    modes = [compute_changed_posterior(exact, alpha=alpha).sample(chains=2, random_seed=0) for alpha in np.eye(2)]
    assert not sc.compare(problem, {"beta": np.concatenate([mode["beta"] for mode in modes])})


def test_slab_value_near_the_spike_is_not_an_outlier(exact, draws):
    draws["beta"][0, :3, 2] = [6e-6, 1e-5, 1.5e-5]  # 6 to 15 spike standard deviations
    sc.compare(exact.problem, {"beta": draws["beta"]}).assert_agrees()


@pytest.mark.parametrize("tau0", [0.1, 1e-3])
def test_wide_spike_requires_gamma(exact, draws, tau0):
    problem = exact.problem.with_prior(replace(exact.problem.prior, tau0=tau0))
    with pytest.raises(sc.InputError, match="must include gamma"):
        sc.compare(problem, {"beta": draws["beta"]})
