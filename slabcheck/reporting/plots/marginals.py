"""One variable's exact density over its draws, with an atom marked, or a narrow spike magnified beside the slab."""

from typing import TYPE_CHECKING

import numpy as np

from slabcheck.reporting.document import Figure, format_value
from slabcheck.reporting.plots.style import BLACK, EXACT, GREY, LIGHT_BLUE, SAMPLED, Axes, format_label
from validation.result import Record

if TYPE_CHECKING:
    from matplotlib.transforms import Bbox, Transform

SLAB_WIDTH, SPIKE_WIDTH = 0.6, 0.33  # as fractions of the axes
FONT_SIZE, SPIKE_BACKGROUND = 7.5, "#efefef"


def build_marginal_figure(data: Record, number: int = 1) -> Figure:
    """Build the figure of one entry of a record's `marginals`."""
    is_exact = len(data["pdf"]) > 0

    def draw(ax: Axes) -> None:
        box = _get_bounding_box(data)
        ax.set(xlim=box.intervalx, ylim=box.intervaly, yticks=[])
        ax.spines["left"].set_visible(False)
        ax.tick_params(axis="x", labelsize=FONT_SIZE)
        ax.locator_params(axis="x", nbins=4)
        ax.set_title(format_label(data["name"]), fontweight="bold", pad=14)
        _draw_density(ax, data, ax.transData)
        if spike := data.get("spike"):
            _draw_magnified_spike(ax, spike, *box.intervalx)
            _annotate_panel(ax, "right", f"near 0: {_describe_mass(spike, is_exact)}")
        if atom := data.get("atom"):
            _draw_arrow_at_zero(ax)
            _annotate_panel(ax, "right", f"at 0: {_describe_mass(atom, is_exact)}")
            if not np.any([*data["pdf"], *data.get("heights", ())]):
                ax.set_xticks([0])
        if "inclusion" in data:
            _annotate_panel(ax, "left", f"{'PIP' if is_exact else 'sampled PIP'} {data['inclusion']:.1%}")

    return Figure(f"marginal-{number}-{data['name']}", f"The marginal posterior of {data['name']}.", draw, (2.75, 1.1))


def _get_bounding_box(panel: Record) -> Bbox:
    """Return the bounding box of a density and its histogram."""
    from matplotlib.transforms import Bbox

    top = np.nanmax(np.array([*panel["pdf"], *panel.get("heights", ())], float))
    return Bbox.from_extents(panel["x"][0], 0, panel["x"][-1], 1.06 * top or 1)


def _draw_density(ax: Axes, panel: Record, transform: Transform) -> None:
    """Draw the density over the histogram or, if there are no draws, over its filled area."""
    x, pdf = np.array(panel["x"], float), np.array(panel["pdf"], float)
    if "edges" in panel:
        outline = np.repeat(panel["edges"], 2), np.pad(np.repeat(panel["heights"], 2), 1)
        ax.fill(*outline, color=SAMPLED, alpha=0.6, linewidth=0, transform=transform)
    else:
        ax.fill(np.pad(x, 1, "edge"), np.pad(pdf, 1), color=LIGHT_BLUE, linewidth=0, transform=transform)
    if pdf.size:
        ax.plot(x, pdf, color=EXACT, transform=transform)


def _describe_mass(spike: Record, is_exact: bool) -> str:
    return f"{spike['mass']:.1%}" + (f" (draws {spike['share']:.1%})" if is_exact and "share" in spike else "")


def _draw_arrow_at_zero(ax: Axes) -> None:
    ax.plot([0, 0], [0, 0.93], "-^", markevery=[1], color=EXACT, linewidth=0.8, transform=ax.get_xaxis_transform())


def _draw_magnified_spike(ax: Axes, spike: Record, low: float, high: float) -> None:
    """Compress the slab to the left, mark the spike's position in it, and magnify the spike on the right.

    The spike has its own transform, which is much faster than a second axes.
    """
    from matplotlib.ticker import MaxNLocator
    from matplotlib.transforms import Bbox, BboxTransform

    box, start, span = _get_bounding_box(spike), 1 - SPIKE_WIDTH, (high - low) / SLAB_WIDTH
    ticks = [tick for tick in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(low, high) if low <= tick <= high]
    labels = [*map(_format_tick, ticks), f"0 ± {_format_tick(float(f'{box.x1:.2g}'))}"]
    ax.set_xticks([*ticks, low + span * (1 - SPIKE_WIDTH / 2)], labels)
    ax.set_xlim(low, low + span)
    ax.spines["bottom"].set_bounds(low, high)
    _draw_arrow_at_zero(ax)
    ax.fill([start, start, 1, 1], [0, 1, 1, 0], color=SPIKE_BACKGROUND, linewidth=0, transform=ax.transAxes)
    ax.plot([start, 1], [0, 0], color=GREY, linewidth=0.6, transform=ax.transAxes, clip_on=False, zorder=3)
    _draw_density(ax, spike, BboxTransform(box, Bbox.from_extents(start, 0, 1, 1)) + ax.transAxes)


def _annotate_panel(ax: Axes, side: str, text: str) -> None:
    ax.text(side == "right", 1.04, text, ha=side, color=BLACK, size=FONT_SIZE, transform=ax.transAxes)


def _format_tick(value: float) -> str:
    fixed_point = value == 0 or 0.001 <= abs(value) < 1e4
    return format_value(float(value), "g" if fixed_point else ".1e").replace(".0e", "e").replace("-", "−")
