"""Command-line options for the paths of external draws and for reading them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slabcheck.cli.options import combine_options
from slabspec.errors import InputError

if TYPE_CHECKING:
    from slabspec.problem import Problem
    from validation.draws.draws import Draws


def _parse_renames(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    renames = {source.strip(): target.strip() for source, _, target in (pair.rpartition("=") for pair in pairs)}
    if not all([*renames, *renames.values()]) or len(renames) < len(pairs):
        raise click.BadParameter("expected SOURCE=TARGET, such as b=beta, once per variable.")
    return renames


draw_options = combine_options(
    click.argument("extra_paths", type=Path, nargs=-1, metavar=""),  # the shell expansion of --draws CODA*.txt
    click.option(
        "--draws",
        "paths",
        type=Path,
        metavar="FILE",
        multiple=True,
        required=True,
        help="NetCDF, CmdStan CSV, CODA, plain CSV or NPZ. Accepts several paths or a wildcard.",
    ),
    click.option(
        "--rename",
        metavar="SOURCE=TARGET",
        multiple=True,
        callback=_parse_renames,
        help="TARGET is beta, gamma, q, intercept, sigma2, sigma or precision (1 / sigma2). Repeatable.",
    ),
    click.option("--ignore", metavar="NAME", multiple=True, help="Exclude a variable. Repeatable."),
    click.option(
        "--intercept-at", type=click.Choice(["first", "last"]), help="The element of beta that is the intercept."
    ),
    click.option(
        "--warmup",
        type=click.IntRange(min=0),
        default=0,
        help="Draws to discard from the start of each chain, in addition to those the file marks as warm-up.",
    ),
    click.option(
        "--units",
        type=click.Choice(["data", "standardized"]),
        help="The units of the draws. Required with --standardize.",
    ),
)


def load_draws(problem: Problem, paths: tuple[Path, ...], units: str | None, **read_options: Any) -> Draws:
    """Read the draws that `draw_options` specify."""
    from validation.draws.draws import as_draws

    if problem.standardize and units is None:
        raise InputError(
            "The model is standardised, so --units is required. Use --units standardized if the draws are in the "
            "units of the standardised data, or --units data if they were converted to the original units."
        )
    return as_draws(paths, problem, units=units or "data", **read_options)
