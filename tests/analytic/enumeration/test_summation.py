"""Threads, Dask clusters, checkpoints, size limits and CPU targets."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from analytic.enumeration import summation
from analytic.enumeration.blocks import pool_moments, sum_block
from analytic.posterior import exact_posterior
from slabspec.errors import InputError
from slabspec.prior import Prior
from slabspec.problem import Problem


def make_problem(p):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(60, p))
    return Problem(X, X[:, 0] + rng.normal(size=60), Prior(tau0=0.1, tau1=1, a=2, b=1))


def flatten_results(exact):
    return np.concatenate([[exact.log_evidence], exact.inclusion, exact.mean, exact.cov.ravel()])


def assert_same(exact, expected):
    np.testing.assert_allclose(flatten_results(exact), flatten_results(expected), rtol=1e-11, atol=0)


@pytest.fixture(scope="module")
def single_threaded():
    return exact_posterior(make_problem(26), threads=1)


def test_threads_and_cluster_give_equal_results(single_threaded, dask_client):
    assert_same(exact_posterior(single_threaded.problem, threads=3), single_threaded)
    assert_same(exact_posterior(single_threaded.problem, client=dask_client), single_threaded)


def test_interrupted_run_resumes_at_next_block(single_threaded, tmp_path, monkeypatch):
    started_blocks, failing_blocks = [], [9]

    def sum_or_interrupt(root, block):
        if block in failing_blocks:
            raise KeyboardInterrupt
        started_blocks.append(block)
        return sum_block(root, block)

    monkeypatch.setattr(summation, "sum_block", sum_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        exact_posterior(single_threaded.problem, checkpoint=tmp_path / "run.npz")
    started_blocks.clear()
    failing_blocks.clear()
    assert_same(exact_posterior(single_threaded.problem, checkpoint=tmp_path / "run.npz"), single_threaded)
    assert min(started_blocks) == 9


def test_format_1_checkpoint_resumes(tmp_path, monkeypatch):
    """The fixture was written by slabcheck 0.1.0, and contains the first of this problem's two blocks."""
    values = np.arange(30 * 24).reshape(30, -1) ** 3 % 101 - 50.0
    prior = Prior(tau0=0.1, tau1=1, a=2, b=1)
    problem = Problem(values[:, 1:], values[:, 0] + values[:, 1], prior, intercept=True, standardize=True)
    expected, blocks = exact_posterior(problem), []
    monkeypatch.setattr(summation, "sum_block", lambda root, block: blocks.append(block) or sum_block(root, block))
    path = shutil.copy(Path(__file__).with_name("checkpoint_format_1.npz"), tmp_path)
    resumed = exact_posterior(problem, checkpoint=path)
    assert blocks == [1]
    np.testing.assert_allclose(flatten_results(resumed), flatten_results(expected), rtol=1e-9, atol=1e-12)
    assert list(resumed.top_models().terms) == list(expected.top_models().terms)


@pytest.mark.slow
def test_run_survives_killed_worker(single_threaded, monkeypatch):
    from distributed import Client, LocalCluster

    address = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **address) as cluster, Client(cluster) as client:
        worker_processes = [psutil.Process(min(client.run(os.getpid).values()))]

        def kill_then_pool(parts):
            if worker_processes:
                worker_processes.pop().kill()
            return pool_moments(parts)

        monkeypatch.setattr(summation, "pool_moments", kill_then_pool)
        assert_same(exact_posterior(single_threaded.problem, client=client), single_threaded)
    assert not worker_processes


def test_mismatched_checkpoint_is_rejected_and_not_modified(tmp_path):
    problem, path = make_problem(5), tmp_path / "run.npz"
    exact_posterior(problem, checkpoint=path)
    other = Problem(problem.X, problem.y, replace(problem.prior, tau1=2))
    for content, message in ((path.read_bytes(), "another prior"), (b"my notes", "not a readable checkpoint")):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            exact_posterior(other, checkpoint=path)
        assert path.read_bytes() == content


def test_fingerprint_distinguishes_every_input(tmp_path):
    problem, weights = make_problem(4), np.linspace(1, 2, 60)
    priors = [
        *(Prior(tau0=tau0) for tau0 in (1e-6, 0, [0, 0, 0, 0.1], {"x1": 0.1}, {"x2": 0.1})),
        *(Prior(g=g, a=0.001, b=0.001) for g in (5, 6)),
        *(Prior(beta_binomial=shapes) for shapes in ((1, 2), (2, 1))),
        *(Prior(size_prior=sizes) for sizes in ([1, 1, 1, 0, 0], [1, 1, 0, 0, 0])),
        Prior(a=0, b=0),
    ]
    options = [{"weights": weights}, {"weights": weights[::-1]}, {"groups": list("aabc")}, {"groups": list("abbc")}]
    problems = [*map(problem.with_prior, priors), *(Problem(problem.X, problem.y, **option) for option in options)]
    for index, variant in enumerate(problems):
        exact_posterior(variant, checkpoint=tmp_path / f"{index}.npz")
    for index, variant in enumerate(problems):
        for other in range(index):
            with pytest.raises(InputError, match="another prior"):
                exact_posterior(variant, checkpoint=tmp_path / f"{other}.npz")


@pytest.mark.slow
def test_truncated_size_prior_with_groups_resumes_on_cluster(dask_client, tmp_path, monkeypatch):
    """The first block contains no model of a possible size, and the run is interrupted after it."""
    data, sizes = make_problem(26), np.arange(25)
    prior = Prior(g=60, size_prior=sizes >= 23)
    problem = Problem(data.X, data.y, prior, groups=[*range(24), 0, 5], weights=np.linspace(1, 2, 60))
    with monkeypatch.context() as patch:
        patch.setattr(summation, "sum_block", lambda root, block: sum_block(root, block) if block == 0 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            exact_posterior(problem, checkpoint=tmp_path / "run.npz")
    exact = exact_posterior(problem, client=dask_client, checkpoint=tmp_path / "run.npz")

    components = [exact.build_component(problem.group_indices != omitted) for omitted in sizes]
    weights = np.exp([component.log_weight - exact.log_evidence for component in components])
    assert weights.sum() == pytest.approx(1, abs=1e-11)
    np.testing.assert_allclose(exact.mean, weights @ [component.location for component in components], atol=1e-12)
    np.testing.assert_allclose(exact.top_models(100).probability, np.sort(weights)[::-1], rtol=1e-10)


@pytest.mark.parametrize(("p", "message"), [(40, r"would take about .*--max-terms 40"), (50, "At most 46")])
def test_term_count_above_limit_is_rejected(p, message):
    with pytest.raises(InputError, match=message):
        exact_posterior(make_problem(p))


@pytest.mark.slow
def test_generic_cpu_target_gives_equal_results(tmp_path):
    problem = make_problem(23)
    np.savez(tmp_path / "data.npz", X=problem.X, y=problem.y)
    script = (
        "import numpy as np, slabcheck as sc;"
        "problem = sc.Problem(**np.load('data.npz'), prior=sc.Prior(tau0=0.1, tau1=1, a=2, b=1));"
        "np.save('cov.npy', sc.exact_posterior(problem).cov)"
    )
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | generic, cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "cov.npy"), exact_posterior(problem).cov, rtol=0, atol=1e-13)
