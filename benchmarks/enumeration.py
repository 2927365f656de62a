"""Enumeration throughput against batched NumPy and R's BMS, the cost of each prior, and scaling."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import slabcheck as sc
from benchmarks import baselines
from benchmarks.measure import print_table, run_process, time_call

REPEAT_COUNT = 3
ROUND_COUNT = 5
BMS_TERMS = 18
MAX_PIP_DIFFERENCE = 1e-8
PRIORS = {
    "Default": sc.Prior(),
    "Point mass": sc.Prior(tau0=0),
    "g-prior": sc.Prior(g="n"),
    "Beta-binomial": sc.Prior(beta_binomial=(1, 1)),
}
GROUP_SIZES = {
    "12 single columns, and 12 groups of 2 to 5": [1] * 12 + [2, 3, 4, 5] * 3,
    "24 groups of 2": [2] * 24,
    "24 groups of 3": [3] * 24,
}


def make_flat_problem(p: int, n: int = 200) -> sc.Problem:
    """Build a problem whose models have similar weights: a pure-noise response, and tau0 close to tau1."""
    rng = np.random.default_rng(p)
    return sc.Problem(rng.normal(size=(n, p)), rng.normal(size=n), sc.Prior(tau0=0.9, tau1=1, a=2, b=1))


def enumerate_models(problem: sc.Problem, threads: int | None = None) -> object:
    """Compute inclusion probabilities, means and the full covariance matrix."""
    return sc.exact_posterior(problem, threads=threads, progressbar=False).cov


def main() -> None:
    """Print the tables."""
    memory = list(_measure_memory())  # first, because a child process inherits its parent's peak RSS
    enumerate_models(make_flat_problem(24))  # loads the compiled kernel
    print_table(["Method", "Models per second", "ns per model", "Speed-up over batched NumPy"], _measure_throughput())
    print()
    print_table(["Prior or groups, one thread", "ns per model", "Relative to the default"], _measure_priors())
    print()
    print_table(["Measure", "First", "Second", "Ratio"], [*memory, *_measure_bms(), *_measure_scaling()])


def _measure_throughput() -> Iterator[list[str]]:
    problem = make_flat_problem(27)
    rounds = [  # interleaved, so that background load affects all three equally
        [
            baselines.measure_numpy_throughput(),
            *(2**27 / time_call(partial(enumerate_models, problem, t))[0] for t in (1, 2)),
        ]
        for _ in range(ROUND_COUNT)
    ]
    baseline, one_thread, two_threads = np.median(rounds, axis=0)
    rates = {
        "Batched NumPy, p = 15": baseline,
        "slabcheck, p = 27, one thread": one_thread,
        "slabcheck, p = 27, two threads": two_threads,
    }
    for label, rate in rates.items():
        yield [label, f"{rate:,.0f}", f"{1e9 / rate:,.1f}", f"{rate / baseline:,.1f}"]


def _measure_priors() -> Iterator[list[str]]:
    problems = {f"{name}, p = 27": make_flat_problem(27).with_prior(prior) for name, prior in PRIORS.items()}
    for label, sizes in GROUP_SIZES.items():
        groups = np.repeat(np.arange(len(sizes)), sizes)
        problems[label] = replace(make_flat_problem(len(groups)), prior=sc.Prior(), groups=groups)
    rounds = np.array(
        [
            [time_call(partial(enumerate_models, p, 1))[0] / 2 ** len(p.free_groups) for p in problems.values()]
            for _ in range(ROUND_COUNT)
        ]
    )
    ratios = np.median(rounds / rounds[:, :1], axis=0)
    for label, seconds, ratio in zip(problems, np.median(rounds, axis=0), ratios, strict=True):
        yield [label, f"{1e9 * seconds:.1f}", f"{ratio:.2f}"]


def _measure_bms() -> Iterator[list[str]]:
    problem = replace(make_flat_problem(BMS_TERMS), prior=PRIORS["g-prior"], intercept=True)
    if (result := baselines.enumerate_with_bms(problem.X, problem.y)) is None:
        return
    bms_seconds, inclusion = result
    solve = partial(sc.exact_posterior, problem, threads=1)
    if not (difference := np.abs(solve().inclusion - inclusion).max()) < MAX_PIP_DIFFERENCE:
        raise RuntimeError(f"The PIPs of BMS and slabcheck differ by {difference:.1e}, so the priors are not equal.")
    seconds = float(np.median([time_call(solve)[0] for _ in range(ROUND_COUNT)]))
    label = f"Seconds for slabcheck, and for R's BMS; g = n, p = {BMS_TERMS}, PIPs equal to {difference:.0e}"
    yield _format_row(label, seconds, bms_seconds, ".3g")


def _measure_memory() -> Iterator[list[str]]:
    _measure_peak_megabytes(24, "Default")  # fills the cache, so that the compiler's memory is not measured
    for name in PRIORS:
        p = 32 if name == "Default" else 29
        megabytes = _measure_peak_megabytes(24, name), _measure_peak_megabytes(p, name)
        yield _format_row(f"{name}: peak MB at p = 24, and at p = {p}", *megabytes, ",.0f")


def _measure_scaling() -> Iterator[list[str]]:
    seconds = [
        min(time_call(partial(enumerate_models, make_flat_problem(20, n)))[0] for _ in range(REPEAT_COUNT))
        for n in (10**5, 10**6)
    ]
    yield _format_row("Seconds at n = 100,000, and at 1,000,000; p = 20", *seconds)
    sc.exact_posterior(make_flat_problem(17)).summary()  # loads the kernels of marginals
    for label, problem in (("flat", make_flat_problem(30)), ("simulated", sc.simulate(200, 30, random_seed=0))):
        seconds, exact = time_call(partial(sc.exact_posterior, problem, progressbar=False))
        yield _format_row(
            f"Seconds to enumerate, and then for `summary()`; p = 30, {label}", seconds, time_call(exact.summary)[0]
        )


def _format_row(label: str, first: float, second: float, format: str = ".2f") -> list[str]:
    return [label, f"{first:{format}}", f"{second:{format}}", f"{second / first:.2f}"]


def _measure_peak_megabytes(p: int, prior_name: str) -> float:
    problem = f"make_flat_problem({p}).with_prior(PRIORS[{prior_name!r}])"
    return run_process(
        [sys.executable, "-c", f"from benchmarks.enumeration import *; enumerate_models({problem})"]
    ).megabytes


if __name__ == "__main__":
    main()
