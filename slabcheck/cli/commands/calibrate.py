"""`slabcheck calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slabcheck.cli.options import (
    POSITIVE_INTEGER,
    cluster_options,
    load_problem,
    model_options,
    open_cluster_context,
    resolve_model_settings,
)
from slabcheck.cli.output import OutputOptions, emit_result, report_options
from slabcheck.cli.simulation import check_single_data_source, simulate_from_options, simulation_options

if TYPE_CHECKING:
    from slabspec.problem import Problem


@click.command("calibrate")
@simulation_options
@click.option(
    "--replicates", type=POSITIVE_INTEGER, default=1000, show_default=True, help="The number of simulated responses."
)
@click.option("--side", type=click.Choice(["both", "exact", "mcmc"]), default="both", help="What to calibrate.")
@click.option("--thin", type=POSITIVE_INTEGER, help="Sampler steps per ranked draw.  [default: 1; 2 for long runs]")
@cluster_options
@model_options
@report_options
def run_command(
    table: Path | None,
    scenario: str | None,
    n: int | None,
    p: int | None,
    seed: int,
    replicates: int,
    side: str,
    thin: int | None,
    cores: int | None,
    scheduler: str | None,
    output: OutputOptions,
    **model: Any,
) -> int:
    """Run simulation-based calibration of the closed form and the sampler.

    Responses are drawn from the prior, on the design of TABLE or on a simulated one. A table's defaults are those of
    validate, but with a = 2 and b = 1, since the vague prior cannot be sampled.
    """
    check_single_data_source(table, scenario, n, p)
    problem = simulate_from_options(scenario, n, p, seed, model) if table is None else _load_table_problem(table, model)

    from slabspec.support.progress import announce_compilation
    from validation.calibration.calibrate import calibrate

    with announce_compilation(), open_cluster_context(cores, scheduler) as executor_options:
        result = calibrate(problem, replicates, side=side, thin=thin, random_seed=seed, **executor_options)
    return emit_result(result, output)


def _load_table_problem(table: Path, model: dict[str, Any]) -> Problem:
    from validation.simulation.problems import DEFAULT_PRIOR

    settings = resolve_model_settings(model)
    defaults = {
        key: getattr(DEFAULT_PRIOR, key) for key in ("a", "b") if key not in settings and "sigma2" not in settings
    }
    return load_problem(table, model | defaults)
