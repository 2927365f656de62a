"""The figures of checked formulas: a derivation, full conditionals or factors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from slabspec.support.arrays import Array
from validation.result import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MIN_EXPONENT, MAX_EXPONENT = -16, 4  # errors beyond these powers of ten are drawn at the edge


def build_error_figure(
    formulas: list[Record], failures: Sequence[bool], case: str, xlabel: str, tolerance: float = 0
) -> Figure:
    """Each formula's error in each `case`, a problem or a state. A nonzero `tolerance` is drawn as a line."""

    def draw_errors(ax: Axes) -> None:
        if tolerance:
            ax.axvline(np.log10(tolerance), color=style.GREY, linestyle="--", linewidth=0.8, label="tolerance")
        _draw_error_markers(ax, formulas, np.array(failures, bool), xlabel)

    caption = f"One marker per formula and {case}. Errors beyond the axis, or not finite, are drawn at its edge."
    return Figure("errors", caption, draw_errors, style.compute_axes_size(len(formulas), row_height=0.28))


def _draw_error_markers(ax: Axes, formulas: list[Record], is_failure: Array, xlabel: str) -> None:
    """One row per formula, with a marker for each of its `errors` on a log scale."""
    rows = [np.array(formula["errors"], float) for formula in formulas]
    x = np.log10(np.nan_to_num(np.concatenate(rows), nan=np.inf).clip(10.0**MIN_EXPONENT, 10.0**MAX_EXPONENT))
    y = np.concatenate([index + np.linspace(-0.25, 0.25, len(row)) for index, row in enumerate(rows)])
    for shown, marker, colour, name in (
        (~is_failure, ".", style.EXACT, "within tolerance"),
        (is_failure, "x", style.FAILURE, "above tolerance"),
    ):
        if shown.any():
            ax.plot(x[shown], y[shown], marker, color=colour, markersize=4, label=name)
    powers = range(MIN_EXPONENT, MAX_EXPONENT + 1, 4)
    ax.set_xticks(powers, [f"1e{power}" if power else "1" for power in powers])
    ax.set(xlim=(MIN_EXPONENT - 0.7, MAX_EXPONENT + 0.7), xlabel=xlabel)
    style.set_row_labels(ax, [formula["name"] for formula in formulas])
    style.add_legend(ax)


def build_density_figure(example: Record, number: int) -> Figure:
    """The formula's density of one scalar, and the model's."""

    def draw_densities(ax: Axes) -> None:
        x, implied, claimed = (np.array(example["curves"][key], float) for key in ("x", "implied", "claimed"))
        ax.plot(x, implied, color=style.EXACT, label="implied by the model")
        ax.plot(x, claimed, "--", color=style.FAILURE, label="yours")
        ax.set(xlabel=style.format_label(example["subject"]), ylabel="relative density", ylim=(0, 1.05))
        style.add_legend(ax)

    caption = "The two densities at the failing call, each scaled to a maximum of 1."
    return Figure(f"densities-{number}", caption, draw_densities, (3.6, 1.6))
