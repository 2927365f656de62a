"""The page of the inclusion probabilities over a grid of τ1 or g."""

import numpy as np

from slabcheck.reporting.document import Column, Page, Section, Table
from slabcheck.reporting.pages.exact import format_terms
from slabcheck.reporting.plots.bounds import PARAMETER_SYMBOLS, build_path_figure, classify_paths
from slabcheck.reporting.sections.ranking import MAX_NAMED_TERMS
from slabcheck.reporting.sections.symbols import POSTERIOR_TERMS, define_terms
from slabspec.errors import format_list
from validation.result import Record

DECISIONS = {
    "indeterminate": "The PIP crosses ½",
    "active": "The PIP is above ½ at every value",
    "inactive": "The PIP is at most ½ at every value",
}


def build_page(record: Record) -> Page:
    """Build the page of the terms whose decision changes, the paths, and the model selected at each value."""
    symbol, grid, terms = PARAMETER_SYMBOLS[record["parameter"]], record["grid"], np.array(record["terms"])
    models = [terms[selected].tolist() for selected in np.transpose(record["inclusion"]) > 0.5]
    if all(model == models[0] for model in models):
        finding = f"The median-probability model is the same at every value of {symbol}."
    else:
        first, last = (f"{len(models[i]):,} of {len(terms):,} terms at {symbol} = {grid[i]:g}" for i in (0, -1))
        finding = f"The median-probability model depends on the slab: it has {first}, and {last}."
    scope = f"Only {symbol} varied, over a grid of {len(grid):,} values from {grid[0]:g} to {grid[-1]:g}."
    groups = {label: terms[classify_paths(record) == decision].tolist() for decision, label in DECISIONS.items()}
    notes = [f"{label}: {format_list(names, max_count=MAX_NAMED_TERMS)}." for label, names in groups.items() if names]
    values = format_list((f"{value:g}" for value in grid), max_count=MAX_NAMED_TERMS)
    labels = [f"{symbol} = {value:g}" for value in grid]
    pips = (
        Column(label, column, ".4f")
        for label, column in zip(labels, zip(*record["inclusion"], strict=True), strict=True)
    )
    caption = "The exact PIP at each value of the grid. These are not bounds: other values were not computed."
    paths = Table("inclusion-path", caption, [Column("term", record["terms"]), *pips])
    return Page(
        "Sensitivity to the slab",
        [*record["model"], f"Grid, which replaces the {symbol} above: {values}."],
        [
            Section("Posterior inclusion probability (PIP)", [paths]),
            Section("Models", [_build_model_table(record, models)]),
        ],
        reason=f"{finding} {scope}",
        notes=notes,
        summary=[build_path_figure(record)],
        symbols=define_terms(*POSTERIOR_TERMS),
    )


def _build_model_table(record: Record, models: list[list[str]]) -> Table:
    columns = [
        Column(PARAMETER_SYMBOLS[record["parameter"]], record["grid"], "g"),
        Column("log Bayes factor", [value - max(record["log_evidence"]) for value in record["log_evidence"]], ".2f"),
        Column("terms", list(map(len, models))),
        Column("median-probability model", list(map(format_terms, models))),
    ]
    caption = "The model selected at each value. The Bayes factor is against the value with the highest evidence."
    return Table("median-models", caption, columns)
