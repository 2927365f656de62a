"""The report page of a comparison between a closed form and draws."""

from collections.abc import Callable, Sequence

from slabcheck.reporting.document import (
    Block,
    Column,
    Facts,
    Figure,
    Page,
    Panels,
    Section,
    Status,
    Table,
    Text,
    format_value,
)
from slabcheck.reporting.pages import exact
from slabcheck.reporting.plots import draws
from slabcheck.reporting.sections.checks import build_outcome_columns
from slabcheck.reporting.sections.ranking import build_ranking_table, describe_ranking
from slabcheck.reporting.sections.symbols import DIAGNOSTIC_TERMS, POSTERIOR_TERMS, define_terms
from validation.records.plot_data import BAND_LEVEL
from validation.records.schema import is_flagged_by_check_name
from validation.result import Record

LISTED_CHECK_COUNT = 8
MAX_ROWS_PER_FIGURE = 14
MAX_DIAGNOSTIC_ROWS = 60


def build_page(record: Record) -> Page:
    """Exact beside sampled values first, then the evidence for the verdict, then the posterior itself."""
    if "sampled" in record:
        return _build_sampled_page(record)
    plots, is_regression = record.get("plots"), "terms" in record
    estimates: list[Block]
    if is_regression:
        sampler = record["run"].get("sampler")
        model = [*record["model"], *([f"Sampler: {sampler}."] if sampler else [])]
        estimates = [
            *(exact.build_overview_figures(record) if plots else []),
            _build_inclusion_table(record),
            _build_moments_table(record),
        ]
    else:
        model = record["run"].get(
            "model", [f"The user's own, of {exact.format_terms(_get_names(record['estimates']))}."]
        )
        estimates = [_build_moments_table(record)]
    blocks: list[Block] = [Section("Exact and sampled", estimates)]
    if plots and plots["marginals"]:
        blocks.append(exact.build_marginal_section(plots))
    blocks += [_build_checks_section(record), _build_diagnostics_section(record)]
    if plots and is_regression:
        posterior = Section(
            "The exact posterior",
            [exact.build_coefficient_table(record), *exact.build_coefficient_notes(record)],
            detail=True,
        )
        blocks += [*exact.build_pair_section(plots), posterior, exact.build_model_section(record, detail=True)]
    symbols = define_terms(*(POSTERIOR_TERMS if is_regression else ()), *DIAGNOSTIC_TERMS)
    answer = record["verdict"], record["reason"], record["notes"]
    return Page("The closed form against MCMC", model, blocks, *answer, symbols=symbols)


def _build_sampled_page(record: Record) -> Page:
    """Build the page of a problem that is too wide to enumerate, whose every summary is an estimate from the draws."""
    posterior, plots = {**record, **record["sampled"]}, record.get("plots")
    errors = {row["name"]: row["mcse_mean"] for row in record["estimates"]}
    mcse = Column("MCSE", [errors.get(f"gamma[{term}]") for term in record["terms"]], ".4f")
    caption = "The terms in order of sampled PIP. A dash means that γ never changed."
    source = "the draws" if record["verdict"] == "agree" else "draws that did not pass, and so unreliable"
    ranking: list[Block] = [
        Text(f"Estimated from {source}: {describe_ranking(posterior)}"),
        build_ranking_table(posterior, caption, [mcse]),
    ]
    coefficients = [exact.build_coefficient_table(posterior), *exact.build_coefficient_notes(posterior)]
    blocks: list[Block] = [
        *([Section("Sampled inclusion and intervals", exact.build_overview_figures(record))] if plots else []),
        exact.build_model_section(posterior, detail=True),
        *([exact.build_marginal_section(plots), *exact.build_pair_section(plots)] if plots else []),
        _build_checks_section(record),
        _build_diagnostics_section(record),
        Section("Sampled coefficients", coefficients, detail=True),
    ]
    symbols = define_terms("PIP", "Median-probability model", *DIAGNOSTIC_TERMS)
    answer = record["verdict"], record["reason"], record["notes"]
    return Page("The sampled posterior", record["model"], blocks, *answer, summary=ranking, symbols=symbols)


