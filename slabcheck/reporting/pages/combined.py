"""The page of several checks of one model."""

from dataclasses import replace
from importlib import import_module

from slabcheck.reporting.document import Block, Column, Figure, Page, Panels, Section, Status, Table, Text
from validation.result import Record


def build_page(record: Record) -> Page:
    """The verdict of each check, then each check's own page as a section."""
    results = record["results"]
    pages = {key: import_module(f"{__package__}.{x['kind']}").build_page(x) for key, x in results.items()}
    columns = [
        Column("check", list(results)),
        Column("verdict", [Status(result["verdict"]) for result in results.values()]),
        Column("failed", [", ".join(result["failed"]) or None for result in results.values()]),
    ]
    sections = []
    for subject, page in pages.items():
        explanation = [] if page.verdict == record["verdict"] else [Text(" ".join([page.reason, *page.notes]))]
        blocks = [_add_prefix(block, subject) for block in (*page.summary, *page.blocks)]
        sections.append(Section(subject, [*explanation, *blocks], status=page.verdict))
    first, *others = pages.values()
    return Page(
        "A model's formulas and steps, checked" if "step" in results else "A model's formulas, checked",
        [*first.model, *(line for page in others for line in page.model[1:])],  # each opens with the variables
        sections,
        record["verdict"],
        record["reason"],
        record["notes"],
        summary=[Table("verdicts", "The verdict of the file is the worst of these.", columns)],
        symbols={name: text for page in pages.values() for name, text in page.symbols.items()},
    )


def _add_prefix[T: Block](block: T, subject: str) -> T:
    """Make the file names of tables and figures unique across the checks."""
    match block:
        case Table() | Figure():
            return replace(block, name=f"{subject}-{block.name}")
        case Panels():
            return replace(block, figures=[_add_prefix(figure, subject) for figure in block.figures])
        case Section():
            return replace(block, blocks=[_add_prefix(child, subject) for child in block.blocks])
    return block
