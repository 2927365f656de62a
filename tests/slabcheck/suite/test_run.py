"""A scenario that must agree has a false-failure rate of 1% / 64."""

import json
import re
from dataclasses import replace
from urllib.parse import unquote

import pytest

import slabcheck as sc
from slabcheck.suite import run, store

SMALL = {"n": 30, "p": 2, "draws": 400}
PAIR = {"pair": SMALL | {"tau0": [0.1, 1e-6]}}
NON_MIXING = {"n": 30, "p": 2, "sampler": "literal", "draws": 50, "tune": 50, "chains": 2}


def run_suite(*arguments, **options):
    return sc.run_suite(*arguments, **{"cores": 1} | options)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def without_figures(monkeypatch):
    monkeypatch.setattr("slabcheck.reporting.plots.style.render_figure", lambda figure, formats: {"svg": b"<svg/>"})


@pytest.fixture
def validate_calls(monkeypatch):
    """The options of each call of `validate`."""
    calls = []
    monkeypatch.setattr(
        run, "validate", lambda problem, **options: calls.append(options) or sc.validate(problem, **options)
    )
    return calls


@pytest.mark.usefixtures("without_figures")
def test_an_interrupted_suite_resumes_and_its_index_links_every_report(cli, tmp_path, monkeypatch, validate_calls):
    (tmp_path / "mine.toml").write_text('["<b>/../pair"]\nn = 30\np = 2\ndraws = 400\ntau0 = [0.1, 1e-6]')
    arguments, recording_validate = ("suite", "mine.toml", "--out", "run", "--cores", 1, "--json"), run.validate

    def interrupt_second_call(problem, **options):
        if validate_calls:
            raise KeyboardInterrupt
        return recording_validate(problem, **options)

    with monkeypatch.context() as patch:
        patch.setattr(run, "validate", interrupt_second_call)
        stopped = cli(*arguments, "--seed", 7)
    assert stopped.status == 130
    assert "Finished scenarios are kept in run" in stopped.err

    resumed = cli(*arguments)
    assert (resumed.status, resumed.record["random_seed"], len(validate_calls)) == (0, 7, 2)
    assert [row["reused"] for row in resumed.record["scenarios"]] == [True, False]
    assert sum(call["false_alarm_rate"] for call in validate_calls) <= resumed.record["false_alarm_rate"]
    index = (tmp_path / "run/report.html").read_text()
    links = [unquote(link) for link in re.findall('href="(scenarios/[^"]+)"', index)]
    assert len(set(links)) == 2
    assert all((tmp_path / "run" / link).is_file() for link in links)
    assert "<b>" not in index
    assert cli(*arguments).status == 2


@pytest.mark.slow
@pytest.mark.usefixtures("without_figures")
def test_only_an_exact_match_is_reused_and_no_file_is_overwritten(tmp_path, monkeypatch):
    def get_reused(tables, **options):
        return list(run_suite(tables, tmp_path, force=True, **{"random_seed": 1} | options).summary().reused)

    assert get_reused({"one": SMALL}) == [False]
    first = read_files(next(tmp_path.glob("scenarios/one-*")))
    assert get_reused({"one": SMALL, "two": SMALL}) == [True, False]
    assert get_reused({"one": SMALL | {"s": 3}}) == [False]
    assert get_reused({"one": SMALL | {"tune": 50}}) == [False]
    assert get_reused({"one": SMALL}, random_seed=2) == [False]
    assert get_reused({"one": SMALL}, false_alarm_rate=0.001) == [False]
    with monkeypatch.context() as patch:
        patch.setattr(store, "_fingerprint_software", lambda: ["edited"])
        assert get_reused({"one": SMALL}) == [False]
    assert get_reused({"one": SMALL, "two": SMALL}, only="one") == [True]
    assert first.items() <= read_files(tmp_path).items()


def test_a_full_disk_leaves_no_partial_scenario(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        store.save_report_files({"tables/a.csv": b"1"}, tmp_path / "scenario")
    assert not any(tmp_path.iterdir())


def test_a_wrong_closed_form_fails_the_suite(monkeypatch):
    def inject_error_at_wide_spike(problem, **options):
        alpha = 0.8 if problem.prior.tau0 == 0.1 else 0.5
        return sc.exact_posterior(problem.with_prior(replace(problem.prior, alpha=alpha)), **options)

    monkeypatch.setattr("validation.comparison.compare.exact_posterior", inject_error_at_wide_spike)
    suite = run_suite(PAIR, random_seed=1)
    assert list(suite.summary().verdict) == ["disagree", "agree"]
    assert suite.verdict == "disagree"
    assert "Disagree: pair/tau0=0.1." in suite.reason


@pytest.mark.slow
def test_only_a_cautionary_sampler_is_excused_and_only_for_its_draws(monkeypatch):
    suite = run_suite({"joint": SMALL, "builtin": NON_MIXING | {"cautionary": True}}, random_seed=1)
    assert suite.verdict == "agree"
    assert list(suite.summary().excused) == [False, True]
    assert suite.outcomes[1].draws_are != "right"
    assert "Samplers side by side" in str(suite)
    assert replace(suite, outcomes=suite.outcomes[1:]).verdict == "inconclusive"

    assert run_suite({"joint": SMALL, "builtin": NON_MIXING}, random_seed=1).verdict != "agree"

    monkeypatch.setattr(
        "validation.comparison.compare.exact_posterior",
        lambda problem, **options: sc.exact_posterior(problem.with_prior(replace(problem.prior, b=2)), **options),
    )
    assert run_suite({"builtin": NON_MIXING | {"cautionary": True}}, random_seed=1).verdict == "disagree"


@pytest.mark.slow
def test_outcomes_do_not_depend_on_the_executor(tmp_path, dask_client):
    serial = run_suite(PAIR, random_seed=1)
    assert run_suite(PAIR, random_seed=1, cores=2).outcomes == serial.outcomes
    on_cluster = run_suite(PAIR, tmp_path, random_seed=1, cores=None, client=dask_client)
    assert on_cluster.summary().equals(serial.summary())
    for outcome in on_cluster.outcomes:
        assert json.loads((tmp_path / outcome.folder / "result.json").read_text())["reason"] == outcome.reason
