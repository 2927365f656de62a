"""Builds the design matrix of a parsed formula, for the training data and for new rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from formulaic.utils.cast import as_columns

from slabspec.design.column_checks import check_factor, check_not_mostly_numeric, is_numeric
from slabspec.design.expressions import (
    BASES,
    FACTORS,
    ColumnReference,
    Expression,
    FunctionCall,
    TransformState,
    evaluate_expression,
    is_predicate,
)
from slabspec.design.factors import FactorCoding, find_levels, get_level_indices
from slabspec.design.formulas import FormulaTerm, ParsedFormula, format_term
from slabspec.errors import InputError, format_list
from slabspec.inclusion import TermGroups
from slabspec.support.arrays import Array

if TYPE_CHECKING:
    from slabspec.design.coding_options import CodingOptions

MAX_CELLS = 200_000_000
MAX_INTERACTION_COLUMNS = 20_000

# The variables of a block of columns. True marks a factor that is coded by contrasts, not one indicator per level.
type ColumnBlock = dict[Expression, bool]


@dataclass(frozen=True)
class Encoding:
    """What was fitted to the training data. With it, a row of the design depends only on that row of the table."""

    formula: ParsedFormula
    blocks: dict[FormulaTerm, list[ColumnBlock]]
    factors: dict[Expression, FactorCoding]
    state: TransformState
    levels: dict[str, pd.Series]  # of each table column that is used as a factor
    term_columns: dict[FormulaTerm, tuple[str, ...]] = field(default_factory=dict)  # the design columns of each term
    empty_columns: dict[int, str] = field(default_factory=dict)  # omitted interaction columns, by index before omission
    symmetric_factors: dict[tuple[FormulaTerm, Expression], FactorCoding] = field(default_factory=dict)  # by term

    @property
    def groups(self) -> TermGroups:
        """`term_columns` by name, for terms that are not themselves a design column. C(site) is also named site."""
        design_columns = {name for names in self.term_columns.values() for name in names}
        return {
            name: names
            for term, names in self.term_columns.items()
            for name in (format_term(term), format_term(tuple(map(_unwrap_factor, term))))
            if names and name not in design_columns
        }

    @property
    def group_labels(self) -> list[str]:
        """For each design column, the name of its formula term."""
        return [format_term(term) for term, names in self.term_columns.items() for _ in names]

    @property
    def reduced_factors(self) -> list[tuple[FormulaTerm, Expression]]:
        """Each term, with each of its factors that is coded by contrasts."""
        items = self.blocks.items()
        return [(term, part) for term, blocks in items for block in blocks for part in block if block[part]]

    @property
    def reference_levels(self) -> dict[str, Hashable]:
        """The reference level of each factor that has one in some term."""
        reduced = {part for term, part in self.reduced_factors if (term, part) not in self.symmetric_factors}
        codings = (coding for variable, coding in self.factors.items() if variable in reduced)
        return {coding.name: coding.reference_level for coding in codings if coding.reference_level is not None}

    def encode_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Build the design matrix of complete new rows."""
        for name, levels in self.levels.items():
            get_level_indices(rows[name], levels)
        columns = [
            column for index, column in enumerate(self.generate_columns(rows)) if index not in self.empty_columns
        ]
        return _build_frame(columns, rows.index)

    def generate_columns(self, rows: pd.DataFrame) -> Iterator[DesignColumn]:
        """Every column of every term. In an interaction, the first variable varies fastest."""
        for term, blocks in self.blocks.items():
            for block in blocks:
                encoded = [self.encode_variable(variable, rows, term, reduced) for variable, reduced in block.items()]
                for parts in product(*reversed(encoded)):
                    names, values = zip(*reversed(parts), strict=True)
                    yield DesignColumn(term, ":".join(names), values)

    def encode_variable(
        self, variable: Expression, rows: pd.DataFrame, term: FormulaTerm = (), reduced_rank: bool = False
    ) -> list[tuple[str, Array]]:
        """The named columns of one variable of `term`."""
        if coding := self.factors.get(variable):
            coding = self.symmetric_factors.get((term, variable), coding) if reduced_rank else coding
            return coding.encode_values(_evaluate_factor(variable, rows, self.state), reduced_rank)
        values = evaluate_expression(variable, rows, self.state)
        if isinstance(variable, FunctionCall) and variable.function in BASES:
            return [(f"{variable.name}[{key}]", np.asarray(column)) for key, column in as_columns(values).items()]
        return [(variable.name, values)]


@dataclass(frozen=True)
class DesignColumn:
    """A column of the design matrix: the product of `operands`."""

    term: FormulaTerm
    name: str
    operands: tuple[Array, ...]

    @property
    def is_empty(self) -> bool:
        """Whether this is an interaction whose operands are never all nonzero, as for an empty cell of two factors."""
        return len(self.term) > 1 and not np.prod(np.sign(self.operands), axis=0).any()


def fit_encoding(
    formula: ParsedFormula, rows: pd.DataFrame, options: CodingOptions
) -> tuple[pd.DataFrame, pd.Series, Encoding]:
    """Fit `formula` to complete rows, and return the design matrix, the response and the encoding."""
    state: TransformState = {}
    response = formula.response
    if isinstance(response, FunctionCall) and response.function in BASES | FACTORS:
        raise InputError(f"The response must be one numeric column, but {response.name} has several.")
    y = pd.Series(evaluate_expression(response, rows, state), rows.index, name=response.name)

    variables = dict.fromkeys(variable for term in formula.terms for variable in term)
    factors = {variable: coding for variable in variables if (coding := _fit_factor(variable, rows, state))}
    declared = set(map(_unwrap_factor, factors))
    levels = {
        name: find_levels(rows[name])
        for name in formula.columns
        if ColumnReference(name) in declared or not is_numeric(rows[name])
    }
    encoding = Encoding(formula, {}, factors, state, levels)
    _check_size(formula.terms, encoding, rows)
    encoding = replace(encoding, blocks=_assign_contrasts(formula, set(factors)))
    if options.group_factors:
        encoding = replace(encoding, symmetric_factors=_choose_symmetric_codings(encoding, options.standardize))

    columns = []
    for index, column in enumerate(encoding.generate_columns(rows)):
        if column.is_empty:
            encoding.empty_columns[index] = column.name
        else:
            encoding.term_columns[column.term] = (*encoding.term_columns.get(column.term, ()), column.name)
            columns.append(column)
    return _build_frame(columns, rows.index), y, encoding


