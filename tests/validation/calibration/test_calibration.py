"""Each run that must agree has a false-failure rate of 0.5%. Each injected error is far outside the band."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slabcheck as sc
from mcmc_models import replicates
from mcmc_models.hyperparameters import Hyperparameters
from validation.calibration import bands, ranks
from validation.simulation.prior import GenerativePrior

PRIOR = sc.Prior(tau0=0.01, tau1=0.5, a=3, b=2)  # a narrow slab, so that γ stays uncertain
PROBLEM = sc.simulate(8, 3, prior=PRIOR, random_seed=1)
STANDARDIZED = sc.Problem(PROBLEM.X * [1e-3, 1, 1e3] + 50, 1e4 * PROBLEM.y, PRIOR, intercept=True, standardize=True)


def calibrate(problem=PROBLEM, replicates=200, **options):
    return sc.calibrate(problem, replicates, random_seed=1, **{"cores": 1} | options)


def get_rejected(result, side):
    return {test.quantity for test in result.tests if test.rejected and test.side == side}


@pytest.mark.parametrize("replicates", [50, 3000])
def test_the_band_and_the_p_value_have_their_stated_rates(replicates):
    # Four standard errors: a false failure once in about 10,000 for each comparison.
    counts = (
        np.random.default_rng(1)
        .multinomial(replicates, [1 / bands.BIN_COUNT] * bands.BIN_COUNT, 100_000)
        .cumsum(1)[:, :-1]
    )
    lower, upper = bands.compute_band(replicates, 0.05)
    outside = ((counts < lower) | (counts > upper)).any(axis=1)
    assert 0.04 < outside.mean() < 0.05 + 4 * np.sqrt(0.05 * 0.95 / len(counts))
    assert [bands.compute_p_value(row, replicates) <= 0.05 for row in counts[:100]] == list(outside[:100])


def test_exact_draws_of_gamma_are_calibrated_only_if_ties_are_broken(monkeypatch):
    result = calibrate(side="exact")
    assert result.verdict == "agree"
    assert {"gamma[x1]", "model size", "log likelihood"} < set(result.ranks["exact"])
    monkeypatch.setattr(ranks, "compare_with_truth", lambda draws, truth, rng: draws < truth)
    assert get_rejected(calibrate(side="exact"), "exact") == {"gamma[x1]", "gamma[x2]", "gamma[x3]", "model size"}


def test_known_sigma2_and_forced_terms_are_not_ranked():
    result = calibrate(replace(PROBLEM, prior=replace(PRIOR, sigma2=9, alpha=(0, 1, 0.3))), side="exact")
    assert result.verdict == "agree"
    names = ["beta[x1]", "beta[x2]", "beta[x3]", "gamma[x3]", "prior distance", "log likelihood"]
    assert list(result.summary().loc["exact"].index) == names


def test_a_flat_intercept_and_standardising_are_calibrated_on_both_sides(monkeypatch):
    builds, build = [], replicates.build_model
    monkeypatch.setattr(replicates, "build_model", lambda problem: builds.append(problem) or build(problem))
    result = calibrate(STANDARDIZED)
    assert result.verdict == "agree"
    assert "intercept" in result.ranks["mcmc"]
    assert "b stays scaled by the given response" in str(result)
    assert len(builds) == 1


def test_a_replicate_of_the_given_response_has_the_given_prior():
    replicate = GenerativePrior.from_problem(STANDARDIZED).build_problem(STANDARDIZED.y)
    assert replicate.prior.b == pytest.approx(PRIOR.b)


@pytest.mark.parametrize("side", ["exact", "mcmc"])
@pytest.mark.parametrize(
    ("changes", "quantity"),
    [
        ({"tau0": 0.1, "tau1": 5}, "prior distance"),
        ({"b": 20}, "sigma2"),
        ({"standardize": False}, "prior distance"),
    ],
)
def test_a_scaling_error_is_detected_on_either_side(monkeypatch, side, changes, quantity):
    def inject_error(problem):
        if "standardize" in changes:
            return replace(problem, **changes)
        return replace(problem, prior=replace(problem.prior, **changes))

    convert = Hyperparameters.from_problem
    monkeypatch.setattr(Hyperparameters, "from_problem", lambda problem: convert(inject_error(problem)))
    monkeypatch.setattr(
        ranks, "exact_posterior", lambda problem, **options: sc.exact_posterior(inject_error(problem), **options)
    )
    result = calibrate(STANDARDIZED, replicates=50, side=side, thin=2 if side == "mcmc" else None)
    assert result.verdict == "disagree"
    assert quantity in get_rejected(result, side)


def test_wrong_prior_odds_in_the_closed_form_are_detected(monkeypatch):
    def compute_wrong_posterior(problem, **options):
        return sc.exact_posterior(replace(problem, prior=replace(PRIOR, alpha=0.85)), **options)

    monkeypatch.setattr(ranks, "exact_posterior", compute_wrong_posterior)
    result = calibrate(side="exact")
    assert result.verdict == "disagree"
    assert "model size" in get_rejected(result, "exact")
    assert result.reason.startswith("The closed form is not calibrated")


def test_only_the_log_likelihood_detects_a_posterior_that_ignores_the_data(monkeypatch):
    def sample_prior(plan, replicate, rng):
        draws = [plan.prior.sample(rng) for _ in range(ranks.DRAW_COUNT)]
        return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}

    monkeypatch.setitem(ranks.SIDES, "exact", sample_prior)
    assert get_rejected(calibrate(side="exact"), "exact") == {"log likelihood"}


@pytest.mark.slow
def test_a_wrong_pymc_model_is_attributed_to_the_sampler(monkeypatch):
    build = replicates.build_model
    monkeypatch.setattr(replicates, "build_model", lambda problem: build(problem.with_prior(replace(PRIOR, a=6))))
    result = calibrate(replicates=100, thin=2)
    assert result.verdict == "disagree"
    assert "sigma2" in get_rejected(result, "mcmc")
    assert not get_rejected(result, "exact")
    assert result.reason.startswith("The sampler is not calibrated")


def test_a_correct_but_autocorrelated_chain_is_inconclusive(monkeypatch):
    def sample_repeated_draws(*arguments):
        return {
            name: draws[np.arange(ranks.DRAW_COUNT) // 33] for name, draws in ranks.SIDES["exact"](*arguments).items()
        }

    monkeypatch.setitem(ranks.SIDES, "mcmc", sample_repeated_draws)
    result = calibrate(side="mcmc")
    assert get_rejected(result, "mcmc")
    assert result.verdict == "inconclusive"
    assert "Raise thin" in result.reason


@pytest.mark.slow
def test_ranks_do_not_depend_on_the_executor_or_the_other_side(dask_client):
    serial = calibrate(replicates=60)
    for other in (
        calibrate(replicates=60, cores=2),
        calibrate(replicates=60, cores=None, client=dask_client),
        calibrate(replicates=60, side="mcmc"),
    ):
        for side, frame in other.ranks.items():
            pd.testing.assert_frame_equal(frame, serial.ranks[side])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problem": replace(PROBLEM, prior=sc.Prior())}, "too vague"),
        ({"problem": sc.simulate(40, 25, random_seed=1)}, "24 free terms"),
        ({"problem": PROBLEM.X}, "must be a Problem"),
        ({"replicates": 10}, "at least 50"),
        ({"replicates": 10**6}, "limited to 100,000"),
        ({"side": "MCMC"}, "Did you mean 'mcmc'"),
        ({"side": "exact", "thin": 2}, "thin does not apply"),
        ({"false_alarm_rate": 1}, "false_alarm_rate"),
    ],
)
def test_bad_input_is_rejected(options, message):
    with pytest.raises(sc.InputError, match=message):
        calibrate(**options)


def test_the_command_calibrates_a_table_and_writes_a_report(cli, tmp_path, dask_client):
    pd.DataFrame({"$x_": PROBLEM.X[:, 0], "y": PROBLEM.y}).to_csv("table.csv", index=False)
    options = ["--response", "y", "--side", "exact", "--replicates", 50, "--seed", 1, "--out", "run", "--json"]
    outcome = cli("calibrate", "table.csv", *options, "--scheduler", dask_client.scheduler.address)
    assert (outcome.status, outcome.record["verdict"]) == (0, "agree")
    assert outcome.record["problem"]["prior"]["a"] == 2
    assert len(list(tmp_path.glob("run/figures/*.svg"))) == 6


def test_the_plot_draws_on_the_given_axes():
    from matplotlib.figure import Figure

    result, ax = calibrate(replicates=50, side="exact"), Figure().subplots()
    assert sc.plot_calibration(result, "sigma2", ax) is ax
    ecdf = [(result.ranks["exact"]["sigma2"] < 100 * level).mean() - level for level in np.arange(21) / 20 - 1e-12]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), ecdf, atol=1e-9)
    with pytest.raises(sc.InputError, match="no quantity"):
        sc.plot_calibration(result, "sigma")
