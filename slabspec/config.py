"""Model options in a TOML file."""

import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from slabspec.errors import InputError, validate_choice
from slabspec.support.file_input import decode_file, read_bytes

type OptionType = tuple[str, tuple[type, ...]]  # a description for messages, and the accepted TOML types

STRING_TYPE = ("a quoted string", (str,))
INTEGER_TYPE = ("an integer", (int,))
NUMBER_TYPE = ("a number", (int, float))
BOOLEAN_TYPE = ("true or false", (bool,))
NAMES_TYPE = ("a quoted name or a list of names", (str, list))
NUMBERS_TYPE = ("a list of numbers", (list,))
TERM_VALUES_TYPE = ("a number, a list of numbers, or a table of numbers by term", (int, float, list, dict))
MODEL_OPTION_TYPES: dict[str, OptionType] = {  # shared by config files and suite files
    **dict.fromkeys(["a", "b", "s", "sigma2"], NUMBER_TYPE),
    **dict.fromkeys(["intercept", "standardize"], BOOLEAN_TYPE),
    **dict.fromkeys(["tau0", "tau1", "alpha"], TERM_VALUES_TYPE),
    "g": ('a number or "n"', (int, float, str)),
    **dict.fromkeys(["beta_binomial", "size_prior"], NUMBERS_TYPE),
}
CONFIG_OPTION_TYPES: dict[str, OptionType] = {
    **dict.fromkeys(["response", "formula", "weights", "sep", "decimal", "sheet", "encoding"], STRING_TYPE),
    **dict.fromkeys(["drop", "force_in", "missing", "not_missing"], NAMES_TYPE),
    **MODEL_OPTION_TYPES,
    "expected_size": NUMBER_TYPE,
    "group_factors": BOOLEAN_TYPE,
    "groups": ("a table of lists of terms", (dict,)),
    "header": ("a line number", (int,)),
}


def read_toml(path: str | Path) -> dict[str, Any]:
    """Parse a TOML file."""
    path = Path(path).expanduser()
    text = decode_file(read_bytes(path), path).contents
    try:
        _check_integer_range(document := tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f'{path.name} is not valid TOML: {error}. Expected lines such as response = "y".') from None
    return document


def _check_integer_range(value: object, key: str = "") -> None:
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            _check_integer_range(item, name)
    elif isinstance(value, int) and abs(value) > sys.float_info.max:
        raise ValueError(f"the integer for {key} is out of range")


def check_option(key: str, value: Any, schema: Mapping[str, OptionType]) -> None:
    """Raise InputError unless `key` is in `schema` and `value` has one of its types."""
    validate_choice("option", key, schema)
    expected, types = schema[key]
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        raise InputError(f"{key} must be {expected}, but it is {value!r}.")


def read_config(path: str | Path) -> dict[str, Any]:
    """Read and type-check a config file. Keys are the command-line options, with either - or _ between words."""
    options: dict[str, Any] = {}
    for raw_key, value in read_toml(path).items():
        if (key := raw_key.replace("-", "_")) in options:
            raise InputError(f"{Path(path).name} sets {key} twice. Keep one.")
        try:
            check_option(key, value, CONFIG_OPTION_TYPES)
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from None
        options[key] = value
    return options
