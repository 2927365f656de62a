"""Unvalidated draws, and their construction from mappings and xarray objects."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from slabspec.errors import InputError
from slabspec.support.arrays import Array

type ElementLabels = tuple[str, ...] | tuple[int, ...]  # integers may be either positions or the names of terms

DIVERGENCE_NAMES = ("diverging", "divergent", "divergent__", "is_divergent", "numerical_error")


@dataclass(frozen=True, kw_only=True)
class RawDraws:
    """Arrays under the sampler's variable names, excluding any warm-up that the source marks.

    Attributes:
        variables: The draws of each variable, normally of shape (chain, draw, ...).
        labels: The labels of a vector variable's last axis.
        diverging: Whether each transition diverged, of shape (chain, draw).
        divergence_count: Divergences that the source records only as a total.
        notes: A sentence for each transformation applied so far.
        rounding_error: The rounding half-width of each value, if the source records it.
        iterations: The iteration number of each value, if the source records it for each variable.
        has_named_axes: False if only their order identifies the chain and draw axes.
    """

    variables: Mapping[str, Array]
    labels: Mapping[str, ElementLabels] = field(default_factory=dict)
    diverging: Array | None = None
    divergence_count: int = 0
    notes: tuple[str, ...] = ()
    rounding_error: Mapping[str, Array] = field(default_factory=dict)
    iterations: Mapping[str, Array] = field(default_factory=dict)
    has_named_axes: bool = True

    def substitute_values(self, metadata: Mapping[str, Array]) -> RawDraws:
        """Return a copy whose values are `metadata`, or 0, so that it can be renamed and reordered like the draws."""
        zeros = {name: np.broadcast_to(0.0, values.shape) for name, values in self.variables.items()}
        return replace(self, variables=zeros | dict(metadata))


def pop_divergences(variables: dict[str, Array]) -> Array | None:
    """Remove the divergence flags from `variables` and return their union. A missing flag is not a divergence."""
    flags = {name: variables.pop(name) for name in list(variables) if name.strip().lower() in DIVERGENCE_NAMES}
    for name, values in flags.items():
        if values.dtype.kind not in "fiub" or values.shape != next(iter(flags.values())).shape:
            raise InputError(f"{name} must hold one divergence flag per draw: 0 or 1, or true or false.")
    return np.any([np.nan_to_num(values) != 0 for values in flags.values()], axis=0) if flags else None


def from_mapping(arrays: Mapping[Any, Any]) -> RawDraws:
    """Read a mapping of names to arrays. DataArrays keep their dimension names, and data frames their labels."""
    variables, labels, has_named_axes = {}, {}, True
    for key, values in arrays.items():
        name = str(key)
        if _has_sample_dims(values):
            values = values.transpose("chain", "draw", ...)
            if values.ndim == 3 and values.dims[2] in values.coords:
                labels[name] = _read_labels(values[values.dims[2]])
        else:
            has_named_axes = False
            if hasattr(values, "columns"):
                labels[name] = _read_labels(values.columns)
        try:
            variables[name] = np.asarray(values)
        except ValueError:
            raise InputError(f"The chains of {name!r} have unequal lengths. Truncate them to one length.") from None
    diverging = pop_divergences(variables)
    return RawDraws(variables=variables, labels=labels, diverging=diverging, has_named_axes=has_named_axes)


def from_xarray(source: Any) -> RawDraws:
    """Read a DataTree, or a Dataset that is its posterior group."""
    groups = getattr(source, "children", {})
    posterior = groups.get("posterior", source)
    if not posterior.data_vars:
        raise InputError("The draws have no posterior group. Save the result of sampling the posterior.")
    if not _has_sample_dims(posterior):
        raise InputError(f"The draws need dimensions named chain and draw, but they have {list(posterior.dims)}.")
    raw = from_mapping({name: array for name, array in posterior.data_vars.items() if _has_sample_dims(array)})
    statistics, rounding = groups.get("sample_stats", {}), groups.get("rounding_error", {})
    diverging = from_mapping({name: statistics[name] for name in DIVERGENCE_NAMES if name in statistics}).diverging
    errors = {name: rounding[name] for name in raw.variables if name in rounding}
    if mismatched := [name for name, error in errors.items() if error.sizes != posterior[name].sizes]:
        raise InputError(
            f"The groups posterior and rounding_error have different shapes for {mismatched[0]}. Apply any selection "
            "to the whole DataTree."
        )
    return replace(
        raw,
        # A compound step has one flag for each of its samplers.
        diverging=raw.diverging if diverging is None else diverging.any(axis=tuple(range(2, diverging.ndim))),
        divergence_count=int(posterior.attrs.get("divergences", 0)),
        rounding_error=from_mapping(errors).variables,
    )


def _has_sample_dims(array: Any) -> bool:
    return {"chain", "draw"} <= set(getattr(array, "dims", ()))


def _read_labels(coordinate: Any) -> ElementLabels:
    values = np.asarray(coordinate)
    if values.dtype.kind in "iu" or (values.dtype.kind == "f" and (values % 1 == 0).all()):
        return tuple(map(int, values))
    return tuple(map(str, values.astype(str)))
