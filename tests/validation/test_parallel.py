import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info

from slabspec.errors import InputError
from validation.parallel import run_tasks


@pytest.fixture(params=["serial", "processes", "dask"])
def executor_options(request):
    if request.param == "dask":
        return {"client": request.getfixturevalue("dask_client")}
    return {"cores": 1 if request.param == "serial" else 2}


def test_outputs_do_not_depend_on_the_executor(executor_options):
    def run_task(seed):
        return np.random.default_rng(seed).random(), {pool["num_threads"] for pool in threadpool_info()}

    values = dict(run_tasks(run_task, range(10, 15), label="Working", **executor_options))
    assert values == {i: (np.random.default_rng(10 + i).random(), {1}) for i in range(5)}


def test_an_error_reaches_the_caller(executor_options):
    def raise_error(task):
        raise InputError("Invalid task.")

    with pytest.raises(InputError, match="Invalid task"):
        list(run_tasks(raise_error, range(3), label="Working", **executor_options))


def test_no_tasks_yield_no_outputs(executor_options):
    assert list(run_tasks(abs, [], label="Working", **executor_options)) == []


@pytest.mark.parametrize("executor_options", [{"cores": 0}, {"cores": 2, "client": object()}])
def test_invalid_executor_options_are_rejected(executor_options):
    with pytest.raises(InputError, match="cores"):
        list(run_tasks(abs, [1], label="Working", **executor_options))


SCRIPT = """
import os, signal, time
from validation.parallel import run_tasks

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits an ignored SIGINT

def run_task(seconds):
    time.sleep(seconds)
    return os.getpid()

try:
    for index, worker in run_tasks(run_task, [3600, 0, 3600, 3600], label="Working", cores=2):
        print(index, worker, flush=True)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_a_script_without_a_guard_gets_results_as_they_finish_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], start_new_session=True, **pipes) as script:
        try:
            index, worker = map(int, script.stdout.readline().split())
            time.sleep(1)
            os.killpg(script.pid, signal.SIGINT)
            output = script.communicate(timeout=60)
        finally:
            script.kill()
    assert index == 1
    assert output == ("stopped\n", "")
    assert not psutil.pid_exists(worker)
