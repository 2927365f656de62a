"""Runs the JAGS example and checks its CODA files."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import slabcheck as sc

EXAMPLES = Path(__file__).parents[3] / "examples"
pytestmark = pytest.mark.external


def run_jags(directory, *options, examples=EXAMPLES):
    subprocess.run([sys.executable, examples / "jags" / "run.py", directory, *options], check=True, capture_output=True)
    return sorted(directory.glob("CODA*.txt"))


def test_jags_agrees_under_a_wide_spike(cli, tmp_path):
    # The seeds are fixed. Over seeds, the verdict's family-wise error rate is 1%.
    draws = [f"--draws={path}" for path in run_jags(tmp_path / "jags")]
    check = ["check-draws", EXAMPLES / "data.csv", "--config", EXAMPLES / "model.toml", *draws, "--json"]
    outcome = cli(*check)
    assert (outcome.status, outcome.record["verdict"]) == (0, "agree")
    assert cli(*check, "--alpha", 0.3).status == 1


def test_six_digits_of_a_large_intercept_agree(cli, tmp_path):
    examples = shutil.copytree(EXAMPLES, tmp_path / "examples")
    table = pd.read_csv(examples / "data.csv")
    table.assign(y=table["y"] + 101_325).to_csv(examples / "data.csv", index=False)
    draws = [f"--draws={path}" for path in run_jags(tmp_path / "jags", examples=examples)]
    check = ["check-draws", examples / "data.csv", "--config", examples / "model.toml", *draws, "--json"]
    outcome = cli(*check)
    assert outcome.status == 0, outcome.record["reason"]
    assert cli(*check, "--alpha", 0.3).status == 1


def test_stuck_jags_terms_are_reported_under_a_narrow_spike(tmp_path):
    model = tomllib.loads((EXAMPLES / "model.toml").read_text())
    prior = sc.Prior(tau0=1e-6, **{name: model[name] for name in ("tau1", "alpha", "a", "b", "s")})
    exact = sc.exact_posterior(sc.Problem.from_table(EXAMPLES / "data.csv", "y", prior, standardize=False))
    result = sc.compare(exact, run_jags(tmp_path / "jags", "--tau0", "1e-6"))
    assert result.verdict != "agree"
    assert exact.inclusion[0] > 0.999
    assert not result.draws.variables["gamma"][..., 0].all()
    assert "x1" in result.judgement.stuck
