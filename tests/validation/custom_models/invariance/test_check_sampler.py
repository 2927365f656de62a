"""A correct step is rejected with probability at most 0.005 in each test."""

from functools import cache

import numpy as np
import pymc as pm
import pytest

import slabcheck as sc
from benchmarks import invariance_cases as cases
from mcmc_models.prior_predictive import PriorPredictive
from validation.custom_models.invariance.check import run_invariance_test
from validation.custom_models.invariance.transition import load_steps


def build_means_model():
    with pm.Model() as model:
        pm.Bernoulli("z", 0.5)
        pm.Normal("y", pm.Normal("mu", shape=2), observed=pm.Data("response", np.zeros(2)))
    return model


def update_mu(state, rng):
    return {"mu": state["y"] / 2 + rng.normal(size=2) / np.sqrt(2)}


def update_z(state, rng):
    return {"z": rng.random() < 0.5}


@cache
def compile_prior(build_model):
    return PriorPredictive(build_model())


def check_step(step, build_model=build_means_model, **options):
    return run_invariance_test(compile_prior(build_model), load_steps(step), 1, **options)


def check_briefly(step, build_model=build_means_model):
    return check_step(step, build_model, iterations=2, replicates=1000)


def test_a_correct_step_agrees_and_its_seed_reproduces_the_result():
    model, step = cases.build_normal_model(), cases.build_autoregressive_step()
    result = sc.check_sampler(model, step, iterations=1, random_seed=1)
    result.assert_agrees()
    assert (result.failed, result.summary().loc["step", "replicates"]) == ((), 4000)
    assert "detectable with 95% power" in result.notes[0]
    assert sc.check_sampler(model, step, **result.run).steps == result.steps


@pytest.mark.parametrize(
    ("build_model", "build_step", "error"),
    [
        (cases.build_poisson_model, cases.build_metropolis_step, "hastings"),
        (cases.build_poisson_model, cases.build_metropolis_step, "stale"),
        (cases.build_regression_model, cases.build_gibbs_sweep, "stale"),
        (cases.build_regression_model, cases.build_gibbs_sweep, "shape"),
        pytest.param(cases.build_regression_model, cases.build_gibbs_sweep, "previous gamma", marks=pytest.mark.slow),
    ],
)
def test_the_defaults_detect_an_injected_error(build_model, build_step, error):
    assert check_briefly(build_step(), build_model).verdict == "agree"
    result = check_step(build_step(error=error), build_model)
    assert result.failed == ("step",)
    with pytest.raises(AssertionError, match="disagree: The step does not preserve the posterior"):
        result.assert_agrees()


@pytest.mark.parametrize("rho", [0, 0.9])
def test_the_stated_shift_is_detected(rho):
    options = {"build_model": cases.build_normal_model, "iterations": 2, "replicates": 4000}
    shift = check_step(cases.build_autoregressive_step(rho), **options).steps["step"].detectable_shift
    assert shift < 0.5
    assert check_step(cases.build_autoregressive_step(rho, shift), **options).verdict == "disagree"


def test_a_slow_step_gets_more_replicates():
    result = check_step(cases.build_autoregressive_step(0.97), cases.build_normal_model, iterations=1)
    assert (result.verdict, result.steps["step"].replicates) == ("agree", 16_000)


def test_only_the_wrong_named_step_fails_and_it_stops_early():
    result = check_briefly({"mu": update_mu, "z": lambda state, rng: {"z": rng.random() < 0.9}})
    assert result.failed == ("z",)
    assert result.steps["z"].replicates < result.steps["mu"].replicates
    assert "z increases" in result.reason


def test_a_variable_that_no_step_updates_is_named():
    result = check_briefly(update_mu)
    assert result.verdict == "agree"
    assert "nothing updates z" in result.reason


def update_first_mean(state, rng):
    state["mu"][0] = update_mu(state, rng)["mu"][0]
    return {"mu": state["mu"]}


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda state, rng: {}, "never moves"),
        (lambda state, rng: state, "never moves"),
        ({"mu": update_mu, "z": lambda state, rng: {"z": state["z"]}}, "The step 'z' never moves"),
        (lambda state, rng: state | update_mu(state, rng), "z never moved"),
        (update_first_mean, "mu[1] never moved"),
        (lambda state, rng: {"mu": state["mu"] + 1e-4 * rng.normal(size=2)}, "too little"),
        (lambda state, rng: {"mu": update_mu(state, rng)["mu"] + (np.nan if rng.random() < 0.005 else 0)}, "NaN"),
    ],
)
def test_a_step_that_cannot_be_tested_is_inconclusive(step, message):
    result = check_briefly(step)
    assert (result.verdict, result.failed) == ("inconclusive", ())
    assert message in result.reason


