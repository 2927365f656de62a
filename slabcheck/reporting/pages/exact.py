"""The page of an exact posterior, whose sections the page of a comparison reuses."""

from collections.abc import Iterator, Sequence
from itertools import compress, starmap, zip_longest
from math import inf
from statistics import fmean

from slabcheck.reporting.document import (
    Block,
    Column,
    Facts,
    Negligible,
    Page,
    Panels,
    Section,
    Table,
    Text,
    format_value,
)
from slabcheck.reporting.plots import marginals, posterior
from slabcheck.reporting.sections.ranking import build_ranking_table, describe_ranking
from slabcheck.reporting.sections.symbols import POSTERIOR_TERMS, define_terms
from slabspec.errors import format_list
from validation.result import Record

TITLE = "The exact posterior"
MAX_LISTED_TERMS = 12  # per model
MIN_PLOTTED_CORRELATION = 0.1
LEGACY_ZERO_TOLERANCE = 1e-3  # in posterior standard deviations, for a record without `zero_tolerance`


def build_page(record: Record) -> Page:
    """Build the page of the terms in order of PIP, then the coefficients, models, predictions and marginals."""
    coefficients = [build_coefficient_table(record), *build_coefficient_notes(record)]
    if "prob" not in record:  # a brief record, which has only the moments
        facts = Facts({"Exact method": record["method"]} | _describe_evidence(record))
        return Page(TITLE, record["model"], [*coefficients, facts], reason=describe_ranking(record))
    plots = record.get("plots")
    blocks: list[Block] = [
        Section("Coefficients", [*coefficients, *(build_overview_figures(record) if plots else [])]),
        *_build_conditional_sections(record),
        build_model_section(record),
    ]
    if "predictions" in record:
        blocks.append(_build_prediction_section(record))
    if plots:
        blocks += [build_marginal_section(plots), *build_pair_section(plots)]
    factors = record.get("log_inclusion_bayes_factor")
    evidence = [Column("log Bayes factor", factors, ".2f")] if factors else []
    caption = "The terms in order of PIP." + " A Bayes factor is for inclusion." * bool(factors)
    return Page(
        TITLE,
        record["model"],
        blocks,
        reason=describe_ranking(record),
        summary=[build_ranking_table(record, caption + describe_omitted_rows(record), evidence)],
        symbols=define_terms(*POSTERIOR_TERMS),
    )


def describe_omitted_rows(record: Record) -> str:
    """Describe any omitted rows for a caption, so that an exported table still reports them."""
    used, omitted = record["problem"]["n"], record["problem"]["rows_left_out"]
    return f" Rows left out for missing values: {omitted:,} of {used + omitted:,}." if omitted else ""


def build_coefficient_table(record: Record) -> Table:
    """Build the summary table of each term, the intercept and σ²."""
    others = record.get("others", {})
    values = {
        key: [*record[key], *(other.get(key) for other in others.values())]
        for key in ("inclusion", "mean", "var", "lower", "median", "upper")
        if key in record
    }
    values["sd"] = [None if var is None else var**0.5 for var in values["var"]]
    tolerances = record.get("zero_tolerance") or [
        LEGACY_ZERO_TOLERANCE * (sd or 0) for sd in values["sd"][: len(record["terms"])]
    ]
    columns = [
        Column("term", [*record["terms"], *(f"({name})" for name in others)]),
        Column("PIP", values["inclusion"], ".4f"),
        *_build_summary_columns(values, record.get("prob"), tolerances),
    ]
    source = "The sampled posterior" if "sampled" in record else "The exact posterior, averaged over all models"
    return Table("posterior", f"{source}, in the data's units." + describe_omitted_rows(record), columns)


