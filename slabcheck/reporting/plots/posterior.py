"""Figures of the joint posterior. Exact values are blue, and sampled values are orange."""

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from slabcheck.reporting.plots.style import BAND, EXACT, GREY, LIGHT_BLUE, PIP_LABEL, SAMPLED, Axes
from validation.result import Record


def build_pip_figure(data: Record) -> Figure:
    """Build a bar chart of the posterior inclusion probabilities (PIPs)."""
    rows = np.arange(len(data["terms"]))

    def draw(ax: Axes) -> None:
        if "exact" in data:
            ax.hlines(rows, 0, data["exact"], color=LIGHT_BLUE, linewidth=8, label="exact")
            ax.plot(data["exact"], rows, "|", color=EXACT, markersize=8, markeredgewidth=1.3, clip_on=False)
        else:
            ax.hlines(rows, 0, data["sampled"], color=BAND, linewidth=8)
        ax.axvline(0.5, color=GREY, linewidth=0.6, linestyle=":")
        if "sampled" in data:
            sampled, half_width = np.array(data["sampled"], float), 2 * np.array(data["error"], float)
            ax.hlines(rows, sampled - half_width, sampled + half_width, color=SAMPLED, linewidth=1.3)
            _draw_points(ax, sampled, rows, "sampled ± 2 MCSE")
            style.add_legend(ax)
        style.set_row_labels(ax, data["terms"])
        ax.set(xlim=(-0.02, 1.02), xticks=[0, 0.25, 0.5, 0.75, 1], xlabel=PIP_LABEL)
        ax.xaxis.set_major_formatter("{x:g}")

    caption = "PIP: the posterior probability that each term is in the slab."
    return Figure("inclusion", caption, draw, style.compute_axes_size(len(rows)))


def build_intervals_figure(data: Record) -> Figure:
    """Build the figure of each coefficient's mean and equal-tailed credible interval."""
    rows = np.arange(len(data["terms"]))

    def draw(ax: Axes) -> None:
        ax.axvline(0, color=GREY, linewidth=0.6, linestyle=":")
        shift = 0.17 if "sampled" in data and "exact" in data else 0
        for side, color, marker, y in (("exact", EXACT, "s", rows - shift), ("sampled", SAMPLED, "o", rows + shift)):
            if side in data:
                lower, mean, upper = np.array(data[side], float)
                ax.hlines(y, lower, upper, color=color, linewidth=1.3)
                ax.plot(mean, y, marker, color=color, markersize=3.5, label=side)
        if "sampled" in data:
            style.add_legend(ax)
        style.set_row_labels(ax, data["terms"])
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel("standardized coefficient")

    caption = (
        f"Coefficients: posterior means and equal-tailed {100 * data['prob']:g}% credible intervals, in standard "
        "deviations of the response per standard deviation of the term."
    )
    return Figure("intervals", caption, draw, style.compute_axes_size(len(rows)))


def build_models_figure(data: Record) -> Figure:
    """Build the figure of the most probable models, each a column as wide as its probability."""
    edges = np.concatenate([[0], np.cumsum(data["probability"])])
    included = np.array([list(pattern) for pattern in data["patterns"]]) == "1"
    rows, is_sampled = np.arange(len(data["terms"])), data.get("side") == "sampled"
    x_label = "cumulative fraction of the draws" if is_sampled else "cumulative posterior probability"

    def draw(ax: Axes) -> None:
        from matplotlib.collections import PolyCollection

        rectangles = [
            [(edges[m], j - 0.42), (edges[m + 1], j - 0.42), (edges[m + 1], j + 0.42), (edges[m], j + 0.42)]
            for m, j in np.ndindex(included.shape)
        ]
        colors = np.where(included.ravel(), SAMPLED if is_sampled else EXACT, BAND)
        ax.add_collection(PolyCollection(rectangles, facecolors=colors, linewidths=0))
        wide = np.diff(edges) > edges[-1] / 200
        ax.vlines(edges[1:][wide], -0.5, len(rows) - 0.5, color="white", linewidth=0.6)
        style.set_row_labels(ax, data["terms"])
        ax.spines["left"].set_visible(False)
        ax.locator_params(axis="x", nbins=5)
        ax.set(xlim=(0, edges[-1] or 1), xlabel=x_label)

    caption = (
        f"Model space: the {len(included)} most {'visited' if is_sampled else 'probable'} models, with total "
        f"probability {100 * edges[-1]:.3g}%. Each is a column as wide as its probability, colored where a term is in "
        "the slab."
    )
    return Figure("models", caption, draw, style.compute_axes_size(len(rows)))


def build_model_size_figure(data: Record) -> Figure:
    """Build the figure of the posterior distribution of the number of terms in the slab."""
    side, unit = "exact" if "exact" in data else "sampled", data.get("unit", "terms")
    size = data["first"] + np.arange(len(data[side]))

    def draw(ax: Axes) -> None:
        sides = np.ravel([size - 0.4, size + 0.4, size + 0.4], order="F")
        heights = np.ravel([data[side], data[side], np.full(len(size), np.nan)], order="F")
        if side == "exact":
            ax.fill_between(sides, heights, color=LIGHT_BLUE, linewidth=0, label="exact")
            ax.plot(sides, heights, color=EXACT, solid_capstyle="butt")
        else:
            ax.fill_between(sides, heights, color=BAND, linewidth=0)
        if "sampled" in data:
            _draw_points(ax, size, data["sampled"], "sampled")
            style.add_legend(ax)
        ax.locator_params(axis="x", integer=True)
        ax.locator_params(axis="y", nbins=4)
        ax.set(xlim=(size[0] - 0.6, size[-1] + 0.6), ylim=(0, None), xlabel=f"{unit} in the slab", ylabel="probability")

    caption = f"Model size: the posterior of the number of {unit} in the slab."
    return Figure("model-size", caption, draw, (3.3, 1.8))


def build_pair_figure(data: Record, number: int = 1) -> Figure:
    """Build a scatter plot of the draws of two coefficients."""

    def draw(ax: Axes) -> None:
        if "exact" in data:
            ax.plot(
                *data["exact"], "+", color=EXACT, markersize=3.5, markeredgewidth=0.6, alpha=0.7, label="exact draws"
            )
        if "sampled" in data:
            ax.plot(*data["sampled"], "o", color=SAMPLED, markersize=2.4, markeredgewidth=0, alpha=0.8, label="sampled")
            style.add_legend(ax)
        ax.locator_params(nbins=4)
        ax.set(
            xlabel=f"β of {style.format_label(data['terms'][0])}", ylabel=f"β of {style.format_label(data['terms'][1])}"
        )

    correlation = f"{data['correlation']:.2f}".replace("-", "−")
    caption = f"The posterior correlation of {' and '.join(data['terms'])} is {correlation}."
    return Figure(f"pair-{number}", caption, draw, (2.8, 2.4))


def _draw_points(ax: Axes, x: object, y: object, name: str) -> None:
    options = {"color": SAMPLED, "markeredgecolor": "black", "markeredgewidth": 0.4, "markersize": 4}
    ax.plot(x, y, "o", label=name, clip_on=False, **options)  # type: ignore[arg-type]
