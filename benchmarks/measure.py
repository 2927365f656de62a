"""Timing a call or a whole process, and printing a table."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

SLABCHECK = str(Path(sys.executable).with_name("slabcheck"))


class ProcessMeasurement(NamedTuple):
    """The wall time, peak memory and output of a finished process."""

    seconds: float
    megabytes: float  # at its peak
    output: str


def time_call[Value](call: Callable[[], Value]) -> tuple[float, Value]:
    """Return the wall time of `call` in seconds, and its result."""
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def run_process(
    command: Sequence[object], directory: Path | str | None = None, env: Mapping[str, str] = {}
) -> ProcessMeasurement:
    """Run a command that must succeed, with `env` added to the environment."""
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(map(str, command), cwd=directory, env=os.environ | env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{output}")
    return ProcessMeasurement(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), output)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, flushing each row."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
