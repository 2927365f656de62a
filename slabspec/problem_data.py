"""The fields of a problem, and the values derived from them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from slabspec.inclusion import TermGroups, collect_group_columns
from slabspec.prior import Prior
from slabspec.prior_parts import CoefficientPrior, ModelPrior, NoisePrior
from slabspec.support.arrays import Array, as_readonly

if TYPE_CHECKING:
    from slabspec.design.matrix import DesignMetadata


@dataclass(frozen=True, eq=False, repr=False)
class ProblemData:
    """The base of `Problem`, which documents the fields and validates them."""

    X: Array
    y: Array
    prior: Prior = field(default_factory=Prior)
    _: KW_ONLY
    intercept: bool = False
    standardize: bool = False
    terms: Sequence[str] = ()
    response: str = "y"
    source: str = "arrays"
    origin: DesignMetadata | None = None
    weights: Array | None = None
    groups: Sequence[Hashable] | None = None

    @property
    def factor_columns(self) -> TermGroups:
        """The design columns of each group, factor, basis expansion and interaction, by name."""
        labels = list(map(str, self.groups or ()))
        return {**(self.origin.groups if self.origin else {}), **collect_group_columns(self.terms, labels)}

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.X.shape[0]

    @property
    def p(self) -> int:
        """The number of terms, without the intercept."""
        return self.X.shape[1]

    @cached_property
    def alpha(self) -> Array:
        """α_j for each term."""
        return self.prior.expand_values("alpha", self.terms)

    @cached_property
    def coefficient_prior(self) -> CoefficientPrior:
        """The prior on β, given γ and σ²."""
        return self.prior.build_coefficient_prior(self.terms, self.n)

    @cached_property
    def model_prior(self) -> ModelPrior:
        """The prior on the γ of the free groups."""
        return self.prior.build_model_prior(len(self.free_groups))

    @property
    def noise_prior(self) -> NoisePrior:
        """The prior on σ²."""
        return self.prior.build_noise_prior()

    @cached_property
    def group_names(self) -> tuple[str, ...]:
        """The groups, in order of first appearance. Without `groups`, each term is its own group."""
        return tuple(dict.fromkeys(map(str, self.groups or self.terms)))

    @cached_property
    def group_indices(self) -> Array:
        """For each term, the index of its group in `group_names`."""
        indices = {name: index for index, name in enumerate(self.group_names)}
        return as_readonly([indices[str(label)] for label in self.groups or self.terms])

    @cached_property
    def free_groups(self) -> Array:
        """The indices of the groups whose γ is random."""
        return as_readonly(np.unique(self.group_indices[self.free_indices]))

    @cached_property
    def free_indices(self) -> Array:
        """The indices of the terms with 0 < α_j < 1."""
        return as_readonly(np.flatnonzero((self.alpha > 0) & (self.alpha < 1)))
