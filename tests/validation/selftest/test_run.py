"""The parts of the self-test. Each of its rows has a false-failure rate of 1e-4."""

import numpy as np
import pytest

import slabcheck as sc
from validation.selftest import experiments
from validation.selftest.correct_chains import LAZY_CHAINS
from validation.selftest.injected_errors import INJECTED_DRAW_ERRORS
from validation.selftest.run import SelfTest, check_counts


@pytest.mark.parametrize(
    ("group", "counts", "passed"),
    [
        ("sound", (990, 5, 5), True),
        ("sound", (980, 20, 0), False),
        ("sound", (900, 0, 100), False),
        ("slow", (500, 5, 495), True),
        ("slow", (500, 20, 480), False),
        ("planted", (2, 90, 8), True),
        ("planted", (20, 80, 0), False),
        ("gross", (0, 96, 4), True),
        ("gross", (0, 80, 20), False),
    ],
)
def test_row_fails_when_counts_miss_documented_rate(group, counts, passed):
    row = check_counts(group, "the row", *counts)
    assert row.passed == passed
    assert bool(SelfTest((row,), (), 0)) == passed


def test_lazy_chain_preserves_posterior():
    """A four-sigma test, with a false-failure rate of about 1e-4."""
    exact = sc.exact_posterior(sc.simulate(40, 1, beta=[0.4], random_seed=0))
    chain, rng = LAZY_CHAINS["very slow between models"], np.random.default_rng(0)
    means = np.ravel([chain.sample(exact, rng)["gamma"].mean(axis=1) for _ in range(15)])
    assert abs(means.mean() - exact.inclusion[0]) < 4 * means.std() / np.sqrt(means.size)


@pytest.mark.parametrize("description", [name for name, error in INJECTED_DRAW_ERRORS.items() if error.length <= 2000])
@pytest.mark.slow
def test_large_injected_errors_never_agree(description):
    assert experiments.judge_injected_error(description, 0, np.random.default_rng(0)) != "agree"


@pytest.mark.slow
def test_command_meets_documented_rates(cli):
    outcome = cli("selftest", "--runs", 10, "--repeats", 1, "--sampler-runs", 1, "--cores", 1, "--json")
    assert (outcome.status, outcome.record["verdict"]) == (0, "agree")
    assert {row["group"] for row in outcome.record["tallies"]} == {"sound", "slow", "planted", "gross", "stated"}


@pytest.mark.slow
def test_constant_agree_verdict_fails_selftest(monkeypatch):
    description = "Warm-up is not discarded"
    monkeypatch.setattr("validation.comparison.compare.Comparison.verdict", "agree")
    monkeypatch.setattr("validation.selftest.run.INJECTED_DRAW_ERRORS", [description])
    result = sc.selftest(1, repeats=4, sampler_runs=0, cores=1)
    assert result.verdict == "disagree"
    assert description in result.failures
