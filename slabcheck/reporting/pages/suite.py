"""The index page of a suite."""

import json
from collections import defaultdict
from collections.abc import Sequence

from slabcheck.reporting.document import Block, Column, Items, Link, Page, Section, Status, Table, Text
from slabcheck.reporting.plots.suite import build_errors_figure, build_r_hat_figure
from slabcheck.reporting.sections.symbols import define_terms
from validation.result import Record

MAX_COMPARED_PROBLEMS = 24


def build_page(record: Record) -> Page:
    """Build the page of all scenarios, followed by a comparison of the samplers that ran on the same problem."""
    rows = record["scenarios"]
    reused = sum(row["reused"] for row in rows)
    model = [
        f"Scenarios: {len(rows):,}, simulated with seed {record['random_seed']}; {reused:,} reused from earlier runs.",
        f"Family-wise error rate: at most {100 * record['false_alarm_rate']:g}% for the whole suite, "
        f"and {100 * record['share']:.2g}% per scenario.",
    ]
    blocks: list[Block] = [Section("Scenarios", [_build_scenario_table(rows), build_r_hat_figure(record)])]
    if groups := _group_by_problem(rows):
        sections = [_build_sampler_section(group, i) for i, group in enumerate(groups[:MAX_COMPARED_PROBLEMS], 1)]
        explanation = (
            "Draws are right if the verdict is agree, and wrong if they fail a check against the closed form, even "
            "through poor mixing. The error in a mean is in exact standard deviations."
        )
        if len(groups) > len(sections):
            explanation += f" The first {len(sections)} of {len(groups):,} problems are shown."
        blocks.append(Section("Samplers side by side", [Text(explanation), *sections]))
    if failures := [f"{row['name']}: {row['reason']}" for row in rows if row["verdict"] != "agree"]:
        blocks.append(Section("Scenarios that do not agree", [Items(failures)]))
    symbols = {"n, p": "The number of rows and of terms."} | define_terms(
        "τ0", "PIP", "R-hat", "ESS", "Family-wise error rate"
    )
    return Page("The suite", model, blocks, record["verdict"], record["reason"], symbols=symbols)


def _build_scenario_table(rows: Sequence[Record]) -> Table:
    columns = [
        Column("scenario", [_build_link(row, row["name"]) for row in rows]),
        Column("verdict", [Status(row["verdict"] + " (expected)" * row["excused"]) for row in rows]),
        *(Column(key, [row["problem"][key] for row in rows]) for key in ("n", "p")),
        Column("prior scale", [_format_scale(row["problem"]["prior"]) for row in rows]),
        _build_column(rows, "sampler", "sampler"),
        _build_column(rows, "PIP error", "inclusion_error", ".3f"),
        _build_column(rows, "R-hat", "r_hat", ".3f"),
        _build_column(rows, "ESS", "ess", ",.0f"),
    ]
    flagged = [index for index, row in enumerate(rows) if row["verdict"] != "agree" and not row["excused"]]
    caption = "Maximum error in a posterior inclusion probability (PIP), maximum R-hat and minimum bulk ESS."
    return Table("scenarios", caption, columns, flagged)


def _group_by_problem(rows: Sequence[Record]) -> list[list[Record]]:
    """Group the rows by problem, with one row per sampling method. Keep the groups with several samplers."""
    groups: dict[str, dict[str, Record]] = defaultdict(dict)
    for row in rows:
        groups[json.dumps(row["problem"], sort_keys=True)].setdefault(row["method"], row)
    return [list(group.values()) for group in groups.values() if len({row["sampler"] for row in group.values()}) > 1]


def _build_sampler_section(rows: Sequence[Record], number: int) -> Section:
    problem = rows[0]["problem"]
    columns = [
        Column("sampler", [_build_link(row, row["method"]) for row in rows]),
        _build_column(rows, "draws are", "draws_are"),
        Column("verdict", [Status(row["verdict"]) for row in rows]),
        _build_column(rows, "PIP error", "inclusion_error", ".3f"),
        _build_column(rows, "mean error", "mean_error", "#.2g"),
        _build_column(rows, "R-hat", "r_hat", ".3f"),
        _build_column(rows, "R-hat warning", "r_hat_warned"),
        _build_column(rows, "divergences", "divergences"),
    ]
    table = Table(f"samplers-{number}", " ".join(problem["description"]), columns)
    title = f"Problem {number}: n = {problem['n']:,}, p = {problem['p']}, {_format_scale(problem['prior'])}"
    return Section(title, [table, build_errors_figure(rows, number)])


def _format_scale(prior: Record) -> str:
    name, value = ("g", prior["g"]) if prior.get("g") else ("τ0", prior["tau0"])
    return f"{name} by term" if isinstance(value, list) else f"{name} = {value if value == 'n' else format(value, 'g')}"


def _build_link(row: Record, text: str) -> Link | str:
    return Link(text, f"{row['folder']}/report.html") if row["folder"] else text


def _build_column(rows: Sequence[Record], label: str, key: str, format: str = "") -> Column:
    return Column(label, [row[key] for row in rows], format)
