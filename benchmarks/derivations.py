"""`check_conditionals` and `check_factorization`: injected errors, false disagreements, time and memory.

`python -m benchmarks.derivations [errors|correct|speed|memory ...]` runs only those parts. Times are CPU seconds.
"""

import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import numpy as np
import pymc as pm
from scipy import stats

import slabcheck as sc
from benchmarks import textbook
from benchmarks.measure import print_table
from benchmarks.textbook import hierarchical, ssvs

RUN_COUNT = 1000
type BoundCheck = Callable[[], Any]


def measure_injected_errors() -> None:
    """Count the errors that give disagree, with exactly the wrong formula in `failed`."""
    rows = []
    for name in textbook.MODEL_NAMES:
        derivation = textbook.load_derivation(name)
        results = [textbook.check_injected_error(derivation, error, seed=0) for error in derivation.ERRORS]
        rows.append([name, len(results), sum(result.failed == (wrong,) for wrong, result in results)])
    print_table(["Model", "Injected errors", "Attributed"], [*rows, ["All", *np.sum([row[1:] for row in rows], 0)]])


def measure_correct_derivations(seeds: range = range(RUN_COUNT)) -> None:
    """Count the verdicts on correct derivations. Each seed takes the next model, data set and kind of formula."""
    derivations = map(textbook.load_derivation, textbook.MODEL_NAMES)
    cases = [(d, data, kind) for d in derivations for data in ({}, *d.BADLY_SCALED) for kind in textbook.list_kinds(d)]
    counts: Counter[tuple[bool, str]] = Counter()
    for seed, (derivation, data, kind) in zip(seeds, islice(cycle(cases), seeds.start, None), strict=False):
        with textbook.override_data(derivation.model, data):
            result = textbook.check_derivation(derivation, kind, seed)
        counts[bool(data), result.verdict] += 1
        if not result:
            print(
                f"Seed {seed}, {derivation.__name__}, {kind}, {list(data)}: {result.verdict}. {result.reason}",
                flush=True,
            )
    verdicts = ("agree", "inconclusive", "disagree")
    rows = [
        [label, *(counts[key, verdict] for verdict in verdicts)] for key, label in enumerate(["usual", "badly scaled"])
    ]
    print_table(["Data", *verdicts], rows)


def build_ssvs_checks(size: int) -> tuple[pm.Model, dict[str, BoundCheck]]:
    """SSVS with about `size` unknowns."""
    rng, p = np.random.default_rng(0), size // 2
    X = rng.normal(size=(2 * p, p))
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, pm.Data("tau", [0.05, 3.0])[pm.Bernoulli("gamma", pm.Data("w", 0.5), shape=p)])
        sigma2 = pm.InverseGamma("sigma2", pm.Data("a", 2.0), pm.Data("b", 1.0))
        pm.Normal("y", pm.Data("X", X) @ beta, sigma2**0.5, observed=X[:, :3].sum(axis=1) + rng.normal(size=2 * p))
    return model, {"conditionals": lambda: sc.check_conditionals(model, ssvs.conditionals, random_seed=0)}


def build_hierarchical_checks(size: int) -> tuple[pm.Model, dict[str, BoundCheck]]:
    """The hierarchical normal model with `size` unknowns, on which NUTS is fast."""
    count = size - 2
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Flat("mu"), pm.HalfFlat("tau"), shape=count)
        pm.Normal("y", theta, pm.Data("sigma", np.ones(count)), observed=np.random.default_rng(0).normal(0, 3, count))

    def get_element_conditional(index: int, mu: float, tau: float, y: Any, sigma: Any) -> Any:
        precision = 1 / sigma[index] ** 2 + 1 / tau**2
        return stats.norm((y[index] / sigma[index] ** 2 + mu / tau**2) / precision, precision**-0.5)

    by_index = hierarchical.conditionals | {"theta": get_element_conditional}
    return model, {
        "conditionals": lambda: sc.check_conditionals(model, hierarchical.conditionals, random_seed=0),
        "conditionals, by index": lambda: sc.check_conditionals(model, by_index, random_seed=0),
        "factors": lambda: sc.check_factorization(model, hierarchical.factors, random_seed=0),
    }


BUILDERS = {"SSVS": build_ssvs_checks, "hierarchical": build_hierarchical_checks}


def measure_cpu_seconds(call: BoundCheck) -> float:
    """The CPU time of `call` in this process."""
    start = time.process_time()
    call()
    return time.process_time() - start


def measure_speed() -> None:
    """Each check, with its compilation, against `pm.sample` with two chains and a warm cache."""
    rows = []
    for name, build_checks in BUILDERS.items():
        model, checks = build_checks(100)
        options = {"model": model, "cores": 1, "quiet": True, "random_seed": 0}
        pm.sample(5, tune=5, chains=1, compute_convergence_checks=False, **options)
        baseline = measure_cpu_seconds(lambda options=options: pm.sample(chains=2, **options))
        for kind in checks:
            check = build_checks(100)[1][kind]
            seconds = measure_cpu_seconds(lambda check=check: check().assert_agrees())
            rows.append([name, kind, f"{seconds:.2f}", f"{baseline:.2f}", f"{seconds / baseline:.2f}"])
    print_table(["Model, 100 unknowns", "Check", "Time (s)", "pm.sample (s)", "Ratio"], rows)


def measure_memory() -> None:
    """The peak memory of this process so far, after each check of 1,000 unknowns."""
    rows = []
    for name, build_checks in BUILDERS.items():
        for kind, check in build_checks(1000)[1].items():
            seconds = measure_cpu_seconds(lambda check=check: check().assert_agrees())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            rows.append([name, kind, f"{seconds:.1f}", f"{peak:.0f}"])
    print_table(["Model, 1,000 unknowns", "Check", "Time (s)", "Peak memory (MB)"], rows)


PARTS = {
    "memory": measure_memory,
    "errors": measure_injected_errors,
    "correct": measure_correct_derivations,
    "speed": measure_speed,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
        print()
