"""`slabcheck sensitivity`: inclusion probabilities over a grid of slabs."""

from pathlib import Path
from typing import Any

import click

from slabcheck.cli.options import compute_options, load_problem, model_options, open_compute_context, parse_numbers
from slabcheck.cli.output import OutputOptions, emit_result, output_options


@click.command("sensitivity")
@click.argument("table", type=Path)
@click.option("--tau1-grid", metavar="VALUES", callback=parse_numbers, help="The values of tau1, such as 1,2,5,10.")
@click.option("--g-grid", metavar="VALUES", callback=parse_numbers, help="The values of g. It implies a g-prior.")
@model_options
@compute_options
@output_options
def run_command(
    table: Path, tau1_grid: list[float] | None, g_grid: list[float] | None, output: OutputOptions, **model: Any
) -> int:
    """Compute each inclusion probability over a grid of tau1 or g.

    The posterior of TABLE is exact at each value, and the rest of the prior is fixed. The default grid has seven
    values, which multiply the slab's standard deviation by 0.1 to 10.
    """
    from validation.sensitivity import compute_inclusion_path

    enumeration = {key: model.pop(key) for key in ("threads", "scheduler", "checkpoint", "max_terms")}
    problem = load_problem(table, model | ({"g": "n"} if g_grid and not model.get("g") else {}))
    with open_compute_context(**enumeration) as arguments:
        return emit_result(compute_inclusion_path(problem, tau1=tau1_grid, g=g_grid, **arguments), output)
