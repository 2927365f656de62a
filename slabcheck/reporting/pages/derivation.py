"""The page of a checked derivation."""

from typing import Any

from slabcheck.reporting.document import (
    Block,
    Code,
    Column,
    Equation,
    Facts,
    Page,
    Section,
    Status,
    Table,
    Text,
    format_value,
)
from slabcheck.reporting.plots.formulas import build_error_figure
from slabcheck.reporting.sections.checks import build_outcome_columns
from slabcheck.reporting.sections.correct_formulas import define_derivation_symbols, get_correct_formula
from slabcheck.reporting.sections.symbols import define_terms
from validation.result import Record

CHECK_METHODS = {"closed_form": "closed form", "density": "PyMC density", "mcmc": "MCMC"}
EXAMPLE_LABELS = {"claimed": "Yours", "right": "Expected"}
MAX_LISTED_CHECKS = 8
MAX_PRINTED_N = 50


def build_page(record: Record) -> Page:
    """The status of each formula, a failing call for each error, and the MCMC checks."""
    formulas, tolerance = record["pieces"], record["tolerance"]
    blocks: list[Block] = [_build_failure_section(item, record) for item in formulas if item["example"]]
    failures = [error is None or error > tolerance for item in formulas for error in item["errors"]]
    figure = build_error_figure(formulas, failures, "problem", "maximum error against the closed form", tolerance)
    blocks.append(Section("Errors on each problem", [figure]))
    if record["checks"]:
        blocks.append(_build_mcmc_section(record))
    return Page(
        "A derivation, checked",
        record["model"],
        blocks,
        record["verdict"],
        record["reason"],
        record["notes"],
        summary=[_build_status_table(record)],
        symbols=define_derivation_symbols(record["run"]) | (define_terms("Threshold") if record["checks"] else {}),
    )


def _build_status_table(record: Record) -> Table:
    formulas = record["pieces"]
    max_errors = [None if None in formula["errors"] else max(formula["errors"]) for formula in formulas]
    columns = [
        Column("formula", [formula["name"] for formula in formulas]),
        *(Column(label, [p[key] and Status(p[key]) for p in formulas]) for key, label in CHECK_METHODS.items()),
        Column("maximum error", max_errors, ".2g"),
    ]
    caption = f"The tolerance is {format_value(record['tolerance'], '.0e')}. MCMC cannot detect errors that small."
    return Table("pieces", caption, columns, [row for row, p in enumerate(formulas) if p["name"] in record["faulty"]])


def _build_failure_section(formula: Record, record: Record) -> Section:
    name, example, tolerance = formula["name"], formula["example"], record["tolerance"]
    failure_count = sum(error is None or error > tolerance for error in formula["errors"])
    others = [_format_assignment(f"{key} = ", value) for key, value in example.get("other_symbols", {}).items()]
    size = f"n = {example['problem']['n']} and p = {example['problem']['p']}"
    relative = ", minus the empty model's" if name == "log_weight" else ""
    values = {f"{label}{relative}": _format_values(example[key]) for key, label in EXAMPLE_LABELS.items()}
    text = f"{formula['pattern']} It fails on {failure_count} of {len(formula['errors'])} problems, first at {size}."
    call: Block = Code(
        "\n".join(
            [format_call(name, example["arguments"]), *["# The other symbols of this problem:"] * bool(others), *others]
        )
    )
    if example["problem"]["n"] > MAX_PRINTED_N:
        call = Text(f'The symbols of the failing call are in result.json, and in result["{name}"].example.')
    first, *definitions = get_correct_formula(name, record["run"])
    correct = [Equation(first, "correct"), *map(Equation, definitions)]
    return Section(name, [Text(text.strip()), *correct, call, Facts(values)], status=formula["closed_form"])


def format_call(function: str, arguments: Record) -> str:
    """Python source that calls `function` with the keyword `arguments`."""
    lines = "".join(f"{_format_assignment(f'    {key}=', value)},\n" for key, value in arguments.items())
    return f"{function}(\n{lines})"


def _format_assignment(prefix: str, value: Any) -> str:
    """Python source for `value` after `prefix`, in full precision, with a line for each row of X."""
    if not isinstance(value, list):
        return f"{prefix}{value!r}"
    return f"{prefix}np.array({value})".replace("], [", "],\n" + " " * len(f"{prefix}np.array([") + "[")


def _format_values(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format_values, value))}]"
    return "not finite" if value is None else f"{value:.8g}"


def _build_mcmc_section(record: Record) -> Section:
    checks = record["checks"]
    listed = sorted(checks, key=lambda check: (not check["rejected"], check["p_value"] or 0))[:MAX_LISTED_CHECKS]
    labels = {"family": "formula", "problem": "problem", "name": "check", "exact": "claimed", "sampled": "sampled"}
    columns = [
        *(Column(label, [check[key] for check in listed]) for key, label in labels.items()),
        *build_outcome_columns(listed),
    ]
    caption = (
        f"{sum(check['rejected'] for check in checks)} of {len(checks)} checks fail, and these have the smallest "
        "p-values. Location and spread are those of normal scores under the claimed distribution."
    )
    return Section("MCMC checks", [Table("worst-checks", caption, columns)], detail=True)
