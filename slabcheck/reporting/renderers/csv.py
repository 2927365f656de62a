"""Renders a table as CSV that is safe to open in a spreadsheet."""

import csv
import io
from typing import Any

from slabcheck.reporting.document import Table, format_value

BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to detect UTF-8


def render_csv(table: Table) -> str:
    """Render numbers at full precision, and a missing value as an empty cell."""
    file = io.StringIO()
    rows = zip(*([column.label, *column.values] for column in table.columns), strict=True)
    csv.writer(file, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)
    text = file.getvalue()
    return text if text.isascii() else BYTE_ORDER_MARK + text


def _escape_cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = format_value(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text  # prevents formula injection
