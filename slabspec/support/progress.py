"""Progress reporting, on standard error."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DISPLAY_DELAY_SECONDS = 1.0  # delay before any progress is displayed
LOG_INTERVAL_SECONDS = 15.0


@contextmanager
def track_progress(label: str, total: float, progressbar: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a callback that advances a progress bar on a terminal, or writes periodic lines to a log."""
    if not progressbar:
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=total)
    live = console.is_terminal or console.is_jupyter
    next_update = time.monotonic() + (DISPLAY_DELAY_SECONDS if live else LOG_INTERVAL_SECONDS)

    def advance_progress(amount: float) -> None:
        nonlocal next_update
        bar.advance(task, amount)
        if time.monotonic() < next_update:
            return
        next_update += LOG_INTERVAL_SECONDS
        if live:
            bar.start()
        else:
            state = bar.tasks[0]
            eta = f", about {state.time_remaining:.0f} s left" if state.time_remaining and state.percentage > 5 else ""
            console.out(f"{label}: {state.percentage:.0f}%{eta}")

    try:
        yield advance_progress
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def announce_compilation() -> Iterator[None]:
    """Print one message if a Numba compilation exceeds the display delay, to explain a slow first run."""
    from numba.core import event

    announced = threading.Event()

    def print_message() -> None:
        if not announced.is_set():
            announced.set()
            print("Compiling. This is done once; later runs start at once.", file=sys.stderr, flush=True)

    class CompilationListener(event.Listener):
        """Times each compilation, so that the short ones that some libraries run at import are not reported."""

        def __init__(self) -> None:
            self.timers: list[threading.Timer] = []

        def on_start(self, _: event.Event) -> None:
            self.timers.append(threading.Timer(DISPLAY_DELAY_SECONDS, print_message))
            self.timers[-1].start()

        def on_end(self, _: event.Event) -> None:
            self.timers.pop().cancel()

    with event.install_listener("numba:compile", CompilationListener()):
        yield
