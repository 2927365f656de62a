"""Each `agree` fails falsely at most 0.5% of the time, by design."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import slabcheck as sc

MODEL_OPTIONS = "--response y --tau0 1e-6 --tau1 5 --a 2 --b 1 --no-intercept --no-standardize".split()  # noqa: SIM905


@pytest.fixture
def problem(cli):
    problem = sc.simulate(40, 2, beta=[1, 0.4], random_seed=0)
    pd.DataFrame(problem.X, columns=problem.terms).assign(y=problem.y).to_csv("table.csv", index=False)
    return problem


def test_validate_writes_a_report_whose_command_repeats_the_run(cli):
    first = cli("validate", "--p", 2, "--draws", 30, "--out", "first", "--json")
    assert first.status == 3
    assert first.record == json.loads(Path("first/result.json").read_text())
    assert Path("first/report.html").exists()

    rerun = cli(*shlex.split(first.record["run"]["command"])[1:])
    assert rerun.record["estimates"] == first.record["estimates"]
    assert len(list(Path("reports/runs").glob("*/report.html"))) == 1


def test_validate_agrees_on_a_table(cli, problem):
    outcome = cli("validate", "table.csv", "--response", "y", "--seed", 0)
    assert outcome.status == 0
    assert "agree" in outcome.out.lower()


@pytest.mark.parametrize(("alpha", "status"), [(0.5, 0), (0.8, 1)])
def test_check_draws_gives_the_verdict_as_its_status(cli, problem, alpha, status):
    np.savez("draws.npz", beta=sc.exact_posterior(problem).sample(random_seed=0)["beta"])
    assert cli("check-draws", "table.csv", "--draws", "draws.npz", *MODEL_OPTIONS, "--alpha", alpha).status == status


def test_check_draws_does_not_import_pymc(cli, problem):
    np.savez("draws.npz", beta=sc.exact_posterior(problem).sample(random_seed=0)["beta"])
    script = (
        "import sys; from slabcheck.cli.main import run_command as run; print(run(sys.argv[1:]), 'pymc' in sys.modules)"
    )
    arguments = ["check-draws", "table.csv", "--draws", "draws.npz", *MODEL_OPTIONS, "--alpha", "0.5"]
    process = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    assert process.stdout.endswith("0 False\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--tau0 6", "narrower than the slab"),
        ("--alpha 1.5", "[0, 1]"),
        ("--alpha 0.1,0.2", "alpha has 2 values"),
        ("--scenario nothing", "no scenario 'nothing'"),
        ("--p 201 --design x", "No such option"),
        ("--n 200 --p 201", "limited to 200 terms"),
        ("--draws 100 --max-draws 200", "one or the other"),
        ("table.csv --response z", "'z'"),
        ("table.csv --response y --n 5", "describe simulated data"),
        ("absent.csv --response y", "absent.csv"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, problem, arguments, message):
    outcome = cli("validate", *arguments.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert "Traceback" not in outcome.err
    assert not Path("reports").exists()


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, 70), (OSError, 74), (KeyboardInterrupt, 130)])
def test_a_failure_does_not_look_like_a_verdict(cli, monkeypatch, error, status):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("validation.simulation.scenarios.simulate", raise_error)
    assert cli("validate").status == status


def test_help_and_import_load_no_heavy_library():
    script = "import sys, slabcheck.cli.main as m; m.run_command(['-h']); print({'numpy', 'rich'} & set(sys.modules))"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.endswith("set()\n")
