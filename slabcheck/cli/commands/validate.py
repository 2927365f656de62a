"""`slabcheck validate`."""

from pathlib import Path
from typing import Any

import click

from slabcheck.cli.options import POSITIVE_INTEGER, compute_options, load_problem, model_options, open_compute_context
from slabcheck.cli.output import OutputOptions, emit_result, report_options
from slabcheck.cli.simulation import check_single_data_source, simulate_from_options, simulation_options

SAMPLER_OPTIONS = ("sampler", "draws", "max_draws", "tune", "chains", "cores", "target_accept")
ENUMERATION_OPTIONS = ("threads", "scheduler", "checkpoint", "max_terms")


@click.command("validate")
@simulation_options
@click.option("--sampler", default="joint", metavar="NAME", help="joint, literal, marginalized or pseudo-prior.")
@click.option("--draws", type=POSITIVE_INTEGER, help="A fixed number of draws per chain.  [default: until conclusive]")
@click.option(
    "--max-draws", type=POSITIVE_INTEGER, help="The maximum draws per chain, without --draws.  [default: 32000 or more]"
)
@click.option("--tune", type=click.IntRange(min=0), help="Warm-up per chain.  [default: 100; other samplers 1000]")
@click.option("--chains", type=POSITIVE_INTEGER, default=4, show_default=True, help="The number of chains.")
@click.option("--cores", type=POSITIVE_INTEGER, help="Parallel chains.  [default: all cores; built-in samplers: 1]")
@click.option("--target-accept", type=float, help="NUTS's target acceptance rate, for PyMC's built-in samplers.")
@model_options
@compute_options
@report_options
def run_command(
    table: Path | None,
    scenario: str | None,
    n: int | None,
    p: int | None,
    seed: int,
    output: OutputOptions,
    **parameters: Any,
) -> int:
    """Check the closed form against MCMC, on TABLE or on simulated data.

    A table's defaults are an intercept, standardised data, tau0 = 1e-6, tau1 = 5, alpha = 0.5, s = 2 and
    a = b = 0.001. Simulated data use the scenario's defaults.
    """
    sampling = {key: parameters.pop(key) for key in SAMPLER_OPTIONS}
    enumeration = {key: parameters.pop(key) for key in ENUMERATION_OPTIONS}
    check_single_data_source(table, scenario, n, p)
    problem = (
        simulate_from_options(scenario, n, p, seed, parameters) if table is None else load_problem(table, parameters)
    )

    from analytic.precompilation import precompile_kernels
    from mcmc_models.joint_step.precompilation import precompile_transitions

    if sampling["sampler"] == "joint":
        precompile_transitions()
    precompile_kernels(problem)  # both run while this process imports PyMC and compiles the model

    from slabspec.support.progress import announce_compilation
    from validation.validate import validate

    with announce_compilation(), open_compute_context(**enumeration) as options:
        result = validate(problem, random_seed=seed, **sampling, **options)
        return emit_result(result, output)
