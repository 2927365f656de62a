"""Validation of the columns and rows that a model uses."""

import warnings
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from slabspec.errors import InputError, build_unknown_name_error, format_list
from slabspec.support.arrays import Array
from slabspec.tables.column_formats import AMBIGUOUS_NUMBER, NUMBER_LIKE

MAX_LEVELS = 20  # of a factor that is not declared with C(...)
SUMMARY_ROWS = 5  # the number of trailing rows that are checked for totals and means
SUMMARY_LABEL = r"((grand |sub)?totals?|sum|mean|average):?"


def select_columns(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Return the named columns, or raise `InputError` for an unknown name."""
    if unknown := [name for name in names if name not in frame.columns]:
        raise build_unknown_name_error("column", unknown[0], list(frame.columns))
    return frame[list(names)]


def drop_incomplete_rows(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """Return the complete rows, and the nonzero missing-value counts by column."""
    missing = {str(name): int(column.isna().sum()) for name, column in frame.items() if column.hasnans}
    if (rows := frame.dropna(subset=list(missing)) if missing else frame).empty:
        counts = format_list(
            f"{name!r} lacks {missing[name]:,}" for name in sorted(missing, key=lambda key: -missing[key])
        )
        raise InputError(f"No row is complete: {counts}. Use --drop." if missing else "The table has no data rows.")
    for name in frame if missing else ():
        if not is_numeric(rows[name]) and rows[name].astype(str).str.fullmatch(NUMBER_LIKE).all():
            check_not_mostly_numeric(frame[name])  # the text is in an incomplete row, such as a footnote
    return rows, missing


def is_numeric(column: pd.Series) -> bool:
    """Return whether `column` has a real numeric dtype."""
    return column.dtype.kind in "fiub"


def is_row_counter(column: pd.Series) -> bool:
    """Return whether `column` increases by one from each row to the next."""
    with np.errstate(invalid="ignore"):  # infinities are reported separately
        return is_numeric(column) and len(column) > 4 and all((np.diff(column.iloc[:n]) == 1).all() for n in (5, None))


def require_numbers(column: pd.Series) -> None:
    """Reject a non-numeric column, and name the first invalid cell."""
    if not is_numeric(column):
        check_not_mostly_numeric(column)
        row = column.first_valid_index()
        raise InputError(f"Column {column.name!r} must hold numbers, but row {row} is {str(column[row])!r}. Recode it.")


def check_not_mostly_numeric(column: pd.Series) -> None:
    """Reject a text column whose cells or levels are mostly numbers, because each number would become a dummy."""
    if is_numeric(column) or column.dtype == "category":
        return
    counts = (cells := column.dropna().astype(str)).value_counts()
    numbers = counts[counts.index.str.fullmatch(NUMBER_LIKE)]
    if cells.empty or (2 * numbers.sum() < len(cells) and 2 * len(numbers) <= len(counts)):
        return
    if (words := cells[~cells.isin(numbers.index)]).empty:
        suspects = (~cells.str.fullmatch(r"[-+]?[\d.,]+"), cells.str.match(AMBIGUOUS_NUMBER), cells.str.contains(","))
        row = next((mask for mask in suspects if mask.any()), suspects[0]).idxmax()
        raise InputError(
            f"Column {column.name!r} has numbers in an ambiguous or unsupported format, such as {cells[row]!r} in row "
            f"{row}. Specify the decimal mark (--decimal . or --decimal ,), or write plain numbers with one mark."
        )
    raise InputError(
        f"Column {column.name!r} holds numbers, but row {words.index[0]} holds {words.iloc[0]!r} (text cells: "
        f"{len(words):,}). Correct it, declare it with --missing, or {_suggest_factor(column)} if it is a factor."
    )


def check_factor(column: pd.Series) -> None:
    """Reject a non-numeric column that is unlikely to be intended as a factor."""
    name, levels = column.name, pd.Series(sorted(map(str, column.unique())))
    if column.dtype.kind in "mMc":
        raise InputError(f"Column {name!r} holds {column.dtype} values. Recode it as real numbers, or --drop it.")
    if len(levels) == 1:
        raise InputError(f"Column {name!r} is {levels[0]!r} in every row that is used. Remove it with --drop.")
    if column.dtype != "category" and len(levels) > min(MAX_LEVELS, max(2, len(column) / 2)):
        raise InputError(
            f"Column {name!r} holds {len(levels):,} different texts in {len(column):,} rows, such as {levels[0]!r}. "
            f"Use --drop for an identifier or a date, remove any units, or {_suggest_factor(column)} for a factor."
        )
    is_variant = levels.str.normalize("NFKC").str.casefold().str.rstrip(".").duplicated(keep=False)
    if column.dtype != "category" and (variants := format_list(map(repr, levels[is_variant]))):
        raise InputError(f"Column {name!r} has {variants}. Spell each level one way, or {_suggest_factor(column)}.")


def check_finite(frame: pd.DataFrame) -> None:
    """Reject infinite values, and NaN from a transform such as the log of a negative number."""
    for name, column in frame.items():
        if not np.isfinite(column).all():
            row = np.isfinite(column).idxmin()
            raise InputError(f"{name!r} is {column[row]} in row {row}. Correct that value or remove the row.")


def check_no_summary_row(frame: pd.DataFrame, used_columns: Iterable[str]) -> None:
    """Reject a trailing row if most of its numbers, or one in a labeled row, are sums or means of the rows above."""
    numbers = [column.to_numpy() for name in used_columns if is_numeric(column := frame[name])]
    start = max(3, len(frame) - SUMMARY_ROWS)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # infinities are reported separately
        matches = [_match_aggregates(values, start) for values in numbers]
    for offset, (row, cells) in enumerate(frame[start:].iterrows()):
        match_count = sum(match[offset] for match in matches)
        value_count = sum(abs(values[start + offset]) > 0 for values in numbers)
        labels = cells[cells.astype(str).str.fullmatch(SUMMARY_LABEL, case=False)]
        is_labeled = any((frame[name] == label).sum() == 1 for name, label in labels.items())
        if match_count > (0 if is_labeled else max(1, value_count / 2)):
            raise InputError(f"Row {row} has totals or means of earlier rows. Delete it, or move it up if it is data.")


def _match_aggregates(values: Array, start: int) -> list[bool]:
    """Flag the aggregates in `values[start:]`. A repeated value, such as an experiment's center point, is not one."""
    above = values[:start][~np.isnan(values[:start])] if np.isnan(values.sum()) else values[:start]
    total, count, tolerance, matches = above.sum(), len(above), 0.005 * above[:1000].std(), []
    for value in values[start:]:
        is_aggregate = abs(value - total) < 1e-3 * abs(total) or abs(value - total / count) < tolerance
        matches.append(bool(value and is_aggregate and (values == value).sum() == 1))
        total, count = np.nansum([total, value]), count + (not np.isnan(value))
    return matches


def _suggest_factor(column: pd.Series) -> str:
    return f"write C({column.name if str(column.name).isidentifier() else f'`{column.name}`'}) in a formula"
