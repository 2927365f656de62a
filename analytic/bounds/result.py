"""The result of `bounds`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from analytic.bounds.extremes import PATH
from slabspec.errors import InputError, validate_choice
from slabspec.prior import Prior
from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly
from slabspec.support.display import Displayable

if TYPE_CHECKING:
    import pandas as pd

QUANTITIES, SIDES = ("inclusion", "mean", "var"), ("lower", "upper")
ATTAINMENT_TOLERANCE = 1e-9
TIE_DECIMALS = 12  # a PIP that differs from ½ only by rounding error is a tie


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bounds(Displayable):
    """The range of each term's posterior summaries over a set of priors, in the user's units.

    Attributes:
        low: Each term's minimum α.
        high: Each term's maximum α.
        shared: Whether the terms that are not forced share one α.
        inclusion: p × 2: the minimum and maximum posterior inclusion probability (PIP).
        mean: p × 2, likewise.
        var: p × 2, likewise. An upper bound is an outer bound where `var_exact` is false.
        var_reached: The largest variance found for any prior in the set.
        path_inclusion: p × 41: the PIPs as every α moves together from low to high.
    """

    problem: Problem
    low: Array
    high: Array
    shared: bool
    method: str
    inclusion: Array
    mean: Array
    var: Array
    var_reached: Array
    path_inclusion: Array
    _alpha: Array

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the terms."""
        return tuple(self.problem.terms)

    @property
    def decision(self) -> tuple[str, ...]:
        """By Lemma A.1: "active" if the PIP is always above ½, "inactive" if always below, else "indeterminate"."""
        return tuple(
            "active" if lower > 0.5 else "inactive" if upper < 0.5 else "indeterminate"
            for lower, upper in self.inclusion.round(TIE_DECIMALS)
        )

    @property
    def var_exact(self) -> Array:
        """Whether each upper variance is attained. If not, the true maximum lies between `var_reached` and it."""
        return as_readonly(self.var_reached >= self.var[:, 1] * (1 - ATTAINMENT_TOLERANCE))

    def prior(self, term: str | int, quantity: str = "inclusion", side: str = "lower") -> Prior:
        """Return the prior that attains a bound or, for an outer bound, the prior that gives `var_reached`.

        Args:
            term: A name or an index.
            quantity: "inclusion", "mean" or "var".
            side: "lower" or "upper".
        """
        for kind, name, choices in (("quantity", quantity, QUANTITIES), ("side", side, SIDES)):
            validate_choice(kind, name, choices)
        alpha = self._alpha[self.problem.get_term_index(term), QUANTITIES.index(quantity), SIDES.index(side)]
        if np.isnan(alpha).any():
            raise InputError(
                "That bound is attained at an α too close to 0 or 1 for a float. Set low and high inside (0, 1)."
            )
        return replace(self.problem.prior, alpha=alpha.clip(self.low, self.high))

    def attaining(self, term: str | int, quantity: str = "inclusion", side: str = "lower") -> Problem:
        """Return the problem with that `prior`, for `validate` or `exact_posterior`."""
        return self.problem.with_prior(self.prior(term, quantity, side))

    def summary(self) -> pd.DataFrame:
        """Return the decision and the bounds, with one row per term."""
        import pandas as pd

        bounds = {f"{name}_{side}": getattr(self, name)[:, i] for name in QUANTITIES for i, side in enumerate(SIDES)}
        columns = {"decision": self.decision, **bounds, "var_exact": self.var_exact}
        return pd.DataFrame(columns, index=pd.Index(self.terms, name="term"))

    def describe(self) -> list[str]:
        """Return the lines of the model specification, followed by the set of priors."""
        ranges = {(self.low[j], self.high[j]) for j in self.problem.free_indices}
        text = "in [{:g}, {:g}]".format(*ranges.pop()) if len(ranges) == 1 else "in its own range"
        text = f"one α {text} for all terms" if self.shared else f"each term's α {text}"
        if forced := self.problem.p - len(self.problem.free_indices):
            text += f", except {forced:,} forced in or out"
        return [*self.problem.describe(), f"Set of priors, which replaces the α above: {text}."]

    def to_record(self) -> dict[str, Any]:
        """Return the data of the report. A scalar attaining α applies to every term, clipped to its range."""
        names = ("terms", "low", "high", "shared", "method", "decision", *QUANTITIES, "var_exact", "var_reached")
        return {
            "kind": "bounds",
            "model": self.problem.to_record() | {"description": self.describe()},
            **{name: getattr(self, name) for name in names},
            "attaining_alpha": dict(zip(QUANTITIES, self._alpha.swapaxes(0, 1), strict=True)),
            "path": {"fraction": PATH, "inclusion": self.path_inclusion.round(4)},
        }
