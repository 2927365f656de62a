"""Every feature at two sizes, each in a process of its own with warm compile caches: time and peak memory."""

import shlex
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import slabcheck as sc
from benchmarks.measure import SLABCHECK, ProcessMeasurement, print_table, run_process

TABLES = {"small": (400, 10), "wide": (400, 28), "twenty": (400, 20), "tall": (1_000_000, 20)}
MODEL = "small.csv --response y --tau0 1e-6 --tau1 5 --alpha 0.5 --a 2 --b 1 --no-intercept --no-standardize"

# The feature, a template, and for each size its description and what fills the template.
COMMANDS = [
    ("validate", "--seed 0 {}", ("n = 100, p = 8", ""), ("n = 200, p = 30", "--scenario large")),
    ("validate", "--seed 0 {}", ("n = 10,000", "--n 10000"), ("n = 100,000", "--n 100000")),
    ("validate", "--seed 0 --draws {}", ("8,000 draws", 2000), ("80,000 draws", 20_000)),
    ("validate", "--seed 0 --n 300 --p {}", ("no enumeration, p = 50", 50), ("p = 200", 200)),
    ("validate", "--seed 0 --g n --beta-binomial 1,1 --p {}", ("g-prior, p = 8", 8), ("p = 24", 24)),
    ("exact", "{}.csv --response y", ("p = 10", "small"), ("p = 28", "wide")),
    ("exact", "{}.csv --response y", ("p = 20, n = 400", "twenty"), ("n = 1,000,000", "tall")),
    ("bounds", "{}.csv --response y --low 0.1 --high 0.9", ("p = 10", "small"), ("p = 20", "twenty")),
    ("sensitivity", "{}.csv --response y --tau1-grid 1,2,5,10", ("p = 10", "small"), ("p = 20", "twenty")),
    ("check-draws", MODEL + " --draws {}.npz", ("4,000 draws", 1000), ("400,000 draws", 100_000)),
    ("check-derivation", "mine.py {}", ("no MCMC", "--no-mcmc"), ("with MCMC", "--seed 0")),
    ("check-derivation", "{}.py --seed 0", ("conditionals", "conditionals"), ("a sampler", "step")),
    ("calibrate", "--seed 0 --cores 1 --replicates {}", ("100 replicates", 100), ("1,000 replicates", 1000)),
    ("suite", "--seed 0 --cores 1 {}", ("one scenario", "--only ar1"), ("all", "")),
    ("selftest", "--cores 1 {}", ("one run per row", "--runs 10 --repeats 1 --sampler-runs 1")),
    ("report", "{0} --out again-{0} --force", ("p = 10", "small"), ("p = 28", "wide")),
    ("appendix", "{}", ("every equation", "")),
    ("lessons", "--out lessons{}", ("eight notebooks", "")),
    ("classroom", "--force{}", ("one page", "")),
]

# The same, where the template sets up `it`, and the feature is the call that is timed.
PROBLEM, EXACT = (
    "it = sc.simulate(200, {}, random_seed=0)",
    "it = sc.exact_posterior(sc.simulate(200, {}, random_seed=0))",
)
ORTHOGONAL = "it = sc.simulate(2 * {0}, {0}, design='orthogonal', random_seed=0)"
DRAWS = EXACT.format(10) + "; draws = it.sample({}, random_seed=0)"
TERMS = ("p = 10", 10), ("p = 28", 28)
CALLS = [
    ("sc.Problem.from_table(it, 'y')", "it = '{}.csv'", ("400 × 10", "small"), ("1,000,000 × 20", "tall")),
    ("sc.exact_posterior(it).cov", PROBLEM, *TERMS),
    ("sc.exact_posterior(it).var", ORTHOGONAL, ("orthogonal, p = 100", 100), ("p = 2,000", 2000)),
    ("it.summary()", EXACT, *TERMS),
    ("it.top_models()", EXACT, *TERMS),
    ("it.pairwise_inclusion", EXACT, *TERMS),
    ("it.log_inclusion_bayes_factor", EXACT, *TERMS),
    ("it.summary(given_inclusion=True)", EXACT, ("p = 10", 10), ("p = 22", 22)),
    ("it.log_predictive_density(it.problem.X, it.problem.y)", EXACT, *TERMS),
    ("it.sample(10_000)", EXACT, *TERMS),
    ("it.predict(it.problem.X)", EXACT, *TERMS),
    ("sc.sample(it)", PROBLEM, *TERMS),
    ("sc.compare(it, draws)", DRAWS, ("4,000 draws", 1000), ("400,000 draws", 100_000)),
    ("sc.check_model(it, sc.build_model(it))", PROBLEM, *TERMS),
    ("sc.bounds(it, 0.1, 0.9)", PROBLEM, ("p = 10", 10), ("p = 20", 20)),
    ("sc.write_report(it)", EXACT, *TERMS),
]
CALL_SCRIPT = """
import time, slabcheck as sc
for setup in {setups!r}:  # the first, small run loads the libraries
    exec(setup)
    start = time.perf_counter()
    {call}
print("\\n", time.perf_counter() - start)
"""


def main() -> None:
    """Print the table. A command's time includes start-up; a call's does not."""
    with TemporaryDirectory() as directory:
        with ProcessPoolExecutor(1) as executor:  # since a child's peak memory counts that of its parent
            executor.submit(_write_inputs, Path(directory)).result()
        print_table(["Feature", "Small", "s", "MB", "Large", "s", "MB"], _measure_rows(Path(directory)))


def _write_inputs(directory: Path) -> None:
    for name, (n, p) in TABLES.items():
        problem = sc.simulate(n, p, random_seed=1)
        table = pd.DataFrame(problem.X, columns=problem.terms).assign(y=problem.y)
        table.to_csv(directory / f"{name}.csv", index=False)
        if name in ("small", "wide"):
            sc.write_report(sc.exact_posterior(problem), directory / name)
    exact = sc.exact_posterior(sc.simulate(*TABLES["small"], random_seed=1))
    for draws in (1000, 100_000):
        np.savez(directory / f"{draws}.npz", **exact.sample(draws, random_seed=0))
    run_process([SLABCHECK, "check-derivation", "mine.py", "--starter"], directory)
    for kind in ("conditionals", "step"):
        run_process([SLABCHECK, "check-derivation", "--starter", kind, f"{kind}.py"], directory)


def _measure_rows(directory: Path) -> Iterator[list[str]]:
    for name, template, *sizes in COMMANDS:
        commands = [[SLABCHECK, name, *shlex.split(template.format(value))] for _, value in sizes]
        run_process(commands[0], directory)  # fills the compile caches
        yield _format_row(f"slabcheck {name}", sizes, [run_process(command, directory) for command in commands])
    for call, template, *sizes in CALLS:
        setups = [template.format(value) for _, value in sizes]
        scripts = [CALL_SCRIPT.format(setups=[setups[0], setup], call=call) for setup in setups]
        runs = [run_process([sys.executable, "-c", script], directory) for script in scripts]
        yield _format_row(call, sizes, [run._replace(seconds=float(run.output.split()[-1])) for run in runs])


def _format_row(feature: str, sizes: list[tuple[str, object]], runs: list[ProcessMeasurement]) -> list[str]:
    cells = [f"`{feature}`"]
    for (size, _), run in zip(sizes, runs, strict=True):
        cells += [size, f"{run.seconds:.3f}" if run.seconds < 1 else f"{run.seconds:.1f}", f"{run.megabytes:,.0f}"]
    return cells + [""] * (7 - len(cells))


if __name__ == "__main__":
    main()
