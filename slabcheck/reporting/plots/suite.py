"""Figures of a suite."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from validation.result import Record

OUTCOME_STYLES = {"right": (style.BLUE, "o"), "undecided": (style.GREY, "s"), "wrong": (style.FAILURE, "X")}
MARKERS = "osD^vP"
MAX_PLOTTED_TERMS = 30


def build_r_hat_figure(record: Record) -> Figure:
    """Build a scatter plot of each scenario's maximum PIP error against its maximum R-hat."""
    rows = [row for row in record["scenarios"] if row["r_hat"] is not None]

    def draw(ax: style.Axes) -> None:
        limit = record["max_r_hat"] - 1
        ax.axvline(limit, color=style.GREY, linewidth=0.6, linestyle=":")
        for outcome, (color, marker) in OUTCOME_STYLES.items():
            if points := [
                (max(row["r_hat"] - 1, 0), row["inclusion_error"]) for row in rows if row["draws_are"] == outcome
            ]:
                ax.plot(*zip(*points, strict=True), marker, color=color, alpha=0.8, label=outcome, clip_on=False)
        ax.set_xscale("symlog", linthresh=1e-3, linscale=0.5)
        ax.set_xticks([0, 1e-3, limit, 0.1, 1], ["1", "1.001", f"{record['max_r_hat']:g}", "1.1", "2"])
        ax.set_xlim(0, max([3, *(row["r_hat"] for row in rows)]))
        ax.set(ylim=(-0.03, 1.03), xlabel="maximum R-hat", ylabel="maximum PIP error")
        style.add_legend(ax)

    caption = "Each run's error against its R-hat. A wrong run left of the dotted line is undetected by R-hat."
    return Figure("r-hat-and-error", caption, draw)


def build_errors_figure(rows: Sequence[Record], number: int) -> Figure:
    """Build the figure of each sampler's error in each term's PIP, on one problem."""
    terms, errors = rows[0]["problem"]["terms"], np.array([row["inclusion_errors"] for row in rows])
    indices = np.sort(np.argsort(-np.abs(errors).max(axis=0), kind="stable")[:MAX_PLOTTED_TERMS])

    def draw(ax: style.Axes) -> None:
        ax.axvline(0, color=style.GREY, linewidth=0.6)
        offsets = np.linspace(-0.22, 0.22, len(rows))
        for row, error, offset, color, marker in zip(rows, errors, offsets, cycle(style.PALETTE), cycle(MARKERS)):
            label = f"{row['method']}: {row['draws_are']}"
            ax.plot(error[indices], np.arange(len(indices)) + offset, marker, color=color, markersize=3.5, label=label)
        style.set_row_labels(ax, [terms[j] for j in indices])
        limit = 1.1 * max(np.abs(errors).max(), 0.1)
        ax.set(xlim=(-limit, limit), xlabel="sampled minus exact PIP")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.1)

    caption = "Each sampler's error per term. For a sampler without γ, a draw outside the spike counts as γ = 1."
    return Figure(f"samplers-{number}", caption, draw, style.compute_axes_size(len(indices), 0.26))
