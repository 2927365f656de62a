"""The page of bounds over a set of priors."""

import numpy as np

from slabcheck.reporting.document import Block, Column, Page, Section, Table, Text
from slabcheck.reporting.plots.bounds import build_ranges_figure, build_sensitivity_figure
from slabcheck.reporting.sections.reproducibility import get_free_alpha_ranges
from slabcheck.reporting.sections.symbols import define_terms
from slabspec.errors import format_list
from validation.result import Record

DECISIONS = {
    "active": "Active, with a PIP above ½ for every α in the set",
    "indeterminate": "Indeterminate, as the decision depends on α",
    "inactive": "Inactive, with a PIP below ½ for every α in the set",
}
QUANTITY_LABELS = {"inclusion": "PIP", "mean": "mean", "var": "variance"}
SIDES = ("lower", "upper")


def build_page(record: Record) -> Page:
    """Build the page of the decisions, the bounds and the priors that attain them."""
    groups = {DECISIONS[key]: np.compress(np.equal(record["decision"], key), record["terms"]) for key in DECISIONS}
    decisions = [
        f"{label}: {format_list(names.tolist(), max_count=12)}." for label, names in groups.items() if names.size
    ]
    terms = Column("term", record["terms"])
    inclusion = [terms, Column("decision", record["decision"]), *_build_bound_columns(record, "inclusion", ".4f")]
    if len(set(zip(record["low"], record["high"], strict=True))) > 1:
        inclusion += [Column("minimum α", record["low"], "g"), Column("maximum α", record["high"], "g")]
    table = Table("inclusion-bounds", "Exact bounds on each PIP.", inclusion)
    figures = build_ranges_figure(record), build_sensitivity_figure(record)
    blocks: list[Block] = [
        Section("Posterior inclusion probability (PIP)", [table, *figures]),
        Section("Coefficients", [_build_coefficient_table(record, terms)]),
        Section("Priors that attain the bounds", _build_attaining_prior_blocks(record), detail=True),
    ]
    problem = record["model"]
    slab = "τ1" if problem["prior"].get("g") is None else "g"
    answer = (
        f"Only the prior inclusion probability α varied: {_describe_alpha_set(record)}. The slab ({slab}) and the rest "
        "of the prior were fixed. To vary the slab, use slabcheck sensitivity."
    )
    symbols = define_terms("PIP")
    return Page("Bounds over a set of priors", problem["description"], blocks, "", answer, decisions, symbols=symbols)


def _describe_alpha_set(record: Record) -> str:
    ranges = get_free_alpha_ranges(record)
    limits = "from {:g} to {:g}".format(*ranges.pop()) if len(ranges) == 1 else "over its own range"
    return f"{'one value for all terms' if record['shared'] else 'for each term separately'}, {limits}"


def _build_bound_columns(record: Record, quantity: str, format: str = "") -> list[Column]:
    return [
        Column(f"{side} {QUANTITY_LABELS[quantity]}", values, format)
        for side, values in zip(SIDES, zip(*record[quantity], strict=True), strict=True)
    ]


def _build_coefficient_table(record: Record, terms: Column) -> Table:
    columns = [terms, *_build_bound_columns(record, "mean"), *_build_bound_columns(record, "var")]
    caption = "Exact bounds on each posterior mean and variance."
    if None in record["var_reached"]:
        caption = "Exact bounds on each posterior mean. With so few rows, the variances are infinite."
    elif not all(record["var_exact"]):
        caption = (
            "Bounds on each posterior mean and variance. All are exact, except an upper variance marked outer: no "
            "prior exceeds it, and the true maximum is at least the variance attained."
        )
        columns += [
            Column("upper bound type", ["exact" if exact else "outer" for exact in record["var_exact"]]),
            Column("attained", record["var_reached"]),
        ]
    return Table("coefficient-bounds", caption, columns)


def _build_attaining_prior_blocks(record: Record) -> list[Block]:
    rows = [
        (term, f"{side} {name}", _format_alpha_option(record["attaining_alpha"][quantity][j][i]))
        for j, term in enumerate(record["terms"])
        for quantity, name in QUANTITY_LABELS.items()
        for i, side in enumerate(SIDES)
    ]
    columns = list(map(Column, ("term", "bound", "α"), zip(*rows, strict=True), strict=True))
    return [
        Text(
            "To check a bound by MCMC, give its α to slabcheck validate as --alpha. Where α is one number, it "
            "applies to every term. A dash is an α too close to 0 or 1 for floating point."
        ),
        Table("attaining-priors", "The α that attains each bound, in the order of the terms.", columns),
    ]


def _format_alpha_option(alpha: list[float | None]) -> str | None:
    return None if None in alpha else ",".join(f"{value:.12g}" for value in alpha)
