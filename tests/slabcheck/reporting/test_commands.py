"""`slabcheck exact`, and the output options that every command shares."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import slabcheck as sc
from slabcheck.cli.output import OutputOptions, emit_result
from validation.records.posterior import build_comparison_record


def test_exact_prints_the_model_and_a_table_and_writes_no_files(cli, table):
    outcome = cli("exact", table, "--response", "y")
    assert (outcome.status, outcome.err) == (0, "")
    assert outcome.out.splitlines()[1:3] == sc.Problem.from_table(table, "y").describe()[:2]
    assert "Rows left out: 1 of 31" in outcome.out
    assert ["a", "1.0000"] in [line.split()[:2] for line in outcome.out.splitlines()]
    assert list(Path().iterdir()) == [Path(table.name)]


def test_json_output_equals_the_saved_record(cli, table):
    outcome = cli("exact", table, "--response", "y", "--prob", 0.8, "--json", "--out", "run")
    summary = sc.exact_posterior(sc.Problem.from_table(table, "y")).summary(0.8)
    assert outcome.out == Path("run/result.json").read_text()
    for key in ("inclusion", "mean", "lower", "upper"):
        np.testing.assert_allclose(outcome.record[key], summary[key], rtol=1e-12)
    assert list(pd.read_csv("run/tables/posterior.csv"))[-3:] == ["10%", "median", "90%"]
    assert outcome.record["problem"]["rows_left_out"] == 1
    for name in ("report.html", "report.md", "tables/posterior.md", "tables/posterior.tex"):
        assert re.search("Rows left out.*: 1 of 31", Path("run", name).read_text(encoding="utf-8"))


def test_report_ends_with_a_reproducing_command_and_versions(cli, table):
    spaced = table.rename("my table.csv")
    first = cli("exact", spaced, "--out=run", "--force", "--formula", "y ~ a + b", "--alpha", 0.2, "--json").record
    command, rest = Path("run/report.md").read_text(encoding="utf-8").split("```")[1:]
    assert cli(*shlex.split(command)[1:]).record.items() <= first.items()
    assert f"numpy {np.__version__}" in rest.splitlines()[-1]


def test_predictions_preserve_the_index_of_an_incomplete_row(cli, table):
    Path("new.csv").write_text("b,a\n0,1\n1,\n0,-1\n")
    expected = sc.exact_posterior(sc.Problem.from_table(table, "y")).predict([[1, 0], [np.nan, 1], [-1, 0]])
    arguments = ("exact", table, "--response", "y", "--predict", "new.csv")
    pd.testing.assert_frame_equal(pd.DataFrame(cli(*arguments, "--json").record["predictions"]), expected)
    assert "have no prediction: 2." in cli(*arguments).out


def test_exact_shows_bayes_factors_conditional_summaries_and_predictive_densities(cli, table):
    Path("new.csv").write_text("a,b,y\n1,0,2.5\n0,1,\n")
    exact = sc.exact_posterior(sc.Problem.from_table(table, "y"))
    arguments = ("exact", table, "--response", "y", "--model", "b", "--predict", "new.csv")
    record, text = cli(*arguments, "--json").record, " ".join(cli(*arguments).out.split())
    for key, condition in (("given_inclusion", {"given_inclusion": True}), ("given_model", {"model": ["b"]})):
        np.testing.assert_allclose(pd.DataFrame(record[key]), exact.summary(**condition), rtol=1e-12)
    density = exact.log_predictive_density("new.csv")[0]
    assert record["predictions"]["log_density"] == [pytest.approx(density), None]
    assert f"a 1.0000 included {exact.log_inclusion_bayes_factor[0]:.2f} b" in text
    assert re.search("Terms in the slab: b term mean .*- a 0 0 0 0 0 b", text)
    assert f"Mean log predictive density: {density:.4f}" in text


def test_large_enumeration_is_repeated_only_on_request(cli, table, monkeypatch):
    for limit in ("MAX_BAYES_FACTOR_TERMS", "MAX_GIVEN_INCLUSION_TERMS"):
        monkeypatch.setattr(f"validation.records.posterior.{limit}", 1)
    arguments, keys = ("exact", table, "--response", "y"), {"log_inclusion_bayes_factor", "given_inclusion"}
    assert keys.isdisjoint(cli(*arguments, "--json").record)
    assert "with --all-summaries" in cli(*arguments).out
    assert keys <= cli(*arguments, "--json", "--all-summaries").record.keys()


@pytest.mark.parametrize(("option", "gamma"), [("", [0, 0, 0]), ("a, b", [1, 1, 0]), ("a,c(1,2)", [1, 0, 1])])
def test_model_option_splits_at_commas_outside_brackets(cli, table, option, gamma):
    pd.read_csv(table).assign(**{"c(1,2)": np.cos(np.arange(31))}).to_csv(table, index=False)
    record = cli("exact", table, "--response", "y", "--model", option, "--json").record
    assert record["given_model"]["inclusion"] == gamma


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "table.csv"], "Cannot write to table.csv"),
        (["--out", "table.csv/run"], "Cannot write to table.csv/run"),
        (["--out", "taken"], "contains an earlier run"),
        (["--force"], "--force requires an output directory"),
        (["--pdf"], "--pdf requires an output directory"),
        (["--predict", "absent.csv"], "absent.csv"),
        (["--model", "a,z"], "'z'"),
        (["--prob", "95"], "--prob"),
    ],
)
def test_invalid_options_are_rejected_before_computation(cli, table, monkeypatch, options, message):
    Path("taken").mkdir()
    Path("taken/result.json").touch()
    monkeypatch.setattr("analytic.posterior.exact_posterior", pytest.fail)
    outcome = cli("exact", table, "--response", "y", *options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


@pytest.mark.parametrize(("verdict", "status"), [("agree", 0), ("disagree", 1), ("inconclusive", 3)])
@pytest.mark.usefixtures("command_context")
def test_verdict_determines_the_exit_status(comparison, capsys, verdict, status):
    record = build_comparison_record(comparison, full=False) | {"verdict": verdict}
    assert emit_result(record, OutputOptions(None, json=True, force=False, pdf=False)) == status
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict


def test_exact_imports_no_plotting_and_handles_a_closed_ascii_pipe(table):
    script = (
        "import sys; from slabcheck.cli.main import run_command\n"
        "status = run_command(['exact', sys.argv[1], '--response', 'y'])\n"
        "print(status, {'matplotlib', 'jinja2', 'scipy.stats', 'arviz', 'pymc'} & sys.modules.keys(), file=sys.stderr)"
    )
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    run = subprocess.run([sys.executable, "-c", script, table], stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"0 set()\n")
