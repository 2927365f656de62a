"""Entry point for reading a table: delimited or aligned text, xlsx, Parquet, Feather, Stata, or a data frame."""

import io
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from slabspec.errors import InputError, format_list, validate_choice, validate_integer
from slabspec.inclusion import normalize_names
from slabspec.support.file_input import DecodedFile, FileBytes, check_file_size, decode_file, read_bytes
from slabspec.tables.column_formats import ColumnFormat, RawColumn
from slabspec.tables.delimited import SAMPLE_LINES, RawTable, read_delimited
from slabspec.tables.layout import WHITESPACE, TableLayout, detect_layout

type TableSource = str | PathLike[str] | pd.DataFrame
type ColumnFormats = Mapping[str, ColumnFormat]
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITESPACE}
BINARY_READERS = {"Parquet": pd.read_parquet, "Feather": pd.read_feather, "Stata": pd.read_stata}
SIGNATURES = {b"PAR1": "Parquet", b"ARROW1": "Feather", b"<stata_dta>": "Stata", b"PK\x03\x04": "xlsx"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options that resolve an ambiguous file. Any that is omitted is detected."""

    sep: str | None = None  # one character, "tab", or "space" for any run of spaces and tabs
    decimal: str | None = None  # "." or ","; the other mark may then separate thousands
    header: int | None = None  # the number of the line or worksheet row that has the column names
    sheet: str | None = None  # the name of a worksheet
    encoding: str | None = None  # for text that is neither Unicode nor Windows-1252
    missing: tuple[str, ...] = ()  # additional missing-value tokens, such as "-999"
    not_missing: tuple[str, ...] = ()  # default missing-value tokens, such as "NA", that are levels in text columns

    def __post_init__(self) -> None:
        object.__setattr__(self, "missing", normalize_names(self.missing))
        object.__setattr__(self, "not_missing", normalize_names(self.not_missing))
        object.__setattr__(self, "sep", SEPARATOR_NAMES.get(self.sep or "", self.sep))
        if self.sep is not None and not re.fullmatch(r"[\t !#-~]", self.sep):
            raise InputError(f"sep must be one character, 'tab' or 'space', but it is {self.sep!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ',', but it is {self.decimal!r}.")
        if self.header is not None:
            validate_integer("header", self.header)
        try:
            " ".encode(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Use a name such as gbk or cp1251.") from None


class ParsedTable(NamedTuple):
    """A frame with rows numbered from 1 and numbers as floats, and how it was parsed."""

    frame: pd.DataFrame
    notes: tuple[str, ...]
    formats: ColumnFormats
    blank_rows: pd.Index  # rows whose cells are all empty


def read_table(table: TableSource, options: ReadOptions, trained: ColumnFormats | None = None) -> ParsedTable:
    """Read `table`. For new rows, `trained` has the formats of the training data, and unused options are allowed."""
    if isinstance(table, pd.DataFrame):
        kind = "a data frame"
    elif isinstance(table, str | PathLike):
        contents = read_bytes(path := Path(table).expanduser())
        if contents[:4] == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path.name} is a legacy or encrypted Excel file. Save it as plain xlsx, or as CSV.")
        kind = "Stata" if ".dta" in path.name.lower()[-8:] else "text"  # older Stata formats have no signature
        kind = next((name for signature, name in SIGNATURES.items() if contents[:16].startswith(signature)), kind)
    else:
        raise InputError(f"table must be a pandas data frame or a file path, but it is a {type(table).__name__}.")
    applicable = {"text": ("sep", "header", "encoding"), "xlsx": ("header", "sheet")}.get(kind, ())
    unused = [key for key in ("sep", "header", "sheet", "encoding") if getattr(options, key) and key not in applicable]
    if unused and trained is None:
        raise InputError(f"{format_list(unused)} cannot be used with {kind} input. Omit the option.")
    if kind == "text":
        return read_text_table(decode_file(contents, path, options.encoding), options, trained)
    if kind == "xlsx":
        return _parse_frame(*_read_worksheet(contents, path.name, options, trained is not None), options, trained)
    frame = table if isinstance(table, pd.DataFrame) else _call_reader(BINARY_READERS[kind], contents, path.name)
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return _parse_frame(frame.reset_index(named_levels) if named_levels else frame, None, options, trained)


def read_text_table(text: DecodedFile, options: ReadOptions, trained: ColumnFormats | None = None) -> ParsedTable:
    """Read a table from decoded text."""
    marks = "" if trained else options.decimal or ".,"
    return _parse_frame(*read_delimited(text, options.sep, options.header, marks), options, trained)


def _read_worksheet(contents: FileBytes, name: str, options: ReadOptions, is_new: bool) -> RawTable:
    check_file_size(sum(member.file_size for member in _call_reader(zipfile.ZipFile, contents, name).filelist), name)
    sheets = _call_reader(pd.read_excel, contents, name, sheet_name=None, header=None, dtype=object, na_filter=False)
    title = options.sheet
    if title is None or (is_new and title not in sheets):
        title, *others = [title for title, cells in sheets.items() if min(cells.shape) > 1] or list(sheets)[:1]
        if others:
            raise InputError(
                f"{name} has the sheets {format_list(map(repr, [title, *others]))}. Choose one with --sheet."
            )
    validate_choice("sheet", title, sheets)
    head = sheets[title][: SAMPLE_LINES + (options.header or 0)].replace(r"\s+", " ", regex=True)
    layout = detect_layout(head.to_csv(sep="\t", header=False, index=False).splitlines(), name, "\t", options.header)
    return sheets[title][layout.data_start :].set_axis(layout.names, axis=1), layout


def _call_reader(reader: Any, contents: FileBytes, name: str, **options: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # openpyxl warns of styles that it drops
            return reader(io.BytesIO(contents), **options)
    except Exception as error:  # each underlying library raises its own exception types
        raise InputError(f"{name} is corrupt or has an unsupported format ({error}). Save it again.") from None


def _parse_frame(
    frame: pd.DataFrame, layout: TableLayout | None, options: ReadOptions, trained: ColumnFormats | None
) -> ParsedTable:
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).rename(columns=str)
    known = defaultdict(ColumnFormat, trained or {})
    if repeated := [name for name, count in Counter(frame.columns).items() if name and count > 1]:
        raise InputError(f"More than one column is named {format_list(map(repr, repeated))}. Make the names unique.")
    raw_columns, notes, blank_rows = {}, layout.notes if layout else (), frame.index[: None if layout else 0]
    for index, (name, cells) in enumerate(frame.items()):
        if len(blank_rows := blank_rows if cells.dtype.kind == "O" else blank_rows[:0]):
            blank_rows = blank_rows[cells[blank_rows].astype("str").str.strip() == ""]
        if not re.fullmatch(r"(Unnamed: \d+)?", name):  # pandas writes this name for an unnamed column
            raw_columns[name] = RawColumn(cells, options.missing, layout.decimal if layout else None)
        elif RawColumn(cells, options.missing).to_text().notna().any():
            notes += (f"Column {index + 1} has no name, so it was left out.",)
    # A mark that a column already had in the training data is no evidence about the other columns.
    marks = {raw.decimal for name, raw in raw_columns.items() if raw.decimal not in (None, known[name].decimal)}
    table_mark, columns, formats = marks.pop() if len(marks) == 1 else None, {}, {}
    for name, raw in raw_columns.items():
        decimal = options.decimal or raw.choose_decimal(table_mark, layout and layout.sep, known[name])
        column = None if known[name].is_text else raw.to_numbers(decimal)
        columns[name] = raw.to_text(options.not_missing) if column is None else column
        has_na_level = column is None and "NA" not in options.missing + options.not_missing and raw.has_na_among_codes()
        formats[name] = ColumnFormat(pd.api.types.is_string_dtype(columns[name]), decimal, raw.marks, has_na_level)
    return ParsedTable(pd.DataFrame(columns, frame.index, copy=False), notes, formats, blank_rows)
