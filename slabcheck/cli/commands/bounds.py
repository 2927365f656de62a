"""`slabcheck bounds`: ranges and decisions over a set of priors."""

from pathlib import Path
from typing import Any

import click

from slabcheck.cli.options import load_problem, model_options
from slabcheck.cli.output import OutputOptions, emit_result, output_options
from slabspec.errors import InputError
from slabspec.support.progress import announce_compilation


def _parse_probabilities(_context: click.Context, _parameter: click.Parameter, text: str) -> float | list[float]:
    values = [click.FLOAT(field) for field in text.split(",")]
    return values[0] if len(values) == 1 else values


def _is_forcing_only(alpha: Any) -> bool:
    """Return whether --alpha only forces terms in or out. In a list, the entries of free terms are placeholders."""
    if isinstance(alpha, dict):
        return {0, 1}.issuperset(alpha.values())
    return not {0, 1}.isdisjoint(alpha) if isinstance(alpha, list) else alpha is None


@click.command("bounds")
@click.argument("table", type=click.Path(path_type=Path))
@click.option(
    "--low",
    required=True,
    metavar="VALUES",
    callback=_parse_probabilities,
    help="The minimum prior inclusion probability: 0.1 for all terms, or 0.1,0.3,0.1 for each.",
)
@click.option(
    "--high", required=True, metavar="VALUES", callback=_parse_probabilities, help="The maximum, in the same format."
)
@click.option("--shared", is_flag=True, help="One alpha for all terms. By default each varies independently.")
@model_options
@output_options
def run_command(table: Path, low: Any, high: Any, shared: bool, output: OutputOptions, **model: Any) -> int:
    """Bound the posterior over a set of priors.

    Reports the minimum and maximum posterior inclusion probability (PIP), mean and variance of each term of TABLE, and
    classifies the term as active, inactive or indeterminate. Terms forced by --force-in, or by an --alpha of 0 or 1,
    stay forced.
    """
    from analytic.bounds.search import bounds

    if model["expected_size"] is not None or not _is_forcing_only(model["alpha"]):
        raise InputError(
            "--low and --high replace --alpha and --expected-size. Use --alpha only to force terms, as in --alpha x1=0."
        )
    problem = load_problem(table, model)
    with announce_compilation():
        result = bounds(problem, low, high, shared)
    return emit_result(result, output)
