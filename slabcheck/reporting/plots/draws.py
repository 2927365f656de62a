"""Diagnostic figures of draws. Each variable is a row of one axes, which is much faster than one axes each."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from slabcheck.reporting.document import Figure, format_value
from slabcheck.reporting.plots import style
from slabcheck.reporting.plots.style import BAND, BLACK, FAILURE, GREY, PALETTE, SAMPLED, Axes
from validation.result import Record

ROW_HALF_HEIGHT, ROW_HEIGHT, WIDTH = 0.44, 0.42, 2.9
MAX_Z_SCORE = 8
ECDF_KEYS = ("difference", "lower", "upper")


def build_ecdf_figure(rows: Sequence[Record], number: int = 1) -> Figure:
    """Build the figure of each variable's ECDF difference and band, scaled to its row."""

    def draw(ax: Axes) -> None:
        from matplotlib.collections import LineCollection, PolyCollection

        bands, lines, outside = [], [], []
        for y, row in enumerate(rows):
            level = np.array([0, *row["level"], 1])
            difference, lower, upper = curves = np.pad([row[key] for key in ECDF_KEYS], [(0, 0), (1, 1)])
            limit = np.abs(curves).max()
            line, bottom, top = (np.column_stack([level, y - ROW_HALF_HEIGHT * curve / limit]) for curve in curves)
            bands.append(np.vstack([bottom, top[::-1]]))
            lines.append(line)
            outside.append(line[(difference < lower) | (difference > upper)])
            _annotate_row(ax, y, f"±{limit:.2g}")
        ax.add_collection(PolyCollection(bands, facecolors=BAND, linewidths=0))
        ax.hlines(range(len(rows)), 0, 1, color=GREY, linewidth=0.4)
        ax.add_collection(LineCollection(lines, colors=SAMPLED, linewidths=1.3))
        ax.plot(*np.vstack(outside).T, "x", color=BLACK, markersize=3, markeredgewidth=0.7)
        _configure_axes(ax, rows, "exact CDF")
        ax.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "0.25", "0.5", "0.75", "1"])

    caption = "The ECDF of the draws minus the exact CDF, with a simultaneous band."
    return Figure(f"ecdf-{number}", caption, draw, style.compute_axes_size(len(rows), ROW_HEIGHT, WIDTH))


def build_trace_figure(rows: Sequence[Record], number: int = 1) -> Figure:
    """Build the figure of each variable's concatenated chains."""

    def draw(ax: Axes) -> None:
        from matplotlib.collections import LineCollection

        chains, length = np.shape(rows[0]["chains"])
        x = np.arange(chains)[:, None] + np.linspace(0.02, 0.98, length)
        colors = [PALETTE[chain % len(PALETTE)] for chain in range(chains)]
        for y, row in enumerate(rows):
            heights = y + ROW_HALF_HEIGHT * (1 - np.array(row["chains"]) / 50)
            ax.add_collection(LineCollection(list(np.dstack([x / chains, heights])), colors=colors, linewidths=0.5))
            _annotate_row(
                ax, y, f"{format_value(row['high'], '#.3g')}\n{format_value(row['low'], '#.3g')}".replace("-", "−")
            )
        _configure_axes(ax, rows, "chain")
        labelled = np.arange(0, chains, -(-chains // 8))
        ax.set_xticks((labelled + 0.5) / chains, map(str, labelled + 1))

    caption = "The thinned chains, concatenated."
    return Figure(f"traces-{number}", caption, draw, style.compute_axes_size(len(rows), ROW_HEIGHT, WIDTH))


def build_checks_figure(rows: Sequence[Record]) -> Figure:
    """Build the figure of every check's z-score, grouped by family."""
    families = list(dict.fromkeys(row["family"] for row in rows))

    def draw(ax: Axes) -> None:
        x = np.array([_compute_z_score(row) for row in rows])
        jitter = np.arange(len(rows)) * 0.618 % 1 - 0.5
        y = np.array([families.index(row["family"]) for row in rows]) + 0.55 * jitter
        failed = np.array([row["rejected"] for row in rows])
        ax.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
        ax.plot(x[~failed], y[~failed], "o", color=GREY, markersize=3, markeredgewidth=0, alpha=0.7, label="passed")
        ax.plot(x[failed], y[failed], "x", color=FAILURE, markersize=4, label="failed")
        style.add_legend(ax)
        style.set_row_labels(ax, families)
        ax.set(xlim=(-MAX_Z_SCORE - 0.4, MAX_Z_SCORE + 0.4), xlabel="z-score of sampled minus exact")
        ax.set_xticks(np.linspace(-MAX_Z_SCORE, MAX_Z_SCORE, 5))

    caption = (
        f"The z-score equivalent to each check's p-value, clipped at ±{MAX_Z_SCORE}. For correct draws, the scores "
        "are no more dispersed than a standard normal."
    )
    if "model" in families:
        caption += " Pair, size and model test the joint distribution of γ; dependence tests the other variables."
    return Figure("checks", caption, draw, style.compute_axes_size(len(families), 0.24))


def _compute_z_score(check: Record) -> float:
    magnitude = -NormalDist().inv_cdf(max((check["p_value"] or 0) / 2, 1e-300))
    return float(np.copysign(min(magnitude, MAX_Z_SCORE), check["sampled"] - check["exact"]))


def _configure_axes(ax: Axes, rows: Sequence[Record], x_label: str) -> None:
    style.set_row_labels(ax, [row["name"] for row in rows])
    ax.spines["left"].set_visible(False)
    ax.set(xlim=(0, 1), xlabel=x_label)


def _annotate_row(ax: Axes, y: int, text: str) -> None:
    ax.text(1.02, y, text, va="center", size=7, color="#595959", transform=ax.get_yaxis_transform())
