"""Execution of independent tasks on a thread pool or a Dask cluster, with results in task order."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from slabspec.errors import InputError, validate_integer
from slabspec.support.progress import track_progress

PENDING_BATCHES_PER_THREAD = 4  # keeps every thread busy while bounding memory
MAX_BATCH_SIZE = 32  # tasks per Dask future, which then takes about a second
MAX_BATCH_BYTES = 4_000_000  # of task arguments, which pass through the scheduler


@dataclass(frozen=True)
class TaskExecutor:
    """Runs tasks on the cluster of `client` while it is open, and otherwise on `threads` local threads."""

    threads: int
    client: Any = None
    progressbar: bool = False

    @classmethod
    def from_options(cls, threads: int | None, client: Any, progressbar: bool) -> TaskExecutor:
        """Validate the user's options. `threads` defaults to the number of cores available to this process."""
        if client is not None and threads is not None:
            raise InputError("threads and client are mutually exclusive: Dask workers set their own thread count.")
        if client is not None and getattr(client, "status", None) != "running":
            raise InputError(f"client must be an open dask.distributed.Client, but it is {client!r}.")
        threads = (os.process_cpu_count() or 1) if threads is None else validate_integer("threads", threads)
        return cls(threads, client, progressbar)

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskExecutor, (self.threads, None, self.progressbar)  # a client connection cannot be pickled

    @property
    def concurrency(self) -> int:
        """The number of threads currently available. On a cluster it changes as workers join and leave."""
        return max(1, sum(self.client.nthreads().values())) if self._on_cluster else self.threads

    def map[Task, Result](self, run: Callable[[Task], Result], tasks: Sequence[Task], label: str) -> Generator[Result]:
        """Yield `function(task)` for each task. Closing the generator, as Ctrl-C does, cancels pending tasks."""
        if len(tasks) == 1 and not self._on_cluster:
            yield run(tasks[0])
            return
        pending: deque[Any] = deque()
        with ThreadPoolExecutor(self.threads) as pool, track_progress(label, len(tasks), self.progressbar) as advance:
            submit = partial(self.client.submit, pure=False) if self._on_cluster else pool.submit
            start = 0
            try:
                while pending or start < len(tasks):
                    concurrency = self.concurrency  # queried in every round, so that new workers receive tasks
                    size = _choose_batch_size(tasks, concurrency) if self._on_cluster else 1
                    while start < len(tasks) and len(pending) <= PENDING_BATCHES_PER_THREAD * concurrency:
                        pending.append(submit(_run_batch, run, tasks[start : start + size]))
                        start += size
                    for _ in range(min(concurrency, len(pending))):
                        results = pending.popleft().result()
                        yield from results
                        advance(len(results))
            finally:
                for future in pending:
                    future.cancel()

    @property
    def _on_cluster(self) -> bool:
        return self.client is not None and self.client.status == "running"


def _choose_batch_size(tasks: Sequence[Any], concurrency: int) -> int:
    size_limit = min(MAX_BATCH_SIZE, MAX_BATCH_BYTES // len(pickle.dumps(tasks[:1])))
    return max(1, min(size_limit, 1 + len(tasks) // (8 * concurrency)))


def _run_batch[Task, Result](run: Callable[[Task], Result], batch: Sequence[Task]) -> list[Result]:
    return [run(task) for task in batch]
