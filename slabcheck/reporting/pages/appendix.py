"""The page of the appendix audit: the errors first, then every line with its evidence."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from slabcheck.reporting.document import (
    Block,
    Column,
    Equation,
    Link,
    Page,
    Section,
    Status,
    Table,
    Text,
    format_value,
    slugify,
)
from slabcheck.reporting.latex_diff import highlight_differences
from slabcheck.reporting.plots.appendix import build_differences_figure
from slabspec.errors import format_list
from validation.result import Record

MODEL_SPECIFICATION = (
    "y ~ N(xβ, σ²I), and each coefficient is N(0, σ²τ₁²) in the slab (γ = 1) or N(0, σ²τ₀²) in the spike (γ = 0).",
    "Each γ is Bernoulli(q), with its own q from a Beta distribution with mean α.",
    "In Appendix A, x′x = nI and σ² is known. In Appendix B, x is any design and σ² ~ InverseGamma(a, b).",
)
SYMBOLS = {
    "y, x, n, p": "The response, the design matrix, and the numbers of rows and of terms.",
    "β, γ, q, α": "The coefficients, their indicators, the probabilities of those, and the prior means of q.",
    "τ₀, τ₁": "The standard deviations of the spike and the slab, in units of σ.",
    "β̂, w": "In Appendix A, the least-squares estimate and the weights. The subscript 0 is the spike, and 1 the slab.",
    "a*, r, L, μ, Σ": "In Appendix B, one model's degrees of freedom, scale of σ², inverse precision in units of σ², "
    "location and scale matrix. The line that introduces each gives its formula.",
    "N, T": "The normal density, and the multivariate t density.",
}


def build_page(record: Record) -> Page:
    """Build the page of an audit record."""
    lines = [*record["definitions"], *record["equations"], *record["lemmas"]]
    errors = [line for line in lines if line["status"] != "holds"]
    misprints = [line for line in errors if line["status"] == "misprint" and line["printed"]]
    method = (
        "Each line is written once, as an expression that is both typeset here and evaluated, at several generic "
        "points. Its symbols take their values from the hierarchy, never from another line. The sides of an equation "
        f"must agree to a relative {format_value(record['tolerance'], '.0e')}. The status is notation if a line "
        "gives no number as printed but holds when read as intended, and misprint if it gives a wrong one."
    )
    figure = build_differences_figure(record["equations"], record["tolerance"])
    blocks: list[Block] = [
        *(Section(f"The misprint in {line['id']}", list(_build_misprint_blocks(line))) for line in misprints),
        Section("How the lines are checked", [Text(method)], detail=True),
        *(_build_section(section, lines) for section in record["sections"]),
        Section("Every line", [figure, _build_evidence_table(lines)], detail=True),
    ]
    answer, summary = _summarize_audit(record), [_build_error_table(errors)]
    return Page("Audit of the appendix", MODEL_SPECIFICATION, blocks, reason=answer, summary=summary, symbols=SYMBOLS)


def _summarize_audit(record: Record) -> str:
    counts = Counter(line["status"] for line in record["equations"])
    misprints = [line["id"] for line in record["equations"] if line["status"] == "misprint"]
    lemmas = sum(line["status"] == "holds" for line in record["lemmas"])
    return (
        f"{counts['holds']} of {counts.total()} equations hold as printed, and {counts['notation']} more with amended "
        f"notation. Misprints that change numbers: {format_list(misprints) or 'none'}. "
        f"{lemmas} of {len(record['lemmas'])} lemmas hold."
    )


def _build_line_columns(lines: list[Record]) -> list[Column]:
    return [
        Column("line", [Link(line["id"], f"#{slugify(line['id'])}") for line in lines]),
        Column("status", [Status(line["status"]) for line in lines]),
    ]


def _build_error_table(errors: list[Record]) -> Table:
    corrections = Column("correction", [line["change"] or None for line in errors])
    return Table("faults", "The lines that do not hold as printed.", [*_build_line_columns(errors), corrections])


def _build_evidence_table(lines: list[Record]) -> Table:
    def build_column(label: str, version: str, key: str, format: str = "") -> Column:
        return Column(label, [line[version] and line[version][key] for line in lines], format)

    return Table(
        "lines",
        "The largest relative difference between the two sides. For an inequality it is 1 if it fails at any point.",
        [
            *_build_line_columns(lines),
            build_column("comparisons", "printed", "comparisons"),
            build_column("as printed", "printed", "difference", ".1g"),
            build_column("as corrected", "amended", "difference", ".1g"),
        ],
    )


def _build_misprint_blocks(line: Record) -> Iterator[Block]:
    printed, amended = line["printed"]["latex"], line["amended"]["latex"] if line["amended"] else []
    for rows in zip_longest(printed, amended, fillvalue=""):
        if rows[0] != rows[1]:
            labelled = zip(highlight_differences(*rows), ("printed", "corrected"), strict=True)
            yield from (Equation(latex, label) for latex, label in labelled if latex)
    if example := line["example"]:
        labels = {"printed": "as printed", "amended": "as corrected", "hierarchy": "by quadrature"}
        values = (Column(label, example[key], ".6f") for key, label in labels.items())
        yield Table(f"example-{line['id']}", example["setting"], [Column("quantity", example["quantities"]), *values])


def _build_section(section: Record, lines: list[Record]) -> Section:
    subsections = [
        Section(line["id"], list(_build_line_blocks(line)), status=line["status"])
        for line in lines
        if line["section"] == section["title"]
    ]
    return Section(section["title"], [Text(section["method"]), *subsections], detail=True)


def _build_line_blocks(line: Record) -> Iterator[Block]:
    if line["includes"]:
        parts = [*line["includes"], *(["the line below"] if line["printed"] else [])]
        yield Text(f"It consists of {format_list(parts)}.")
    if line["printed"]:
        yield from map(Equation, line["printed"]["latex"])
        yield Text(_describe_evaluation(line["printed"], line))
    if line["amended"]:
        yield Text(f"Correction. {line['change']}")
        yield from map(Equation, line["amended"]["latex"])
        yield Text(_describe_evaluation(line["amended"], line))


def _describe_evaluation(evaluation: Record, line: Record) -> str:
    if evaluation["obstacle"]:
        return f"This cannot be evaluated: {evaluation['obstacle']}."
    if line["iff"]:
        outcome = "Not always true" if evaluation["difference"] else "True exactly"
        return f"{outcome} when {line['iff']}, at {evaluation['comparisons']} points."
    cases = f", for {line['where']}" if line["where"] else ""
    difference = format_value(evaluation["difference"], ".1g")
    origin = f" from the left side of {line['continues']}" if line["continues"] else ""
    return f"Largest relative difference {difference}{origin}, in {evaluation['comparisons']} comparisons{cases}."