def _build_inclusion_table(record: Record) -> Table:
    variables = [f"gamma[{term}]" for term in record["terms"]]
    estimates = {row["name"]: row for row in record["estimates"]}
    rows = [estimates.get(variable, {"mean": None, "mcse_mean": None}) for variable in variables]
    columns = [
        Column("term", record["terms"]),
        Column("exact PIP", record["inclusion"], ".4f"),
        *_build_columns(rows, ".4f", mean="sampled PIP", mcse_mean="MCSE"),
    ]
    caption = (
        "Posterior inclusion probabilities (PIP). MCSE is the Monte Carlo standard error; a dash means that γ never "
        "changed."
    )
    if any(row["mean"] is None for row in rows):
        caption += " These draws have no γ, and not every β reveals it."
    return _build_flagged_table("inclusion", caption, columns, record, variables)


def _build_moments_table(record: Record) -> Table:
    rows, _ = _split_estimates(record)
    columns = [
        Column("variable", _get_names(rows)),
        *_build_columns(rows, "", exact_mean="exact mean", mean="sampled mean"),
        *_build_columns(rows, "#.2g", mcse_mean="MCSE of mean"),
        *_build_columns(rows, "", exact_var="exact variance", var="sampled variance"),
        *_build_columns(rows, "#.2g", mcse_var="MCSE of variance"),
    ]
    caption = (
        "Means and variances. A few rare draws can dominate a sampled moment and its MCSE, so the verdict tests only "
        "the moments whose Monte Carlo error is near normal."
    )
    return _build_flagged_table("moments", caption, columns, record, _get_names(rows))


def _build_checks_section(record: Record) -> Section:
    checks, plots = record["checks"], record.get("plots")
    failed = sum(check["rejected"] for check in checks)
    facts = {
        "Checks on the draws": f"{failed:,} of {len(checks):,} fail, at a family-wise error rate of "
        f"{100 * record['false_alarm_rate']:.2g}%"
    }
    if density := record["density"]:
        error, tolerance = (format_value(density[key], "#.2g") for key in ("worst_error", "tolerance"))
        facts["Density check"] = (
            f"{'passed' if density['passed'] else 'failed'}; at {density['points']:,} points the log densities "
            f"differ by up to {error}, where rounding allows {tolerance}"
        )
    if consistency := record.get("consistency"):
        failure_count = sum(not check["passed"] for check in consistency)
        facts["Consistency of the closed form"] = f"{failure_count} of {len(consistency)} sampler-free checks fail"
    worst = sorted(checks, key=_get_significance_key)[:LISTED_CHECK_COUNT]
    columns = [
        *_build_columns(worst, "", name="check"),
        Column("exact", [_round_exact_value(check) for check in worst]),
        *_build_columns(worst, "", sampled="sampled"),
        *_build_columns(worst, "#.2g", error="standard error"),
        *build_outcome_columns(worst),
    ]
    caption = (
        "The checks with the smallest p-values. Each compares an average over the draws with its exact value. "
        "Location, spread and dependence are those of normal scores, which the exact CDFs give."
    )
    table = Table("worst-checks", caption, columns)
    details: list[Block] = [draws.build_checks_figure(checks)]
    if plots and plots.get("ecdfs"):
        caption = (
            "The draws' CDF minus the exact one. Each row has its own scale, given at its right. Correct draws stay "
            f"inside all the grey bands at once at least {BAND_LEVEL:.0%} of the time, allowing for autocorrelation "
            "through the effective sample size. Crosses mark where they leave."
        )
        details.append(Panels(caption, _split_figure(draws.build_ecdf_figure, plots["ecdfs"])))
    if consistency:
        details.append(Section("", [_build_consistency_table(consistency)], detail=True))
    return Section("Checks", [Facts(facts), Section("", [table], detail=not failed), *details])


def _build_consistency_table(checks: Sequence[Record]) -> Table:
    columns = [
        *_build_columns(checks, "", name="quantity", reference="compared with"),
        *_build_columns(checks, "#.2g", worst_error="maximum error", tolerance="tolerance"),
        Column("outcome", [Status("passed" if check["passed"] else "failed") for check in checks]),
    ]
    return Table("consistency", "Quantities of the closed form, against independent computations of them.", columns)


