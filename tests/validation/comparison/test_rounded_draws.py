"""Draws are judged at their stored resolution. Each `agree` has a false-failure rate of at most 0.5%."""

from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from validation.inference.thresholds import align_thresholds
from validation.selftest.correct_chains import STORAGE_FORMATS, format_draws
from validation.selftest.injected_errors import compute_changed_posterior


@pytest.fixture(scope="module")
def exact():
    problem = sc.simulate(100, 4, beta=[1.5, 0.3, 0, 0], intercept=True, random_seed=1)
    return sc.exact_posterior(replace(problem, y=problem.y + 101_325))


@pytest.mark.parametrize("names", [("beta",), ("beta", "gamma", "q", "sigma2", "intercept")])
@pytest.mark.parametrize("storage_format", STORAGE_FORMATS)
def test_correct_draws_agree(exact, storage_format, names):
    draws = STORAGE_FORMATS[storage_format](exact.sample(random_seed=1))
    sc.compare(exact, {name: draws[name] for name in names}).assert_agrees()


@pytest.mark.parametrize("change", [{"alpha": 0.7}, {"tau1": 2}])
@pytest.mark.parametrize("storage_format", STORAGE_FORMATS)
def test_draws_under_wrong_prior_disagree(exact, storage_format, change):
    draws = STORAGE_FORMATS[storage_format](compute_changed_posterior(exact, **change).sample(random_seed=1))
    assert sc.compare(exact, draws).verdict == "disagree"


def test_coarsely_rounded_variable_is_named_and_still_tested(exact):
    draws = format_draws(exact.sample(random_seed=1), "%.6g")
    assert "The detectable shift excludes intercept:" in " ".join(sc.compare(exact, draws).notes)
    assert sc.compare(exact, draws | {"intercept": draws["intercept"] + 2}).verdict == "disagree"


def test_draws_with_too_few_digits_do_not_agree():
    exact = sc.exact_posterior(sc.simulate(400, 3, beta=[1.45, 2.45, -3.45], random_seed=1))
    result = sc.compare(exact, format_draws({"beta": exact.sample(random_seed=1)["beta"]}, "%.0f"))
    assert result.verdict == "inconclusive"
    assert result.notes[-1] == "Next step: Store the draws with more digits."


def test_rounded_standard_deviation_agrees():
    problem = sc.simulate(100, 2, random_seed=1)
    exact = sc.exact_posterior(replace(problem, y=problem.y / 500, prior=replace(problem.prior, b=1e-6)))
    draws = exact.sample(random_seed=1)
    sc.compare(exact, {"beta": draws["beta"], "sigma": np.sqrt(draws["sigma2"]).round(4)}).assert_agrees()


def test_aligned_thresholds_classify_rounded_and_unrounded_values_equally():
    """The values straddle a power of ten, where the spacing of significant digits changes."""
    values = np.random.default_rng(0).normal(99_999.8, 0.4, 10_000)
    rounded = np.char.mod("%.6g", values).astype(float)
    thresholds = align_thresholds(
        np.quantile(values, np.linspace(0.01, 0.99, 50)), rounded, np.where(rounded < 1e5, 0.05, 0.5)
    )
    assert len(thresholds) > 5
    np.testing.assert_array_equal(np.searchsorted(thresholds, rounded), np.searchsorted(thresholds, values))
