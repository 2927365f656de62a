"""`validate` with the real sampler. Each `agree` has a false-failure rate of at most 0.25%."""

import re
from dataclasses import replace

import numpy as np
import pytest

import slabcheck as sc
from analytic.component import Component
from validation.simulation.scenarios import SCENARIOS

FAST_SCENARIOS = ("ar1", "duplicate", "wide", "rare")


def simulate_with_spike(tau0, **options):
    return sc.simulate(prior=sc.Prior(tau0=tau0, a=2, b=1), random_seed=1, **options)


@pytest.mark.parametrize("tau0", [0.1, 0.01, 1e-6])
def test_the_two_sides_agree_at_any_spike_scale(tau0):
    result = sc.validate(simulate_with_spike(tau0), random_seed=1)
    result.assert_agrees()
    assert result.judgement.density.worst_error < 1e-9


@pytest.mark.parametrize(
    "name", [name if name in FAST_SCENARIOS else pytest.param(name, marks=pytest.mark.slow) for name in SCENARIOS]
)
def test_every_scenario_agrees(name):
    sc.validate(SCENARIOS[name].simulate_problem(2), random_seed=2).assert_agrees()


@pytest.mark.parametrize("alpha", [[0, 1, 0.5], pytest.param([0, 1, 1], marks=pytest.mark.slow)])
def test_forced_terms_agree(alpha):
    problem = sc.simulate(20, 3, prior=sc.Prior(alpha=alpha, sigma2=1), random_seed=0)
    sc.validate(problem, random_seed=0).assert_agrees()


def test_an_error_too_small_for_draws_is_detected_by_the_density():
    problem = simulate_with_spike(1e-6)
    wrong = sc.exact_posterior(problem.with_prior(replace(problem.prior, tau1=5.001)))
    result = sc.validate(problem, 200, exact=wrong, random_seed=0)
    assert result.verdict == "disagree"
    assert "No sampler is involved" in result.notes[0]


def test_a_dropped_determinant_is_detected(monkeypatch):
    problem = simulate_with_spike(0.1)
    exact, log_density = sc.exact_posterior(problem), Component.log_density

    def compute_wrong_density(self, *values, **named):
        return log_density(self, *values, **named) - np.linalg.slogdet(self.L)[1] / 2

    monkeypatch.setattr(Component, "log_density", compute_wrong_density)
    assert sc.validate(problem, 200, exact=exact, random_seed=0).verdict == "disagree"


def test_sampling_continues_until_verdict_is_decisive(monkeypatch):
    monkeypatch.setattr("validation.validate.choose_first_length", lambda *_: 60)
    result = sc.validate(simulate_with_spike(1e-6, p=3), random_seed=0)
    assert result.verdict == "agree"
    assert result.run["rounds"] > 1


def test_sampling_stops_at_max_draws(monkeypatch):
    monkeypatch.setattr("validation.validate.choose_first_length", lambda *_: 10)
    result = sc.validate(simulate_with_spike(4, p=3), max_draws=30, random_seed=0)
    assert result.verdict == "inconclusive"
    assert result.notes[-1] == "Next step: Raise --max-draws (max_draws) above 30 draws per chain."


def test_the_recorded_seed_repeats_the_run():
    first = sc.validate(simulate_with_spike(1e-6, p=2), 20)
    again = sc.validate(simulate_with_spike(1e-6, p=2), 20, random_seed=first.run["random_seed"])
    np.testing.assert_array_equal(first.draws.variables["beta"], again.draws.variables["beta"])


@pytest.mark.slow
def test_builtin_sampler_never_agrees_at_a_narrow_spike():
    result = sc.validate(simulate_with_spike(1e-6, p=3), 50, tune=50, sampler="literal", random_seed=0)
    assert result.verdict != "agree"
    assert result.judgement.stuck
    attribution, affected, next_step = result.notes
    assert result.reason.startswith("Do not use these draws")
    assert attribution.startswith("The density check confirms the closed form, so the sampler is")
    assert "--sampler joint" in next_step
    listed = re.findall(r"x\d", affected)
    assert re.findall(r"^(?:beta\[)?(x\d)\b.*\*$", str(result), re.MULTILINE) == 2 * listed


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "tau0"), [("marginalized", 0.5), ("pseudo-prior", 1e-6)])
def test_builtin_samplers_agree_where_they_mix(sampler, tau0):
    problem = simulate_with_spike(tau0, p=3, design="independent", beta=[0.3, 0.3, 0.1])
    sc.validate(problem, sampler=sampler, target_accept=0.95, random_seed=0).assert_agrees()


@pytest.mark.slow
def test_a_tall_table_agrees():
    sc.validate(sc.simulate(100_000, 4, intercept=True, random_seed=0), 300, random_seed=0).assert_agrees()


@pytest.mark.shared
def test_diabetes_agrees(cli, shared_data):
    outcome = cli("validate", shared_data / "diabetes.data", "--response", "Y", "--seed", 0, "--json")
    expected = [0.010588, 0.892773, 1.0, 0.998819, 0.402289, 0.273115, 0.632627, 0.097177, 0.999985, 0.017611]
    assert (outcome.status, outcome.record["verdict"]) == (0, "agree")
    assert outcome.record["inclusion"] == pytest.approx(expected, abs=5e-7)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "response", "drop"),
    [
        ("prostate.data", "lpsa", ["train"]),
        ("winequality-red.csv", "quality", []),
        ("Hitters.csv", "Salary", []),
        ("Auto.data", "mpg", ["name"]),
        ("Hald.txt", "Y", []),
    ],
)
def test_public_tables_agree(shared_data, name, response, drop):
    sc.validate(sc.Problem.from_table(shared_data / name, response, drop=drop), random_seed=0).assert_agrees()
