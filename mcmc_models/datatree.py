"""Draws as a DataTree with the groups that `pm.sample` returns."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
from pymc.backends.arviz import coords_and_dims_for_inferencedata, dict_to_dataset, find_constants, find_observations
from xarray import DataTree

from slabspec.support.arrays import Array


def build_datatree(
    model: pm.Model, posterior: Mapping[str, Array], sample_stats: Mapping[str, Array], **attrs: Any
) -> DataTree:
    """Label arrays shaped (chain, draw, ...) with the coordinates of `model`, and add its data."""
    coords, dims = coords_and_dims_for_inferencedata(model)
    labels: dict[str, Any] = {"coords": coords, "dims": dims, "inference_library": pm, "check_conventions": False}
    sampled = {"posterior": posterior, "sample_stats": sample_stats}
    data = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
    groups = {
        name: dict_to_dataset(values, attrs=attrs, sample_dims=["chain", "draw"], **labels)
        for name, values in sampled.items()
    }
    groups |= {name: dict_to_dataset(values, sample_dims=[], **labels) for name, values in data.items()}
    return DataTree.from_dict(groups)
