"""Execution of independent tasks: serially, in a process pool, or on a Dask cluster."""

import gc
import signal
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import as_completed
from contextlib import closing
from typing import Any

from slabspec.errors import InputError, validate_integer
from slabspec.support.progress import track_progress

MAX_DEFAULT_CORES = 4  # as in PyMC: each process loads its own copy of the libraries
WORKER_IDLE_TIMEOUT = 10  # seconds, after which a worker exits even if its parent was killed
SINGLE_THREAD_ENV = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

_task_lock = threading.RLock()


def run_tasks[Task, Output](
    function: Callable[[Task], Output],
    tasks: Sequence[Task],
    *,
    label: str,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
) -> Iterator[tuple[int, Output]]:
    """Yield (i, function(tasks[i])) as each task finishes. An error, Ctrl-C or leaving the loop cancels the rest.

    A task with its own seed gives the same output on every executor. It gets one BLAS thread, and should pass
    `threads=1` to `exact_posterior`. A calling script needs no `if __name__ == "__main__"`.

    Args:
        function: The function to call on each task.
        tasks: The tasks, in submission order.
        label: The label of the progress bar.
        cores: The number of processes; 1 is this process. By default the number of CPU cores, up to four.
        client: A Dask client to run on, instead of `cores`.
        progressbar: Whether long work shows its progress.
    """
    import loky

    if client is not None and cores is not None:
        raise InputError("cores and client are mutually exclusive. Omit one.")
    cores = min(loky.cpu_count(), MAX_DEFAULT_CORES) if cores is None else validate_integer("cores", cores)
    if client is not None:
        results = _run_on_cluster(function, tasks, client)
    elif min(cores, len(tasks)) > 1:
        results = _run_in_processes(function, tasks, min(cores, len(tasks)))
    else:
        results = (_run_task(function, index, task) for index, task in enumerate(tasks))
    with closing(results), track_progress(label, len(tasks), progressbar) as advance:
        for pair in results:
            advance(1)
            yield pair


def _run_task[Task, Output](function: Callable[[Task], Output], index: int, task: Task) -> tuple[int, Output]:
    """A lock serializes the threads of a Dask worker, because PyTensor and Matplotlib keep global state."""
    from threadpoolctl import threadpool_limits

    gc.collect(1)  # the previous task's draws are held by reference cycles
    with _task_lock, threadpool_limits(1):
        return index, function(task)


def _run_in_processes[Task, Output](
    function: Callable[[Task], Output], tasks: Sequence[Task], cores: int
) -> Generator[tuple[int, Output]]:
    import loky

    # loky treats the memory retained after compilation as a leak, and restarts the worker. No task is lost.
    warnings.filterwarnings("ignore", "A worker was restarted", module="loky")
    ignore_sigint = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    pool = loky.ProcessPoolExecutor(cores, timeout=WORKER_IDLE_TIMEOUT, env=SINGLE_THREAD_ENV, **ignore_sigint)
    try:
        for future in as_completed([pool.submit(_run_task, function, *indexed) for indexed in enumerate(tasks)]):
            yield future.result()
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise
    pool.shutdown()


def _run_on_cluster[Task, Output](
    function: Callable[[Task], Output], tasks: Sequence[Task], client: Any
) -> Generator[tuple[int, Output]]:
    import distributed

    futures = [client.submit(_run_task, function, *indexed, pure=False) for indexed in enumerate(tasks)]
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel(futures)
