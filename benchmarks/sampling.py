"""Timing of `sample` against BoomSpikeSlab and PyMC's best built-in sampler, and of `compare` against `az.summary`.

BoomSpikeSlab needs `Rscript` on the PATH, with that package installed.
"""

import logging
import shutil
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import arviz as az
import numpy as np

import slabcheck as sc
from benchmarks import baselines
from benchmarks.measure import print_table, run_process, time_call

CHAINS, DRAWS, ROW_COUNT = 4, 4000, 200
BOOM_DRAWS = {10: DRAWS, 20: DRAWS, 50: DRAWS, 100: DRAWS // 2}  # per chain, by p
BOOM_SCRIPT = Path(__file__).with_name("boom_baseline.R")
BOOM_PRIOR = sc.Prior(tau0=0, tau1=3, alpha=0.4, a=2, b=1)  # the one in BOOM_SCRIPT


def main() -> None:
    """Print the minimum ESS per second of each, on one core, and their ratio."""
    logging.disable()  # PyMC logs each run
    np.seterr(invalid="ignore")  # az.summary divides by the variance of a constant γ
    if shutil.which("Rscript"):
        print_table(["p", "τ0", "BoomSpikeSlab, ESS/s", "slabcheck, ESS/s", "Ratio"], _benchmark_boom())
    else:
        print("BoomSpikeSlab is skipped, because Rscript is not on the PATH.")
    print()
    print_table(["p", "τ0", "Built-in PyMC, ESS/s", "slabcheck, ESS/s", "Ratio"], _benchmark_builtin())
    print()
    print_table(["40,000 draws, p = 10", "`az.summary`, s", "`compare`, s", "Ratio"], _benchmark_compare())


def _benchmark_boom() -> Iterator[list[object]]:
    for p, draws in BOOM_DRAWS.items():
        problem = sc.simulate(ROW_COUNT, p, prior=BOOM_PRIOR, random_seed=p)
        baseline = _measure_boom_ess_rate(problem, draws)
        for tau0 in (1e-6, 0):
            yield _build_row(problem.with_prior(replace(BOOM_PRIOR, tau0=tau0)), baseline, draws)


def _benchmark_builtin() -> Iterator[list[object]]:
    for p, tau0 in ((10, 1e-2), (20, 1e-6)):
        problem = sc.simulate(100, p, prior=sc.Prior(tau0=tau0, tau1=5, alpha=0.5, a=1, b=1), random_seed=p)
        sample = partial(baselines.sample_with_builtin_steps, problem.X, problem.y, tau0, 5.0, 0.5, 1.0, 1.0)
        yield _build_row(problem, _measure_ess_rate(sample, DRAWS), DRAWS)


def _build_row(problem: sc.Problem, baseline: float, draws: int) -> list[object]:
    rate = _measure_ess_rate(partial(sc.sample, problem, random_seed=0, progressbar=False), draws)
    return [problem.p, f"{problem.prior.tau0:g}", f"{baseline:,.0f}", f"{rate:,.0f}", f"{rate / baseline:.1f}"]


def _measure_ess_rate(sample: Callable[..., Any], draws: int) -> float:
    sample(draws=10)  # fills the compile caches
    seconds, idata = time_call(partial(sample, draws=draws))
    return baselines.compute_min_ess(idata) / seconds


def _measure_boom_ess_rate(problem: sc.Problem, draws: int) -> float:
    """The time is that of the chains alone, without R's start-up and file access."""
    with TemporaryDirectory() as directory:
        table_path, draws_path = Path(directory, "table.csv"), Path(directory, "draws.csv")
        header = ",".join([*problem.terms, "y"])
        np.savetxt(table_path, np.column_stack([problem.X, problem.y]), delimiter=",", header=header, comments="")
        seconds = float(run_process(["Rscript", BOOM_SCRIPT, table_path, draws_path, draws]).output.split()[-1])
        values = np.loadtxt(draws_path, delimiter=",", skiprows=1).reshape(CHAINS, draws, -1)
    idata = az.from_dict({"posterior": {"beta": values[..., 1:-1], "sigma2": values[..., -1]}})
    return baselines.compute_min_ess(idata) / seconds


def _benchmark_compare() -> Iterator[list[object]]:
    problem = sc.simulate(100, 10, random_seed=0)
    posterior = sc.sample(problem, 10_000, random_seed=0, progressbar=False)
    beta = {"beta": posterior.posterior["beta"].to_numpy()}
    for label, draws, names in (("every variable", posterior, None), ("β alone", beta, ["beta"])):
        summary = min(timeit.repeat(partial(az.summary, posterior, var_names=names), number=1, repeat=3))
        measured = min(time_call(partial(sc.compare, sc.exact_posterior(problem), draws))[0] for _ in range(3))
        yield [label, f"{summary:.2f}", f"{measured:.2f}", f"{measured / summary:.1f}"]


if __name__ == "__main__":
    main()
