"""The figure of the self-test."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from validation.result import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = {"agree": style.BLUE, "inconclusive": style.BAND, "disagree": style.FAILURE}


def build_verdict_figure(name: str, caption: str, rows: Sequence[Record]) -> Figure:
    """One bar for each kind of draws, divided among the three verdicts."""

    def draw(ax: Axes) -> None:
        left = np.zeros(len(rows))
        for verdict, colour in COLOURS.items():
            percentages = np.array([100 * row[verdict] / row["runs"] for row in rows])
            ax.barh(range(len(rows)), percentages, 0.7, left, color=colour, label=verdict)
            left += percentages
        style.set_row_labels(ax, [row["name"] for row in rows], max_length=50)
        ax.set(xlim=(0, 100), xlabel="fraction of runs (%)")
        style.add_legend(ax)

    return Figure(name, caption, draw, style.compute_axes_size(len(rows), width=3.0))
