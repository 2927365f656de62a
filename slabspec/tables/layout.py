"""Detection of a text table's separator and header line, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

from slabspec.errors import InputError
from slabspec.tables.column_formats import MISSING_TOKENS, NUMBER_LIKE

WHITESPACE = " "  # as a separator: any run of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)  # in order of precedence, because commas may be decimal marks

is_number_like = re.compile(NUMBER_LIKE).fullmatch
_match_unambiguous_float = re.compile(r"-?(?![1-9]\d?\d?[.,]\d{3}$)\d+([.,])\d+(e.\d+)?").fullmatch
_has_comment_prefix = re.compile(r"#(?!N/A|[A-Z/0]+[!?])").match  # excludes spreadsheet errors such as #DIV/0!


class TableLayout(NamedTuple):
    """The separator, column names and position of a table."""

    sep: str
    names: list[str]  # an empty string for an unnamed column
    data_start: int  # the number of lines before the data
    has_row_names: bool  # R's format, in which the header has no cell for the first column
    notes: tuple[str, ...]
    dtypes: dict[str, str]  # predicted, by column index; the tokenizer verifies them for every cell
    decimal: str  # of the float columns in `dtypes`


def split_rows(lines: Iterable[str], sep: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the last line number and the cells of each row. Single-line cells are trimmed."""
    if sep == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    return ((reader.line_num, [c if "\n" in c or "\r" in c else c.strip() for c in cells]) for cells in reader)


def is_comment(cells: list[str], sep: str, width: int) -> bool:
    """Return whether a row is a comment, as opposed to data that starts with #."""
    has_values = any(is_number_like(cell.lstrip("#")) or cell in MISSING_TOKENS[1:] for cell in cells)
    return bool(_has_comment_prefix(cells[0])) and not (sep != WHITESPACE and len(cells) == width and has_values)


def check_no_enclosed_rows(cell: str, sep: str, width: int, location: str) -> None:
    """Reject a multiline cell with enough separators and values to be data rows between two stray quotes."""
    has_values = any(is_number_like(f) or f in MISSING_TOKENS for f in re.split(rf" *[\r\n{re.escape(sep)}] *", cell))
    if re.search("[\r\n]", cell) and cell.count(sep) >= width - 1 and has_values:
        raise InputError(f"A quote in {location} encloses data rows: {cell[:60]!r}. Delete the quotes or line breaks.")


def detect_layout(lines: list[str], name: str, sep: str | None, header: int | None) -> TableLayout:
    """Detect the layout of the table that starts with `lines`. `sep` and `header` override the detection."""
    candidates = []
    for separator in [sep] if sep else SEPARATORS:
        with suppress(csv.Error):  # with the wrong separator, a long line exceeds the csv module's field size limit
            candidates.append(_LayoutCandidate(separator, lines))
    # Numeric columns are the best evidence, but new rows may have none, or only one column.
    preferred = [candidate for candidate in candidates if candidate.numeric and candidate.width > 1]
    others = [other for other in candidates if other not in preferred and (other.numeric or not preferred)]
    for candidate in preferred + sorted(others, key=lambda other: -other.width):
        if line := candidate.find_header(header):
            return candidate.build_layout(line, name, header is not None)
        if candidate in preferred and all(len(cells) == candidate.width for cells in candidate.uncommented.values()):
            break  # a rectangular table rules out the other separators
    if not any(candidate.numeric for candidate in candidates):
        raise InputError(f"No table was found in {name}. Expected a header line followed by data rows.")
    hint = "Add a header, and quote any name that contains the separator, or specify --header LINE or --sep."
    raise InputError(f"No line of {name} has a name for each column. {hint}")


