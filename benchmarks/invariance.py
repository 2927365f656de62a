"""The error rate, the power and the cost of `check_sampler`.

python -m benchmarks.invariance [error_rate | power | errors | cost ...]
"""

import resource
import sys
import time
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np

from benchmarks import invariance_cases as cases
from benchmarks.measure import print_table
from mcmc_models.prior_predictive import PriorPredictive
from validation.custom_models.invariance.check import DEFAULT_ITERATIONS, run_invariance_test
from validation.custom_models.invariance.result import StepReport
from validation.custom_models.invariance.transition import load_steps

type Rows = Iterator[Sequence[object]]

RUN_COUNT, ERROR_RUN_COUNT = 100, 10
BRIEF_OPTIONS = {"iterations": 2, "replicates": 1000}


def run_tests(prior: PriorPredictive, step: cases.Step, seeds: range, **options: Any) -> list[StepReport]:
    """Check `step` once for each seed."""
    return [run_invariance_test(prior, load_steps(step), seed, **options).steps["step"] for seed in seeds]


def count_rejections(reports: Sequence[StepReport]) -> str:
    """Format the number of disagree verdicts."""
    return f"{sum(report.verdict == 'disagree' for report in reports)} of {len(reports)}"


def measure_error_rate() -> Rows:
    """Correct samplers. A p-value is valid at any level, so the count below 0.05 tests that level too."""
    yield "Correct sampler", "Disagree", "p ≤ 0.05"
    for number, (label, model, step, options) in enumerate(
        [
            ("normal mean, default settings", cases.build_normal_model(), cases.build_autoregressive_step(), {}),
            ("Metropolis", cases.build_poisson_model(), cases.build_metropolis_step(), BRIEF_OPTIONS),
            ("Gibbs, τ0 = 0.2", cases.build_regression_model(), cases.build_gibbs_sweep(), BRIEF_OPTIONS),
            ("Gibbs, τ0 = 0.001", cases.build_regression_model(tau0=1e-3), cases.build_gibbs_sweep(), BRIEF_OPTIONS),
        ]
    ):
        seeds = range(number * RUN_COUNT, (number + 1) * RUN_COUNT)
        reports = run_tests(PriorPredictive(model), step, seeds, **options)
        yield label, count_rejections(reports), sum(report.p_value <= 0.05 for report in reports)


def measure_power() -> Rows:
    """Inject the shift that a correct run states to be detectable with 95% power."""
    yield "Observations", "Autocorrelation", "Stated shift", "Detected", "Detected at half the shift"
    options = {"iterations": 1, "replicates": 4000}
    for n, rho in (4, 0), (100, 0), (4, 0.9):
        prior = PriorPredictive(cases.build_normal_model(n))
        shift = run_tests(prior, cases.build_autoregressive_step(rho), range(1), **options)[0].detectable_shift
        steps = [cases.build_autoregressive_step(rho, fraction * shift) for fraction in (1, 0.5)]
        counts = [count_rejections(run_tests(prior, step, range(1, 1 + RUN_COUNT), **options)) for step in steps]
        yield n, rho, f"{shift:.2f}", *counts


def measure_errors() -> Rows:
    """Common errors, at the default settings. The last is beyond their power."""
    yield "Error", "Detected", "Median replicates"
    poisson, regression = map(PriorPredictive, (cases.build_poisson_model(), cases.build_regression_model()))
    narrow_spike, build_sweep = PriorPredictive(cases.build_regression_model(tau0=1e-3)), cases.build_gibbs_sweep
    for label, prior, step in [
        ("no Hastings term", poisson, cases.build_metropolis_step(error="hastings")),
        ("stale log density", poisson, cases.build_metropolis_step(error="stale")),
        ("stale residuals", regression, build_sweep("stale")),
        ("shape of σ² without p/2", regression, build_sweep("shape")),
        ("σ² from the previous γ; order γ, β, σ²; τ0 = 0.2", regression, build_sweep("previous gamma", True)),
        ("σ² from the previous γ; order γ, β, σ²; τ0 = 0.001", narrow_spike, build_sweep("previous gamma", True)),
        ("σ² from the previous γ; order β, γ, σ²; τ0 = 0.2", regression, build_sweep("previous gamma")),
        ("σ² from the previous γ; order β, γ, σ²; τ0 = 0.001", narrow_spike, build_sweep("previous gamma")),
    ]:
        is_slow = prior is narrow_spike and "order β" in label
        reports = run_tests(prior, step, range(2 if is_slow else ERROR_RUN_COUNT))
        yield label, count_rejections(reports), f"{median(report.replicates for report in reports):,.0f}"


def measure_cost() -> Rows:
    """The CPU time of a check, against a bare loop over the same number of steps. Memory is the peak so far."""
    yield "Sampler", "Step (µs)", "Compiling (s)", "Check (s)", "Check / steps", "Memory (MB)"
    for label, model, step, replicates in [
        ("normal mean", cases.build_normal_model(), cases.build_autoregressive_step(), 4000),
        ("Metropolis", cases.build_poisson_model(), cases.build_metropolis_step(), 4000),
        ("Gibbs, 7 unknowns", cases.build_regression_model(), cases.build_gibbs_sweep(), 4000),
        ("Gibbs, 1,001 unknowns", cases.build_regression_model(100, 500), cases.build_gibbs_sweep(), 250),
    ]:
        rng, times = np.random.default_rng(1), [time.process_time()]
        prior = PriorPredictive(model)
        times.append(time.process_time())
        run_tests(prior, step, range(1), replicates=replicates)
        times.append(time.process_time())
        state = prior.fixed_data | {name: values[0].copy() for name, values in prior.draw_batch(1, rng).items()}
        for _ in range(step_count := replicates * DEFAULT_ITERATIONS):
            state.update(step(state, rng))
        compiling, check, steps = np.diff([*times, time.process_time()])
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        yield (
            label,
            f"{1e6 * steps / step_count:.0f}",
            f"{compiling:.1f}",
            f"{check:.2f}",
            f"{check / steps:.2f}",
            megabytes,
        )


TABLES = {"error_rate": measure_error_rate, "power": measure_power, "errors": measure_errors, "cost": measure_cost}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        rows = TABLES[name]()
        print_table(next(rows), rows)
        print()
