"""Evaluates both sides of a line at generic points, and classifies the line by their difference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from validation.appendix.lines import AppendixLine, LineClaim, SymbolTable, evaluate_expression
from validation.appendix.orthogonal import generate_coefficient_points, generate_mixture_points, generate_ratio_points
from validation.appendix.quadrature import MissingDifferentialError
from validation.appendix.regression import generate_regression_points

TOLERANCE = 1e-10  # on the relative difference. True lines differ by rounding, about 1e-13.
STATUSES = "holds", "notation", "misprint"  # from best to worst
SEED = 0  # the points need only be generic: the statuses do not depend on it
POINT_GENERATORS = {
    "coefficient": generate_coefficient_points,
    "ratio": generate_ratio_points,
    "mixture": generate_mixture_points,
    "regression": generate_regression_points,
}
type PointGroups = Sequence[Sequence[SymbolTable]]  # in groups, within which only β or β̂ changes


@dataclass(frozen=True)
class LineReading:
    """The printed or amended form of a line: its LaTeX rows and its evaluation."""

    latex: tuple[str, ...]
    comparisons: int = 0
    difference: float | None = None  # the largest; None if the reading cannot be evaluated
    obstacle: str = ""  # the reason, if `difference` is None

    @property
    def holds(self) -> bool:
        return self.difference is not None and self.difference <= TOLERANCE


@cache
def generate_points(kind: str, seed: int = SEED) -> PointGroups:
    """Generate the evaluation points of the given `kind`."""
    return POINT_GENERATORS[kind](np.random.default_rng(seed))


def classify_line(printed: LineReading, amended: LineReading | None) -> str:
    """Return "notation" if `printed` cannot be evaluated and `amended` holds; any other failure is a "misprint"."""
    if printed.holds:
        return "holds"
    return "notation" if printed.obstacle and amended and amended.holds else "misprint"


def evaluate_reading(claims: Sequence[LineClaim], line: AppendixLine, points: PointGroups) -> LineReading:
    """Evaluate a reading of `line` at all `points`."""
    latex = tuple(row for claim in claims for row in claim.render_rows())
    try:
        found = [difference for claim in claims for difference in compute_differences(claim, line, points)]
    except NameError as error:
        return LineReading(latex, obstacle=f"the symbol {error.name} is not defined")
    except MissingDifferentialError:
        return LineReading(latex, obstacle="the integral has no variable")
    return LineReading(latex, len(found), max(found))


def compute_differences(claim: LineClaim, line: AppendixLine, points: PointGroups) -> Iterator[float]:
    """Yield the relative error of `claim` at each point and in each case, from 0 (true) to 2."""
    for group in points:
        for case in group[0][line.where] if line.where else [{}]:
            sides = (
                [evaluate_expression(side, {**names, **case}) for side in (claim.left, claim.right)] for names in group
            )
            if claim.relation in "<>":
                for (left, right), names in zip(sides, group, strict=True):
                    yield float((left < right if claim.relation == "<" else left > right) != names[line.iff])
            elif claim.relation == "∝":
                first, *others = (left / right for left, right in sides)
                yield from (_compute_relative_difference(first, ratio) for ratio in others)
            else:
                yield from (_compute_relative_difference(left, right) for left, right in sides)


def _compute_relative_difference(left: Any, right: Any) -> float:
    """Relative to the largest entry of either side. Sides that are non-finite or both zero give the maximum, 2."""
    size = np.max(np.abs([left, right]))
    return float(np.max(np.abs(left - right)) / size) if 0 < size < np.inf else 2.0
