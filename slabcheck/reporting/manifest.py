"""Identifies the managed files of a run directory: those that slabcheck wrote and that are unmodified."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from slabcheck.reporting.document import Figure, Table
from slabcheck.reporting.pages import build_page
from slabcheck.reporting.run_files import DRAWS_FILE, MARKDOWN_FILE, REPORT_FILE, TABLE_RENDERERS
from slabcheck.reporting.storage import RESULT_FILE, load_result

MANIFEST_FILE = ".slabcheck.sha256"  # in the format of sha256sum

# For each file type, bytes that slabcheck's files contain, and the timestamp that Matplotlib or ArviZ adds by default
# and slabcheck omits.
SIGNATURES = {
    ".svg": (b"Matplotlib", b"<dc:date>"),
    ".pdf": (b"Matplotlib", b"/CreationDate"),
    ".nc": (b"divergences", b"created_at"),
    ".html": (b"Computed with ", None),
    ".md": (b"Computed with ", None),
}


def format_manifest(directory: Path, names: Iterable[str]) -> str:
    """Return a line with the SHA-256 digest and the name of each file."""
    lines = []
    for name in sorted(names):
        with (directory / name).open("rb") as file:
            lines.append(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n")
    return "".join(lines)


def find_managed_files(directory: Path) -> tuple[set[str], set[str]]:
    """Return the managed files of the run in `directory`, and all files that the run may have written."""
    record = load_result(directory).to_record()
    page = build_page(record)
    tables = [{f"tables/{table.name}.{suffix}" for suffix in TABLE_RENDERERS} for table in page.find_blocks(Table)]
    svgs, pdfs = ({f"figures/{item.name}.{suffix}" for item in page.find_blocks(Figure)} for suffix in ("svg", "pdf"))
    top_level = {REPORT_FILE, MARKDOWN_FILE, *([DRAWS_FILE] if record["kind"] == "comparison" else [])}
    paths = [*directory.glob("*"), *directory.glob("tables/*"), *directory.glob("figures/*")]
    present = {path.relative_to(directory).as_posix() for path in paths if path.is_file(follow_symlinks=False)}

    manifest = (directory / MANIFEST_FILE).read_text("utf-8", "replace") if MANIFEST_FILE in present else ""
    if format_manifest(directory, [RESULT_FILE]) in manifest:
        listed = present & {line.partition("  ")[2] for line in manifest.splitlines()}
        managed = {name for name in listed if format_manifest(directory, [name]) in manifest}
    else:  # Infer them. A run writes each table in every format, and a PDF of every figure or of none.
        candidates = present & (top_level | svgs | (pdfs if pdfs <= present else set()))
        managed = {RESULT_FILE, *(name for name in candidates if _has_signature(directory / name))}
        managed.update(*(names for names in tables if names <= present))
    return managed, top_level.union(svgs, pdfs, *tables)


def _has_signature(path: Path) -> bool:
    (marker, timestamp), contents = SIGNATURES[path.suffix], path.read_bytes()
    return marker in contents and not (timestamp and timestamp in contents)
