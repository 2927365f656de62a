"""`slabcheck exact` on a million rows and 20 terms, against `pandas.read_csv` on the same file."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.csv

from benchmarks.measure import SLABCHECK, ProcessMeasurement, print_table, run_process

ROW_COUNT, STARTUP_ROW_COUNT, TERM_COUNT, BLOCK_ROWS, REPEAT_COUNT = 1_000_000, 200, 20, 50_000, 3
DECIMALS = {"5 decimals": 5, "full precision": 17}
READ_CSV_SCRIPT = "import pandas, sys, timeit; print(timeit.timeit(lambda: pandas.read_csv(sys.argv[1]), number=1))"


def main() -> None:
    """Print the timings. Start-up time is measured on 200 rows, and the `read_csv` time excludes its import."""
    header = ["numbers", "file, MB", "exact, s", "start-up, s", "read_csv, s", "ratio", "peak, MB"]
    with tempfile.TemporaryDirectory() as directory:
        print_table(header, _measure_ratios(Path(directory) / "table.csv"))


def _measure_ratios(path: Path) -> Iterator[list[str]]:
    _write_table(path, STARTUP_ROW_COUNT, 5)
    startup_seconds = _time_exact(path).seconds
    for label, decimals in DECIMALS.items():
        _write_table(path, ROW_COUNT, decimals)
        exact = _time_exact(path)
        read_csv = min(
            float(run_process([sys.executable, "-c", READ_CSV_SCRIPT, path]).output) for _ in range(REPEAT_COUNT)
        )
        measurements = (exact.seconds, startup_seconds, read_csv, (exact.seconds - startup_seconds) / read_csv)
        yield [
            label,
            f"{path.stat().st_size / 1e6:.0f}",
            *(f"{x:.2f}" for x in measurements),
            f"{exact.megabytes:,.0f}",
        ]


def _time_exact(path: Path) -> ProcessMeasurement:
    return min(run_process([SLABCHECK, "exact", path, "--response", "y"]) for _ in range(REPEAT_COUNT))


def _write_table(path: Path, row_count: int, decimals: int) -> None:
    """Write in blocks, because a child process's peak memory includes its parent's."""
    rng = np.random.default_rng(0)
    names = [*(f"x{j + 1}" for j in range(TERM_COUNT)), "y"]
    with pyarrow.csv.CSVWriter(path, pyarrow.schema(dict.fromkeys(names, pyarrow.float64()))) as writer:
        for start in range(0, row_count, BLOCK_ROWS):
            columns = rng.normal(size=(TERM_COUNT + 1, min(BLOCK_ROWS, row_count - start)))
            columns[-1] += [1, 0.5, 0.003] @ columns[:3]
            writer.write(pyarrow.table(list(columns.round(decimals)), names))


if __name__ == "__main__":
    main()
