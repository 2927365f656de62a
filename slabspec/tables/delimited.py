"""Tokenization of delimited text into a frame, with validation of row lengths and quoting."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from slabspec.errors import InputError
from slabspec.support.file_input import DecodedFile, FileBytes
from slabspec.tables.column_formats import MISSING_TOKENS, NUMBER_LIKE
from slabspec.tables.layout import (
    WHITESPACE,
    TableLayout,
    check_no_enclosed_rows,
    detect_layout,
    is_comment,
    split_rows,
)

LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
SAMPLE_LINES, SAMPLE_CHARACTERS = 400, 100_000  # limits for layout detection, which gets at least ten lines
type RawTable = tuple[pd.DataFrame, TableLayout]


def read_delimited(text: DecodedFile, sep: str | None, header: int | None, marks: str) -> RawTable:
    """Return the cells as strings. Columns of plain numbers may be converted, if their decimal mark is in `marks`."""
    name, contents, head, size = text.path.name, text.utf8, [], 0
    for line in islice(_iterate_lines(contents), SAMPLE_LINES + min(header or 0, len(contents))):
        head.append(line)
        if (size := size + len(line)) > SAMPLE_CHARACTERS and len(head) > (header or 0) + 10:
            break
    try:
        layout = detect_layout(head, name, sep, header)
        start = len("".join(head[: layout.data_start]).encode())
        irregular = (b"#", b"\t", b"  ", b"\n ", b" \n", b"\r") if layout.sep == WHITESPACE else (b"#",)
        if any(contents.find(substring, start - 1) >= 0 for substring in irregular):
            contents = ("\n" * layout.data_start + _normalize_lines(contents[start:].decode(), layout)).encode()
            start = layout.data_start
        has_quotes = contents.find(b'"', start) >= 0
        frame = _tokenize(contents, name, layout, has_quotes, layout.decimal in marks).set_axis(layout.names, axis=1)
    except csv.Error as error:
        raise InputError(f"{name} cannot be parsed as a table ({error}). Check for an unclosed quote.") from None
    if has_quotes:
        _check_quotes(frame, contents, start, layout.sep, name)
    if frame.dtypes.iloc[0] == "str":
        _check_first_column(frame.iloc[:, 0], layout, name, is_quoted=head[-1].lstrip().startswith('"'))
    return frame, layout


def _iterate_lines(contents: FileBytes) -> Iterator[str]:
    return (line[0].decode() for line in LINE.finditer(contents))


def _normalize_lines(body: str, layout: TableLayout) -> str:
    """Collapse separating whitespace, and blank out comments or, where a blank line is a row, remove them."""
    lines, sep, width = body.replace("\r\n", "\n").replace("\r", "\n").split("\n"), layout.sep, len(layout.names)
    if sep == WHITESPACE:
        lines = [" ".join(filter(None, line.expandtabs(1).split(" "))) for line in lines]
    comments = {line for line in lines if "#" in line and is_comment(next(split_rows([line], sep))[1], sep, width)}
    return "\n".join("" if line in comments else line for line in lines if width > 1 or line not in comments)


def _tokenize(
    contents: FileBytes, name: str, layout: TableLayout, has_quotes: bool, allow_numeric: bool
) -> pd.DataFrame:
    """Arrow parses rectangular text in parallel. The csv module parses the rest, and locates an invalid line."""
    width, sep, skip = len(layout.names), layout.sep, layout.data_start
    text_types = dict.fromkeys(map(str, range(width)), pa.large_string())
    attempts = [text_types | layout.dtypes, text_types] if allow_numeric and not layout.has_row_names else [text_types]
    has_padded_quote = has_quotes and contents.find(f"{sep} ".encode()) >= 0 and contents.find(b' "') >= 0
    for types in [] if has_padded_quote else attempts:  # Arrow would not remove the padding
        with suppress(pa.ArrowInvalid):
            frame = pyarrow.csv.read_csv(
                pa.BufferReader(contents),
                pyarrow.csv.ReadOptions(column_names=list(types), skip_rows=skip, block_size=2**20 + 4096 * width),
                pyarrow.csv.ParseOptions(delimiter=sep, newlines_in_values=has_quotes, ignore_empty_lines=width > 1),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=MISSING_TOKENS, decimal_point=layout.decimal
                ),
            ).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get, split_blocks=True, self_destruct=True)
            if types == text_types or frame.select_dtypes("number").notna().any(axis=1).all():
                return frame  # otherwise only the text distinguishes a blank row from a row of NA
    rows, min_width = [], max((index + 1 for index, column in enumerate(layout.names) if column), default=0)
    for line, cells in split_rows(islice(_iterate_lines(contents), skip, None), sep):
        if any(cells) and not min_width <= len(cells) <= width:
            found = f"Line {skip + line} of {name} has {len(cells)} cells: {sep.join(cells)[:60]!r}"
            raise InputError(f"{found}. Expected {width}. Check for truncation, and write NA for a missing value.")
        if any(cells) or len(cells) > 1 or width == 1:
            rows.append((cells + [""] * width)[:width])
    return pd.DataFrame(rows, columns=range(width), dtype="str")


def _check_quotes(frame: pd.DataFrame, contents: FileBytes, start: int, sep: str, name: str) -> None:
    """Reject an unclosed quote, and a pair of stray quotes that has merged data rows into one cell."""
    if contents[start:].count(b'"') % 2 and chr(contents[contents.rfind(b'"') - 1]) in f"{sep}\r\n":
        raise InputError(f"{name} has an unclosed quote. Close or delete it, and check that the file is not truncated.")
    for _, column in frame.select_dtypes("str").items():
        for row, cell in column[column.str.contains("[\r\n]")].items():
            check_no_enclosed_rows(cell, sep, frame.shape[1], f"row {row + 1} of {name}")


def _check_first_column(column: pd.Series, layout: TableLayout, name: str, is_quoted: bool) -> None:
    """Reject implicit row names that look like data, and rows that may have been commented out."""
    if layout.has_row_names:
        numbers = pd.to_numeric(column, errors="coerce")
        is_counter = numbers.dtype.kind in "iu" and layout.sep != "," and numbers.is_monotonic_increasing
        if not (column.is_unique and (is_quoted or is_counter or not column.str.fullmatch(NUMBER_LIKE).all())):
            raise InputError(f"{name} has one name fewer than columns. Add it, or quote numbers that have a separator.")
    if (has_hash := column.str.startswith("#") & (column != "#N/A")).any() and not has_hash[column != ""].all():
        cell = column[has_hash.idxmax()]
        raise InputError(f"In {name}, the row that starts {cell!r} could be data or a comment. Delete it or its #.")
