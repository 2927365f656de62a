"""Writes a run directory without losing an earlier run, a user's file or completed draws."""

import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from slabcheck.reporting.manifest import MANIFEST_FILE, find_managed_files, format_manifest
from slabcheck.reporting.run_files import DRAWS_FILE, MARKDOWN_FILE, REPORT_FILE, render_files
from slabcheck.reporting.storage import RESULT_FILE, SavedResult, to_json, wrap_corrupt_record_errors
from slabspec.errors import InputError, format_list
from slabspec.support.file_output import write_atomically
from validation.records.schema import build_stored_record
from validation.result import Record, VerdictResult

RUNS_DIRECTORY = Path("reports", "runs")
KINDS_WITH_DRAWS = ("comparison", "formulas")

type RecordBuilder = Callable[..., Record]  # takes a result and `brief`, like `build_stored_record`


def write_report(result: Any, folder: str | Path | None = None, *, force: bool = False, pdf: bool = False) -> Path:
    """Write a result's run directory, and return the path of its report.html.

    Args:
        result: The return value of `validate`, `compare`, `exact_posterior`, `bounds`, `load_result` or another check.
        folder: The output directory. By default, a new directory under reports/runs.
        force: Whether to replace an earlier run in `folder`. That run stays intact until the new one is complete.
            Files that slabcheck did not write, or that were modified since, are never deleted or overwritten.
        pdf: Whether to save the figures as PDF as well as SVG.
    """
    directory = generate_directory_path("run") if folder is None else Path(folder).expanduser()
    write_run(result, directory, force, pdf)
    return directory / REPORT_FILE


def generate_directory_path(prefix: str, parent: Path = RUNS_DIRECTORY) -> Path:
    """Return a unique path for a directory, without creating it."""
    return parent / f"{prefix}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def check_destination(directory: Path, force: bool = False, pdf: bool = False) -> set[str]:
    """Raise `InputError` unless a run can be written to `directory`. Return the files that it would replace."""
    try:
        ancestors = (directory, *directory.absolute().parents)
        tempfile.TemporaryFile(dir=next(path for path in ancestors if path.exists(follow_symlinks=False))).close()
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}. Choose another directory.") from None
    managed: set[str] = set()
    expected = {RESULT_FILE, "tables", "figures"}
    if (directory / RESULT_FILE).exists():
        if not force:
            raise InputError(
                f"{directory} contains an earlier run. Choose another directory, or replace it with --force "
                "(force=True)."
            )
        try:
            managed, expected = find_managed_files(directory)
        except InputError as error:
            raise InputError(f"{directory} contains no replaceable run. Choose another directory. {error}") from None
    expected = {REPORT_FILE, MARKDOWN_FILE, DRAWS_FILE, *(name for name in expected if pdf or name[-4:] != ".pdf")}
    _check_no_unmanaged_files(directory, expected - managed)
    return managed


def write_run(
    result: Any,
    directory: Path,
    force: bool = False,
    pdf: bool = False,
    build_record: RecordBuilder = build_stored_record,
) -> Record:
    """Write the run directory and return the record. A replacement run is first completed in a subdirectory."""
    replaced = check_destination(directory, force, pdf)
    target = generate_directory_path("unfinished", directory) if replaced else directory
    files = None
    if isinstance(result, SavedResult):  # rendered first, so that a corrupt file produces no output
        with wrap_corrupt_record_errors(result.path):
            files = list(render_files(result.contents, pdf))
    try:
        record = _save_result(result, target, build_record)
        written = {name for name in (RESULT_FILE, DRAWS_FILE) if (target / name).exists()}
        for name, contents in files or render_files(record, pdf):
            _write_file(target / name, contents)
            written.add(name)
        _write_file(target / MANIFEST_FILE, format_manifest(target, written))
        if replaced:
            _replace_run(directory, replaced, target, written)
    except BaseException as error:
        if saved := [name for name in (DRAWS_FILE, RESULT_FILE) if (target / name).exists()]:
            error.add_note(f"The report is incomplete, but {target} contains {format_list(saved)}.")
        with suppress(OSError):
            target.rmdir()
        raise
    return record


def _save_result(result: Any, directory: Path, build_record: RecordBuilder) -> Record:
    """Save the files that cannot be regenerated. The verdict and the draws come first, as plot data can fail."""
    if isinstance(result, VerdictResult):
        from validation.comparison.result import Comparison  # deferred: an exact posterior does not need ArviZ
        from validation.draws.draws import save_draws

        if isinstance(comparison := getattr(result, "comparison", result), Comparison):
            directory.mkdir(parents=True, exist_ok=True)
            try:
                _write_file(directory / RESULT_FILE, to_json(build_record(result, brief=True)))
            finally:
                save_draws(comparison.draws, directory / DRAWS_FILE)
    record = build_record(result)
    _write_file(directory / RESULT_FILE, to_json(record))
    if isinstance(result, SavedResult) and result.path.name == RESULT_FILE and record["kind"] in KINDS_WITH_DRAWS:
        with suppress(FileNotFoundError), write_atomically(directory / DRAWS_FILE) as temporary:
            shutil.copyfile(result.path.with_name(DRAWS_FILE), temporary)
    return record


def _replace_run(directory: Path, replaced: set[str], source: Path, written: set[str]) -> None:
    """Move the run in `source` over the run in `directory`, by renaming."""
    _check_no_unmanaged_files(directory, written - replaced)
    # Until the last rename, the manifest lists both runs, so an interrupted replacement can be repeated.
    _write_file(directory / MANIFEST_FILE, format_manifest(directory, replaced) + format_manifest(source, written))
    for name in replaced - written:
        (directory / name).unlink(missing_ok=True)
    for name in [*sorted(written - {RESULT_FILE}), RESULT_FILE, MANIFEST_FILE]:
        (directory / name).parent.mkdir(exist_ok=True)
        (source / name).replace(directory / name)
    shutil.rmtree(source)


def _check_no_unmanaged_files(directory: Path, names: set[str]) -> None:
    if conflicts := sorted(name for name in names if (directory / name).exists(follow_symlinks=False)):
        raise InputError(
            f"{directory} contains {format_list(conflicts)}, which slabcheck did not write or which changed since, and "
            "will not overwrite. Move each one, or choose another directory."
        )


def _write_file(path: Path, contents: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as temporary:
        temporary.write_bytes(contents.encode(errors="replace") if isinstance(contents, str) else contents)