class _LayoutCandidate:
    """The first lines of a file, split by one separator. `numeric` and `populated` are lists of column indices."""

    def __init__(self, sep: str, lines: list[str]) -> None:
        self.sep, self.rows = sep, {line: cells for line, cells in split_rows(lines, sep) if any(cells)}
        self.uncommented = {line: cells for line, cells in self.rows.items() if not _has_comment_prefix(cells[0])}
        body = list((self.uncommented if len(self.uncommented) > 1 else self.rows).values())[1:]
        data = [cells for cells in body if any(map(is_number_like, cells))] or body
        self.width = Counter(map(len, reversed(data))).most_common(1)[0][0] if data else 0
        self.data = [cells for cells in data if len(cells) == self.width]
        columns = [[cell for cell in column if cell not in MISSING_TOKENS] for column in zip(*self.data, strict=True)]
        self.populated = [j for j, cells in enumerate(columns) if 2 * len(cells) > len(self.data)]
        self.numeric = [j for j, cells in enumerate(columns) if _is_majority(map(is_number_like, cells))]

    def find_header(self, header: int | None) -> int | None:
        """Return the first line that could be the header or, failing that, the last such comment (NumPy's format)."""
        if header is not None:
            return header if header in self.rows and self._align_names(self.rows[header]) else None
        lines: list[int] = []
        for line, cells in self.rows.items():
            if self._could_be_header(cells):
                lines.append(line)
            elif self._is_data(cells, exclude_metadata=not lines):
                break
        header = next((line for line in lines if line in self.uncommented), max(lines, default=0))
        has_evidence = (self.numeric and self.width > 1) or header <= min(self.uncommented, default=0)
        return header if has_evidence else None

    def build_layout(self, header: int, name: str, is_explicit: bool) -> TableLayout:
        """Build the layout whose names are on line `header`. If that is explicit, a row of units is skipped."""
        data_start, notes = header, []
        for line, cells in self.rows.items():
            if line <= header or is_comment(cells, self.sep, self.width):
                continue
            words = [cell for j, cell in enumerate(cells) if j in self.numeric and cell not in MISSING_TOKENS]
            if any(map(is_number_like, cells)) or not words or (len(cells) > self.width and not is_explicit):
                break
            if not is_explicit:
                hint = f"Select the header with --header {header} or --header {line}; the other line is then skipped."
                raise InputError(f"In {name}, lines {header} and {line} both have text in numeric columns. {hint}")
            data_start = line
            notes.append(f"Line {line} has no numbers, so it was skipped.")
        check_no_enclosed_rows(max(cells := self._align_names(self.rows[header]), key=len), self.sep, self.width, name)
        names = [" ".join(normalize("NFC", cell).replace("\u200b", "").split()) for cell in cells]
        names[0] = re.sub(r"^#\s+(?=\S)", "", names[0])
        has_row_names = len(self.rows[header]) < self.width and not names[0]
        return TableLayout(self.sep, names, data_start, has_row_names, tuple(notes), *self._predict_dtypes(data_start))

    def _predict_dtypes(self, data_start: int) -> tuple[dict[str, str], str]:
        rows = [cells for line, cells in self.uncommented.items() if line > data_start and len(cells) == self.width]
        columns = {str(j): [cells[j] for cells in rows if cells[j] not in MISSING_TOKENS] for j in self.numeric}
        marks = {j: match[1] for j, cells in columns.items() for match in map(_match_unambiguous_float, cells) if match}
        integers = {j: "int64" for j, cells in columns.items() if all(cell.lstrip("-").isdigit() for cell in cells)}
        return integers | dict.fromkeys(marks, "float64"), max(marks.values(), default=".")

    def _align_names(self, cells: list[str]) -> list[str]:
        """Return one name per column, or an empty list if the number of cells does not fit."""
        if self.sep == WHITESPACE and cells[0] == "#":
            cells = cells[1:]
        if len(cells) >= self.width:
            return [] if any(cells[self.width :]) else cells[: self.width]
        if not any(cell for row in self.data for cell in row[len(cells) :]):
            return cells + [""] * (self.width - len(cells))
        return ["", *cells] if 1 < len(cells) == self.width - 1 else []

    def _could_be_header(self, cells: list[str]) -> bool:
        names = self._align_names(cells)
        if not names or not all(names[j] for j in self.populated[len(self.populated) > 1 :]):
            return False
        names = [names[j] for j in self.numeric if names[j]] or list(filter(None, names))
        return _is_majority(not is_number_like(name) and name not in MISSING_TOKENS for name in names)

    def _is_data(self, cells: list[str], exclude_metadata: bool) -> bool:
        """Metadata above the header, such as "Rows,30,,", has text or an empty cell in a numeric column."""
        values = [cells[j] for j in self.numeric if len(cells) == self.width and cells[j] not in MISSING_TOKENS[1:]]
        is_numeric = any(map(is_number_like, values)) and (not exclude_metadata or all(map(is_number_like, values)))
        return is_numeric and not is_comment(cells, self.sep, self.width)


def _is_majority(votes: Iterable[object]) -> bool:
    return sum(1 if vote else -1 for vote in votes) > 0
