"""result.json. Each file in saved/ was written by an earlier release, and must always render."""

import json
from pathlib import Path

import numpy as np
import pytest

import slabcheck as sc
from slabcheck.reporting.storage import to_json
from validation.records.schema import KINDS, SCHEMA_VERSION, build_stored_record

FIXTURE_DIRECTORY = Path(__file__).with_name("saved")


def test_every_kind_has_a_fixture():
    assert {sc.load_result(path).to_record()["kind"] for path in FIXTURE_DIRECTORY.glob("*.json")} == set(KINDS)


@pytest.mark.parametrize("path", sorted(FIXTURE_DIRECTORY.glob("*.json")), ids=lambda path: path.stem)
def test_fixture_renders(cli, path):
    outcome = cli("report", path, "--out", "again")
    assert outcome.status == 0, outcome.err
    assert json.loads(Path("again/result.json").read_bytes()) == json.loads(path.read_bytes())
    page = Path("again/report.html").read_text(encoding="utf-8")
    assert page.count("<img ") == len(list(Path("again").glob("figures/*.svg")))  # so no two share a name
    assert page.count("<table>") == len(list(Path("again").glob("tables/*.csv")))
    assert "<table>" in page or "<dl>" in page


def test_rendering_a_loaded_result_reproduces_the_files(run_directory, tmp_path):
    def read_files(directory):
        return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}

    assert read_files(sc.write_report(sc.load_result(run_directory), tmp_path).parent) == read_files(run_directory)


def test_record_has_the_exact_values_at_the_top_level(run_directory, exact):
    record = json.loads((run_directory / "result.json").read_bytes())
    assert (record["schema"], record["verdict"], record["terms"]) == (SCHEMA_VERSION, "agree", list(exact.terms))
    for key in ("inclusion", "mean", "var", "log_evidence"):
        np.testing.assert_array_equal(record[key], getattr(exact, key))
    assert {"python", "slabcheck", "pymc", "arviz"} <= record["software"].keys()


def test_infinite_variances_are_null_in_strict_json(tmp_path):
    exact = sc.exact_posterior(sc.Problem([[1, 2], [2, 1]], [1, 3], intercept=True))
    report = sc.write_report(exact, tmp_path)
    record = json.loads((tmp_path / "result.json").read_bytes(), parse_constant=pytest.fail)
    assert record["var"] == [None, None]
    assert "is infinite" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda record: to_json(record | {"schema": SCHEMA_VERSION + 1}), "reads versions up to 1"),
        (lambda record: to_json(record | {"kind": "os.path"}), "unknown kind of result"),
        (lambda record: to_json(record)[:500], "is corrupt or is not JSON"),
        (
            lambda record: to_json({key: record[key] for key in record if key != "checks"}),
            "'checks' is missing",
        ),
        (lambda record: to_json(record | {"inclusion": [0.5]}), "is corrupt"),
        (lambda record: to_json(record).replace('"pdf"', '"pfd"'), "the key 'pdf' is missing"),
        (lambda record: to_json(record | {"verdict": None}), "None is not a verdict"),
        (lambda record: "[" * 500_000 + "]" * 500_000, "nested too deeply"),
        (lambda record: to_json(record).replace("{", '{"extra": ' + "[" * 2000 + "]" * 2000 + ",", 1), "too deeply"),
        (lambda record: to_json(record | {"kind": ["exact"]}), "unknown kind of result"),
        (lambda record: to_json(record | {"log_evidence": 10**400}), "is corrupt"),
        (lambda record: "[1, 2]", "not a slabcheck result"),
        (lambda record: "", "is not JSON"),
    ],
)
@pytest.mark.usefixtures("default_recursion_limit")
def test_newer_or_corrupt_result_is_rejected(cli, comparison, corrupt, message):
    Path("result.json").write_text(corrupt(build_stored_record(comparison)))
    outcome = cli("report", "result.json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not Path("reports").exists()


def test_invalid_latex_in_a_result_is_rejected(cli):
    record = json.loads((FIXTURE_DIRECTORY / "appendix.json").read_bytes())
    record["equations"][0]["printed"]["latex"] = ["x^"]
    Path("result.json").write_text(json.dumps(record))
    outcome = cli("report", "result.json")
    assert outcome.status == 2
    assert "'x^' is not valid LaTeX" in outcome.err


def test_missing_file_and_non_result_are_rejected(exact, tmp_path):
    with pytest.raises(sc.InputError, match=r"Cannot read .*result\.json"):
        sc.load_result(tmp_path)
    with pytest.raises(sc.InputError, match="A Problem is not a result"):
        sc.write_report(exact.problem, tmp_path / "out")
    assert not list(tmp_path.iterdir())
