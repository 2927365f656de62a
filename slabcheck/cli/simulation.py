"""The options of commands that read a table, or simulate data if there is none."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slabcheck.cli.options import POSITIVE_INTEGER, combine_options, load_prior, resolve_model_settings
from slabspec.errors import InputError, build_unknown_name_error
from slabspec.support.seeds import resolve_seed

if TYPE_CHECKING:
    from slabspec.problem import Problem

simulation_options = combine_options(
    click.argument("table", type=Path, required=False),
    click.option("--scenario", metavar="NAME", help="What to simulate: ar1 (the default), independent, block…"),
    click.option("--n", type=POSITIVE_INTEGER, help="Rows to simulate.  [default: the scenario's]"),
    click.option("--p", type=POSITIVE_INTEGER, help="Terms to simulate.  [default: the scenario's]"),
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=lambda: resolve_seed(None),
        help="Seeds data and chains.  [default: random, and reported]",
    ),
)


def check_single_data_source(table: Path | None, *simulation: object) -> None:
    """Reject a table combined with simulation options."""
    if table is not None and any(simulation):
        raise InputError("--scenario, --n and --p describe simulated data. Omit them, or omit the table.")


def simulate_from_options(
    name: str | None, n: int | None, p: int | None, seed: int, model: Mapping[str, Any]
) -> Problem:
    """Simulate the problem that `simulation_options` and the model options describe."""
    from validation.simulation.problems import build_group_labels
    from validation.simulation.scenarios import SCENARIOS

    if (name := name or "ar1") not in SCENARIOS:
        raise build_unknown_name_error("scenario", name, SCENARIOS)
    scenario = SCENARIOS[name]
    n, p = n or scenario.n, p or scenario.p
    flags = {key: value for key, value in resolve_model_settings(model).items() if key in ("intercept", "standardize")}
    prior = load_prior(model, scenario.prior, p, build_group_labels(scenario.groups, p))
    return replace(scenario, n=n, p=p, prior=prior, **flags).simulate_problem(seed)
