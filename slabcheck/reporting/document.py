"""The document model of a report. Every string is plain text, which each renderer escapes for its format."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MISSING = "–"
MAX_REPORT_ROWS = 300
MIN_CONTENTS_ENTRIES = 4
STATUS_LEVELS = {
    **dict.fromkeys(["agree", "holds", "passed", "included"], "success"),
    **dict.fromkeys(["disagree", "misprint", "failed"], "failure"),
    **dict.fromkeys(["inconclusive", "notation", "borderline"], "warning"),
}


class Negligible(float):
    """A number that is displayed as 0. CSV keeps its digits."""


class UpperBound(float):
    """A bound on a number too small to compute, displayed after "<"."""


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Items:
    """A bulleted list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    """Key-value pairs."""

    facts: Mapping[str, Any]


@dataclass(frozen=True)
class Code:
    """A command, source code or a traceback."""

    text: str


@dataclass(frozen=True)
class Equation:
    """A display equation. `latex` is not escaped, so it must not contain user input."""

    latex: str
    label: str = ""


@dataclass(frozen=True)
class Link:
    """A link to a path in the run directory or to a section's `#anchor`. It can also be a table cell."""

    text: str
    target: str


@dataclass(frozen=True)
class Status:
    """A table cell that is colored by its level in `STATUS_LEVELS`."""

    text: str


@dataclass(frozen=True)
class Column:
    """Numbers, strings, booleans, `Link`, `Status` or None. `format` applies to display; CSV keeps every digit."""

    label: str
    values: Sequence[Any]
    format: str = ""

    @property
    def numeric(self) -> bool:
        """Whether it contains only numbers, and so is right-aligned."""
        return all(isinstance(value, Real | None) and not isinstance(value, bool) for value in self.values)


@dataclass(frozen=True)
class Table:
    """Saved whole as tables/`name`.csv, .md and .tex. A page shows its first `max_rows` rows.

    The rows with an index in `flagged` are highlighted as failures.
    """

    name: str
    caption: str
    columns: Sequence[Column]
    flagged: Collection[int] = ()
    max_rows: int = MAX_REPORT_ROWS

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", slugify(self.name))
        if len({len(column.values) for column in self.columns}) != 1:
            raise ValueError(f"the columns of the table {self.name} differ in length")

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def format_rows(self, max_rows: int | None = None) -> list[tuple[str, ...]]:
        """Format the first `max_rows` rows for display."""
        cells = ([format_value(value, column.format) for value in column.values[:max_rows]] for column in self.columns)
        return list(zip(*cells, strict=True))


@dataclass(frozen=True)
class Figure:
    """Saved as figures/`name`.svg. `size` is that of the axes in inches; labels and legends lie outside it."""

    name: str
    caption: str
    draw: Callable[[Axes], object]
    size: tuple[float, float] = (3.6, 2.4)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", slugify(self.name))


@dataclass(frozen=True)
class Panels:
    """Small figures under one caption, wrapped to the page width."""

    caption: str
    figures: Sequence[Figure]


@dataclass(frozen=True)
class Section:
    """Blocks under an optional heading and status. Terminals and notebooks omit a `detail` section."""

    title: str
    blocks: Sequence[Block]
    detail: bool = False
    status: str = ""

    @property
    def anchor(self) -> str:
        """The URL fragment of this section."""
        return slugify(self.title)


type Block = Text | Items | Facts | Code | Equation | Link | Table | Figure | Panels | Section


@dataclass(frozen=True)
class Page:
    """A complete report. `verdict` is empty or a key of `STATUS_LEVELS`.

    It opens with its answer: the verdict, the reason, the notes and the `summary`. The contents and `blocks` follow.
    """

    title: str
    model: Sequence[str]  # the lines of the model specification
    blocks: Sequence[Block]
    verdict: str = ""
    reason: str = ""
    notes: Sequence[str] = ()
    summary: Sequence[Block] = ()
    symbols: Mapping[str, str] = field(default_factory=dict)  # definitions, besides those of the built-in model

    @property
    def contents(self) -> list[Section]:
        """The sections that the table of contents lists. A short page has none."""
        sections = [block for block in self.blocks if isinstance(block, Section) and block.title]
        return sections if len(sections) >= MIN_CONTENTS_ENTRIES else []

    def find_blocks[T](self, kind: type[T]) -> list[T]:
        """Return every block of type `kind`, in document order."""
        return [block for block in _iterate_blocks([*self.summary, *self.blocks]) if isinstance(block, kind)]


def _iterate_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Section | Panels):
            yield from _iterate_blocks(block.blocks if isinstance(block, Section) else block.figures)


def format_value(value: Any, format: str = "") -> str:
    """Format a value. A `format` such as the default, "#.4g", shows magnitudes up to 1e7 without an exponent."""
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Negligible):
        return "0"
    if isinstance(value, UpperBound):
        return f"<{format_value(float(value), '.0e')}"
    if not isinstance(value, int | float):
        return replace_control_characters(value.text if isinstance(value, Link | Status) else str(value))
    if significant := re.fullmatch(r"#\.(\d+)g", format := format or "#.4g"):
        digits, magnitude = int(significant[1]), abs(float(f"{value:{format}}"))
        if isinstance(value, int) or magnitude == 0 or 10 ** (digits - 1) <= magnitude < 1e7:
            format = ",.0f"
        elif not 1e-3 <= magnitude < 1e7:
            format = f".{min(digits, 3) - 1}e"
    return re.sub(r"e\+?(-?)0*(?=\d)", r"e\1", f"{value + 0:{format}}")  # adding 0 turns −0.0 into 0.0


def format_footer(software: Mapping[str, str]) -> str:
    """Format the software versions as the last sentence of a report."""
    return f"Computed with {', '.join(f'{name} {version}' for name, version in software.items())}."


def replace_control_characters(text: str) -> str:
    """Replace with spaces the characters that could control a terminal or invalidate an SVG file."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def slugify(text: str) -> str:
    """Convert `text` to a portable file name or anchor."""
    return re.sub("[^a-z0-9]+", "-", text.lower())[:60].strip("-")
