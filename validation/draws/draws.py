"""Validated MCMC draws as NumPy arrays: the common form of every sampler's output."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from slabspec.errors import InputError, build_unknown_name_error, validate_choice, validate_integer
from slabspec.inclusion import normalize_names
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly
from slabspec.support.file_output import write_atomically
from validation.draws import integrity
from validation.draws.conversion import convert_variables
from validation.draws.labels import is_positional
from validation.draws.matching import INTERCEPT_INDICES, rename_variables, select_variables
from validation.draws.raw import RawDraws, from_mapping, from_xarray
from validation.draws.rounding import infer_rounding_errors

UNITS = ("data", "standardized")


@dataclass(frozen=True)
class Draws:
    """Post-warm-up draws.

    Attributes:
        variables: Finite float arrays of shape (chain, draw, ...), with the same first two sizes.
        divergences: The number of divergent transitions.
        notes: A sentence for each transformation that was applied in reading.
        labels: The element labels of vector variables.
        rounding_error: For each variable that was stored rounded, the half-width of each value's rounding interval,
            with the variable's shape and units.
    """

    variables: Mapping[str, Array]
    divergences: int = 0
    notes: tuple[str, ...] = ()
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    rounding_error: Mapping[str, Array] = field(default_factory=dict)


def as_draws(
    source: Any,
    problem: Problem | None = None,
    *,
    rename: Mapping[str, str] | None = None,
    ignore: str | Iterable[str] = (),
    intercept_at: str | None = None,
    warmup: int = 0,
    units: str = "data",
) -> Draws:
    """Read and validate the draws of any sampler.

    Args:
        source: A DataTree or Dataset; a mapping of names to (chain, draw, ...) arrays; a data frame;
            or one or more paths of NetCDF, CmdStan CSV, CODA, plain CSV or NPZ files.
        problem: If given, only its variables are kept: beta, and any of gamma, q, sigma2 and intercept.
            A variable named sigma or precision is converted to sigma2.
        rename: A mapping from the sampler's names to the model's, such as {"b": "beta", "tau": "precision"}.
        ignore: The sampler's names of variables to exclude, such as a gamma that is not an inclusion indicator.
        intercept_at: "first" or "last", if the intercept is that element of beta.
        warmup: The number of draws to discard from each chain, in addition to those the source marks as warm-up.
        units: "standardized" if the draws are in the units of the problem's standardised data.
    """
    validate_choice("value of units", units, UNITS)
    if intercept_at not in (None, *INTERCEPT_INDICES):
        raise build_unknown_name_error("value of intercept_at", intercept_at, INTERCEPT_INDICES)
    if problem is None and (units != "data" or intercept_at):
        raise InputError("units and intercept_at require the problem argument.")
    warmup = validate_integer("warmup", warmup, 0)
    ignored_names = normalize_names(ignore)

    def match_variables(raw: RawDraws) -> RawDraws:
        raw = rename_variables(raw, rename or {}, ignored_names, problem)
        return raw if problem is None else select_variables(raw, problem, intercept_at)

    stored = _read_source(source)
    raw = match_variables(stored)
    integrity.check_shapes(raw, warmup)
    if stored.iterations:
        integrity.check_same_iterations(match_variables(stored.substitute_values(stored.iterations)).variables)
    variables = {name: integrity.extract_finite_draws(name, values, warmup) for name, values in raw.variables.items()}
    integrity.check_distinct_chains(variables)
    integrity.check_not_interleaved(variables)

    errors = infer_rounding_errors(variables, continuous=() if problem is None else variables.keys() - {"gamma"})
    if stored.rounding_error:  # recorded by an earlier read, whose conversions may have hidden the grid
        recorded = match_variables(stored.substitute_values(stored.rounding_error)).variables
        errors = {name: np.maximum(error, recorded[name][:, warmup:]) for name, error in errors.items()}
    notes = list(raw.notes)
    if warmup:
        notes.append(f"The first {warmup:,} draws of each chain were discarded as warm-up.")
    if problem is not None:
        variables, errors, conversion_notes = convert_variables(variables, errors, problem, units == "standardized")
        notes += conversion_notes
    return Draws(
        variables={name: as_readonly(values) for name, values in variables.items()},
        divergences=raw.divergence_count + (0 if raw.diverging is None else int(raw.diverging[:, warmup:].sum())),
        notes=tuple(dict.fromkeys(notes)),
        labels={name: tuple(map(str, labels)) for name, labels in raw.labels.items() if not is_positional(labels)},
        rounding_error={name: as_readonly(errors[name]) for name in variables if errors[name].any()},
    )


def save_draws(draws: Draws, path: str | Path) -> None:
    """Write `draws` to a NetCDF file that ArviZ and `as_draws` can read."""
    import h5netcdf  # xarray imports Dask, which is slow, and cannot write to memory while a Dask client exists
    import h5py

    contents = io.BytesIO()  # HDF5 can crash on a full disk, so the file is made in memory and written by Python
    with h5netcdf.File(contents, "w") as file:
        posterior = file.create_group("posterior")
        posterior.attrs["divergences"] = draws.divergences
        rounding = file.create_group("rounding_error") if draws.rounding_error else None
        for name, values in draws.variables.items():
            axes = ("chain", "draw", *(f"{name}_dim_{k}" for k in range(values.ndim - 2)))
            posterior.create_variable(name, axes, data=values)
            if rounding is not None and name in draws.rounding_error:
                rounding.create_variable(name, axes, data=draws.rounding_error[name], compression="gzip")
            if name in draws.labels:
                labels = np.array(draws.labels[name], dtype=object)
                posterior.create_variable(axes[2], axes[2:3], h5py.string_dtype(), data=labels)
        for axis in ("chain", "draw"):
            posterior.create_variable(axis, (axis,), data=np.arange(posterior.dimensions[axis].size))
    with write_atomically(Path(path)) as partial:
        partial.write_bytes(contents.getbuffer())


def _read_source(source: Any) -> RawDraws:
    if isinstance(source, Draws):
        return RawDraws(
            variables=source.variables,
            labels=source.labels,
            divergence_count=source.divergences,
            notes=source.notes,
            rounding_error={name: error for name, error in source.rounding_error.items() if name in source.variables},
        )
    if hasattr(source, "data_vars"):
        return from_xarray(source)
    if isinstance(source, Mapping):
        return from_mapping(source)
    if hasattr(source, "columns"):
        from validation.draws.readers.columns import from_frame

        return from_frame(source, "the data frame")
    paths = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError(
            f"Draws cannot be read from this {type(source).__name__}. "
            "Pass ArviZ data, a dict of (chain, draw, ...) arrays such as {'beta': ...}, or the paths of files."
        )
    from validation.draws.readers.files import read_files

    return read_files([Path(path).expanduser() for path in paths])
