"""Figures of bounds over a set of priors, and of inclusion probabilities over a grid of slabs."""

from __future__ import annotations

from typing import Any

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from slabspec.support.arrays import Array
from validation.records.schema import build_stored_record
from validation.result import Record

COLORS = {"active": style.BLUE, "indeterminate": style.RED, "inactive": style.GREY}
MARKERS = {"active": "o", "indeterminate": "D", "inactive": "s"}
LINE_STYLES = {"active": "-", "indeterminate": "-", "inactive": "--"}
MAX_RANGES, MAX_CURVES = 40, 12
PARAMETER_SYMBOLS = {"tau1": "τ1", "g": "g"}
GRID_LABELS = {"active": "above ½", "indeterminate": "crosses ½", "inactive": "below ½"}
LABEL_SPACING = 0.06  # in inclusion probability


def plot_bounds(result: Any, ax: style.Axes | None = None) -> style.Axes:
    """Plot each term's range of posterior inclusion probabilities (PIPs) over the set of priors."""
    return style.plot_figure(build_ranges_figure(build_stored_record(result, kind="bounds")), ax)


def plot_sensitivity(result: Any, ax: style.Axes | None = None) -> style.Axes:
    """Plot each term's PIP over the grid of an inclusion path or, for bounds, as every α moves from low to high."""
    if (record := build_stored_record(result, brief=True))["kind"] == "sensitivity":
        return style.plot_figure(build_path_figure(record), ax)
    return style.plot_figure(build_sensitivity_figure(build_stored_record(record, kind="bounds")), ax)


def build_ranges_figure(record: Record) -> Figure:
    """Build the figure of `plot_bounds`."""
    indices, note = _select_sensitive_terms(record, MAX_RANGES)

    def draw(ax: style.Axes) -> None:
        limits, decisions = np.array(record["inclusion"])[indices], np.array(record["decision"])[indices]
        ax.axvline(0.5, color=style.GREY, linewidth=0.6, linestyle=":")
        for decision, color in COLORS.items():
            if len(rows := np.flatnonzero(decisions == decision)):
                x = np.column_stack([limits[rows], np.full(len(rows), np.nan)]).ravel()
                ax.plot(x, rows.repeat(3), color=color, marker=MARKERS[decision], markersize=4, label=decision)
        style.set_row_labels(ax, [record["terms"][j] for j in indices])
        ax.set(xlim=(-0.03, 1.03), xlabel=style.PIP_LABEL)
        style.add_legend(ax)

    caption = f"The minimum and maximum PIP. A range that contains ½ is indeterminate.{note}"
    return Figure("inclusion-bounds", caption, draw, style.compute_axes_size(len(indices)))


def build_sensitivity_figure(record: Record) -> Figure:
    """Build the figure of `plot_sensitivity`."""
    indices, note = _select_sensitive_terms(record, MAX_CURVES)
    ranges = {(low, high) for low, high in zip(record["low"], record["high"], strict=True) if low < high}
    (low, high), x_label = (
        (min(ranges), "prior inclusion probability α") if len(ranges) == 1 else ((0, 1), "fraction of the range of α")
    )

    def draw(ax: style.Axes) -> None:
        alpha = low + np.array(record["path"]["fraction"]) * (high - low)
        curves = np.array(record["path"]["inclusion"])[indices]
        _draw_curves(ax, alpha, curves, np.take(record["terms"], indices), np.take(record["decision"], indices), {})
        ax.set(xlim=(low, high), xlabel=x_label)

    caveat = "" if record["shared"] else " For correlated terms, varying each α separately can give a wider range."
    caption = f"PIPs as every α moves together from low to high.{caveat}{note}"
    return Figure("sensitivity", caption, draw, (3.4, 2.8))


def build_path_figure(record: Record) -> Figure:
    """Build the figure of the PIPs over a grid of τ1 or g."""
    indices, note = _select_sensitive_terms(record, MAX_CURVES)
    grid, symbol = np.array(record["grid"]), PARAMETER_SYMBOLS[record["parameter"]]

    def draw(ax: style.Axes) -> None:
        curves, terms = np.array(record["inclusion"])[indices], np.take(record["terms"], indices)
        _draw_curves(ax, grid, curves, terms, classify_paths(record)[indices], GRID_LABELS, marker=".")
        ax.set(xscale="log", xlabel=f"{symbol}, on a grid of {len(grid)} values")
        ax.margins(x=0.02)
        ticks = grid[:: -(-len(grid) // 7)]
        ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
        ax.set_xticks([], minor=True)

    caption = f"PIPs over a grid of {symbol}. Each point is exact, and the lines only join the points.{note}"
    return Figure("inclusion-path", caption, draw, (3.4, 2.8))


def classify_paths(record: Record) -> Array:
    """Return the key of `COLORS` for each term of an inclusion path: whether its PIP is always or never above ½."""
    is_selected = np.array(record["inclusion"]) > 0.5
    return np.select([is_selected.all(axis=1), is_selected.any(axis=1)], ["active", "indeterminate"], "inactive")


def _draw_curves(
    ax: style.Axes, x: Array, curves: Array, terms: Array, decisions: Array, labels: dict[str, str], marker: str = ""
) -> None:
    """Draw each term's PIP against `x`, with its name at the right. `labels` renames the decisions in the legend."""
    ax.axhline(0.5, color=style.GREY, linewidth=0.6, linestyle=":")
    for term, decision, curve, height in zip(terms, decisions, curves, _separate_labels(curves[:, -1]), strict=True):
        ax.plot(x, curve, color=COLORS[decision], linestyle=LINE_STYLES[decision], marker=marker)
        ax.annotate(
            style.format_label(str(term)),
            xy=(1, curve[-1]),
            xytext=(1.06, height),
            xycoords=ax.get_yaxis_transform(),
            color=COLORS[decision],
            verticalalignment="center",
            arrowprops={"arrowstyle": "-", "color": style.GREY, "linewidth": 0.4, "relpos": (0, 0.5), "shrinkB": 1},
        )
    for decision, color in COLORS.items():
        if decision in decisions:
            ax.plot([], [], color=color, linestyle=LINE_STYLES[decision], label=labels.get(decision, decision))
    ax.set(ylim=(-0.03, 1.03), ylabel=style.PIP_LABEL)
    style.add_legend(ax)


def _select_sensitive_terms(record: Record, max_count: int) -> tuple[Array, str]:
    """Return the indices of the terms with the widest PIP ranges, and a caption note if any are omitted."""
    widths = np.ptp(record["inclusion"], axis=1)
    note = f" The {max_count} most sensitive of {len(widths):,} terms are shown." if len(widths) > max_count else ""
    return np.sort(np.argsort(-widths, kind="stable")[:max_count]), note


def _separate_labels(heights: Array) -> Array:
    """Separate label positions in [0, 1] by at least `LABEL_SPACING`, preserving their order."""
    ranks = heights.argsort(kind="stable").argsort()
    offsets = LABEL_SPACING * np.arange(len(heights))
    shifted = np.maximum.accumulate(np.sort(heights) - offsets)
    return (np.minimum(shifted, 1 - offsets[-1]) + offsets)[ranks]
