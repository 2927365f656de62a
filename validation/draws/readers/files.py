"""Reads files of draws: detects each format from the contents, and concatenates the chains of all files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from slabspec.support.file_input import DecodedFile, FileBytes, decode_file, read_bytes
from slabspec.tables.reader import ReadOptions, read_table, read_text_table
from validation.draws.labels import is_positional
from validation.draws.raw import RawDraws, from_mapping, from_xarray
from validation.draws.readers import cmdstan, coda
from validation.draws.readers.columns import check_equal_lengths, from_frame


def read_files(paths: list[Path]) -> RawDraws:
    """Return the chains of all `paths`."""
    runs, coda_texts, resolved_paths = {}, {}, set()
    for path in paths:
        if path.resolve() in resolved_paths:
            raise InputError(f"{path.name} is given twice, which would count its draws twice. Pass each file once.")
        resolved_paths.add(path.resolve())
        contents = read_bytes(path)
        signature = contents[:8]
        if signature.startswith(b"\x89HDF"):
            runs[path] = _read_netcdf(contents, path.name)
        elif signature.startswith(b"PAR1"):
            runs[path] = _read_parquet(contents, path.name)
        elif path.suffix.lower() == ".xlsx":
            runs[path] = from_frame(read_table(path, ReadOptions())[0], path.name)
        elif signature.startswith(b"PK\x03\x04"):
            runs[path] = _read_npz(contents, path.name)
        elif signature.startswith((b"\x93NUMPY", b"CDF\x01", b"CDF\x02", b"\x80")):
            raise InputError(
                f"{path.name} is NPY, NetCDF 3 or a pickle. Save it with numpy.savez or ArviZ's to_netcdf."
            )
        elif coda.is_index_file((text := decode_file(contents, path)).contents) or coda.is_chain_file(text.contents):
            coda_texts[path] = text.contents
        elif cmdstan.is_cmdstan(text.contents):
            runs[path] = cmdstan.from_cmdstan(text.contents, path.name)
        else:
            runs[path] = _read_csv(text, path.name)
    if coda_texts:
        runs[next(iter(coda_texts))] = coda.from_coda(coda_texts)
    return _concatenate_runs(runs)


def _read_netcdf(contents: FileBytes, file_name: str) -> RawDraws:
    import xarray as xr

    try:
        with xr.open_datatree(io.BytesIO(contents), engine="h5netcdf", decode_times=False) as tree:
            return from_xarray(tree)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{file_name} is truncated or corrupt ({error}). Save or copy it again.") from None


def _read_npz(contents: FileBytes, file_name: str) -> RawDraws:
    try:
        with np.load(io.BytesIO(contents), allow_pickle=False) as archive:
            arrays = dict(archive)
    except Exception as error:  # zipfile, zlib and NumPy each raise their own types
        raise InputError(
            f"{file_name} is truncated, or is not an NPZ file of numeric arrays with chains of equal length ({error}). "
            "Save it again: numpy.savez(path, beta=...)."
        ) from None
    return from_mapping(arrays)


def _read_parquet(contents: FileBytes, file_name: str) -> RawDraws:
    """Read with pandas, which restores a (chain, draw) index."""
    try:
        frame = pd.read_parquet(io.BytesIO(contents))
    except (OSError, ValueError) as error:
        raise InputError(f"{file_name} is truncated or corrupt ({error}). Save or copy it again.") from None
    return from_frame(frame, file_name)


def _read_csv(text: DecodedFile, file_name: str) -> RawDraws:
    try:
        frame = read_text_table(text, ReadOptions())[0]
    except InputError as error:
        hint = (
            " Those options apply only to the data table: for draws, correct the file." if " --" in str(error) else ""
        )
        raise InputError(f"{error}{hint}") from None
    return from_frame(frame, file_name)


def _concatenate_runs(runs: dict[Path, RawDraws]) -> RawDraws:
    (first_path, first), *others = runs.items()
    if not others:
        return first
    shapes = {path: _get_sample_shape(run, path) for path, run in runs.items()}
    check_equal_lengths({str(path): shape[1] for path, shape in shapes.items()})
    for path, run in others:
        if differing := sorted(_describe_variables(first).items() ^ _describe_variables(run).items(), key=str):
            raise InputError(
                f"{first_path} and {path} differ in {format_list(dict(differing))}. Pass only files from one model."
            )
        unlabelled = [name for name, values in run.variables.items() if values.ndim > 2 and not _has_names(run, name)]
        if unlabelled and run.labels != first.labels:
            raise InputError(
                f"{first_path} and {path} have their labels in different orders, so the order of the unlabelled "
                f"{format_list(unlabelled)} is ambiguous. Label every vector, or use one order."
            )
    diverging = [np.zeros(shapes[path]) if run.diverging is None else run.diverging for path, run in runs.items()]
    all_runs = list(runs.values())
    errors = [run.substitute_values(run.rounding_error) for run in all_runs]
    iterations = [run.substitute_values(run.iterations) for run in all_runs]
    return RawDraws(
        variables=_concatenate_variables(all_runs),
        labels=first.labels,
        diverging=np.concatenate(diverging),
        divergence_count=sum(run.divergence_count for run in all_runs),
        notes=tuple(note for run in all_runs for note in run.notes),
        rounding_error=_concatenate_variables(errors) if any(run.rounding_error for run in all_runs) else {},
        iterations=_concatenate_variables(iterations) if any(run.iterations for run in all_runs) else {},
        has_named_axes=all(run.has_named_axes or shapes[path][0] == 1 for path, run in runs.items()),
    )


def _get_sample_shape(run: RawDraws, path: Path) -> tuple[int, ...]:
    """Return the (chain, draw) shape that all arrays of `run` share."""
    shapes = {values.shape[:2] for values in run.variables.values()}
    if run.diverging is not None:
        shapes.add(run.diverging.shape)
    if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
        raise InputError(f"To be joined with other files, every array in {path} must have the same (chain, draw).")
    return shape


def _describe_variables(run: RawDraws) -> dict[str, object]:
    return {name: (values.shape[2:], frozenset(run.labels.get(name, ()))) for name, values in run.variables.items()}


def _has_names(run: RawDraws, name: str) -> bool:
    return name in run.labels and not is_positional(run.labels[name])


def _concatenate_variables(runs: list[RawDraws]) -> dict[str, Array]:
    """Concatenate along the chain axis, with labelled elements in the order of the first run."""

    def align_elements(run: RawDraws, name: str) -> Array:
        if run.labels.get(name) == runs[0].labels.get(name):
            return run.variables[name]
        indices = {label: index for index, label in enumerate(run.labels[name])}
        return run.variables[name][..., [indices[label] for label in runs[0].labels[name]]]

    return {name: np.concatenate([align_elements(run, name) for run in runs]) for name in runs[0].variables}
