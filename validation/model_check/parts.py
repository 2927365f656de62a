"""The factors of the hierarchy's joint density, and the two ways in which a comparison of them ends early."""

from enum import StrEnum
from typing import Any

from slabspec.errors import InputError

type Parameters = dict[str, Any]  # gamma and beta per term, and those of sigma2, intercept and q that the model has


class HierarchyPart(StrEnum):
    """A factor of the joint density, from the top of the hierarchy down. Each equals its own name as a string."""

    Q = "prior of q"
    GAMMA = "prior of gamma"
    SIGMA2 = "prior of sigma2"
    BETA = "prior of beta"
    INTERCEPT = "prior of intercept"
    LIKELIHOOD = "likelihood"


class SupportMismatchError(Exception):
    """The model and the problem differ in the support of `part`, so their densities are not comparable."""

    def __init__(self, part: HierarchyPart, message: str) -> None:
        super().__init__(message)
        self.part = part


def build_undecidable_error(cause: str, hint: str) -> InputError:
    """The error for a model whose density of the problem's parameters cannot be computed exactly."""
    return InputError(f"Cannot decide whether the model is the problem's hierarchy: {cause}. {hint}")
