"""The page of a simulation-based calibration."""

from slabcheck.reporting.document import Block, Column, Items, Page, Panels, Section, Status, Table
from slabcheck.reporting.plots.calibration import build_ranks_figure, get_quantity_names
from slabcheck.reporting.sections.checks import build_p_value_column
from slabcheck.reporting.sections.symbols import define_terms
from validation.result import Record

MAX_FIGURES = 24
INTERPRETATION = (
    "A ∩ shape means that the draws are too high, and a ∪ shape that they are too low.",
    "A peak before a trough means that the draws are underdispersed, and the reverse that they are overdispersed.",
    "Prior distance is the squared norm of β in prior standard deviations.",
    "Only the log likelihood detects a posterior that ignores the data.",
)


def build_page(record: Record) -> Page:
    """Build the page of each quantity's rank tests and rank ECDFs."""
    names = get_quantity_names(record)
    ranked = sorted(record["tests"], key=lambda test: test["p_value"])
    plotted = list(dict.fromkeys(["log likelihood", *(test["quantity"] for test in ranked)]))[:MAX_FIGURES]
    caption = (
        f"The ECDF of the true value's rank among {record['draws']} draws, minus the uniform CDF. The grey bands have "
        f"a simultaneous coverage of at least {100 * (1 - record['false_alarm_rate']):g}%. Crosses mark points "
        "outside them."
    )
    if len(plotted) < len(names):
        caption += f" Of the {len(names)} quantities, those with the smallest p-values are shown."
    figures = Panels(caption, [build_ranks_figure(record, name) for name in names if name in plotted])
    blocks: list[Block] = [
        Section("Ranks", [figures, Items(INTERPRETATION)], detail=True),
        Section("Tests", [_build_test_table(record, names)]),
    ]
    return Page(
        "Simulation-based calibration",
        _describe_model(record),
        blocks,
        record["verdict"],
        record["reason"],
        record["notes"],
        symbols=define_terms("ECDF", "Family-wise error rate"),
    )


def _describe_model(record: Record) -> list[str]:
    problem, run = record["problem"], record["run"]
    lines = [
        *problem["description"],
        f"Replicates: {run['replicates']:,} responses drawn from the prior on this design; seed {run['random_seed']}.",
    ]
    if problem["intercept"]:
        lines.append("The true intercept is set to σ: under a flat prior, ranks are uniform whatever it is.")
    if problem["standardize"] and problem["prior"]["sigma2"] is None:
        lines.append(
            "b stays scaled by the given response's variance, since a prior cannot depend on what it generates."
        )
    return lines


def _build_test_table(record: Record, names: list[str]) -> Table:
    columns = [Column("quantity", names)]
    for side in dict.fromkeys(test["side"] for test in record["tests"]):
        tests = [test for test in record["tests"] if test["side"] == side]
        columns += [
            Column(side, [Status("failed" if test["rejected"] else "passed") for test in tests]),
            Column(f"{side} distance", [test["worst_gap"] for test in tests], ".3f"),
            build_p_value_column(tests, f"{side} p-value"),
        ]
        if side == "mcmc":
            columns.append(Column("autocorrelation time", [test["autocorrelation_time"] for test in tests], ".2f"))
    caption = (
        "Distance is the maximum difference between the rank ECDF and the uniform CDF. A test fails at a p-value below "
        f"{record['false_alarm_rate'] / len(record['tests']):.2g}, the Bonferroni-corrected family-wise error rate."
    )
    return Table("rank-tests", caption, columns)
