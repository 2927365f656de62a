"""The exact posterior of 5,000 orthogonal columns with σ² unknown, against the time to form X'X.

The exact time includes building the problem and checking that its columns are orthogonal.
"""

import numpy as np
from scipy.fft import dct

import slabcheck as sc
from benchmarks.measure import print_table, time_call

TERM_COUNT = 5000


def measure_ratio(n: int) -> list[str]:
    """Return a table row: the minimum of two timings of each computation with `n` rows, and their ratio."""
    rng = np.random.default_rng(0)
    X = np.sqrt(n) * dct(np.eye(TERM_COUNT, n, k=1), type=3, norm="ortho").T  # cosines, all orthogonal to a constant
    y = X @ (rng.normal(0, 0.1, TERM_COUNT) * (rng.random(TERM_COUNT) < 0.1)) + rng.standard_normal(n)

    def compute_posterior() -> object:
        return sc.exact_posterior(sc.Problem(X, y, sc.Prior(alpha=0.1), intercept=True, standardize=True))

    exact, gram = (min(time_call(job)[0] for _ in range(2)) for job in (compute_posterior, lambda: X.T @ X))
    return [f"{n:,}", f"{exact:.2f}", f"{gram:.2f}", f"{exact / gram:.2f}"]


def main() -> None:
    """Print the ratio at the minimum row count, where X'X is cheapest, and at a larger one."""
    print_table(
        [f"Rows, p = {TERM_COUNT:,}", "Exact (s)", "X'X (s)", "Ratio"], map(measure_ratio, (TERM_COUNT + 1, 8000))
    )


if __name__ == "__main__":
    main()
