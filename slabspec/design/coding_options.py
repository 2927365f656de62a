"""The options that select the contrasts of factors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodingOptions:
    """The options of a problem that decide how its factors are coded."""

    group_factors: bool = False
    standardize: bool = True
