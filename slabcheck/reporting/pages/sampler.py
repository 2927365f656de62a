"""The page of a checked sampler."""

from slabcheck.reporting.document import Block, Column, Page, Section, Status, Table, format_value
from slabcheck.reporting.plots.sampler import plot_evidence
from slabcheck.reporting.sections.checks import build_p_value_column
from validation.result import Record

SYMBOLS = {
    "Replicate": "one draw of the free and observed variables from the model, to which a step is applied",
    "Score": "the derivative of the joint log density; for a positive variable, with respect to its logarithm",
    "Residual": "a binary variable minus its conditional probability, summed over its first elements",
    "Spread, tail weight, dependence": "|c|, c¹⁶ and the product of two c, where c is a prior rank scaled to [−1, 1]",
}


def build_page(record: Record) -> Page:
    """The verdict on each step, and the statistics that changed the most under it."""
    blocks: list[Block] = [
        _build_statistics_section(step, number, record["run"]["false_alarm_rate"])
        for number, step in enumerate(record["steps"], 1)
        if step["statistics"]
    ]
    return Page(
        "A sampler, checked",
        record["model"],
        [Section("Evidence", [plot_evidence(record)]), *blocks],
        record["verdict"],
        record["reason"],
        record["notes"],
        summary=[_build_step_table(record)],
        symbols=SYMBOLS,
    )


def _build_step_table(record: Record) -> Table:
    steps = record["steps"]
    columns = [
        Column("step", [step["name"] for step in steps]),
        Column("verdict", [Status(step["verdict"]) for step in steps]),
        Column("replicates", [step["replicates"] for step in steps]),
        build_p_value_column(steps),
        Column(
            "detectable shift", [None if x["name"] in record["failed"] else x["detectable_shift"] for x in steps], ".2g"
        ),
        Column("moves", [_format_moves(step) for step in steps]),
    ]
    caption = (
        "The p-values are adjusted for every test. The shift, in standard deviations, is detectable with 95% power. "
        "Moves are the fractions of replicates in which a variable changed."
    )
    return Table("steps", caption, columns, [row for row, step in enumerate(steps) if step["name"] in record["failed"]])


def _format_moves(step: Record) -> str:
    fractions = step["move_fractions"].items()
    return ", ".join(f"{name} {format_value(100 * value, '.3g')}%" for name, value in fractions if value) or "none"


def _build_statistics_section(step: Record, number: int, false_alarm_rate: float) -> Section:
    statistics = step["statistics"]
    columns = [
        Column("statistic", [item["name"].removeprefix("the ") for item in statistics]),
        Column("mean change", [item["mean_change"] for item in statistics], "+.4f"),
        Column("standard error", [item["standard_error"] for item in statistics], ".4f"),
        build_p_value_column(statistics),
    ]
    caption = "The statistics with the most evidence of a change. Each is a function of prior ranks, from 0 to 1."
    rejected = [row for row, item in enumerate(statistics) if item["p_value"] <= false_alarm_rate]
    table = Table(f"statistics-{number}", caption, columns, rejected)
    return Section(f"Statistics of {step['name']}", [table], detail=not rejected, status=step["verdict"])
