"""Each comparison with a known value allows 5 standard errors: a false-failure rate of 1e-4 in total."""

import signal
from contextlib import nullcontext
from dataclasses import replace

import cloudpickle
import numpy as np
import pymc as pm
import pytensor
import pytest

import slabcheck as sc
from mcmc_models.any_model import suppress_pymc_warnings
from mcmc_models.joint_step import runner
from mcmc_models.replicates import ReplicateSampler
from mcmc_models.sampling import Sampler


def get_draws(idata, name):
    return np.asarray(idata.posterior[name])


@pytest.fixture(scope="module")
def problem():
    return sc.simulate(30, 3, beta=[1, 0.55, 0.5], design="independent", random_seed=1)


def test_the_same_seed_gives_the_same_draws_and_chains_differ(problem):
    sampler = Sampler(problem)
    first, second = (get_draws(sampler.sample_chains(20, None, 2, 1, 5, False), "beta") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first[0], first[1])


def test_draws_do_not_depend_on_cores_or_batches(problem, monkeypatch):
    expected = Sampler(problem).sample_arrays(50, 10, 3, 1, 5, False)
    monkeypatch.setattr(runner, "MAX_BATCH_VALUES", 7 * problem.p)
    np.testing.assert_equal(Sampler(problem).sample_arrays(50, 10, 3, 2, 5, False), expected)


