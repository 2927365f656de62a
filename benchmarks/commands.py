"""Whole commands, start-up and report included, against bare scripts."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import SLABCHECK, print_table, run_process

BASELINE_SCRIPT = """
import numpy as np
import baselines
rng = np.random.default_rng(0)
X = rng.normal(size=(100, 8)) @ np.linalg.cholesky(0.6 ** np.abs(np.subtract.outer(range(8), range(8)))).T
y = X @ [2, 0, 0.35, 0, -1, 0.3, 0, 0] + rng.normal(size=100)
baselines.sample_with_builtin_steps(X, y, 1e-6, 5.0, 0.5, 2.0, 1.0)
"""
VALIDATE, IMPORTS = "validate --n 100 --p 8 --seed 0", "import pandas, scipy.stats"
CASES = [  # label, arguments, baseline label, baseline script, repeat count
    ("`validate --n 100 --p 8`, cold", VALIDATE, "a script with PyMC's built-in steps", BASELINE_SCRIPT, 1),
    ("the same, warm", VALIDATE, "the same", BASELINE_SCRIPT, 5),
    ("`exact`, ten terms", "exact ten.csv --response y", f"`{IMPORTS}`", IMPORTS, 5),
]


def main() -> None:
    """Print each command's seconds beside its baseline's. Warm figures are medians; cold ones have empty caches."""
    with TemporaryDirectory() as directory:
        print_table(["Command", "Seconds", "Baseline", "Seconds", "Ratio"], _measure_rows(Path(directory)))


def _measure_rows(directory: Path) -> Iterator[list[str]]:
    def measure_seconds(command: Sequence[object], cache: Path) -> float:
        env = {"NUMBA_CACHE_DIR": str(cache), "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
        return run_process(command, directory, env | {"PYTHONPATH": str(Path(__file__).parent)}).seconds

    table, header = np.random.default_rng(0).normal(size=(400, 11)), ",".join([*(f"x{j}" for j in range(10)), "y"])
    np.savetxt(directory / "ten.csv", table, "%.6g", ",", header=header, comments="")
    for label, arguments, baseline_label, script, repeats in CASES:
        commands = {"slabcheck": [SLABCHECK, *arguments.split()], "baseline": [sys.executable, "-c", script]}
        times = [[measure_seconds(commands[name], directory / name) for name in commands] for _ in range(repeats)]
        seconds, baseline = np.median(times, axis=0)
        yield [label, f"{seconds:.1f}", baseline_label, f"{baseline:.1f}", f"{seconds / baseline:.2f}"]


if __name__ == "__main__":
    main()
