"""The page of a PyMC model that was checked against a problem."""

from slabcheck.reporting.document import Block, Column, Facts, Page, Section, Status, Table
from validation.result import Record

ERROR_LABELS = {"typical_error": "error at typical points", "tail_error": "error in the tails"}


def build_page(record: Record) -> Page:
    """The outcome for each part of the hierarchy, and the variable that was matched to each parameter."""
    parts = record["parts"]
    columns = [
        Column("part", [part["name"] for part in parts]),
        Column("outcome", [Status("passed" if part["passed"] else "failed") for part in parts]),
        *(Column(label, [part[key] for part in parts], "#.2g") for key, label in ERROR_LABELS.items()),
    ]
    caption = "The maximum difference of the log densities, less a constant. A dash means that the supports differ."
    blocks: list[Block] = [
        Section("Parts", [Table("parts", caption, columns, [i for i, part in enumerate(parts) if not part["passed"]])]),
        Section("The model's variable for each parameter", [Facts(record["variables"])]),
    ]
    return Page("A PyMC model, checked", record["model"], blocks, record["verdict"], record["reason"], record["notes"])
