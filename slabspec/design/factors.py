"""Categorical variables: their levels and their contrast coding."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, SumContrasts, TreatmentContrasts
from scipy.linalg import helmert

from slabspec.design.column_checks import is_numeric
from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array


@dataclass(frozen=True)
class FactorCoding:
    """The training levels of a factor, and the contrasts that map them to columns."""

    name: str
    levels: list[Any]
    contrasts: Contrasts

    @classmethod
    def from_values(cls, name: str, values: pd.Series, contrasts: Contrasts | None = None, levels: Any = None) -> Self:
        """The coding of `values`. `contrasts` and `levels` are the options of C(…)."""
        observed = find_levels(values).tolist()
        if len(observed) == 1:
            raise InputError(f"{name} is {observed[0]!r} in every row that is used. Remove it from the formula.")
        if levels is not None:
            if not (isinstance(levels, list | tuple) and all(levels.count(level) == 1 for level in observed)):
                raise InputError(f"In {name}, levels must list each of {format_list(map(repr, observed))} once.")
            observed.sort(key=levels.index)
        coding = cls(name, observed, contrasts or TreatmentContrasts())
        if coding.reference_level not in (None, *observed):
            raise InputError(
                f"In {name}, the reference level {coding.reference_level!r} is not in the data. "
                f"Choose from {format_list(map(repr, observed))}."
            )
        return coding

    @property
    def reference_level(self) -> Hashable:
        """The level that treatment coding gives no column, or None under other contrasts."""
        is_treatment = isinstance(self.contrasts, TreatmentContrasts)
        return self.contrasts.get_drop_field(self.levels, reduced_rank=False) if is_treatment else None

    def with_symmetric_contrasts(self, orthonormal: bool) -> Self:
        """Return a coding whose span is the same for any order of the levels, and if `orthonormal` also its metric."""
        if not orthonormal:
            return replace(self, contrasts=SumContrasts())
        names = [f"O.{level}" for level in self.levels[1:]]
        return replace(self, contrasts=CustomContrasts(-helmert(len(self.levels)).T, names))

    def encode_values(self, values: pd.Series, reduced_rank: bool) -> list[tuple[str, Array]]:
        """Named columns: the contrasts if `reduced_rank`, else one indicator per level."""
        indices = get_level_indices(values, self.levels)
        try:
            matrix = self.contrasts.get_coding_matrix(self.levels, reduced_rank)
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} cannot be evaluated: {error}") from None
        template = self.contrasts.get_factor_format(self.levels, reduced_rank)
        return [
            (template.format(name=self.name, field=label), np.asarray(column)[indices])
            for label, column in matrix.items()
        ]


def find_levels(values: pd.Series) -> pd.Series:
    """The distinct values: in the order of a categorical's categories, else sorted."""
    levels = pd.Series(pd.Categorical(values).remove_unused_categories().categories)
    is_integral = is_numeric(values) and values.dtype.kind == "f" and ((levels % 1 == 0) & (levels.abs() < 2**53)).all()
    return levels.astype(int) if is_integral else levels  # so that a level is named 2, not 2.0


def get_level_indices(values: pd.Series, levels: Any) -> Array:
    """The index of each value in `levels`. Raises `InputError` for a level that the training data lack."""
    indices = pd.Index(levels, dtype=object).get_indexer(values.astype(object))
    if (indices < 0).any():
        index = indices.argmin()
        raise InputError(
            f"New row {values.index[index]} has {values.name} = {values.iloc[index]}, a level that is not in the "
            f"training data. Their levels are {format_list(levels)}."
        )
    return indices
