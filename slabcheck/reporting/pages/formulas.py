"""The page of checked conditionals or factors."""

import numpy as np

from slabcheck.reporting.document import Block, Code, Column, Facts, Page, Section, Status, Table, Text
from slabcheck.reporting.pages import comparison
from slabcheck.reporting.pages.derivation import format_call
from slabcheck.reporting.plots import formulas as plots
from validation.result import Record

TITLES = {"conditionals": "Full conditionals, checked", "factors": "A factorization, checked"}
SYMBOLS = {
    "State": "One value of all the other variables, and of the data.",
    "Error": "How much the model's log density minus the formula's changes with the formula's variable, at one state.",
    "Implied": "Recovered from the model's joint density alone.",
}
MAX_PARAMETER_ROWS = 12


def build_page(record: Record) -> Page:
    """The status of each formula, then each error beside what the model implies, then the draws."""
    formulas = record["formulas"]
    overview: list[Block] = [_build_status_table(formulas)]
    if record["log_evidence"] is not None:
        overview.append(Facts({"Log evidence, from the factors": f"{record['log_evidence']:.10g}"}))
    blocks: list[Block] = [_build_failure_section(item, k) for k, item in enumerate(formulas, 1) if item["message"]]
    if measured := [item for item in formulas if item["errors"]]:
        failures = [refutes for item in measured for refutes in item["refutes"]]
        figure = plots.build_error_figure(measured, failures, "state", "maximum error in the log density")
        blocks.append(Section("Errors at each state", [figure], detail=True))
    symbols = SYMBOLS
    if record["comparison"]:
        page = comparison.build_page(record["comparison"])
        blocks += [Section("The draws against the factors", [Text(page.reason)], status=page.verdict), *page.blocks]
        symbols = {**symbols, **page.symbols}
    answer = record["verdict"], record["reason"], record["notes"]
    return Page(TITLES[record["subject"]], record["model"], blocks, *answer, summary=overview, symbols=symbols)


def _build_status_table(formulas: list[Record]) -> Table:
    statuses = [item["status"] if item["status"] == "not judged" else Status(item["status"]) for item in formulas]
    errors = [None if None in item["errors"] else max(item["errors"], default=None) for item in formulas]
    columns = [
        Column("formula", [item["name"] for item in formulas]),
        Column("status", statuses),
        Column("states", [len(item["errors"]) for item in formulas]),
        Column("maximum error", errors, ".2g"),
    ]
    caption = "The error is in the log density, and is 0 up to rounding for a correct formula."
    return Table("formulas", caption, columns, [row for row, item in enumerate(formulas) if item["status"] == "failed"])


def _build_failure_section(formula: Record, number: int) -> Section:
    name, example = formula["name"], formula["example"]
    blocks: list[Block] = [Text(f"{formula['message']} {formula['pattern']}".strip())]
    if example:
        if example["wrong"]:
            blocks.append(_build_parameter_table(example, number))
        if example["curves"]:
            blocks.append(plots.build_density_figure(example, number))
        call: Block = Text(f"The arguments of the failing call are in result[{name!r}].example.arguments.")
        if (arguments := example["arguments"]) is not None:
            arguments = {k: tuple(v) if k == "index" and isinstance(v, list) else v for k, v in arguments.items()}
            call = Code(f"# This call reproduces it:\n{format_call(example['label'], arguments)}")
        blocks.append(call)
    return Section(name, blocks, status=formula["status"])


def _build_parameter_table(example: Record, number: int) -> Table:
    """The entries of each parameter: for a large array, those that differ most."""
    rows = []
    for parameter, values in example["implied"].items():
        claimed, implied = np.array(example["claimed"][parameter], float), np.array(values, float)
        order = np.argsort(-np.abs(claimed - implied), axis=None)[: MAX_PARAMETER_ROWS // len(example["implied"])]
        for index in (np.unravel_index(position, implied.shape) for position in sorted(order)):
            is_wrong = parameter in example["wrong"] and not np.isclose(claimed[index], implied[index], 1e-7, 0)
            label = f"{parameter}{list(map(int, index))}" if index else parameter
            rows.append((label, float(claimed[index]), float(implied[index]), is_wrong))
    labels, claimed_values, implied_values, flags = zip(*rows, strict=True)
    columns = [
        Column("parameter", labels),
        Column("yours", claimed_values, ".8g"),
        Column("implied", implied_values, ".8g"),
    ]
    caption = f"The {example['implied_family']} distribution of {example['subject']} at the failing call."
    caption = caption if example["implied_family"] else "The value at the failing call."
    return Table(f"parameters-{number}", caption, columns, np.flatnonzero(flags).tolist())