def _build_conditional_sections(record: Record) -> Iterator[Section]:
    """Build the summaries given each term's inclusion, and given one model."""

    def build_table(key: str, caption: str, tolerances: Sequence[float] = ()) -> Table:
        columns = _build_summary_columns(record[key], record["prob"], tolerances)
        return Table(key, caption + describe_omitted_rows(record), [Column("term", record["terms"]), *columns])

    if "given_inclusion" in record:
        caption = "Each row is the posterior given that its term is in the slab, averaged over the models that have it."
        yield Section("Coefficients given inclusion", [build_table("given_inclusion", caption)])
    else:
        omitted = (
            "Summaries given inclusion"
            if "log_inclusion_bayes_factor" in record
            else "Inclusion Bayes factors and summaries given inclusion"
        )
        yield Section(
            "", [Text(f"{omitted} were not computed. To add them, run slabcheck exact with --all-summaries.")]
        )
    if "given_model" in record:
        gamma = record["given_model"]["inclusion"]
        terms = format_terms(list(compress(record["terms"], gamma)))
        # Under this model, the whole posterior of an excluded term is its spike.
        tolerances = [
            inf if width and not slab else 0 for width, slab in zip(record["zero_tolerance"], gamma, strict=True)
        ]
        table = build_table(
            "given_model", "The posterior given this one model, which ignores model uncertainty.", tolerances
        )
        yield Section("Coefficients given one model", [Facts({"Terms in the slab": terms}), table])


def _build_summary_columns(values: Record, prob: float | None, tolerances: Sequence[float] = ()) -> list[Column]:
    """Build the mean, the sd and, with `prob`, the quantiles. A value within its row's tolerance of 0 is shown as 0."""
    labels = {"mean": "mean", "sd": "sd"}
    if prob:
        labels |= {"lower": f"{50 * (1 - prob):g}%", "median": "median", "upper": f"{50 * (1 + prob):g}%"}

    def mark_negligible(value: float | None, tolerance: float) -> float | None:
        return Negligible(value) if value and abs(value) < tolerance else value

    return [
        Column(label, list(starmap(mark_negligible, zip_longest(values[key], tolerances, fillvalue=0))))
        for key, label in labels.items()
    ]


def build_coefficient_notes(record: Record) -> list[Block]:
    """Build the notes that explain the coefficient table."""
    notes = ["PIP is the posterior inclusion probability."]
    if "prob" in record:
        notes.append(f"The outer quantiles bound the equal-tailed {100 * record['prob']:g}% credible interval.")
    if any(record.get("zero_tolerance", ())):
        notes.append("A value inside a spike too narrow for the data to resolve is shown as 0.")
    if None in [*record["var"], *(other["var"] for other in record.get("others", {}).values())]:
        notes.append("A missing mean or sd is infinite: the posterior's tails are too heavy.")
    if record.get("cdf_error", 0) > 1e-9:
        notes.append(f"The level of each quantile is accurate to {record['cdf_error']:.1g}. Other values are exact.")
    return [Text(" ".join(notes))]


def build_overview_figures(record: Record) -> list[Block]:
    """Build the figures of the inclusion probabilities and the credible intervals."""
    plots = record["plots"]
    figures = [posterior.build_pip_figure(plots["inclusion"]), posterior.build_intervals_figure(plots["intervals"])]
    shown, total = len(plots["inclusion"]["terms"]), len(record["terms"])
    selection = "the flagged terms, then those" if "checks" in record else "those"
    note = f" Figures show {shown} of the {total:,} terms: {selection} with the highest PIP." if shown < total else ""
    return [Panels(" ".join(figure.caption for figure in figures) + note, figures)]


