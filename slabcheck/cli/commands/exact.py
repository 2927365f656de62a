"""`slabcheck exact`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from slabcheck.cli.options import compute_options, load_problem, model_options, open_compute_context
from slabcheck.cli.output import OutputOptions, emit_result, output_options
from slabspec.errors import InputError


def _split_terms(values: Sequence[str], terms: Sequence[str]) -> list[str]:
    """Split each value at the commas outside brackets, unless it is the name of a term."""
    lists = ([value] if value in terms else re.split(r",(?![^(\[]*[)\]])", value) for value in values)
    return [name if name in terms else name.strip() for names in lists for name in names if name.strip()]


@click.command("exact")
@click.argument("table", type=Path)
@model_options
@click.option(
    "--predict",
    type=Path,
    metavar="NEW_TABLE",
    help="Predict each row of this table. If it has the response, also give the log predictive density.",
)
@click.option(
    "--model",
    "model_terms",
    metavar="TERMS",
    multiple=True,
    help="Also summarize the one model with these terms, such as x1,x3.",
)
@click.option(
    "--all-summaries",
    is_flag=True,
    help="Give Bayes factors and summaries given inclusion even for a large enumeration, which they repeat.",
)
@click.option(
    "--prob",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.95,
    show_default=True,
    help="Probability mass of each equal-tailed credible interval.",
)
@compute_options
@output_options
def run_command(
    table: Path,
    predict: Path | None,
    model_terms: tuple[str, ...],
    all_summaries: bool,
    prob: float,
    threads: int | None,
    scheduler: str | None,
    checkpoint: Path | None,
    max_terms: int | None,
    output: OutputOptions,
    **model: Any,
) -> int:
    """Compute the exact posterior of a table, with no sampling.

    TABLE is a file, or - for standard input.

    By default there is an intercept, and the prior is for standardised data, with tau0 = 1e-6, tau1 = 5, alpha = 0.5,
    s = 2 and a = b = 0.001.
    """
    from analytic.arguments import parse_model
    from analytic.posterior import exact_posterior
    from validation.records.posterior import build_exact_record

    problem = load_problem(table, model)
    # The new rows and the model are validated before the enumeration.
    new_design, new_response, terms = problem.build_design_matrix(predict) if predict else None, None, None
    if predict and predict.expanduser().is_file():  # a pipe cannot be read twice
        with suppress(InputError):  # the response may be absent, or a placeholder
            new_response = problem.build_response(predict)
    if model_terms:
        parse_model(problem, terms := _split_terms(model_terms, problem.terms))
    with open_compute_context(threads, scheduler, checkpoint, max_terms) as arguments:
        exact = exact_posterior(problem, **arguments)
        predictions = None if new_design is None else exact.predict(new_design, prob)
        if predictions is not None and new_response is not None:
            predictions["log_density"] = exact.log_predictive_density(new_design, new_response)
        full = output.directory is not None
        record = build_exact_record(
            exact, full=full, prob=prob, predictions=predictions, model=terms, all_summaries=all_summaries
        )
    return emit_result(record, output)
