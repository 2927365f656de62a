"""Construction of the design matrix from a table, for the training data and for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from slabspec.design import column_checks as checks
from slabspec.design.coding_options import CodingOptions
from slabspec.errors import InputError, format_list
from slabspec.inclusion import TermGroups
from slabspec.support.arrays import Array
from slabspec.tables.reader import ColumnFormats, ReadOptions, TableSource, read_table
from slabspec.weights import check_weights

if TYPE_CHECKING:
    from slabspec.design.encoding import Encoding

NEW_TABLE_TYPES = (str, PathLike, pd.DataFrame, pd.Series, dict)


@dataclass(frozen=True)
class DesignMetadata:
    """How a design matrix was built from a table: metadata for reports, and the state needed to encode new rows."""

    columns: tuple[str, ...]  # the source columns of the terms
    encoding: Encoding | None = None  # None if the terms are the columns themselves
    formula: str | None = None
    dropped: tuple[str, ...] = ()
    rows_left_out: int = 0
    missing_counts: dict[str, int] = field(default_factory=dict)  # the nonzero missing-value counts, by column
    notes: tuple[str, ...] = ()
    read_options: ReadOptions = field(default_factory=ReadOptions)
    formats: ColumnFormats = field(default_factory=dict)
    weights_column: str | None = None
    coding: CodingOptions = field(default_factory=CodingOptions)

    @property
    def groups(self) -> TermGroups:
        """The dummy variables of each factor."""
        return self.encoding.groups if self.encoding else {}

    @property
    def reference_levels(self) -> dict[str, str]:
        """The reference level of each factor that has one."""
        return {name: str(level) for name, level in self.encoding.reference_levels.items()} if self.encoding else {}


class TrainingData(NamedTuple):
    """The part of a problem that comes from a table."""

    X: pd.DataFrame
    y: pd.Series
    intercept: bool
    origin: DesignMetadata
    weights: Array | None
    groups: list[str] | None


def build_training_data(
    table: TableSource,
    response: str | None,
    formula: str | None,
    drop: Sequence[str],
    intercept: bool | None,
    options: ReadOptions,
    weights: str | None,
    coding: CodingOptions,
) -> TrainingData:
    """Read `table`, remove and count its incomplete rows, and encode the others."""
    frame, notes, formats, blank_rows = read_table(table, options)
    frame = frame.drop(blank_rows) if len(blank_rows) else frame  # blank rows are not data, so they are not counted
    if (response is None) == (formula is None):
        hint = f"The columns are {format_list(map(repr, frame.columns), max_count=25)}."
        raise InputError(f"Name the response (--response) or give a formula (--formula), but not both. {hint}")
    if response in drop:
        raise InputError(f"{response!r} is the response, so it cannot be dropped.")
    if not isinstance(weights, str | None):
        raise InputError(f"weights must be the name of a column, but it is a {type(weights).__name__}. Add the column.")
    names = list(frame.columns.drop(checks.select_columns(frame, drop).columns))
    model, responses, columns = None, [str(response)], [name for name in names if name not in (str(response), weights)]
    if formula is not None:
        from slabspec.design.formulas import parse_formula

        model = parse_formula(formula, names, drop, intercept, weights)
        responses, columns, intercept = model.response_columns, model.columns, model.intercept
    if not columns:
        raise InputError("No column is left to be a term. Drop fewer columns, or name some in the formula.")
    used, intercept = checks.select_columns(frame, dict.fromkeys([*responses, *columns])), intercept is not False
    checks.check_no_summary_row(frame, used.columns)
    if name := next((name for name in used if formats[name].may_have_na_level), None):
        hint = "Specify --not-missing NA to keep those rows, or --missing NA to leave them out."
        raise InputError(f"Column {name!r} contains uppercase codes, so 'NA' may be a level or a missing value. {hint}")
    rows, missing = checks.drop_incomplete_rows(used)
    row_weights = None if weights is None else _read_weights(frame, rows.index, weights, responses)
    if model is None:
        checks.require_numbers(rows[responses[0]])
        counters = [name for name in columns if checks.is_row_counter(used[name])]
        notes += tuple(f"{name!r} counts the rows but is a term. Drop it if it is an identifier." for name in counters)
    X, y, encoding = rows[columns], rows[responses[0]], None
    if model or not all(checks.is_numeric(X[name]) for name in columns):
        from slabspec.design.encoding import fit_encoding
        from slabspec.design.formulas import build_main_effects_formula

        X, y, encoding = fit_encoding(
            model or build_main_effects_formula(responses[0], columns, intercept), rows, coding
        )
    checks.check_finite(y.to_frame())
    checks.check_finite(X)
    origin = DesignMetadata(
        (*columns,),
        encoding,
        formula,
        (*drop,),
        len(used) - len(rows),
        missing,
        notes,
        options,
        formats,
        weights,
        coding,
    )
    groups = encoding.group_labels if encoding and coding.group_factors else None
    return TrainingData(X, y, intercept, origin, row_weights, groups)


def _read_weights(frame: pd.DataFrame, rows: pd.Index, name: str, responses: list[str]) -> Array:
    if responses == [name]:
        raise InputError(f"{name!r} is the response, so it cannot also be the weights. Name another column.")
    checks.require_numbers(column := checks.select_columns(frame, [name])[name])
    check_weights(weights := column[rows].to_numpy(float), rows.to_numpy(), f"The weight {name!r}")
    return weights


def build_new_design(new: Any, terms: Sequence[str], origin: DesignMetadata) -> Array:
    """Build the m × p design matrix of new rows. A row with a missing value keeps its index, and is NaN."""
    if not isinstance(new, NEW_TABLE_TYPES):
        return _validate_design_array(new, terms)
    frame, row_count = _read_new_rows(new, origin)
    rows = checks.select_columns(frame, origin.columns).dropna()
    X = np.full((row_count, len(terms)), np.nan)
    if len(rows):
        for name in rows.columns.difference(list(origin.encoding.levels) if origin.encoding else []):
            checks.require_numbers(frame[name])
        checks.check_finite(encoded := origin.encoding.encode_rows(rows) if origin.encoding else rows)
        X[rows.index - 1] = encoded
    return X


def build_new_response(new: Any, response: str, origin: DesignMetadata) -> Array:
    """Build the response of new rows, with the training state of its transforms. It is NaN where a value is missing."""
    from slabspec.design.expressions import ColumnReference, evaluate_expression

    expression = origin.encoding.formula.response if origin.encoding else ColumnReference(response)
    columns = list(dict.fromkeys(expression.columns))
    frame, row_count = _read_new_rows(new, origin) if isinstance(new, NEW_TABLE_TYPES) else (pd.DataFrame(), 0)
    if absent := [repr(name) for name in columns if name not in frame]:
        raise InputError(f"The new rows lack the response. Pass a table with the column {format_list(absent)}.")
    y = np.full(row_count, np.nan)
    if len(rows := frame[columns].dropna()):
        values = evaluate_expression(expression, rows, origin.encoding.state if origin.encoding else {})
        checks.check_finite(pd.DataFrame({response: values}, rows.index))
        y[rows.index - 1] = values
    return y


def _read_new_rows(new: Any, origin: DesignMetadata) -> tuple[pd.DataFrame, int]:
    """Return the table, and its row count without trailing blank rows."""
    if isinstance(new, dict | pd.Series):
        try:
            new = pd.DataFrame(dict(new), index=None if any(map(np.ndim, dict(new).values())) else [0])
        except ValueError as error:
            raise InputError(f"The new columns do not form a table: {error}.") from None
    frame, _, _, blank_rows = read_table(new, replace(origin.read_options, sep=None, header=None), origin.formats)
    return frame, max(frame.index.difference(blank_rows)[-1:], default=0)


def _validate_design_array(values: Any, terms: Sequence[str]) -> Array:
    try:
        X = np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"New rows must be a table or an array of numbers ({error}).") from None
    X = X.reshape((-1, 1) if len(terms) == 1 else (1, -1)) if X.ndim < 2 else X
    if X.shape[1:] != (len(terms),):
        raise InputError(f"New rows need one value for each of {format_list(terms)}, but their shape is {X.shape}.")
    if np.isinf(X).any():
        raise InputError(f"New row {np.isinf(X).any(axis=1).argmax() + 1} has an infinite value. Correct or remove it.")
    return X