def test_an_interrupt_between_batches_returns_no_partial_run(problem, monkeypatch, request):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    completed_draws = []

    def advance_until_interrupted(count):
        completed_draws.append(count)
        if len(completed_draws) == 4:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(runner, "track_progress", lambda *_: nullcontext(advance_until_interrupted))
    with pytest.raises(KeyboardInterrupt):
        sc.sample(problem, 1_000_000, cores=2)
    assert sum(completed_draws) < 10_000


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("cores", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_step_works_with_pm_sample_and_gives_the_same_tree(problem, cores, assert_mean):
    with suppress_pymc_warnings(), sc.build_model(problem):
        options = {"quiet": True, "compute_convergence_checks": False, "random_seed": 0}
        idata = pm.sample(300, tune=10, chains=2, cores=cores, step=sc.JointStep(problem), **options)
    assert np.asarray(idata.sample_stats["accepted"]).all()
    assert_mean(get_draws(idata, "beta"), sc.exact_posterior(problem).mean)
    assert not np.array_equal(*get_draws(idata, "beta"))

    compiled = sc.sample(problem, 300, chains=2)
    assert set(compiled.children) == set(idata.children)
    for name, group in idata.children.items():
        assert compiled[name].coords.to_dataset().equals(group.coords.to_dataset())
        assert dict(compiled[name].dataset.dtypes) == dict(group.dataset.dtypes)


def test_a_pickled_step_gives_the_same_draw(problem):
    model = sc.build_model(problem)
    step, points = sc.JointStep(problem, model), []
    for copy in (step, cloudpickle.loads(cloudpickle.dumps(step))):
        copy.setup_chain(np.random.default_rng(0), 1, 1)
        points.append(copy.step({})[0])
    np.testing.assert_equal(*points)


def test_an_added_deterministic_is_recorded(problem):
    with sc.build_model(problem) as model:
        pm.Deterministic("size", model["gamma"].sum())
    draws = Sampler(problem, model=model).sample_arrays(10, 0, 1, 1, 0, False)
    np.testing.assert_array_equal(draws["size"], draws["gamma"].sum(axis=-1))


def test_draws_target_a_modified_model(problem, assert_mean):
    """A potential of 2 γ_j is the same as multiplying the prior odds by e²."""
    with sc.build_model(problem) as model:
        pm.Potential("tilt", 2.0 * model["gamma"].sum())
    tilted = sc.exact_posterior(problem.with_prior(replace(problem.prior, alpha=1 / (1 + np.exp(-2)))))
    idata = sc.sample(problem, 1000, model=model, random_seed=0)

    assert_mean(get_draws(idata, "beta"), tilted.mean)
    assert sc.compare(sc.exact_posterior(problem), idata).verdict == "disagree"


def test_forced_terms_are_exactly_in_or_out():
    idata = sc.sample(sc.simulate(20, 3, prior=sc.Prior(alpha=[0, 1, 0.5], sigma2=1), random_seed=0), 50, random_seed=0)
    for name in ("gamma", "q"):
        assert (get_draws(idata, name)[..., :2] == [0, 1]).all()


def test_indicators_are_independent_when_spike_and_slab_coincide(assert_mean):
    problem = sc.simulate(30, 4, prior=sc.Prior(tau0=2.999, tau1=3, a=2, b=1), random_seed=0)
    gamma = get_draws(sc.sample(problem, 500, random_seed=0), "gamma")
    assert_mean(gamma[..., 1:] == gamma[..., :1], [0.5] * 3)


def test_replicates_are_conditioned_on_their_response(problem, assert_mean):
    sampler = ReplicateSampler(problem)
    for seed, replicate in enumerate([problem, replace(problem, y=-2 * problem.y)]):
        draws = sampler.sample_chain(replicate, 1000, np.random.default_rng(seed))
        exact = sc.exact_posterior(replicate)
        assert set(draws) == {"beta", "gamma", "sigma2"}
        assert_mean(draws["sigma2"].reshape(2, -1), exact.sigma2.mean)
        assert_mean(draws["beta"].reshape(2, -1, 3), exact.mean)


def test_every_chain_of_a_compound_step_is_tuned_and_a_reused_step_is_reproducible(problem):
    """The potential couples β to an extra variable, so that most block moves are rejected and tuning is required."""
    with sc.build_model(problem) as model:
        pm.Potential("coupling", -200 * (model["beta"][0] - 0.01 * pm.Normal("extra")) ** 2)
    sampler = Sampler(problem, model=model)
    first, second = (get_draws(sampler.sample_chains(100, 50, 3, 1, 0, False), "beta") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert (np.diff(first, axis=1).any(axis=2).mean(axis=1) > 0.7).all()


def test_a_float32_configuration_does_not_affect_the_model(problem):
    with pytensor.config.change_flags(floatX="float32"):
        assert sc.validate(problem, 500, random_seed=0).judgement.density.passed
        with sc.build_model(problem):
            assert pm.Normal("extra").dtype == "float64"
        assert pytensor.config.floatX == "float32"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "marginalised"}, "Did you mean 'marginalized'"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"draws": 10**9}, "Reduce draws"),
        ({"target_accept": 0.9}, "requires a built-in sampler"),
    ],
)
def test_bad_options_are_rejected(problem, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.sample(problem, **options)


def test_pseudo_prior_rejects_a_wide_design():
    with pytest.raises(sc.InputError, match="more rows than terms"):
        sc.sample(sc.simulate(4, 6, random_seed=0), sampler="pseudo-prior")


def test_a_model_without_the_expected_variables_is_rejected(problem):
    with pm.Model() as model:
        pm.Normal("mu")
    with pytest.raises(sc.InputError, match="needs a random variable 'beta'"):
        sc.sample(problem, model=model)


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        ("marginalized", {"prior": sc.Prior(tau0=[0, 0.1, 0.1])}, "requires tau0 > 0"),
        ("marginalized", {"prior": sc.Prior(beta_binomial=(1, 1))}, "no prior on model size"),
        ("marginalized", {"groups": list("aab")}, "no groups"),
        ("literal", {"prior": sc.Prior(size_prior=[1, 0, 1, 1])}, "flips one γ at a time"),
        ("pseudo-prior", {"prior": sc.Prior(size_prior=[0, 1, 0, 0])}, "flips one γ at a time"),
    ],
)
def test_built_in_samplers_reject_priors_that_they_cannot_sample(problem, sampler, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.sample(replace(problem, **options), sampler=sampler)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["literal", "pseudo-prior"])
def test_built_in_samplers_reach_the_posterior_under_a_g_prior_with_groups(problem, sampler, assert_mean):
    problem = replace(problem, y=problem.y + np.resize([3, -3], problem.n), groups=list("abb"))
    problem = problem.with_prior(sc.Prior(g=3, size_prior=[1, 2, 1]))
    idata, exact = (
        sc.sample(problem, 1000, tune=300, chains=2, sampler=sampler, random_seed=0),
        sc.exact_posterior(problem),
    )
    assert_mean(get_draws(idata, "gamma"), exact.inclusion)
    assert_mean(get_draws(idata, "beta"), exact.mean)
