"""`slabcheck suite`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from slabcheck.cli.options import cluster_options, open_cluster_context
from slabcheck.cli.output import OutputOptions, emit_result, report_options

if TYPE_CHECKING:
    from validation.simulation.scenarios import Scenario


@click.command("suite")
@click.argument("file", type=Path, required=False)
@click.option("--only", metavar="NAME", multiple=True, help="A scenario or a grid; * is a wildcard. Repeat for more.")
@click.option("--list", "list_only", is_flag=True, help="List the scenarios, without running them.")
@click.option("--seed", type=click.IntRange(min=0), help="Seeds data and chains.  [default: --out's last, or new]")
@cluster_options
@report_options
def run_command(
    file: Path | None,
    only: tuple[str, ...],
    list_only: bool,
    seed: int | None,
    cores: int | None,
    scheduler: str | None,
    output: OutputOptions,
) -> int:
    """Validate every scenario of the standard suite, or of the TOML in FILE.

    Repeat the same --out to resume: finished scenarios are reused, and never overwritten. --force replaces
    only the index page.
    """
    if list_only:
        _print_entries(file, only, output.json)
        return 0

    from slabcheck.suite.run import run_suite
    from slabspec.support.progress import announce_compilation

    with announce_compilation(), open_cluster_context(cores, scheduler) as executor_options:
        suite = run_suite(
            file, output.directory, only=only, random_seed=seed, force=output.force, pdf=output.pdf, **executor_options
        )
    return emit_result(suite, replace(output, force=True))  # rewrites the index page with this command line


def _print_entries(file: Path | None, only: tuple[str, ...], as_json: bool) -> None:
    from validation.suite.grid import load_suite, select_entries

    entries = select_entries(load_suite(file), only)
    if as_json:
        click.echo(json.dumps([asdict(entry) for entry in entries]))
        return
    width = max(len(entry.name) for entry in entries)
    for entry in entries:
        scenario, suffix = entry.scenario, " (cautionary)" * entry.cautionary
        data = f"{scenario.design}, n = {scenario.n}, p = {scenario.p}, {_describe_prior(scenario)}"
        click.echo(f"{entry.name:{width}}  {data}; {entry.method}{suffix}")


def _describe_prior(scenario: Scenario) -> str:
    prior = scenario.prior
    settings = {"tau0": prior.tau0} if prior.g is None else {"g": prior.g}
    settings |= {name: getattr(prior, name) for name in ("beta_binomial", "size_prior")}
    settings |= {name: getattr(scenario, name) for name in ("weights", "groups")}
    return ", ".join(
        f"{name} = {value:{'g' * isinstance(value, float)}}" for name, value in settings.items() if value is not None
    )
