"""The figure of the appendix audit."""

from collections.abc import Sequence

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from validation.result import Record

MIN_DIFFERENCE = 1e-17  # a difference of 0 is drawn here
STATUS_STYLES = {"holds": (style.BLUE, "o"), "notation": (style.GREEN, "s"), "misprint": (style.FAILURE, "X")}


def build_differences_figure(equations: Sequence[Record], tolerance: float) -> Figure:
    """Build the figure of the relative difference between the two sides of each equation."""
    lines = [line for line in equations if line["printed"]]
    evaluations = [line["amended" if line["status"] == "notation" else "printed"] for line in lines]
    values = [max(evaluation["difference"] or 0, MIN_DIFFERENCE) for evaluation in evaluations]

    def draw(ax: style.Axes) -> None:
        for status, (color, marker) in STATUS_STYLES.items():
            indices = [i for i, line in enumerate(lines) if line["status"] == status]
            ax.plot(indices, [values[i] for i in indices], marker, color=color, markersize=4, label=status)
        for i, line in enumerate(lines):
            if line["status"] == "misprint":
                ax.annotate(
                    style.format_label(line["id"]), (i, values[i]), (-5, 0), textcoords="offset points", ha="right"
                )
        ax.axhline(tolerance, color=style.GREY, linestyle="--", linewidth=0.8, label="tolerance")
        ticks = range(0, len(lines), 10)
        ax.set_xticks(ticks, [style.format_label(lines[i]["id"]) for i in ticks])
        ax.set(yscale="log", ylim=(MIN_DIFFERENCE / 10, 100), xlabel="equation", ylabel="relative difference")
        style.add_legend(ax)

    caption = "The largest difference between the two sides of each equation, as printed or with amended notation."
    return Figure("differences", caption, draw, (4.8, 2.2))
