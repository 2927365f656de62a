"""The shared style of all figures. Matplotlib is imported only when a figure is drawn."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from slabcheck.reporting.document import Figure, replace_control_characters

if TYPE_CHECKING:
    import matplotlib.axes

type Axes = matplotlib.axes.Axes  # evaluated lazily

# The Okabe-Ito palette, which is distinguishable under the common types of color blindness.
BLUE, ORANGE, GREEN, PURPLE, SKY, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
BLACK, GREY, BAND, LIGHT_BLUE = "#1b1b1b", "#767676", "#e4e4e4", "#b5d6ea"
EXACT, SAMPLED, FAILURE = BLUE, ORANGE, RED
FONT = "DejaVu Sans"  # ships with Matplotlib
PIP_LABEL = "posterior inclusion probability (PIP)"
MAX_LABEL_LENGTH = 28
ROW_HEIGHT = 0.2  # inches per labelled row

STYLE: dict[Any, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-4, 6),
    "axes.linewidth": 0.6,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "font.family": [FONT, "sans-serif"],
    "font.sans-serif": [FONT, "Helvetica", "Arial"],
    "font.size": 8.5,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # keeps text as text, drawn in the viewer's fonts
    "svg.hashsalt": "slabcheck",  # makes the output deterministic
    "text.usetex": False,
    **{f"{axis}tick.color": GREY for axis in "xy"},
    **{f"{axis}tick.labelcolor": BLACK for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
}


def format_label(name: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Escape a user-supplied name for Matplotlib, and elide its middle if it exceeds `max_length` characters."""
    half = max_length // 2
    short = name if len(name) <= max_length else f"{name[:half]}…{name[1 - half :]}"
    return replace_control_characters(short).replace("$", r"\$")


def set_row_labels(ax: Axes, names: Sequence[str], max_length: int = MAX_LABEL_LENGTH) -> None:
    """Label the rows y = 0, 1, … from the top down."""
    ax.set_yticks(range(len(names)), [format_label(name, max_length) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def compute_axes_size(count: int, row_height: float = ROW_HEIGHT, width: float = 3.3) -> tuple[float, float]:
    """Return the size in inches of axes with `count` labelled rows."""
    return width, 0.3 + row_height * count


def add_legend(ax: Axes) -> None:
    """Add a one-line legend above the axes."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0.1, handlelength=1.3, columnspacing=1.2)


def plot_figure(figure: Figure, ax: Axes | None = None) -> Axes:
    """Draw `figure` on `ax`, or on a new pyplot figure, and return the axes."""
    if ax is None:
        from matplotlib import pyplot

        # A notebook's first figure enables inline display, which exiting a style context would undo.
        width, height = figure.size
        container = pyplot.figure(figsize=(width + 1.2, height + 0.9), layout="constrained")
    with _apply_style():
        ax = container.add_subplot() if ax is None else ax
        _draw_with_fallback_fonts(figure.draw, ax)
    return ax


def render_figure(figure: Figure, formats: Sequence[str] = ("svg",)) -> dict[str, bytes]:
    """Render `figure` in each of `formats` (svg, pdf or png), cropped to its contents."""
    import matplotlib.figure
    from matplotlib.backends.backend_svg import FigureCanvasSVG

    files = {}
    with _apply_style(reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # an SVG is drawn with the viewer's fonts
        container = matplotlib.figure.Figure(figsize=figure.size, dpi=72)
        FigureCanvasSVG(container)
        if _draw_with_fallback_fonts(figure.draw, container.add_axes((0, 0, 1, 1))):
            matplotlib.rcParams["pdf.fonttype"] = 3  # not every font can be embedded as TrueType
        bounding_box = container.get_tightbbox().padded(0.05)  # much faster than a layout engine or bbox_inches="tight"
        for format in formats:
            file = io.BytesIO()
            metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
            container.savefig(file, format=format, bbox_inches=bounding_box, metadata=metadata, dpi=200)
            files[format] = file.getvalue()
    return files


@contextmanager
def _apply_style(reset: bool = False) -> Iterator[None]:
    import matplotlib.style

    with matplotlib.style.context(STYLE, after_reset=reset):
        yield


def _draw_with_fallback_fonts(draw: Callable[[Axes], object], ax: Axes) -> bool:
    """Draw, then add fallback fonts for missing glyphs. Return whether any fallback font was needed."""
    from matplotlib.text import Text

    draw(ax)
    uses_fallback = False
    for text in ax.findobj(Text):
        if fonts := {font for character in text.get_text() if (font := _find_fallback_font(character))}:
            text.set_fontfamily([*text.get_fontfamily(), *sorted(fonts)])
            uses_fallback = True
    return uses_fallback


@cache
def _find_fallback_font(character: str) -> str | None:
    """Find an installed font with a glyph for `character`, if `FONT` has none."""
    from matplotlib.font_manager import findfont, fontManager, get_font

    if character.isascii() or get_font(findfont(FONT)).get_char_index(ord(character)):
        return None
    regular = (font for font in fontManager.ttflist if font.style == "normal" and font.weight == 400)
    for font in sorted(regular, key=lambda font: ("Sans" not in font.name, font.name)):
        if "Last Resort" not in font.name and get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None
