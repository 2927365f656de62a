"""A regression problem: the data, the prior, and the intercept and standardization options."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from slabspec.description import describe_problem
from slabspec.errors import InputError, format_list, validate_choice
from slabspec.inclusion import collect_group_columns, merge_groups, normalize_names, resolve_prior
from slabspec.prior import Prior
from slabspec.problem_checks import check_prior_is_defined
from slabspec.problem_data import ProblemData
from slabspec.support.arrays import Array, as_readonly
from slabspec.weights import check_weights

if TYPE_CHECKING:
    from slabspec.tables.reader import TableSource

MAX_MAGNITUDE = 1e100  # keeps variances, which are squares, far from overflow and underflow in float64


@dataclass(frozen=True, eq=False, repr=False)
class Problem(ProblemData):
    """y | β, σ² ~ N(intercept + Xβ, σ² I), with a spike-and-slab prior on β.

    Args:
        X: The design matrix, n × p, in the user's units.
        y: The response, of length n.
        prior: The prior.
        intercept: Whether there is an intercept. Its prior is flat.
        standardize: Whether the prior is stated for columns and response divided by their root mean square (after
            centring, where there is an intercept). Results are in the user's units either way.
        terms: The names of the columns. By default a data frame's column names, or x1, x2, ….
        response: The name of the response.
        source: The name of the data source, for reports.
        origin: The metadata of the conversion from a table to X and y. `from_table` sets it.
        weights: Positive observation weights w: y_i has variance σ²/w_i. Centring then uses weighted means, and the
            root mean square is that of the centred rows multiplied by √w.
        groups: One label per column. Columns with the same label share one γ. With `standardize`, they are whitened
            together: β_G ~ N(0, σ² τ² n (X_G'X_G)⁻¹).
    """

    def __post_init__(self) -> None:
        X, y = _copy_as_float_array("X", self.X), _copy_as_float_array("y", self.y)
        X = X[:, None] if X.ndim == 1 else X
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if X.ndim != 2 or y.shape != X.shape[:1]:
            raise InputError(f"X must be n × p and y must have length n, but their shapes are {X.shape} and {y.shape}.")
        names = self.terms if len(self.terms) else getattr(self.X, "columns", None)
        terms = tuple(f"x{j + 1}" for j in range(X.shape[1])) if names is None else tuple(map(str, names))
        for name, value in (("X", as_readonly(X)), ("y", as_readonly(y)), ("terms", terms)):
            object.__setattr__(self, name, value)
        self._check_sizes()
        self._check_values()
        if self.weights is not None:
            check_weights(weights := _copy_as_float_array("weights", self.weights), np.arange(1, self.n + 1))
            object.__setattr__(self, "weights", as_readonly(weights))
        if self.groups is not None:
            object.__setattr__(self, "groups", _parse_group_labels(self.groups, self.p))
        object.__setattr__(self, "prior", resolve_prior(self.prior, terms, self.factor_columns))
        check_prior_is_defined(self)

    @classmethod
    def from_table(
        cls,
        table: TableSource,
        response: str | None = None,
        prior: Prior | None = None,
        *,
        formula: str | None = None,
        drop: str | Iterable[str] = (),
        force_in: str | Iterable[str] = (),
        expected_size: float | None = None,
        intercept: bool | None = None,
        standardize: bool = True,
        weights: str | None = None,
        group_factors: bool = False,
        groups: Mapping[str, str | Iterable[str]] | None = None,
        **reading: Any,
    ) -> Problem:
        """Build a problem from a data frame or a table file. Incomplete rows are omitted and counted.

        Args:
            table: A data frame, the path of a text, xlsx, Parquet, Feather or Stata file, or "-" for stdin.
            response: The response's column. Every other column is then a term, or a factor if it contains text.
            prior: The prior. In its mappings, a factor's name covers its dummies, and "*" the terms not named.
            formula: Instead of `response`, a formula such as "log(y) ~ a * b + C(site)".
            drop: Columns to exclude.
            force_in: Terms or factors with α = 1.
            expected_size: The prior mean of the number of terms in the slab, instead of a common α.
            intercept: Whether there is an intercept. By default there is, unless the formula removes it.
            standardize: Whether the prior is stated for standardised data.
            weights: The column of observation weights. It is a term only if the formula names it.
            group_factors: Whether the columns of each factor or formula term share one γ. Factors are then coded so
                that no PIP or prediction depends on the order of their levels.
            groups: Further terms or factors that share one γ, by group name.
            reading: `sep`, `decimal`, `header`, `sheet`, `encoding`, `missing` and `not_missing`.
        """
        from slabspec.design.coding_options import CodingOptions
        from slabspec.design.matrix import build_training_data
        from slabspec.tables.reader import ReadOptions

        coding = CodingOptions(group_factors, standardize)
        options = ReadOptions(**reading)
        data = build_training_data(table, response, formula, normalize_names(drop), intercept, options, weights, coding)
        prior, terms = Prior() if prior is None else prior, list(data.X.columns)
        labels = data.groups
        if groups is not None:
            labels = merge_groups(groups, terms, data.origin.groups, labels or terms)
        named_columns = {**data.origin.groups, **collect_group_columns(terms, labels)}
        source = Path(table).name if isinstance(table, str | PathLike) else "a data frame"
        return cls(
            data.X,
            data.y,
            resolve_prior(prior, terms, named_columns, labels, force_in, expected_size),
            intercept=data.intercept,
            standardize=standardize,
            response=str(data.y.name),
            source="standard input" if source == "-" else source,
            origin=data.origin,
            weights=data.weights,
            groups=labels,
        )

    def with_prior(
        self, prior: Prior, *, force_in: str | Iterable[str] = (), expected_size: float | None = None
    ) -> Problem:
        """Return a copy with another prior. The options are those of `from_table`."""
        labels = [self.group_names[index] for index in self.group_indices]
        return replace(
            self, prior=resolve_prior(prior, self.terms, self.factor_columns, labels, force_in, expected_size)
        )

    def build_design_matrix(self, new: Any) -> Array:
        """Build the m × p design matrix of `new`: a table with the training columns, or an m × p array.

        Factors and transforms use their training state. A row with a missing value is kept, with NaN.
        """
        from slabspec.design.matrix import DesignMetadata, build_new_design

        return build_new_design(new, self.terms, self.origin or DesignMetadata(tuple(self.terms)))

    def build_response(self, new: Any) -> Array:
        """Build the response of the table `new`, transformed as in the formula. It is NaN where it is missing."""
        from slabspec.design.matrix import DesignMetadata, build_new_response

        return build_new_response(new, self.response, self.origin or DesignMetadata(tuple(self.terms)))

    def describe(self) -> list[str]:
        """Return the model specification, one sentence per line."""
        return describe_problem(self)

    def to_record(self) -> dict[str, Any]:
        """The model specification, for JSON. "sha256" hashes y, X and any weights, whatever the file format."""
        digest = hashlib.sha256()
        for column in (self.y, *self.X.T, *(() if self.weights is None else [self.weights])):
            digest.update(column.astype("<f8", copy=False).data)
        scales = {
            name: self.prior.expand_values(name, self.terms).tolist()
            for name in ("tau0", "tau1")
            if isinstance(getattr(self.prior, name), tuple | dict)
        }
        return {
            "description": self.describe(),
            "source": self.source,
            "sha256": digest.hexdigest(),
            "response": self.response,
            "terms": list(self.terms),
            "n": self.n,
            "p": self.p,
            "rows_left_out": self.origin.rows_left_out if self.origin else 0,
            "dropped": list(self.origin.dropped) if self.origin else [],
            "formula": self.origin.formula if self.origin else None,
            "intercept": bool(self.intercept),
            "standardize": bool(self.standardize),
            "prior": vars(self.prior) | scales | {"alpha": self.alpha.tolist()},
            "weighted": self.weights is not None,
            "groups": self.groups and list(self.groups),
            "reference_levels": self.origin.reference_levels if self.origin else {},
        }

    def get_term_index(self, term: str | int) -> int:
        """Return the column index of `term`, which is a name or an index."""
        if isinstance(term, int | np.integer) and -self.p <= term < self.p:
            return int(term) % self.p
        validate_choice("term", term, self.terms)
        return self.terms.index(term)

    def select_terms(self, mask: Array) -> tuple[str, ...]:
        """The names of the terms at which `mask`, of p values, is true."""
        return tuple(self.terms[j] for j in np.flatnonzero(mask).tolist())

    def count_groups(self, gamma: Array) -> Array:
        """The number of groups in the slab, for each row of p values in `gamma`."""
        return gamma[..., np.unique(self.group_indices, return_index=True)[1]].sum(axis=-1, dtype=int)

    def __repr__(self) -> str:
        return f"Problem({self.response!r} on {format_list(self.terms)}; n={self.n}, p={self.p}, {self.prior})"

    def _check_sizes(self) -> None:
        min_row_count = 1 + self.intercept
        if self.n < min_row_count or self.p == 0:
            raise InputError(
                f"The data have {self.n} rows and {self.p} terms. At least {min_row_count} and 1 are needed."
            )
        if len(self.terms) != self.p:
            raise InputError(
                f"terms has {len(self.terms)} names, but X has {self.p} columns. Pass one name per column."
            )
        if duplicates := [term for term, count in Counter(self.terms).items() if count > 1]:
            raise InputError(f"More than one term is named {format_list(map(repr, duplicates))}. Rename the columns.")

    def _check_values(self) -> None:
        response_magnitude = np.abs(self.y).max() or 1.0
        for name, column in zip((self.response, *self.terms), (self.y, *self.X.T), strict=True):
            low, high = column.min(), column.max()
            if not (np.isfinite(low) and np.isfinite(high)):
                row = np.flatnonzero(~np.isfinite(column))[0]
                raise InputError(f"{name!r} is {column[row]} in row {row + 1}. Correct that value or remove the row.")
            if self.standardize and low == high and (self.intercept or low == 0):
                raise InputError(
                    f"{name!r} is {low:g} in every row, so it cannot be standardised. "
                    "Drop the column, remove it from the formula, or turn standardising off."
                )
            magnitude = max(-low, high)
            if magnitude and not all(
                unit / MAX_MAGNITUDE <= magnitude <= unit * MAX_MAGNITUDE for unit in (1.0, response_magnitude)
            ):
                raise InputError(
                    f"The largest absolute value of {name!r} is {magnitude:.3g}, but it must be within a factor of "
                    f"{MAX_MAGNITUDE:g} of 1 and of the response's. Rescale it to other units."
                )


def _parse_group_labels(labels: Any, column_count: int) -> tuple[str, ...]:
    if isinstance(labels, str | Mapping | Set) or not np.iterable(labels):
        raise InputError(f"groups must list one label per column, such as ['a', 'b', 'b'], but it is {labels!r}.")
    if len(labels := list(labels)) != column_count:
        raise InputError(f"groups has {len(labels)} labels, but X has {column_count} columns. Pass one per column.")
    if missing := [index for index, label in enumerate(labels) if str(label) in ("None", "nan", "<NA>")]:
        raise InputError(f"groups has no label for column {missing[0] + 1}. Give an ungrouped column a unique label.")
    return tuple(map(str, labels))


def _copy_as_float_array(name: str, values: Any) -> Array:
    """Copy `values` to a float array in column-major order."""
    try:
        if hasattr(values, "iloc"):  # through np.array, a data frame would be copied twice
            return np.asfortranarray(values.to_numpy(float, copy=True))
        return np.array(values, dtype=float, order="F")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a numeric array ({error}). For a table, use Problem.from_table.") from None


def validate_problem(problem: object) -> None:
    """Raise InputError unless the argument `problem` is a `Problem`."""
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, but it is a {type(problem).__name__}. Use Problem(X, y, prior).")
