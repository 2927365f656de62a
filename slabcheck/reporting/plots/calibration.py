"""Figures of a calibration."""

from __future__ import annotations

from typing import Any

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from slabspec.errors import build_unknown_name_error
from validation.records.schema import build_stored_record
from validation.result import Record

SIDE_STYLES = {"exact": (style.EXACT, "-"), "mcmc": (style.SAMPLED, "--")}


def plot_calibration(result: Any, quantity: str = "log likelihood", ax: style.Axes | None = None) -> style.Axes:
    """Plot the rank ECDF of `quantity` minus the uniform CDF, with its simultaneous band."""
    return style.plot_figure(
        build_ranks_figure(build_stored_record(result, kind="calibration"), quantity, (3.6, 2.4)), ax
    )


def get_quantity_names(record: Record) -> list[str]:
    """Return the names of the test quantities, in order."""
    return list(dict.fromkeys(test["quantity"] for test in record["tests"]))


def build_ranks_figure(record: Record, quantity: str, size: tuple[float, float] = (2.0, 1.2)) -> Figure:
    """Build the figure of `plot_calibration`."""
    if quantity not in (names := get_quantity_names(record)):
        raise build_unknown_name_error("quantity", quantity, names)
    levels = np.array([0, *record["levels"], 1])

    def compute_difference(counts: list[int]) -> Any:
        return np.array([0, *np.divide(counts, record["run"]["replicates"]), 1]) - levels

    def draw(ax: style.Axes) -> None:
        lower, upper = map(compute_difference, record["band"])
        ax.fill_between(levels, lower, upper, color=style.BAND, linewidth=0)
        for test in (test for test in record["tests"] if test["quantity"] == quantity):
            (color, line_style), values = SIDE_STYLES[test["side"]], compute_difference(test["counts"])
            ax.plot(levels, values, color=color, linestyle=line_style, label=test["side"])
            outside = (values < lower) | (values > upper)
            ax.plot(levels[outside], values[outside], "x", color=style.FAILURE)
        ax.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="fractional rank of the true value", ylabel="ECDF − uniform")
        ax.set_title(style.format_label(quantity), pad=15)
        style.add_legend(ax)

    return Figure(f"ranks-{names.index(quantity) + 1}-{quantity}", f"The ranks of {quantity}.", draw, size)
