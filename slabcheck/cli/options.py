"""Options shared by several commands. Slow imports are deferred until a command runs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slabspec.errors import InputError, format_list

if TYPE_CHECKING:
    from slabspec.prior import Prior
    from slabspec.problem import Problem

type Decorator = Callable[[Any], Any]
POSITIVE_INTEGER = click.IntRange(min=1)
SCHEDULER_TIMEOUT_SECONDS = 10
READ_OPTIONS = ("sep", "decimal", "header", "sheet", "encoding", "missing", "not_missing")
TABLE_OPTIONS = ("response", "formula", "drop", "weights", "group_factors", "groups", *READ_OPTIONS)
# Pairs of mutually exclusive option groups. One group on the command line overrides the other in a config file.
EXCLUSIVE_OPTIONS = (
    (("response",), ("formula",)),
    (("alpha",), ("expected_size",)),
    (("sigma2",), ("a", "b")),
    (("g",), ("tau0", "tau1")),
    (("beta_binomial",), ("size_prior",)),
    (("beta_binomial", "size_prior"), ("alpha", "expected_size", "s")),
)


def combine_options(*options: Decorator) -> Decorator:
    """Combine option decorators into one. `--help` lists the options in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _parse_term_values(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    """Parse "0.2", "0.1,0.9,0.5" or "0.2,x1=0.9". A term name may contain commas."""
    numbers, named, remaining = [], {}, ",".join(values)
    while remaining:
        item = re.match(r"\s*(?:(.+?)\s*=\s*)??([-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*(?:,|$)", remaining)
        if item is None:
            raise click.BadParameter(f"{remaining!r} is neither a number nor NAME=NUMBER.")
        if item[1] in named:
            raise click.BadParameter(f"{item[1]!r} is given twice.")
        if item[1]:
            named[item[1]] = click.FLOAT(item[2])
        else:
            numbers.append(click.FLOAT(item[2]))
        remaining = remaining[item.end() :]
    if named and len(numbers) > 1:
        raise click.BadParameter("NAME=NUMBER pairs allow only one unnamed number, the default for all other terms.")
    if named:
        return named | ({"*": numbers[0]} if numbers else {})
    return numbers[0] if len(numbers) == 1 else numbers or None


def _parse_scales(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    """Parse as `_parse_term_values` does, except that the last of several single numbers overrides the others."""
    return _parse_term_values(context, parameter, values if re.search("[,=]", "".join(values)) else values[-1:])


def parse_numbers(_context: click.Context, _parameter: click.Parameter, text: str | None) -> list[float] | None:
    """The callback of an option that takes comma-separated numbers."""
    return None if text is None else [click.FLOAT(item) for item in text.split(",")]


def _parse_groups(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    """Parse each "NAME=TERM,TERM". A comma inside parentheses or brackets belongs to its term."""
    groups: dict[str, list[str]] = {}
    for value in values:
        name, _, members = (part.strip() for part in value.partition("="))
        if not (name and members):
            raise click.BadParameter(f"{value!r} is not NAME=TERM,TERM, as in size=height,weight.")
        groups.setdefault(name, []).extend(map(str.strip, re.split(r",(?![^(\[]*[)\]])", members)))
    return groups or None


_scale_option = partial(click.option, metavar="VALUES", multiple=True, callback=_parse_scales)
_numbers_option = partial(click.option, callback=parse_numbers)
model_options = combine_options(
    click.option("--response", metavar="COLUMN", help="The response. Every other column is a term."),
    click.option("--formula", metavar="TEXT", help="Alternative to --response, such as 'log(y) ~ a * b + C(site)'."),
    click.option("--drop", metavar="COLUMN", multiple=True, help="Exclude a column. Repeatable."),
    click.option("--weights", metavar="COLUMN", help="Observation weights: a row's variance is sigma^2 / weight."),
    click.option("--group-factors/--no-group-factors", default=None, help="Select each factor or formula term whole."),
    click.option(
        "--groups",
        metavar="NAME=TERMS",
        multiple=True,
        callback=_parse_groups,
        help="Select these terms together, as in size=height,weight. Repeatable.",
    ),
    _scale_option("--tau0", help="Spike standard deviation, in units of sigma; 0 is a point mass. By term as --alpha."),
    _scale_option("--tau1", help="Slab standard deviation, in units of sigma. By term as --alpha."),
    click.option("--g", metavar="NUMBER|n", help="Alternative to the scales: Zellner's g. Then a = b = 0 by default."),
    click.option(
        "--alpha",
        metavar="VALUES",
        multiple=True,
        callback=_parse_term_values,
        help="Prior inclusion probability: 0.2 for all terms, 0.1,0.9,0.5 for each, or 0.2,age=0.9 by name.",
    ),
    click.option("--expected-size", type=float, help="Alternative to a common alpha: the prior mean model size."),
    _numbers_option("--beta-binomial", metavar="U,V", help="Alternative to alpha: one shared q ~ Beta(U, V)."),
    _numbers_option(
        "--size-prior", metavar="P0,P1,…", help="Alternative to alpha: the probability of each model size."
    ),
    click.option("--force-in", metavar="TERM", multiple=True, help="Set alpha = 1 for a term or factor. Repeatable."),
    click.option("--a", type=float, help="Shape of the inverse-gamma prior of sigma^2."),
    click.option("--b", type=float, help="Scale of the inverse-gamma prior of sigma^2. a = b = 0 is Jeffreys'."),
    click.option("--s", type=float, help="Concentration of the beta prior of q."),
    click.option("--sigma2", type=float, help="Alternative to --a and --b: the known noise variance."),
    click.option("--intercept/--no-intercept", default=None, help="Whether there is an intercept, with a flat prior."),
    click.option("--standardize/--no-standardize", default=None, help="Whether the prior is for standardised data."),
    click.option("--config", type=Path, metavar="FILE", help="TOML file of options. The command line overrides it."),
    click.option("--sep", metavar="TEXT", help="Separator: a character, tab or space.  [default: detected]"),
    click.option("--decimal", metavar="MARK", help="Decimal mark: . or ,  [default: detected]"),
    click.option("--header", type=int, metavar="LINE", help="Line of the column names.  [default: detected]"),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="The table's encoding, if not Unicode or Windows-1252."),
    click.option("--missing", metavar="TEXT", multiple=True, help="An additional missing-value token, such as -999."),
    click.option("--not-missing", metavar="TEXT", multiple=True, help="A token, such as NA, that is a factor level."),
)
_scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
compute_options = combine_options(
    click.option("--threads", type=POSITIVE_INTEGER, help="Threads for the enumeration.  [default: all cores]"),
    _scheduler_option,
    click.option("--checkpoint", type=Path, metavar="FILE", help="Save progress here, and resume from it."),
    click.option("--max-terms", type=POSITIVE_INTEGER, help="Raise the limit on the number of free terms."),
)
cluster_options = combine_options(
    click.option("--cores", type=POSITIVE_INTEGER, help="The number of processes on this machine."), _scheduler_option
)


def resolve_model_settings(model: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the model options of the config file with those of the command line, which take precedence."""
    cli_settings = {key: value for key, value in model.items() if value is not None and value != ()}
    file_settings = {}
    if "config" in cli_settings:
        from slabspec.config import read_config

        file_settings = read_config(cli_settings.pop("config"))
    for pair in EXCLUSIVE_OPTIONS:
        for group, alternative in (pair, pair[::-1]):
            if _find_conflicting_keys(cli_settings, group, alternative):
                for key in _find_conflicting_keys(file_settings, alternative, group):
                    del file_settings[key]
    settings = file_settings | cli_settings
    for group, alternative in EXCLUSIVE_OPTIONS:
        first = _find_conflicting_keys(settings, group, alternative)
        if first and (second := _find_conflicting_keys(settings, alternative, group)):
            raise InputError(f"{_format_flags(first)} conflicts with {_format_flags(second)}. Give one or the other.")
    return settings


def load_problem(table: Path | str, model: Mapping[str, Any], defaults: bool = True) -> Problem:
    """Build the problem from `table` and the model options. If `defaults` is false, the model must be stated."""
    from slabspec.prior import Prior
    from slabspec.problem import Problem

    settings = resolve_model_settings(model)
    if not defaults:
        _require_complete_model(settings)
    prior_settings = {field.name: settings.pop(field.name) for field in fields(Prior) if field.name in settings}
    problem = Problem.from_table(table, prior=Prior(**prior_settings), **settings)
    if not defaults:
        _require_values_for_all_terms(problem, settings | prior_settings)
    return problem


def load_prior(model: Mapping[str, Any], base: Prior, p: int, labels: Sequence[str] | None = None) -> Prior:
    """Build the prior of simulated terms x1 … xp with the group `labels`: `base`, overridden by the model options.

    `intercept` and `standardize` are not applied. The caller reads them from `resolve_model_settings`.
    """
    from slabspec.inclusion import collect_group_columns, resolve_prior

    settings = resolve_model_settings(model)
    if unused := [key for key in TABLE_OPTIONS if key in settings]:
        raise InputError(f"{_format_flags(unused)} can only be used with a table. Specify a table, or omit the option.")
    changes = {field.name: settings[field.name] for field in fields(base) if field.name in settings}
    if "expected_size" in settings:
        changes = {"alpha": {}, "beta_binomial": None, "size_prior": None} | changes
    terms = [f"x{j + 1}" for j in range(p)]
    term_settings = {key: settings[key] for key in ("force_in", "expected_size") if key in settings}
    return resolve_prior(
        base.with_changes(**changes), terms, collect_group_columns(terms, labels), labels, **term_settings
    )


@contextmanager
def open_compute_context(
    threads: int | None, scheduler: str | None, checkpoint: Path | None, max_terms: int | None
) -> Iterator[dict[str, Any]]:
    """Yield the keyword arguments of `exact_posterior` that correspond to `compute_options`."""
    with _connect_client(scheduler) as client:
        arguments = {"threads": threads, "client": client, "checkpoint": checkpoint, "max_terms": max_terms}
        yield {key: value for key, value in arguments.items() if value is not None}


@contextmanager
def open_cluster_context(cores: int | None, scheduler: str | None) -> Iterator[dict[str, Any]]:
    """Yield the keyword arguments that correspond to `cluster_options`: `cores`, `client`, or neither."""
    if cores and scheduler:
        raise InputError("--cores runs on this machine and --scheduler on a cluster. Give one or the other.")
    with _connect_client(scheduler) as client:
        yield {key: value for key, value in {"cores": cores, "client": client}.items() if value is not None}


@contextmanager
def _connect_client(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install slabcheck with its `cluster` extra.") from None
    try:
        client = Client(scheduler, timeout=SCHEDULER_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from None
    with client:
        yield client


def _find_conflicting_keys(settings: Mapping[str, Any], keys: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
    """Return the `keys` that are set to a value that excludes the options `others`."""

    def is_compatible(key: str, value: Any) -> bool:
        if key != "alpha":
            return key == "tau0" and value == 0
        if "expected_size" in others:
            return isinstance(value, dict) and "*" not in value
        return isinstance(value, dict | list)  # may only force terms, which `Prior` checks

    return [key for key in keys if key in settings and not is_compatible(key, settings[key])]


def _format_flags(keys: list[str]) -> str:
    return format_list(f"--{key.replace('_', '-')}" for key in keys)


def _require_complete_model(settings: Mapping[str, Any]) -> None:
    required_options = {
        "--response or --formula": ("response", "formula"),
        "--tau0 (or --g)": ("tau0", "g"),
        "--tau1 (or --g)": ("tau1", "g"),
        "--alpha (or --beta-binomial, or --size-prior)": ("alpha", "expected_size", "beta_binomial", "size_prior"),
        "--a (or a known --sigma2)": ("a", "sigma2", "g"),
        "--b (or a known --sigma2)": ("b", "sigma2", "g"),
        "--intercept or --no-intercept": ("intercept",),
    }
    if "g" not in settings or settings.get("b"):  # under a g-prior, standardising changes only the unit of b
        required_options["--standardize or --no-standardize"] = ("standardize",)
    if missing := [flag for flag, keys in required_options.items() if settings.keys().isdisjoint(keys)]:
        raise InputError(
            "Specify the model that your sampler ran, because a different default would look like a sampler error. "
            f"Missing from the command line and --config: {'; '.join(missing)}."
        )


def _require_values_for_all_terms(problem: Problem, settings: Mapping[str, Any]) -> None:
    from slabspec.inclusion import DEFAULT_KEY, expand_groups, normalize_names

    mappings = {name: settings.get(name) for name in ("tau0", "tau1", "alpha")}
    if settings.keys() & {"expected_size", "beta_binomial", "size_prior"}:
        del mappings["alpha"]
    for name, values in mappings.items():
        if isinstance(values, dict) and DEFAULT_KEY not in values:
            forced = normalize_names(settings.get("force_in", ())) if name == "alpha" else ()
            named = expand_groups(values | dict.fromkeys(forced, 1.0), problem.terms, problem.factor_columns)
            if missing := [term for term in problem.terms if term not in named]:
                raise InputError(
                    f"{name} is not given for {format_list(missing)}. Add a value for the others, as in 0.5,x1=0.9."
                )
