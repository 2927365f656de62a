"""The figure of a checked sampler."""

import numpy as np

from slabcheck.reporting.document import Figure
from slabcheck.reporting.plots import style
from validation.result import Record

MIN_P_VALUE = 1e-12  # smaller p-values are drawn at the edge


def plot_evidence(record: Record) -> Figure:
    """Each step's p-value against the number of replicates."""

    def draw_evidence(ax: style.Axes) -> None:
        ax.axhline(
            record["run"]["false_alarm_rate"], color=style.GREY, linestyle="--", linewidth=0.8, label="threshold"
        )
        for step in record["steps"]:
            counts, p_values = np.array([(0, 1), *step["history"]]).T
            marker = "x" if step["name"] in record["failed"] else "o"
            label = style.format_label(step["name"])
            ax.plot(counts, p_values.clip(MIN_P_VALUE), marker=marker, markevery=[-1], label=label, clip_on=False)
        ax.set(xlabel="replicates", ylabel="adjusted p-value", yscale="log", xlim=(0, None), ylim=(MIN_P_VALUE, 3))
        style.add_legend(ax)

    caption = "The test of a step stops when its p-value falls below the family-wise error rate, marked by a cross."
    return Figure("evidence", caption, draw_evidence, (4.2, 1.6))
