"""`slabcheck selftest`."""

import click

from slabcheck.cli.options import cluster_options, open_cluster_context
from slabcheck.cli.output import OutputOptions, emit_result, report_options


@click.command("selftest", context_settings={"show_default": True})
@click.option("--runs", default=200, help="Runs on correct draws, independent and autocorrelated.")
@click.option("--repeats", default=10, help="Runs for each error injected into draws.")
@click.option("--sampler-runs", default=14, help="Runs of the joint sampler.")
@click.option("--seed", default=0, help="Seeds every data set and chain.")
@cluster_options
@report_options
def run_command(
    runs: int,
    repeats: int,
    sampler_runs: int,
    seed: int,
    cores: int | None,
    scheduler: str | None,
    output: OutputOptions,
) -> int:
    """Measure the verdict's false-positive rate and power."""
    from validation.selftest.run import selftest

    with open_cluster_context(cores, scheduler) as options:
        return emit_result(
            selftest(runs, repeats=repeats, sampler_runs=sampler_runs, random_seed=seed, **options), output
        )
