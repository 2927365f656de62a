"""A compiled density must never outlive a change to its model. The means have a false-failure rate of 1e-5."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.raise_op import Assert

import slabcheck as sc
from mcmc_models import hierarchical
from mcmc_models.joint_step import log_density
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.precompilation import compile_transitions
from mcmc_models.joint_step.transitions import run_transitions
from mcmc_models.sampling import Sampler

PROBLEM = sc.simulate(30, 3, random_seed=1)
VALUES = {"gamma": [1, 0, 1], "beta": np.array([2, 0, 0.5]), "q": np.full(3, 0.4), "sigma2": 1.0}


def evaluate_density(problem, model=None):
    return CompiledLogDensity(problem, model).evaluate_untransformed(VALUES)


def test_a_reused_function_reads_the_data_of_its_own_model(monkeypatch):
    first, other = CompiledLogDensity(PROBLEM), sc.simulate(40, 3, prior=sc.Prior(alpha=0.2), random_seed=2)
    expected = [evaluate_density(problem, sc.build_model(problem)) for problem in (other, PROBLEM)]
    monkeypatch.setattr(log_density, "NativeFunction", lambda _: pytest.fail("The graph was converted again."))
    assert [evaluate_density(other), first.evaluate_untransformed(VALUES)] == expected


def test_draws_follow_data_that_are_set_between_runs(assert_mean):
    model, expected = sc.build_model(PROBLEM), sc.exact_posterior(PROBLEM).mean
    sampler = Sampler(PROBLEM, model=model)
    assert_mean(sampler.sample_arrays(500, None, 4, 1, 0, False)["beta"], expected)
    model.set_data("response", -PROBLEM.y)
    assert_mean(sampler.sample_arrays(4000, 500, 4, 1, 0, False)["beta"], -expected)


@pytest.mark.slow
def test_a_changed_constant_changes_the_density_in_both_caches(monkeypatch):
    unchanged = evaluate_density(PROBLEM)
    for tilt in (3.0, 4.0):
        with hierarchical.build_model(PROBLEM) as model:
            pm.Potential("tilt", tilt * model["gamma"].sum())
        monkeypatch.setattr(log_density, "build_model", lambda _, model=model: model)
        assert evaluate_density(PROBLEM, model) == pytest.approx(unchanged + 2 * tilt, rel=1e-12)
        assert evaluate_density(PROBLEM) == pytest.approx(unchanged + 2 * tilt, rel=1e-12)


@pytest.mark.slow
def test_an_exception_in_the_density_stops_the_run():
    with sc.build_model(PROBLEM) as model:
        pm.Potential("check", Assert("beta is too large")(model["beta"][0], pt.lt(model["beta"][0], 0.1)))
    with pytest.raises(AssertionError, match="beta is too large"):
        sc.sample(PROBLEM, 100, model=model)


def test_precompilation_has_the_signature_of_every_run():
    compile_transitions()
    sc.sample(replace(PROBLEM, standardize=True), 1)
    assert len(run_transitions.signatures) == 1


@pytest.mark.slow
def test_a_truncated_pytensor_cache_is_recompiled(tmp_path):
    script = (
        "import mcmc_models, pytensor.tensor as pt; x = pt.dscalar(); assert (2 * x).eval({x: 1}, mode='NUMBA') == 2"
    )
    environment = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    paths = list(tmp_path.rglob("*.nb[ci]"))
    assert paths
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
