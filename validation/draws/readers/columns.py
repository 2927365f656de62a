"""Reads draws from a table with one row per draw and one column per scalar."""

import numpy as np
import pandas as pd

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.draws.raw import DIVERGENCE_NAMES, RawDraws, pop_divergences

CHAIN_NAMES = ("chain", ".chain", "chain__", "walker")
DRAW_NAMES = ("draw", ".iteration", "iteration", "iter", "iter__", ".draw", "draw__")
SPECIAL_VALUES = {"true": 1.0, "false": 0.0} | dict.fromkeys(["", "na", "nan", "-nan", "-nan(ind)"], np.nan)


def from_frame(frame: pd.DataFrame, source_name: str) -> RawDraws:
    """Read a data frame. Without a column or an index level that identifies chains, it is one chain."""
    frame = frame.rename(columns=str)
    if frame.empty or not frame.columns.is_unique:
        raise InputError(f"{source_name} must have at least one row of draws, and unique column names.")
    frame = _move_index_to_columns(frame, source_name)
    chain_columns, draw_columns = _find_columns(frame, CHAIN_NAMES), _find_columns(frame, DRAW_NAMES)
    key_columns = chain_columns + draw_columns
    if key_columns:  # without them, a blank row is indistinguishable from a draw of NaN
        frame = frame.dropna(how="all")
    row_indices = _group_rows_by_chain(frame, chain_columns[:1], draw_columns[:1], source_name)
    variables = {
        name: _parse_numbers(column)[row_indices]
        for name, column in frame.drop(columns=key_columns).items()
        if name in DIVERGENCE_NAMES or not name.endswith("__")
    }
    diverging = pop_divergences(variables)
    return RawDraws(variables=variables, diverging=diverging)


def check_equal_lengths(lengths: dict[str, int]) -> None:
    """Raise InputError for chains of unequal length, which indicate an interrupted run or a truncated file."""
    shortest, longest = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
    if lengths[shortest] != lengths[longest]:
        raise InputError(
            f"The chains have unequal lengths: {longest} has {lengths[longest]:,} draws, but {shortest} has "
            f"{lengths[shortest]:,}. A file may be truncated. Sample again, or truncate all chains to one length."
        )


def _find_columns(frame: pd.DataFrame, candidates: tuple[str, ...]) -> list[str]:
    columns = {column.strip().lower(): column for column in frame.columns}
    return [columns[name] for name in candidates if name in columns]


def _move_index_to_columns(frame: pd.DataFrame, source_name: str) -> pd.DataFrame:
    """Turn chain and draw index levels into columns, and reject an index that implies unidentified chains."""
    levels = [name for name in frame.index.names if str(name).strip().lower() in CHAIN_NAMES + DRAW_NAMES]
    frame = frame.assign(**{name: frame.index.get_level_values(name) for name in levels if name not in frame})
    if not _find_columns(frame, CHAIN_NAMES) and (frame.index.nlevels > 1 or frame.index.has_duplicates):
        raise InputError(
            f"The index of {source_name} has several levels or repeated values, but no level or column is named "
            "chain. Name the levels with rename_axis(['chain', 'draw']), or add a column named chain. "
            "For a single chain, call reset_index(drop=True)."
        )
    return frame.reset_index(drop=True)


def _group_rows_by_chain(frame: pd.DataFrame, chain_key: list[str], draw_key: list[str], source_name: str) -> Array:
    """Return the row index of each (chain, draw). Each key is a list of at most one column name."""
    keys = frame[chain_key + draw_key].reset_index(drop=True)
    if keys.isna().any(axis=None):
        raise InputError(
            f"In {source_name}, {format_list(keys)} must have a value in every row. Is the file truncated?"
        )
    if draw_key:
        if keys.duplicated().any():
            raise InputError(
                f"In {source_name}, two rows have the same {format_list(keys)}. "
                "Include each draw once, and identify chains in a column named chain."
            )
        keys = keys.sort_values(draw_key) if keys[draw_key[0]].dtype.kind in "fiu" else keys
    chains = [rows.index for _, rows in keys.groupby(chain_key[0])] if chain_key else [keys.index]
    check_equal_lengths({f"chain {number} of {source_name}": len(rows) for number, rows in enumerate(chains, 1)})
    return np.array(chains)


def _parse_numbers(column: pd.Series) -> Array:
    """Return floats, or objects if some cells are text. Text is an error only in a variable that is used."""
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    text_indices = np.flatnonzero(np.isnan(numbers) & column.notna().to_numpy())
    if not text_indices.size:
        return numbers
    cells = numbers.astype(object)
    cells[text_indices] = [
        SPECIAL_VALUES.get(cell.strip().lower(), cell) for cell in map(str, column.iloc[text_indices])
    ]
    return cells if any(isinstance(cell, str) for cell in cells) else cells.astype(float)
