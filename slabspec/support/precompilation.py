"""Compilation in subprocesses, which fill Numba's on-disk cache while this process does other work.

Threads cannot do this, since Numba holds a global lock while it compiles.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Garbage collection would only scan the compiler's long-lived objects, during the run and again at exit.
_SCRIPT = "import gc; gc.disable(); from {0.__module__} import {0.__name__}; {0.__name__}(); gc.freeze()"

_processes: dict[Callable[..., Any], subprocess.Popen[bytes]] = {}  # by the Python function of a dispatcher
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_processes.clear)  # a fork must not wait for or kill its parent's subprocesses


def start_precompilation(dispatcher: Any, compile_functions: Callable[[], None]) -> None:
    """Call `compile_functions` in a subprocess, unless `dispatcher` is compiled or cached, or there is only one core.

    Args:
        dispatcher: A result of `compile_cached`. Its first call waits for the subprocess.
        compile_functions: A module-level function that compiles `dispatcher`, and possibly others.
    """
    function, directory = dispatcher.py_func, dispatcher.stats.cache_path
    if function in _processes or dispatcher.signatures or directory is None or os.process_cpu_count() == 1:
        return
    if not any(Path(directory).glob(f"*.{function.__qualname__}-*.nbi")):
        command = [sys.executable, "-P", "-c", _SCRIPT.format(compile_functions)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        _processes[function] = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)


def wait_for_precompilation(function: Callable[..., Any]) -> None:
    """Wait for the subprocess that compiles `function`, if there is one. If it failed, the cache stays empty."""
    if process := _processes.get(function):
        process.wait()


@atexit.register
def _stop_precompilation() -> None:
    for process in _processes.values():
        process.kill()
        process.wait()
