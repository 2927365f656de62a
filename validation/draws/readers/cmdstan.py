"""Reads CmdStan's CSV output: a table of one chain, with the run's settings in comments."""

import io
import re
from dataclasses import replace
from math import ceil

import pandas as pd

from slabspec.errors import InputError
from validation.draws.raw import RawDraws
from validation.draws.readers.columns import from_frame

SETTINGS_LENGTH = 20_000  # the settings lie within this many characters of the start
HMC_COLUMNS = {"stepsize__", "divergent__"}


def is_cmdstan(text: str) -> bool:
    """Return whether `text` starts with the settings that CmdStan or RStan writes."""
    return _get_setting(text, "stan_version_major") != ""


def from_cmdstan(text: str, file_name: str) -> RawDraws:
    """Read the draws after any saved warm-up. The row count must match the file's settings."""
    if (method := _get_setting(text, "method") or "sample") not in ("sample", "sampling"):
        raise InputError(f"{file_name} comes from Stan's {method} method, not from MCMC. Run `method=sample`.")
    try:
        rows = io.StringIO(re.sub(r'(?m)^[ \t"]*#.*', "", text), newline=None)
        frame = pd.read_csv(rows, low_memory=False).dropna(how="all")
    except ValueError as error:
        raise InputError(f"{file_name} is not valid Stan CSV ({str(error).strip()}). Copy the file again.") from None
    thin = _get_count(text, "thin") or 1
    warmup = _get_count(text, "num_warmup") or _get_count(text, "warmup")
    sample_count = _get_count(text, "num_samples") or _get_count(text, "iter") - warmup
    # fixed_param ignores the warm-up settings. Stan also selects it, silently, for a model without parameters.
    has_warmup = _get_setting(text, "algorithm") != "fixed_param" and not HMC_COLUMNS.isdisjoint(frame.columns)
    warmup_rows = ceil(warmup / thin) if has_warmup and _get_setting(text, "save_warmup") in ("1", "true") else 0
    expected_rows = warmup_rows + ceil(sample_count / thin)
    if len(frame) != expected_rows or "Elapsed Time" not in text:
        raise InputError(
            f"{file_name} is incomplete: its settings specify {expected_rows:,} rows and an 'Elapsed Time' comment, "
            f"and it has {len(frame):,} rows. Wait for Stan to finish, or copy the file again."
        )
    if not pd.api.types.is_integer_dtype(frame.index) or not frame.index.is_unique:
        raise InputError(f"The rows of {file_name} have more fields than its header. Copy the file again.")
    notes = (f"Stan's {warmup_rows:,} saved warm-up draws per chain were discarded.",) if warmup_rows else ()
    return replace(from_frame(frame.iloc[warmup_rows:], file_name), notes=notes)


def _get_setting(text: str, key: str) -> str:
    match = re.search(rf"#\s*{key}\s*=\s*(\w+)", text[:SETTINGS_LENGTH])
    return match[1].lower() if match else ""


def _get_count(text: str, key: str) -> int:
    value = _get_setting(text, key)
    return int(value) if value.isdecimal() else 0
