"""Type inference. Each column gets one format, from all of its cells, and new rows reuse that format."""

from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# "None" and "-" are excluded because they are common factor levels.
MISSING_TOKENS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", ".", "#N/A", "<NA>")
NUMBER_LIKE = r"[-+−(<>]?[$€£]? ?[.,]?\d([\d.,]|[' \xa0]\d{3})*([eE][-+]?\d+)?[-)%]?"  # includes unparsable notations
NORMALIZED_NUMBER = r"^[-+]?(((\d+|[1-9]\d?\d?([ ']\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)$"
AMBIGUOUS_NUMBER = r"^[-+−]?[1-9]\d?\d?[.,]\d{3}$"  # valid with either decimal mark, but with different values
PROBE_ROWS = 50  # a shortcut for long columns; the conversion validates every cell


class ColumnFormat(NamedTuple):
    """Whether a column is text or, if it is numeric, its decimal mark and which of "." and "," occur in it."""

    is_text: bool = False
    decimal: str | None = None
    marks: frozenset[str] = frozenset()
    may_have_na_level: bool = False  # "NA" occurs among codes such as "EU", and no option says what it means


class RawColumn:
    """A column before conversion. `cells` holds its text, with null for missing values and for typed values."""

    def __init__(self, column: pd.Series, missing: Collection[str], float_mark: str | None = None) -> None:
        self.column, self.missing = column, missing
        self.is_typed = column.dtype == "category" or column.dtype.kind not in "OUS"
        text, self.numbers = column.iloc[:0] if self.is_typed else column, None
        if not self.is_typed and column.dtype != "str":  # a worksheet or an object column may mix numbers with text
            is_typed_number = np.array([isinstance(cell, Real | Decimal | np.bool_) for cell in column], dtype=bool)
            text, self.numbers = column.mask(is_typed_number), column.where(is_typed_number).astype(float)
        cells = pc.utf8_trim_whitespace(pa.array(text.astype("str")))
        self.cells = pc.if_else(pc.is_in(cells, pa.array([*MISSING_TOKENS, *missing])), None, cells)
        self.marks = frozenset(filter(self._contains, ".," if len(cells) else ""))
        self.decimal = _detect_decimal(self.cells[:PROBE_ROWS]) or _detect_decimal(self.cells) if self.marks else None
        if float_mark and column.dtype == float:  # the tokenizer has converted it with this decimal mark
            self.marks, self.decimal = frozenset(float_mark), float_mark

    def choose_decimal(self, table_mark: str | None, sep: str | None, trained: ColumnFormat) -> str | None:
        """Return the decimal mark from training, this column or the other columns, or None if it is undetermined."""
        proven = self.decimal or table_mark
        if trained.decimal and (marks := {mark for mark in self.marks if self._contains(mark, AMBIGUOUS_NUMBER)}):
            if marks <= {trained.decimal, *trained.marks}:
                return trained.decimal if proven in (None, trained.decimal) else None
        elif not proven and self.marks == {"."} and sep != ";":
            # In a column of 950 and 1.200, the point may group thousands, unless the file is comma-separated.
            return "." if sep == "," or pc.all(pc.match_substring(self.cells, ".")).as_py() else None
        return proven

    def to_numbers(self, decimal: str | None) -> pd.Series | None:
        """Convert to floats, or return None if a cell is not a number or needs a `decimal` that is undetermined."""
        column = self.column
        if not self.is_typed:
            if (self.marks and not decimal) or (values := _parse_numbers(self.cells, decimal)) is None:
                return None
            column = pd.Series(values.to_numpy(zero_copy_only=False), column.index, copy=False)
            column = column if self.numbers is None else column.fillna(self.numbers)
        for token in self.missing:  # a numeric code matches by value, in the column's own precision
            codes = (_parse_numbers(pa.array([token.strip()]), mark) for mark in (decimal, ".", ","))
            code = next((code[0].as_py() for code in codes if code is not None), token)
            column = column.mask(column.eq(code).fillna(False) | column.isin([token]))
        return column.astype(float) if column.dtype.kind in "fiub" else column

    def to_text(self, not_missing: Collection[str] = ()) -> pd.Series:
        """Convert to trimmed text, with NaN for missing values other than the tokens in `not_missing`."""
        text = self.column.astype("str").str.normalize("NFC").str.strip()
        return text.mask(text.isin({*MISSING_TOKENS, *self.missing} - {*not_missing}))

    def has_na_among_codes(self) -> bool:
        """Return whether "NA" occurs in a text column whose other values are all short uppercase codes."""
        is_code = pc.match_substring_regex(pc.unique(self.cells), "^[A-Z]{2,5}$")
        return bool(pc.all(is_code).as_py()) and self.column.astype("str").str.strip().eq("NA").any()

    def _contains(self, mark: str, pattern: str = "[.,]") -> bool:
        """Return whether any cell matches `pattern` with `mark` in place of its [.,]."""
        return bool(pc.any(pc.match_substring_regex(self.cells, pattern.replace(".,", mark))).as_py())


def _detect_decimal(cells: pa.Array) -> str | None:
    """Return the only decimal mark with which every cell is a number, or None if there are two or none."""
    valid_marks = [mark for mark in ".," if _parse_numbers(cells, mark) is not None]
    return valid_marks[0] if len(valid_marks) == 1 else None


def _parse_numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """Convert `cells` to floats, or return None if any cell is not a number with this decimal mark."""
    if len(cells) > PROBE_ROWS and _parse_numbers(cells[:PROBE_ROWS], decimal) is None:
        return None
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
    with suppress(pa.ArrowInvalid):
        return cells.cast(pa.float64())
    cells = pc.utf8_lower(pc.utf8_normalize(cells, "NFKC"))
    for pattern, replacement in {"−": "-", ",": "'", "^true$": "1", "^false$": "0"}.items():
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    is_valid = pc.all(pc.match_substring_regex(cells, NORMALIZED_NUMBER)).as_py()
    return pc.replace_substring_regex(cells, "[ ']", "").cast(pa.float64()) if is_valid else None
