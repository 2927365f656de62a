"""The definition of a suite: named scenarios, and grids of them in TOML."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path
from typing import Any

from slabspec import config
from slabspec.errors import InputError, build_unknown_name_error, validate_choice
from slabspec.inclusion import normalize_names
from slabspec.prior import Prior
from validation.simulation.scenarios import SCENARIOS, Scenario

type SuiteSource = str | Path | Mapping[str, Any] | None

STANDARD_SUITE_PATH = Path(__file__).with_name("standard.toml")
MAX_ENTRIES = 4096
JOINT_SAMPLER = "joint"
SUITE_OPTION_TYPES: dict[str, config.OptionType] = {
    **dict.fromkeys(["base", "design", "beta", "weights", "sampler"], config.STRING_TYPE),
    **dict.fromkeys(["n", "p", "groups", "draws", "max_draws", "tune", "chains"], config.INTEGER_TYPE),
    **dict.fromkeys(["rho", "signal", "target_accept"], config.NUMBER_TYPE),
    **config.MODEL_OPTION_TYPES,
    "cautionary": config.BOOLEAN_TYPE,
}
MUTUALLY_EXCLUSIVE_KEYS = (("sigma2", "a"), ("sigma2", "b"), ("draws", "max_draws"), ("beta", "signal"))


@dataclass(frozen=True)
class SuiteEntry:
    """One entry of a suite: a scenario, and how to sample it.

    Attributes:
        name: The name of its table, and for a grid the values of its axes, as in "mine/n=50".
        scenario: The data and the prior.
        sampler: The name of the sampler.
        sampling: Further arguments of `validate`.
        cautionary: Whether it uses a built-in sampler that is expected to fail.
    """

    name: str
    scenario: Scenario
    sampler: str = JOINT_SAMPLER
    sampling: Mapping[str, Any] = field(default_factory=dict)
    cautionary: bool = False

    @property
    def table_name(self) -> str:
        """The name without the values of the grid."""
        return self.name.partition("/")[0]

    @property
    def method(self) -> str:
        """The sampler with its options, as in "marginalized, draws = 1000"."""
        return ", ".join([self.sampler, *(f"{key} = {value}" for key, value in self.sampling.items())])


def load_suite(source: SuiteSource = None) -> list[SuiteEntry]:
    """The entries of a TOML file, of a mapping of the same shape, or by default of the standard suite."""
    if source is None:
        return [SuiteEntry(name, scenario) for name, scenario in SCENARIOS.items()] + load_suite(STANDARD_SUITE_PATH)
    tables = dict(source) if isinstance(source, Mapping) else config.read_toml(source)
    include = tables.pop("include", [])
    if not isinstance(include, str | list):
        raise InputError('include lists scenarios of the standard suite, as in include = ["ar1", "spikes"] or ["*"].')
    entries = select_entries(load_suite(), include) if include else []
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            raise InputError(f"{name} is outside any scenario. Move it below a table header, such as [mine].")
        try:
            entries += _expand_grid(name, table, MAX_ENTRIES - len(entries))
        except InputError as error:
            raise InputError(f"In [{name}]: {error}") from None
    if not entries:
        raise InputError("The suite has no scenarios. Add a table, such as [mine] with tau0 = [0.1, 1e-6] below it.")
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two scenarios are named {name!r}. Rename a table, or remove a repeated value.")
    return entries


def select_entries(entries: list[SuiteEntry], patterns: str | Iterable[str]) -> list[SuiteEntry]:
    """The entries whose name, or whose table's name, matches some pattern. With no pattern, all of them."""

    def matches_pattern(entry: SuiteEntry, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in (entry.name, entry.table_name))

    patterns = normalize_names(patterns)
    for pattern in patterns:
        if not any(matches_pattern(entry, pattern) for entry in entries):
            raise build_unknown_name_error("scenario", pattern, dict.fromkeys(entry.table_name for entry in entries))
    return [entry for entry in entries if not patterns or any(matches_pattern(entry, pattern) for pattern in patterns)]


def _expand_grid(name: str, table: Mapping[str, Any], max_entries: int) -> list[SuiteEntry]:
    """An entry for each combination of the values in the table's lists."""
    axes = {key: _parse_axis(key, value) for key, value in table.items()}
    if math.prod(map(len, axes.values())) > max_entries:
        raise InputError(f"A suite is limited to {MAX_ENTRIES:,} scenarios. Shorten the lists.")
    for one, other in MUTUALLY_EXCLUSIVE_KEYS:
        if one in axes and other in axes:
            raise InputError(f"{one} and {other} are mutually exclusive. Remove one.")
    entries = []
    for values in product(*axes.values()):
        settings = dict(zip(axes, values, strict=True))
        suffix = ",".join(f"{key}={value}" for key, value in settings.items() if len(axes[key]) > 1)
        entries.append(_build_entry(f"{name}/{suffix}" if suffix else name, settings))
    return entries


def _parse_axis(key: str, value: Any) -> list[Any]:
    values = value if isinstance(value, list) else [value]
    if SUITE_OPTION_TYPES.get(key) == config.NUMBERS_TYPE and not any(isinstance(item, list) for item in values):
        values = [value]  # beta_binomial = [1, 3] is one value
    if not values:
        raise InputError(f"{key} must be a value or a non-empty list of values.")
    for item in values:
        config.check_option(key, item, SUITE_OPTION_TYPES)
    return values


def _build_entry(name: str, settings: dict[str, Any]) -> SuiteEntry:
    def pop_fields(cls: type) -> dict[str, Any]:
        return {item.name: settings.pop(item.name) for item in fields(cls) if item.name in settings}

    base = settings.pop("base", "ar1")
    validate_choice("base scenario", base, SCENARIOS)
    prior = SCENARIOS[base].prior.with_changes(**pop_fields(Prior))
    scenario = replace(SCENARIOS[base], prior=prior, **pop_fields(Scenario))
    sampler, cautionary = settings.pop("sampler", JOINT_SAMPLER), settings.pop("cautionary", False)
    if sampler == JOINT_SAMPLER and "target_accept" in settings:
        raise InputError("target_accept requires a built-in sampler. Use a separate table for it.")
    return SuiteEntry(name, scenario, sampler, dict(sorted(settings.items())), cautionary and sampler != JOINT_SAMPLER)
