"""Writes a course directory. A manifest of digests identifies the files that can be replaced without losing an edit."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from slabcheck.reporting.manifest import format_manifest
from slabcheck.reporting.run_directory import write_report
from slabcheck.teaching.lessons.notebooks import Lesson, format_notebook
from slabspec.support.file_output import write_atomically
from validation.appendix.audit import check_appendix

MANIFEST_FILE = ".slabcheck-lessons.sha256"
APPENDIX_FILE = "appendix.html"


def write_notebooks(lessons: Sequence[Lesson], directory: Path) -> list[str]:
    """Write the notebooks and the appendix that they link to. Return the names of the unmanaged files, which stay."""
    neighbors = zip(lessons, [None, *lessons], [*lessons[1:], None], strict=False)
    files = {f"{lesson.name}.ipynb": format_notebook(lesson, *others) for lesson, *others in neighbors}
    return write_files(files | {APPENDIX_FILE: render_appendix()}, directory)


def render_appendix() -> str:
    """Return the HTML report of the appendix audit, which has an anchor for each equation."""
    with TemporaryDirectory() as directory:
        return write_report(check_appendix(), directory).read_text(encoding="utf-8")


def write_files(files: Mapping[str, str], directory: Path) -> list[str]:
    """Write `files`, a mapping from names to contents, except over unmanaged files. Return the names of those."""
    directory.mkdir(parents=True, exist_ok=True)
    unmanaged = find_unmanaged_files(files, directory)
    for name in files.keys() - unmanaged:
        _write_text(directory / name, files[name])
        other_lines = [line for line in _read_manifest(directory) if not line.endswith(f"  {name}\n")]
        _write_text(directory / MANIFEST_FILE, "".join(sorted([*other_lines, format_manifest(directory, [name])])))
    return unmanaged


def find_unmanaged_files(names: Iterable[str], directory: Path) -> list[str]:
    """Return those of `names` that exist in `directory`, and that `write_files` did not write or that changed since."""
    manifest = _read_manifest(directory)

    def is_managed(name: str) -> bool:
        return (directory / name).is_file(follow_symlinks=False) and format_manifest(directory, [name]) in manifest

    return [name for name in names if (directory / name).exists(follow_symlinks=False) and not is_managed(name)]


def _read_manifest(directory: Path) -> list[str]:
    path = directory / MANIFEST_FILE
    return path.read_text("utf-8", "replace").splitlines(keepends=True) if path.exists() else []


def _write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
