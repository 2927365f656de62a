import json
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from slabcheck.cli.main import run_command


@pytest.fixture(scope="session")
def shared_data():
    """The directory of public data sets, which this project may not distribute. Mark its tests `shared`."""
    return Path(__file__).parents[2] / "shared" / "data"


@dataclass
class CommandOutcome:
    status: int
    out: str
    err: str

    @property
    def record(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run the command line in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def invoke_cli(*arguments):
        status = run_command([str(argument) for argument in arguments])
        return CommandOutcome(status, *capsys.readouterr())

    return invoke_cli


@pytest.fixture
def default_recursion_limit():
    """Python's own recursion limit, which importing PyTensor raises."""
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    yield
    sys.setrecursionlimit(previous_limit)


@pytest.fixture(scope="module")
def dask_client():
    """A client of a Dask cluster on loopback, with two single-threaded workers in this process."""
    from distributed import Client, LocalCluster

    addresses = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **addresses) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
