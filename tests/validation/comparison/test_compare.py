"""Verdicts on exact draws, correct and corrupted. Each `agree` has a false-failure rate of at most 0.5%."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import slabcheck as sc
from validation.draws.draws import Draws

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture(scope="module")
def exact():
    return sc.exact_posterior(sc.simulate(60, 4, beta=[2, 0.45, 0, 0.45], intercept=True, random_seed=1))


@pytest.fixture
def draws(exact):
    return {name: np.array(values) for name, values in exact.sample(1000, random_seed=1).items()}


def get_failed_families(result):
    return {check.family for check in result.judgement.checks if check.rejected}


def test_exact_draws_agree_and_state_their_power(exact, draws):
    result = sc.compare(exact, draws)
    result.assert_agrees()
    assert set(result.judgement.detectable) == {"shift", "scale", "odds"}
    assert {"location", "spread", "quantile", "mean", "variance", "inclusion", "pair", "size", "dependence"} <= set(
        result.checks()["family"]
    )
    assert result.summary().loc["beta[x1]", "exact_mean"] == pytest.approx(exact.mean[0])
    assert result.summary().loc["gamma[x2]", "mean"] == draws["gamma"][..., 1].mean()


def test_beta_alone_is_enough_and_reveals_inclusion(exact, draws):
    result = sc.compare(exact, {"beta": draws["beta"]})
    assert result.verdict == "agree"
    assert result.summary().loc["gamma[x2]", "mean"] == pytest.approx(draws["gamma"][..., 1].mean(), abs=1e-3)


def test_boolean_gamma_changes_nothing(exact, draws):
    as_booleans = draws | {"gamma": draws["gamma"].astype(bool)}
    assert sc.compare(exact, as_booleans).checks().equals(sc.compare(exact, draws).checks())


def test_a_wrong_prior_disagrees(exact, draws):
    wrong = sc.exact_posterior(exact.problem.with_prior(replace(exact.problem.prior, alpha=0.7)))
    result = sc.compare(wrong, draws)
    assert result.verdict == "disagree"
    with pytest.raises(AssertionError, match="PIP of"):
        result.assert_agrees()


def test_correct_marginals_with_wrong_dependence_disagree(exact, draws):
    beta = np.random.default_rng(0).permuted(draws["beta"], axis=1)
    result = sc.compare(exact, {"beta": beta})
    assert result.verdict == "disagree"
    assert "dependence" in get_failed_families(result)
    assert not get_failed_families(result) & {"location", "quantile", "mean"}


def test_indicators_in_lockstep_disagree():
    exact = sc.exact_posterior(sc.simulate(30, 4, prior=sc.Prior(tau0=2.999, tau1=3, a=2, b=1), random_seed=0))
    draws = exact.sample(1000, random_seed=0)
    lockstep = np.broadcast_to(np.arange(1000)[:, None] % 2, draws["gamma"].shape)
    result = sc.compare(exact, {"beta": draws["beta"], "gamma": lockstep})
    assert result.verdict == "disagree"
    assert "pair" in get_failed_families(result)


@pytest.mark.parametrize("names", [("beta",), ("beta", "gamma")])
def test_stuck_term_is_named(exact, names):
    alpha = [0.5, 0, 0.5, 0.5]
    draws = sc.exact_posterior(exact.problem.with_prior(replace(exact.problem.prior, alpha=alpha))).sample(
        random_seed=0
    )
    result = sc.compare(exact, {name: draws[name] for name in names})
    assert result.verdict == "disagree"
    assert "x2" in result.judgement.stuck
    assert "for x2, no chain visits the slab" in result.reason


def test_undersampled_rare_state_is_inconclusive():
    """Had visits lasted 100 draws, two or three were expected, so a correct chain would often show one short visit."""
    exact = sc.exact_posterior(sc.simulate(100, 1, beta=[0], random_seed=0))
    draws = exact.sample(20_000, 1, random_seed=0)
    beta, in_slab = draws["beta"].ravel(), draws["gamma"].ravel() == 1
    chains = beta[~in_slab][:10_000].copy()
    chains[5000:5005] = beta[in_slab][:5]
    result = sc.compare(exact, {"beta": chains.reshape(4, -1, 1)})
    assert 0.015 < exact.inclusion[0] < 0.04
    assert result.verdict == "inconclusive"
    assert "seldom or never visit" in result.reason


def test_one_constant_chain_never_agrees(exact, draws):
    for values in draws.values():
        values[0] = values[0, 0]
    result = sc.compare(exact, draws)
    assert result.verdict == "inconclusive"
    assert "never moves" in result.reason


@pytest.mark.parametrize(
    ("corrupt", "reason"),
    [
        (lambda d: {"beta": d["beta"][:1]}, "One chain"),
        (lambda d: {"beta": d["beta"][:, :10].repeat(100, axis=1)}, "R-hat|ESS"),
        (lambda d: {"beta": d["beta"][:, :50]}, "R-hat|ESS"),
        (lambda d: {"beta": d["beta"] + 0.05 * np.arange(4)[:, None, None] * [1, 0, 0, 0]}, "R-hat"),
        (lambda d: Draws(d, divergences=3), "3 transitions diverged"),
    ],
)
def test_unconverged_draws_are_inconclusive_with_the_reason(exact, draws, corrupt, reason):
    with pytest.raises(AssertionError, match=f"inconclusive: .*({reason})"):
        sc.compare(exact, corrupt(draws)).assert_agrees()


def test_a_gross_error_disagrees_even_in_a_short_run(exact, draws):
    assert sc.compare(exact, {"beta": 2 * draws["beta"][:1]}).verdict == "disagree"


@pytest.mark.parametrize(("count", "value"), [(14, 1e6), (1, 1e6), (1, 1e200), (1, -1.7e308), (14, 6)])
def test_outliers_disagree(exact, count, value):
    draws = {name: np.array(values) for name, values in exact.sample(2000, random_seed=1).items()}
    draws["beta"][0, : 100 * count : 100, 0] = value
    result = sc.compare(exact, draws)
    assert result.verdict == "disagree"
    assert "tail" in get_failed_families(result)
    assert "nan" not in str(result)


@pytest.mark.parametrize("z_score", [8, 30, 100, 300])
def test_single_moderate_outlier_never_agrees(exact, z_score):
    beta = np.array(exact.sample(8000, random_seed=1)["beta"])
    beta[0, 0, 0] = exact.mean[0] + z_score * np.sqrt(exact.var[0])
    assert not sc.compare(exact, {"beta": beta})


def test_report_is_written_for_overflowing_draws(cli, tmp_path):
    problem = sc.Problem.from_table(EXAMPLES / "data.csv", "y", sc.Prior(tau0=0.2, tau1=2, a=2, b=1), standardize=False)
    draws = {name: np.array(values) for name, values in sc.exact_posterior(problem).sample(500, random_seed=1).items()}
    draws["beta"][0, 0, 0] = draws["sigma2"][1, 1] = 1e200
    np.savez(tmp_path / "draws.npz", **draws)
    outcome = cli(
        "check-draws",
        EXAMPLES / "data.csv",
        "--config",
        EXAMPLES / "model.toml",
        "--draws",
        "draws.npz",
        "--out",
        "run",
    )
    assert outcome.status == 1
    assert (tmp_path / "run" / "report.html").exists()


@pytest.mark.parametrize(("chain_offset", "divergence_count"), [(0, 1), (0.03, 0)])
def test_grossly_wrong_draws_disagree_despite_failed_diagnostics(exact, draws, chain_offset, divergence_count):
    beta = draws["beta"] + 100 + chain_offset * np.arange(4)[:, None, None]
    result = sc.compare(exact, Draws({"beta": beta, "gamma": 1 - draws["gamma"]}, divergences=divergence_count))
    assert divergence_count or result.summary()["r_hat"].max() > 1.02
    assert result.verdict == "disagree"
    assert not re.search("target_accept|longer", " ".join([result.reason, *result.notes]))


def test_inclusion_frequency_of_one_for_improbable_term_disagrees(exact):
    stuck = sc.exact_posterior(exact.problem.with_prior(replace(exact.problem.prior, alpha=[0.5, 0.5, 1, 0.5])))
    assert exact.inclusion[2] < 0.08
    result = sc.compare(exact, Draws(stuck.sample(200, random_seed=0), divergences=1))
    assert result.verdict == "disagree"
    assert "x3" in result.judgement.stuck


def test_indicators_independent_of_coefficients_disagree(exact, draws):
    gamma = np.random.default_rng(0).permutation(draws["gamma"], axis=1)
    assert sc.compare(exact, draws | {"gamma": gamma}).verdict == "disagree"


def test_result_is_true_only_if_it_agrees(exact, draws, tmp_path):
    corrupted = {"beta": draws["beta"] + 100}, {"beta": draws["beta"][:, :50]}
    agree, disagree, inconclusive = (sc.compare(exact, source) for source in (draws, *corrupted))
    assert [bool(agree), bool(disagree), bool(inconclusive)] == [True, False, False]
    sc.write_report(disagree, tmp_path / "run")
    assert not sc.load_result(tmp_path / "run")


def test_a_forced_term_must_stay_forced():
    exact = sc.exact_posterior(sc.simulate(30, 2, prior=sc.Prior(alpha=[1, 0.5]), random_seed=0))
    draws = {name: np.array(values) for name, values in exact.sample(random_seed=0).items()}
    draws["gamma"][0, 0, 0] = 0
    assert sc.compare(exact, draws).verdict == "disagree"


def test_tiny_units_change_no_check(exact, draws):
    problem = exact.problem
    tiny = replace(problem, y=1e-18 * problem.y, prior=replace(problem.prior, b=1e-36))
    scaled = draws | {
        name: draws[name] * 1e-18**power for name, power in (("beta", 1), ("intercept", 1), ("sigma2", 2))
    }
    original, small = sc.compare(exact, draws), sc.compare(sc.exact_posterior(tiny), scaled)
    assert small.verdict == original.verdict
    np.testing.assert_allclose(small.summary()["ess_bulk"], original.summary()["ess_bulk"], rtol=1e-6)
    np.testing.assert_allclose(small.checks()["p_value"], original.checks()["p_value"], atol=1e-3)


def test_a_posterior_without_a_variance_can_be_judged():
    exact = sc.exact_posterior(sc.simulate(1, 2, prior=sc.Prior(a=0.3, b=1), random_seed=0))
    result = sc.compare(exact, exact.sample(random_seed=0))
    assert result.verdict == "agree"
    assert "variance" not in set(result.checks()["family"])
