"""The page of the self-test."""

from collections.abc import Sequence

from slabcheck.reporting.document import Column, Page, Section, Status, Table
from slabcheck.reporting.plots.selftest import build_verdict_figure
from validation.result import Record

SYMBOLS = {
    "Run": "One simulated data set, its draws and the verdict on them.",
    "Injected error": "A deliberate error in the draws or in a formula.",
    "Power": "The probability that a run with an error does not get agree.",
}


def build_page(record: Record) -> Page:
    """False rejections first, then power."""
    rates, formulas = record["promises"], record["formulas"]
    correct, faulty, stated = (
        [row for row in record["tallies"] if row["group"] in groups]
        for groups in (("sound", "slow"), ("planted", "gross"), ("stated",))
    )
    correct_caption = (
        f"At most {rates['false_alarms']:.1%} of runs may get disagree, and at least {rates['agreement']:.0%} "
        "of well-mixed ones must get agree. Chains that mix badly may be inconclusive."
    )
    faulty_caption = f"At least {rates['power']:.0%} of runs must not get agree; for gross errors, must get disagree."
    stated_caption = (
        "Each run injects exactly the error, in the scale or in the prior odds, that a verdict of agree had stated as "
        f"detectable with {rates['power']:.0%} power."
    )
    formula_columns = [
        Column("injected error", [row["description"] for row in formulas]),
        Column("formulas named", [", ".join(row["named"]) for row in formulas]),
        _build_outcome_column(formulas),
    ]
    well_mixed = Column("well mixed", [row["group"] == "sound" for row in correct])
    blocks = [
        Section(
            "Correct draws",
            [
                build_verdict_figure("false-alarms", "Verdicts on correct draws.", correct),
                _build_counts_table("false-alarms", correct_caption, correct, well_mixed),
            ],
        ),
        Section(
            "Faulty draws",
            [
                build_verdict_figure("power", "Verdicts on draws with an injected error.", faulty),
                _build_counts_table("power", faulty_caption, faulty),
                _build_counts_table("stated-errors", stated_caption, stated),
            ],
        ),
        Section(
            "Faulty formulas",
            [Table("formulas", "Each must get disagree, with the wrong formula named.", formula_columns)],
        ),
    ]
    model = [
        "Every run simulates a new data set: rare and certain inclusion, narrow and wide spikes, and 4 to 200 rows.",
        "A row fails if its counts are beyond binomial error at the documented rate.",
    ]
    return Page(
        "How far the verdict can be trusted", model, blocks, record["verdict"], record["reason"], symbols=SYMBOLS
    )


def _build_counts_table(name: str, caption: str, rows: Sequence[Record], *extra: Column) -> Table:
    counts = [Column(key, [row[key] for row in rows]) for key in ("runs", "agree", "disagree", "inconclusive")]
    return Table(
        name, caption, [Column("draws", [row["name"] for row in rows]), *extra, *counts, _build_outcome_column(rows)]
    )


def _build_outcome_column(rows: Sequence[Record]) -> Column:
    return Column("outcome", [Status("passed" if row["passed"] else "failed") for row in rows])