def build_model_section(record: Record, detail: bool = False) -> Section:
    """Build the section of the most probable models and the log evidence."""
    top, is_sampled = record["top_models"], "sampled" in record
    columns = [
        Column("fraction of draws" if is_sampled else "probability", [model["probability"] for model in top]),
        Column("size", [model.get("size", len(model["terms"])) for model in top]),
        Column("terms in the slab", [format_terms(model["terms"]) for model in top]),
    ]
    caption = f"The most {'visited' if is_sampled else 'probable'} models."
    if is_sampled and round(top[0]["probability"] * record["chains"] * record["draws"]) == 1:
        caption += " No model was visited twice, so these are an arbitrary selection."
    if any(model.get("size", len(model["terms"])) < len(model["terms"]) for model in top):
        caption += " The size counts a group once."
    if "log_bayes_factor" in top[0]:
        columns.insert(1, Column("log Bayes factor", [model["log_bayes_factor"] for model in top], ".2f"))
        caption += " Each Bayes factor is against the smallest model, which has only the forced terms."
    facts = {"Median-probability model": format_terms(record["median_model"])}
    facts |= {} if is_sampled else _describe_evidence(record)
    table = Table("top-models", caption + describe_omitted_rows(record), columns)
    blocks: list[Block] = [table, Facts(facts)]
    if plots := record.get("plots"):
        figures = [posterior.build_models_figure(plots["models"]), posterior.build_model_size_figure(plots["sizes"])]
        blocks.append(Panels(" ".join(figure.caption for figure in figures), figures))
    return Section("Models", blocks, detail)


def _describe_evidence(record: Record) -> dict[str, str]:
    facts = {"Log evidence": format_value(record["log_evidence"], ".4f")}
    if not record.get("has_absolute_evidence", True):
        facts["Log evidence"] = "It has no absolute scale, because Jeffreys' prior on σ² is improper."
    if "log_bayes_factor" in record:
        facts["Log Bayes factor against the smallest model"] = format_value(record["log_bayes_factor"], ".4f")
    return facts


def build_marginal_section(plots: Record) -> Section:
    """Build a section with one panel per variable."""
    rows = plots["marginals"]
    caption = "Exact densities (line) over the draws (histogram)." if "edges" in rows[0] else "Exact densities."
    caption = caption if len(rows[0]["pdf"]) else "Histograms of the draws."
    if any("atom" in row for row in rows):
        caption += " An arrow at zero marks the point mass, whose probability is above the panel."
    if any("spike" in row for row in rows):
        caption += (
            " An arrow at zero marks a spike that is too narrow to draw there, and the grey panel magnifies it. "
            "Each panel has its own scales, so compare the probabilities above them, not their areas."
        )
    figures = [marginals.build_marginal_figure(row, number) for number, row in enumerate(rows, 1)]
    return Section("Marginal posteriors", [Panels(caption, figures)], detail=True)


def build_pair_section(plots: Record) -> list[Block]:
    """Build the section of the correlated coefficient pairs, if there are any."""
    pairs = [pair for pair in plots.get("pairs", ()) if abs(pair["correlation"] or 0) >= MIN_PLOTTED_CORRELATION]
    figures = [posterior.build_pair_figure(pair, number) for number, pair in enumerate(pairs, 1)]
    caption = "Draws of the most strongly correlated coefficients. Points on a line at zero are in that term's spike. "
    panels = Panels(caption + " ".join(figure.caption for figure in figures), figures)
    return [Section("Correlated terms", [panels], detail=True)] if figures else []


def _build_prediction_section(record: Record) -> Section:
    predictions = record["predictions"]
    rows = range(1, len(predictions["mean"]) + 1)
    columns = [Column("row", rows), *(Column(name.replace("_", " "), values) for name, values in predictions.items())]
    caption = f"The response at each new row, with its equal-tailed {100 * record['prob']:g}% predictive interval."
    blocks: list[Block] = [Table("predictions", caption, columns)]
    if missing := [row for row, mean in zip(rows, predictions["mean"], strict=True) if mean is None]:
        blocks.append(Text(f"New rows with a missing value have no prediction: {format_list(missing)}."))
    if densities := [value for value in predictions.get("log_density", ()) if value is not None]:
        scope = f"over {len(densities):,} rows, each given the training data alone"
        blocks.append(Facts({"Mean log predictive density": f"{format_value(fmean(densities), '.4f')}, {scope}"}))
    return Section("Predictions", blocks)


def format_terms(terms: Sequence[str]) -> str:
    """Join the names of a model's terms, truncated after `MAX_LISTED_TERMS`."""
    remaining = len(terms) - MAX_LISTED_TERMS
    return ", ".join(terms[:MAX_LISTED_TERMS]) + (f" and {remaining:,} more" if remaining > 0 else "") or "none"