def test_a_step_may_reuse_a_buffer_return_the_state_and_read_observed_data_by_its_own_name():
    buffer = np.empty(2)

    def step(state, rng):
        buffer[:] = update_mu({"y": state["response"]}, rng)["mu"]
        state.update(update_z(state, rng), mu=buffer)
        return state

    check_briefly(step).assert_agrees()


def test_the_state_always_has_the_types_of_the_model():
    def step(state, rng):
        assert (state["z"].dtype, state["mu"].shape) == (np.int64, (2,))
        return {"z": rng.random() < 0.5, "mu": [list(update_mu(state, rng)["mu"])]}

    check_briefly(step).assert_agrees()


def test_a_step_that_uses_an_integer_variable_as_a_mask_gets_an_error_and_a_wrong_one_a_verdict():
    def build_model():
        with pm.Model() as model:
            pm.Normal("beta", 3 * pm.Bernoulli("gamma", 0.5, shape=3))
        return model

    def update_gamma(state, rng):
        return {"gamma": rng.logistic(size=3) < 3 * state["beta"] - 4.5}

    def update_beta_by_mask(state, rng):
        beta = rng.normal(size=3)
        beta[state["gamma"]] += 3
        return {"beta": beta}

    with pytest.raises(sc.InputError, match=r"expect booleans in state\['gamma'\]"):
        check_briefly({"beta": update_beta_by_mask, "gamma": update_gamma}, build_model)
    steps = {"beta": lambda state, rng: {"beta": rng.normal(2 * state["gamma"])}, "gamma": update_gamma}
    assert check_briefly(steps, build_model).failed == ("beta",)


def test_rounding_in_a_constrained_variable_is_not_an_error():
    def build_model():
        with pm.Model() as model:
            pm.Multinomial("y", 4, pm.Dirichlet("w", np.ones(3)), observed=[2, 1, 1])
        return model

    def step(state, rng):
        return {"w": rng.dirichlet(1 + state["y"]) * (1 + 1e-15)}

    check_briefly(step, build_model).assert_agrees()


def test_a_rejection_under_a_diffuse_prior_is_inconclusive():
    def build_model():
        with pm.Model() as model:
            pm.Poisson("y", pm.Gamma("rate", 0.02, 1), observed=1)
        return model

    result = check_briefly(lambda state, rng: {"rate": max(rng.gamma(0.02 + state["y"], 0.5), 1e-12)}, build_model)
    assert (result.verdict, result.failed) == ("inconclusive", ())
    assert "the prior of rate spans" in result.reason


@pytest.mark.parametrize(
    ("step", "messages"),
    [
        (lambda state, rng: {"mu": 1 / 0}, ["test_check_sampler.py", '{"mu": 1 / 0}', "ZeroDivisionError"]),
        (lambda state, rng: state["x"], ["KeyError", "The state has z, mu, y and response"]),
        (lambda state, rng: state["y"].fill(0), ["read-only"]),
        (lambda state, rng: None, ["returned None", "a dict of new values"]),
        (lambda state, rng: {"Mu": 0}, ["Did you mean 'mu'"]),
        (lambda state, rng: {"mu": 0.0}, ["for mu", "shape (2,)"]),
        (lambda state, rng: {"mu": np.zeros(3)} if state["y"][0] > 3 else update_mu(state, rng), ["shape (3,)"]),
        (lambda state, rng: {"z": 0.5}, ["set z to 0.5", "integer-valued"]),
        (lambda state, rng: {"y": state["y"] + 1}, ["changed y, which is data"]),
        (lambda state, rng: update_mu({"y": np.zeros(2)}, rng), ["never reads state['y']"]),
        (lambda state: {}, ["step(state, rng)"]),
        ({"mu": 3}, ["The step 'mu' must be a function"]),
        ({}, ["no step to check"]),
    ],
)
def test_an_invalid_step_raises_input_error(step, messages):
    with pytest.raises(sc.InputError) as error:
        check_briefly(step)
    assert [message for message in messages if message not in str(error.value)] == []


@pytest.mark.parametrize("option", [{"iterations": 0}, {"replicates": 2.5}, {"false_alarm_rate": 1}])
def test_an_invalid_option_raises_input_error(option):
    with pytest.raises(sc.InputError, match=next(iter(option))):
        sc.check_sampler(None, update_mu, **option)
