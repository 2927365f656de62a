"""Sensitivity to the slab: the exact posterior inclusion probabilities over a grid of τ1 or g."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.posterior import exact_posterior
from slabspec.errors import InputError
from slabspec.prior_parts import NormalSpikeSlab, ZellnerSlab
from slabspec.problem import Problem, validate_problem
from slabspec.support.arrays import Array, as_readonly
from validation.records.posterior import build_problem_record
from validation.result import Result

if TYPE_CHECKING:
    import pandas as pd

MAX_GRID_SIZE = 1000
DEFAULT_SCALE_FACTORS = np.array([0.1, 0.2, 0.5, 1, 2, 5, 10])  # of the slab's standard deviation


@dataclass(frozen=True, eq=False, repr=False)
class InclusionPath(Result):
    """Exact results at each point of a grid. Nothing is claimed between its points or beyond its ends.

    Attributes:
        problem: The data and the rest of the prior.
        parameter: "tau1" or "g".
        grid: The m values of that parameter, in ascending order.
        inclusion: p × m: the posterior inclusion probability (PIP) of each term at each value.
        log_evidence: log p(y) at each value. Under Jeffreys' prior, only its differences have a meaning.
    """

    problem: Problem
    parameter: str
    grid: Array
    inclusion: Array
    log_evidence: Array

    def summary(self) -> pd.DataFrame:
        """The PIPs, with one row per term and one column per value of the grid."""
        import pandas as pd

        index, columns = pd.Index(self.problem.terms, name="term"), pd.Index(self.grid, name=self.parameter)
        return pd.DataFrame(self.inclusion, index, columns)

    def to_record(self) -> dict[str, Any]:
        """Return the data of the report."""
        values = {key: getattr(self, key) for key in ("parameter", "grid", "inclusion", "log_evidence")}
        return {"kind": "sensitivity"} | build_problem_record(self.problem) | values


def compute_inclusion_path(
    problem: Problem, *, tau1: ArrayLike | None = None, g: ArrayLike | None = None, **computing: Any
) -> InclusionPath:
    """Compute each term's exact posterior inclusion probability at each value of a grid of τ1 or g.

    The default grid has seven values, which multiply the standard deviation of the problem's slab by 0.1 to 10.

    Args:
        problem: The data and the rest of the prior.
        tau1: The grid, if the prior has τ1. Each value replaces τ1 for all terms.
        g: The grid, if the prior is a g-prior.
        computing: `threads`, `client`, `max_terms` and `progressbar`, as in `exact_posterior`.
    """
    validate_problem(problem)
    if "checkpoint" in computing:
        raise InputError("A checkpoint belongs to one prior, so it cannot be used with a grid. Omit checkpoint.")
    parameter, default_grid = _get_default_grid(problem)
    grids = {name: values for name, values in {"tau1": tau1, "g": g}.items() if values is not None}
    if others := grids.keys() - {parameter}:
        raise InputError(f"This prior's slab has {parameter}, not {others.pop()}. Give a grid of {parameter} only.")
    grid = _validate_grid(parameter, grids.get(parameter, default_grid))
    priors = [
        replace(problem.prior, **{parameter: value}) for value in grid.tolist()
    ]  # validated before any enumeration
    posteriors = (exact_posterior(problem.with_prior(prior), **computing) for prior in priors)
    inclusion, log_evidence = zip(*((exact.inclusion, exact.log_evidence) for exact in posteriors), strict=True)
    return InclusionPath(problem, parameter, grid, as_readonly(np.transpose(inclusion)), as_readonly(log_evidence))


def _get_default_grid(problem: Problem) -> tuple[str, Array]:
    """Return the name of the slab's parameter, and its default grid."""
    match problem.coefficient_prior:
        case ZellnerSlab(g):
            return "g", g * DEFAULT_SCALE_FACTORS**2
        case NormalSpikeSlab(tau0, tau1):
            if np.ptp(tau1):
                raise InputError("tau1 differs by term, but a grid sets one tau1 for all terms. Give a scalar tau1.")
            grid = tau1[0] * DEFAULT_SCALE_FACTORS
            return "tau1", grid[grid > tau0.max()]


def _validate_grid(parameter: str, values: ArrayLike) -> Array:
    try:
        grid = np.unique(np.asarray(values, dtype=float))
    except TypeError, ValueError:
        raise InputError(f"The grid of {parameter} must be a list of numbers, but it is {values!r}.") from None
    if not 2 <= grid.size <= MAX_GRID_SIZE:
        raise InputError(
            f"The grid of {parameter} must have 2 to {MAX_GRID_SIZE:,} distinct values, but it has {grid.size:,}."
        )
    return as_readonly(grid)