def _get_significance_key(check: Record) -> tuple[bool, float, float]:
    """P-values that underflow to 0 are ranked by the difference in standard errors."""
    difference = abs(check["sampled"] - check["exact"]) / check["error"] if check["error"] else 0
    return not check["rejected"], check["p_value"] or 0, -difference


def _round_exact_value(check: Record) -> float:
    """A normal score's exact mean is 0, but quadrature leaves 1e-17 or so."""
    return round(check["exact"], 12) if check["family"] == "location" else check["exact"]


def _build_diagnostics_section(record: Record) -> Section:
    rows, plots = record["estimates"], record.get("plots")
    facts = {"Draws": f"{record['chains']:,} × {record['draws']:,}, with {record['divergences']:,} divergences"}
    continuous, indicators = _split_estimates(record)
    for label, candidates, key, select, format in (
        ("Maximum R-hat", rows, "r_hat", max, ".3f"),
        ("Minimum bulk ESS", continuous, "ess_bulk", min, ",.0f"),
        ("Minimum tail ESS", continuous, "ess_tail", min, ",.0f"),
        ("Minimum ESS of an indicator", indicators, "ess_bulk", min, ",.0f"),
    ):
        if known := [(row[key], row["name"]) for row in candidates if row[key] is not None]:
            value, name = select(known)
            facts[label] = f"{value:{format}}, for {name}"
    caption = "ArviZ's diagnostics. A constant variable has none."
    if len(rows) > MAX_DIAGNOSTIC_ROWS:
        rows, caption = sorted(rows, key=lambda row: -(row["r_hat"] or 0)), f"{caption} The highest R-hat is first."
    columns = [
        Column("variable", _get_names(rows)),
        *_build_columns(rows, ".3f", r_hat="R-hat"),
        *_build_columns(rows, ",.0f", ess_bulk="bulk ESS", ess_tail="tail ESS"),
    ]
    details: list[Block] = [Table("diagnostics", caption, columns, max_rows=MAX_DIAGNOSTIC_ROWS)]
    if plots and plots["traces"]:
        caption = "The chains, thinned, one after another. Each row spans the values at its right."
        details.insert(0, Panels(caption, _split_figure(draws.build_trace_figure, plots["traces"])))
    return Section("Diagnostics", [Facts(facts), Section("", details, detail=True)])


def _split_estimates(record: Record) -> tuple[list[Record], list[Record]]:
    """The estimates of all but our model's indicators, and those of its indicators."""
    indicators = {f"gamma[{term}]" for term in record.get("terms", ())}
    rows = record["estimates"]
    return [row for row in rows if row["name"] not in indicators], [row for row in rows if row["name"] in indicators]


def _get_names(rows: Sequence[Record]) -> list[str]:
    return [row["name"] for row in rows]


def _build_columns(rows: Sequence[Record], format: str, **labels: str) -> list[Column]:
    return [Column(label, [row[key] for row in rows], format) for key, label in labels.items()]


def _build_flagged_table(
    name: str, caption: str, columns: list[Column], record: Record, variables: Sequence[str]
) -> Table:
    """The table, with the rows of the affected variables marked. Older records do not list those."""
    failed = [check for check in record["checks"] if check["rejected"]]
    affected = (
        record["flagged"]
        if "flagged" in record
        else [name for name in variables if is_flagged_by_check_name(name, failed)]
    )
    flagged = {row for row, variable in enumerate(variables) if variable in affected}
    caption += exact.describe_omitted_rows(record) if "terms" in record else ""
    return Table(name, caption + (" Marked rows are affected." if flagged else ""), columns, flagged)


def _split_figure(figure: Callable[[Sequence[Record], int], Figure], rows: Sequence[Record]) -> list[Figure]:
    """Figures of equal height, side by side: none too tall for a page."""
    parts = 1 if len(rows) < 5 else 2 * -(-len(rows) // (2 * MAX_ROWS_PER_FIGURE))
    size = -(-len(rows) // parts)
    return [figure(rows[start : start + size], start // size + 1) for start in range(0, len(rows), size)]
