"""`slabcheck check-draws`."""

from pathlib import Path
from typing import Any

import click

from slabcheck.cli.draw_options import draw_options, load_draws
from slabcheck.cli.options import compute_options, load_problem, model_options, open_compute_context
from slabcheck.cli.output import OutputOptions, emit_result, report_options


@click.command("check-draws")
@click.argument("table", type=Path)
@draw_options
@model_options
@compute_options
@report_options
def run_command(
    table: Path,
    paths: tuple[Path, ...],
    extra_paths: tuple[Path, ...],
    rename: dict[str, str],
    ignore: tuple[str, ...],
    intercept_at: str | None,
    warmup: int,
    units: str | None,
    threads: int | None,
    scheduler: str | None,
    checkpoint: Path | None,
    max_terms: int | None,
    output: OutputOptions,
    **model: Any,
) -> int:
    """Check another sampler's draws against the exact posterior.

    Specify the full model that your sampler used. Only --s has a default, since a default that differed from your model
    would look like an error in your sampler.

    The model is y ~ N(intercept + X beta, sigma^2).
    The standard deviation of beta_j is sigma * tau1 with probability alpha, and otherwise sigma * tau0. The precision
    1 / sigma^2 has a gamma distribution with shape a and rate b.
    """
    problem = load_problem(table, model, defaults=False)
    draws = load_draws(
        problem, paths + extra_paths, units, rename=rename, ignore=ignore, intercept_at=intercept_at, warmup=warmup
    )

    from slabspec.support.progress import announce_compilation
    from validation.comparison.compare import compare, enumerate_if_feasible

    with announce_compilation(), open_compute_context(threads, scheduler, checkpoint, max_terms) as options:
        return emit_result(compare(enumerate_if_feasible(problem, **options), draws), output)
