"""Writing a run directory never loses an earlier run, a user's file or completed draws."""

import errno
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import slabcheck as sc
from slabcheck.cli.output import OutputOptions, emit_result
from slabcheck.reporting.manifest import MANIFEST_FILE
from validation.records.posterior import build_exact_record


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def save_user_figure(exact, path):
    sc.plot_inclusion(exact, Figure().add_subplot()).figure.savefig(path)
    return path.read_bytes()


@pytest.fixture
def earlier_run(run_directory, tmp_path):
    return shutil.copytree(run_directory, tmp_path / "earlier")


@pytest.fixture(params=["manifest", "no manifest"])
def copy_run(request, tmp_path):
    """Copy a run directory, either whole or without the manifest, which the first release did not write."""
    ignore = shutil.ignore_patterns(MANIFEST_FILE) if request.param == "no manifest" else None
    return lambda source: shutil.copytree(source, tmp_path / "earlier", ignore=ignore)


@pytest.fixture
def record(exact):
    """A record without figures."""
    return build_exact_record(exact, full=False)


@pytest.fixture
def record_files(record, tmp_path_factory):
    return read_files(sc.write_report(record, tmp_path_factory.mktemp("record")).parent)


def test_run_directory_layout(run_directory, comparison):
    files = read_files(run_directory)
    assert {name.split("/")[0] for name in files} == {
        "report.html", "report.md", "result.json", "draws.nc", "tables", "figures", MANIFEST_FILE,
    }  # fmt: skip
    assert {"tables/moments.csv", "tables/moments.md", "tables/moments.tex", "figures/models.svg"} <= files.keys()
    beta = sc.as_draws(run_directory / "draws.nc").variables["beta"]
    np.testing.assert_array_equal(beta, comparison.draws.variables["beta"])