def _choose_symmetric_codings(
    encoding: Encoding, standardize: bool
) -> dict[tuple[FormulaTerm, Expression], FactorCoding]:
    """Replace treatment coding wherever the prior of a group would depend on the reference level.

    The prior of a standardised group depends only on the span of its centred columns. That of a main effect's dummies
    has no reference level, but that of an interaction's has one. Without standardising, the slabs are independent, so
    the contrasts must also be orthonormal, unless the formula states others.
    """
    codings = {}
    for term, variable in encoding.reduced_factors:
        coding = encoding.factors[variable]
        if standardize:
            is_replaced = coding.reference_level is not None and (len(term) > 1 or not encoding.formula.intercept)
        else:
            is_replaced = not (isinstance(variable, FunctionCall) and "contrasts" in variable.options)
        if is_replaced:
            codings[term, variable] = coding.with_symmetric_contrasts(orthonormal=not standardize)
    return codings


def _unwrap_factor(variable: Expression) -> Expression:
    """Map C(x) to x, and any other variable to itself."""
    match variable:
        case FunctionCall(_, function, [ColumnReference() | FunctionCall() as argument]) if function in FACTORS:
            return argument
    return variable


def _evaluate_factor(variable: Expression, rows: pd.DataFrame, state: TransformState) -> pd.Series:
    source = _unwrap_factor(variable)
    if isinstance(source, ColumnReference):
        return rows[source.name]
    values = evaluate_expression(variable, rows, state)
    return pd.Series(values, rows.index, name=source.name).astype(bool if is_predicate(source) else float)


def _fit_factor(variable: Expression, rows: pd.DataFrame, state: TransformState) -> FactorCoding | None:
    """The coding of C(…) or of a text column, or None for a numeric variable."""
    if isinstance(variable, FunctionCall):
        if variable.function not in FACTORS:
            return None
        return FactorCoding.from_values(variable.name, _evaluate_factor(variable, rows, state), **variable.options)
    if is_numeric(column := rows[variable.name]):
        return None
    check_not_mostly_numeric(column)
    check_factor(column)
    return FactorCoding.from_values(variable.name, column)


def _check_size(terms: list[FormulaTerm], encoding: Encoding, rows: pd.DataFrame) -> None:
    widths = {variable: len(coding.levels) for variable, coding in encoding.factors.items()}
    for variable in dict.fromkeys(variable for term in terms for variable in term if variable not in widths):
        widths[variable] = len(encoding.encode_variable(variable, rows))
    counts = {term: prod(widths[variable] for variable in term) for term in terms}
    total, interactions = sum(counts.values()), sum(count for term, count in counts.items() if len(term) > 1)
    if len(rows) * total > MAX_CELLS or interactions > MAX_INTERACTION_COLUMNS:
        raise InputError(
            f"The design would have up to {total:,} columns and {len(rows):,} rows, but the limit is {MAX_CELLS:,} "
            f"cells and {MAX_INTERACTION_COLUMNS:,} interaction columns. Merge levels or remove terms, such as "
            f"{format_list(map(format_term, sorted(terms, key=counts.__getitem__, reverse=True)[:3]))}."
        )


def _assign_contrasts(formula: ParsedFormula, factors: set[Expression]) -> dict[FormulaTerm, list[ColumnBlock]]:
    """Code each term so that it adds exactly the subspace that earlier terms do not span.

    A term spans one block of contrasts for each subset of its factors. Two new blocks that differ by one factor merge
    into a block with one indicator per level of that factor.
    """
    spanned: set[frozenset[Expression]] = {frozenset()} if formula.intercept else set()
    assigned = {}
    for term in formula.terms:
        categorical = [variable for variable in term if variable in factors]
        blocks: dict[frozenset[tuple[Expression, bool]], ColumnBlock] = {}
        for size in range(len(categorical) + 1):
            for subset in combinations(categorical, size):
                block = {part: part in factors for part in term if part in subset or part not in factors}
                if frozenset(block) not in spanned:
                    spanned.add(frozenset(block))
                    _merge_block(block, blocks)
        assigned[term] = list(blocks.values())
    return assigned


def _merge_block(block: ColumnBlock, blocks: dict[frozenset[tuple[Expression, bool]], ColumnBlock]) -> None:
    key = frozenset(block.items())
    for variable in reversed(block):
        if block[variable] and (smaller := key - {(variable, True)}) in blocks:
            del blocks[smaller]
            return _merge_block(block | {variable: False}, blocks)
    blocks[key] = block
    return None


def _build_frame(columns: list[DesignColumn], index: pd.Index) -> pd.DataFrame:
    matrix = np.empty((len(index), len(columns)), order="F")
    with np.errstate(all="ignore"):  # non-finite products are reported later, with their row
        for target, column in zip(matrix.T, columns, strict=True):
            target[:] = prod(column.operands)
    return pd.DataFrame(matrix, index, [column.name for column in columns], copy=False)
