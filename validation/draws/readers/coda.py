"""Reads the CODA output of JAGS and BUGS: an index of variables, and a file of iterations and values per chain."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.draws.raw import RawDraws

INDEX_LINE = r"[ \t]*([^\W\d]\S*)[ \t]+(\d+)[ \t]+(\d+)[ \t]*"  # a name, and its first and last line in a chain file
CHAIN_LINE = r"[ \t]*\d+[ \t]+(-?[\d.]+([eE][-+]?\d+)?|NA|-?(?i:nan|inf))[ \t]*"


def is_index_file(text: str) -> bool:
    """Return whether `text` starts with a line of a CODA index."""
    return re.match(rf"\s*{INDEX_LINE}([\r\n]|$)", text) is not None


def is_chain_file(text: str) -> bool:
    """Return whether `text` starts with a line of a CODA chain file."""
    return re.match(rf"\s*{CHAIN_LINE}[\r\n]", text) is not None


def from_coda(texts: dict[Path, str]) -> RawDraws:
    """Read one index and its chain files, in any order. Variables may be monitored over different iterations."""
    index_paths = [path for path, text in texts.items() if is_index_file(text)]
    chain_paths = [path for path, text in texts.items() if is_chain_file(text)]
    if len(index_paths) != 1 or not chain_paths or len(chain_paths) + 1 != len(texts):
        raise InputError(
            f"CODA output needs one index file and one file per chain, but the files are "
            f"{format_list(path.name for path in texts)}. "
            "Pass them all: --draws CODAindex.txt --draws CODAchain1.txt --draws CODAchain2.txt"
        )
    line_ranges = _parse_index(texts[index_paths[0]], index_paths[0].name)
    chains = np.stack([_parse_chain(texts[path], path.name, line_ranges) for path in chain_paths])
    return RawDraws(
        variables={name: chains[:, lines, 1] for name, lines in line_ranges.items()},
        iterations={name: chains[:, lines, 0] for name, lines in line_ranges.items()},
    )


def _parse_index(text: str, file_name: str) -> dict[str, slice]:
    line_ranges, end = {}, 0
    for line in filter(str.strip, text.splitlines()):
        match = re.fullmatch(INDEX_LINE, line)
        if not match or match[1] in line_ranges or not int(match[3]) >= int(match[2]) == end + 1:
            raise InputError(f"{file_name} is corrupt or truncated at the line {line[:60]!r}. Write the output again.")
        line_ranges[match[1]], end = slice(end, int(match[3])), int(match[3])
    return line_ranges


def _parse_chain(text: str, file_name: str, line_ranges: dict[str, slice]) -> Array:
    """Return an array of shape (line, 2): the iteration and the value."""
    try:
        rows = pd.read_csv(io.StringIO(text), sep=r"\s+", header=None, dtype=float).to_numpy()
    except ValueError as error:
        raise InputError(f"{file_name} must hold an iteration and a value per line ({str(error).strip()}).") from None
    expected_rows = max(lines.stop for lines in line_ranges.values())
    if len(rows) != expected_rows:
        raise InputError(
            f"{file_name} has {len(rows):,} lines, but the index specifies {expected_rows:,}. "
            "One of them is truncated, or they come from different runs: write the output again."
        )
    for name, lines in line_ranges.items():
        if not (np.diff(rows[lines, 0]) > 0).all():
            raise InputError(
                f"The iterations of {name} in {file_name} do not increase. Use the index file of the same run."
            )
    return rows
