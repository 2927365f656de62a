import os
import subprocess
import sys

import pytest

MODULE = """
import os, time
from slabspec.support.numba_cache import compile_cached
from slabspec.support import precompilation

@compile_cached
def add_one(x):
    return x + 1

def compile_function():
    add_one(1)

def raise_error():
    raise RuntimeError

def block_process():
    time.sleep(60)

def start_subprocess(function, core_count=2):
    os.process_cpu_count = lambda: core_count
    precompilation.start_precompilation(add_one, function)
    return [process.pid for process in precompilation._processes.values()]
"""
PRINT_COUNTS = "print(len(start_subprocess({})), add_one(1), add_one.stats.cache_hits.total())"


@pytest.fixture
def run_script(tmp_path):
    (tmp_path / "kernels.py").write_text(MODULE)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}

    def run_script(script):
        command = [sys.executable, "-c", f"from kernels import *; {script}"]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout.strip()

    return run_script


def test_first_call_loads_the_result_of_the_subprocess_and_a_later_run_starts_none(run_script):
    assert run_script(PRINT_COUNTS.format("compile_function")) == "1 2 1"
    assert run_script(PRINT_COUNTS.format("compile_function")) == "0 2 1"


def test_first_call_compiles_if_the_subprocess_fails(run_script):
    assert run_script(PRINT_COUNTS.format("raise_error")) == "1 2 0"


def test_one_core_starts_no_subprocess(run_script):
    assert run_script(PRINT_COUNTS.format("compile_function, core_count=1")) == "0 2 0"


def test_subprocess_is_killed_after_an_interrupt(run_script):
    process_id = int(run_script("print(*start_subprocess(block_process)); raise KeyboardInterrupt"))
    with pytest.raises(ProcessLookupError):
        os.kill(process_id, 0)


def test_precompiled_modules_do_not_import_pytensor(run_script):
    imports = "import sys, analytic.precompilation, mcmc_models.joint_step.precompilation"
    assert run_script(f"{imports}; print('pytensor' in sys.modules)") == "False"