def test_default_directory_is_unique(record, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = sc.write_report(record), sc.write_report(record)
    assert first != second
    assert first.parent.parent == second.parent.parent == Path("reports/runs")


def test_replacing_a_run_requires_force(earlier_run, record):
    before = read_files(earlier_run)
    with pytest.raises(sc.InputError, match="contains an earlier run"):
        sc.write_report(record, earlier_run)
    assert read_files(earlier_run) == before


def test_force_deletes_only_managed_files(copy_run, run_directory, exact, record, record_files):
    directory = copy_run(run_directory)
    user_files = {"notes.txt": b"1", "figures/mine.svg": b"2", "tables/mine.csv": b"3", "figures/models.pdf": b"4"}
    for name, contents in user_files.items():
        (directory / name).write_bytes(contents)
    user_files["figures/inclusion.pdf"] = save_user_figure(exact, directory / "figures/inclusion.pdf")
    sc.write_report(record, directory, force=True)
    assert read_files(directory) == record_files | user_files


def test_force_deletes_generated_pdfs_but_keeps_an_overwritten_one(
    copy_run, markup_directory, exact, record, record_files
):
    directory = copy_run(markup_directory)
    contents = save_user_figure(exact, directory / "figures/inclusion.pdf")
    sc.write_report(record, directory, force=True)
    assert read_files(directory) == record_files | {"figures/inclusion.pdf": contents}


@pytest.mark.parametrize("name", ["figures/inclusion.pdf", "figures/inclusion.svg", "draws.nc", "report.md"])
def test_force_rejects_a_conflicting_file_before_writing(copy_run, run_directory, comparison, name):
    directory = copy_run(run_directory)
    if name.startswith("figures"):
        save_user_figure(comparison.exact, directory / name)
    elif name == "draws.nc":
        xr.Dataset({"beta": ("draw", [1.0])}).to_netcdf(directory / name)
    else:
        (directory / name).write_text("Notes")
    before = read_files(directory)
    with pytest.raises(sc.InputError, match=f"contains {name}, which slabcheck did not write"):
        sc.write_report(comparison, directory, force=True, pdf=True)
    assert read_files(directory) == before


def test_force_rejects_an_edited_table(earlier_run, record):
    (earlier_run / "tables/posterior.tex").write_text("Edited")
    with pytest.raises(sc.InputError, match=r"tables/posterior\.tex, which .* changed since"):
        sc.write_report(record, earlier_run, force=True)
    assert (earlier_run / "tables/posterior.tex").read_text() == "Edited"


@pytest.mark.parametrize("name", ["report.html", "result.json", "draws.nc", "tables/posterior.csv"])
def test_force_rejects_a_directory_without_a_run(record, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(sc.InputError, match=r"[Cc]hoose another directory"):
        sc.write_report(record, tmp_path, force=True)
    assert read_files(tmp_path) == {name: b"{}"}


def test_force_rejects_a_deeply_nested_result(record, tmp_path):
    (tmp_path / "result.json").write_text("[" * 500_000)
    with pytest.raises(sc.InputError, match=r"no replaceable run.*nested too deeply"):
        sc.write_report(record, tmp_path, force=True)


def test_rendering_in_place_keeps_the_draws(copy_run, run_directory):
    directory = copy_run(run_directory)
    (directory / "report.html").unlink()
    sc.write_report(sc.load_result(directory), directory, force=True)
    assert read_files(directory) == read_files(run_directory)


def test_interrupted_replacement_can_be_repeated(earlier_run, record, record_files, monkeypatch):
    replace = Path.replace

    def interrupt(source, target):
        if target == earlier_run / "result.json":
            raise KeyboardInterrupt
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            sc.write_report(record, earlier_run, force=True)
    shutil.rmtree(next(earlier_run.glob("unfinished-*")))
    sc.write_report(record, earlier_run, force=True)
    assert read_files(earlier_run) == record_files


@pytest.mark.parametrize(
    "step", ["slabcheck.reporting.plots.style.render_figure", "validation.records.curves.compute_trace"]
)
def test_verdict_and_draws_are_saved_if_rendering_fails(comparison, run_directory, tmp_path, monkeypatch, step):
    monkeypatch.setattr(step, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError, match=r"contains draws\.nc and result\.json"):
        sc.write_report(comparison, tmp_path)
    assert (tmp_path / "draws.nc").read_bytes() == (run_directory / "draws.nc").read_bytes()
    assert "Verdict: agree" in str(sc.load_result(tmp_path))


def test_draws_are_saved_if_building_the_record_fails(comparison, run_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("validation.records.posterior.build_moments_record", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError, match=r"contains draws\.nc\."):
        sc.write_report(comparison, tmp_path / "run")
    assert read_files(tmp_path / "run") == {"draws.nc": (run_directory / "draws.nc").read_bytes()}


def test_result_is_printed_if_the_disk_is_full(cli, table, monkeypatch):
    def raise_disk_full(path, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    outcome = cli("exact", table, "--response", "y", "--out", "run")
    assert (outcome.status, outcome.out) == (74, cli("exact", table, "--response", "y").out)
    assert "No space left" in outcome.err
    assert not Path("run").exists()


@pytest.mark.parametrize("failing_file", ["result.json", "draws.nc", "moments.tex", "inclusion.svg"])
def test_earlier_run_is_intact_if_the_disk_is_full(earlier_run, comparison, monkeypatch, failing_file):
    before, write_bytes = read_files(earlier_run), Path.write_bytes

    def raise_disk_full(path, data):
        if path.name.endswith(failing_file):
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(OSError, match="No space left"):
        sc.write_report(comparison, earlier_run, force=True)
    after = read_files(earlier_run)
    assert {name: after[name] for name in before} == before
    assert not [name for name in after.keys() - before if name.endswith(failing_file)]


def test_earlier_run_is_intact_after_sigkill(earlier_run):
    before = read_files(earlier_run)
    script = (
        "import os, signal, sys, slabcheck as sc\n"
        "def kill(event, arguments):\n"
        "    if event == 'os.rename' and arguments[1].endswith('models.svg'): os.kill(os.getpid(), signal.SIGKILL)\n"
        "sys.addaudithook(kill)\n"
        "sc.write_report(sc.load_result(sys.argv[1]), sys.argv[1], force=True)"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier_run]).returncode == -signal.SIGKILL
    (unfinished,) = earlier_run.glob("unfinished-*")
    visible = {name: data for name, data in read_files(unfinished).items() if "/.partial-" not in name}
    assert visible.items() < before.items()  # no file is truncated
    shutil.rmtree(unfinished)
    assert read_files(earlier_run) == before


@pytest.mark.usefixtures("command_context")
def test_run_uses_a_new_directory_if_its_own_became_occupied(earlier_run, record, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = read_files(earlier_run)
    assert emit_result(record, OutputOptions(earlier_run, json=False, force=False, pdf=False)) == 0
    (directory,) = Path("reports/runs").iterdir()
    assert sc.load_result(directory).to_record()["kind"] == "exact"
    assert str(directory) in capsys.readouterr().err
    assert read_files(earlier_run) == before
