"""All 2^35 models of the Ozone35 table, with a table's defaults, in two orders of its columns.

    python -m benchmarks.ozone [PATH]

The table comes with the R package BayesVarSel, and is not distributed with slabcheck.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import slabcheck as sc
from benchmarks.measure import print_table, time_call

DEFAULT_PATH = Path(__file__).parents[2] / "shared" / "data" / "Ozone35.csv"


def main(path: str | Path = DEFAULT_PATH) -> None:
    """Print the run time for each column order, and the maximum differences between the results."""
    problem = sc.Problem.from_table(path, response="y")
    order = np.random.default_rng(0).permutation(problem.p)
    shuffled = replace(problem, X=problem.X[:, order], terms=[problem.terms[j] for j in order], origin=None)
    (seconds, first), (second_seconds, second) = (
        time_call(partial(sc.exact_posterior, variant)) for variant in (problem, shuffled)
    )
    differences = {
        "inclusion": first.inclusion[order] - second.inclusion,
        "mean, in sds": (first.mean[order] - second.mean) / np.sqrt(second.var),
        "variance, relative": first.var[order] / second.var - 1,
        "log evidence": first.log_evidence - second.log_evidence,
    }
    rows = [["Seconds, in each order", f"{seconds:.0f}, {second_seconds:.0f}"]]
    rows += [[f"Maximum difference in {name}", f"{np.abs(values).max():.0e}"] for name, values in differences.items()]
    print_table([f"Ozone35, 2^{problem.p} models", ""], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
