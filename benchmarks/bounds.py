"""All bounds at p = 20, against the time that `enumerate_with_numpy` would need for a single prior.

The baseline needs about 10 GB at p = 20, so its rate is measured at p = 15. This underestimates its time.
"""

from functools import partial

import slabcheck as sc
from benchmarks import baselines
from benchmarks.measure import print_table, time_call

TERM_COUNT = 20


def main() -> None:
    """Print the minimum of three timings of each search, and its ratio to the baseline."""
    problem = sc.simulate(200, TERM_COUNT, random_seed=0)
    baseline = 2**TERM_COUNT / baselines.measure_numpy_throughput()
    rows = []
    for label, shared in (("a box", False), ("one shared α", True)):
        seconds = min(time_call(partial(sc.bounds, problem, 0.1, 0.9, shared, progressbar=False))[0] for _ in range(3))
        rows.append([label, f"{seconds:.2f}", f"{baseline:.2f}", f"{seconds / baseline:.2f}"])
    print_table([f"Set of priors, p = {TERM_COUNT}", "Bounds (s)", "Batched NumPy, one prior (s)", "Ratio"], rows)


if __name__ == "__main__":
    main()
