"""Renders a page for a terminal, with the model first, the verdict last and no figures."""

import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import TextWrapper

import rich.box
import rich.table
import rich.text
from rich.console import Console, RenderableType

from slabcheck.reporting import document
from slabcheck.reporting.document import STATUS_LEVELS, Block, Page, Status, format_value, replace_control_characters

MAX_ROWS = 100
LOG_WIDTH = 120
FLAG_MARKER = "*"
ASCII_RULE = rich.box.Box(str(rich.box.SIMPLE_HEAD).replace("─", "-"), ascii=True)
NEWLINE = rich.text.Text("\n")
STATUS_STYLES = {"success": "bold blue", "failure": "bold red", "warning": "bold yellow"}


def render_text(page: Page, terminal: Console | None = None) -> str:
    """Render `page` as unwrapped plain text, or colored and wrapped for `terminal`."""
    console = terminal or Console(file=io.StringIO(), width=LOG_WIDTH, color_system=None, force_jupyter=False)
    verdict = (f"Verdict: {page.verdict}. " if page.verdict else "", _get_status_style(page.verdict))
    summary = [
        rich.text.Text.assemble(verdict, replace_control_characters(page.reason)),
        _render_list(page.notes, console),
    ]
    parts = [
        NEWLINE.join([_build_text(page.title, "bold"), *map(_build_text, page.model)]),
        *_render_blocks([*page.summary, *page.blocks], console),
        NEWLINE.join(filter(None, summary)),
    ]
    with console.capture() as captured:
        for part in parts:
            console.print(part, crop=False, soft_wrap=terminal is None and isinstance(part, rich.text.Text))
            console.print()
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines())


def _render_blocks(content: Sequence[Block], console: Console) -> Iterator[RenderableType]:
    for block in content:
        match block:
            case document.Section(detail=False):
                parts = list(_render_blocks(block.blocks, console))
                if parts and block.title:
                    status = _build_text(f"  {block.status}".rstrip(), _get_status_style(block.status))
                    yield _build_text(block.title, "bold").append(status)
                yield from parts
            case document.Text(text):
                yield _build_text(text)
            case document.Code(text):
                yield _join_lines([f"    {line}" for line in text.splitlines()])
            case document.Items(items) if items:
                yield _render_list(items, console)
            case document.Facts(facts):
                yield _join_lines([f"{label}: {format_value(value)}" for label, value in facts.items()])
            case document.Table():
                row_count = min(block.max_rows, MAX_ROWS)
                yield _render_table(block, row_count, console)
                if len(block) > row_count:
                    remainder = f"… and {len(block) - row_count:,} more rows. See summary(), --out or --json."
                    yield _build_text(remainder, "dim")
                if any(row < row_count for row in block.flagged):
                    yield _build_text(f"{FLAG_MARKER} marks a row that the failure affects.", "dim")


def _render_table(table: document.Table, row_count: int, console: Console) -> rich.table.Table:
    """Let a table that is wider than the console overflow, so that no number is truncated or wrapped."""
    box = rich.box.SIMPLE_HEAD if console.is_terminal else ASCII_RULE
    rendered = rich.table.Table(box=box, show_edge=False, pad_edge=False, collapse_padding=True)
    if table.flagged:  # a pipe and a log file have no color
        markers = document.Column("", [FLAG_MARKER * (index in table.flagged) for index in range(len(table))])
        table = replace(table, columns=[*table.columns, markers])
    rows = table.format_rows(row_count)
    min_width = 0
    for column_index, column in enumerate(table.columns):
        words = [word for row in rows for word in row[column_index].split()] + column.label.split()
        word_width = max((_build_text(word).cell_len for word in words), default=0)
        min_width += word_width + 2
        rendered.add_column(
            _build_text(column.label), justify="right" if column.numeric else "left", min_width=word_width
        )
    for index, row in enumerate(rows):
        statuses = (isinstance(column.values[index], Status) for column in table.columns)
        cells = (
            _build_text(cell, _get_status_style(cell) if status else "")
            for cell, status in zip(row, statuses, strict=True)
        )
        rendered.add_row(*cells, style="red" if index in table.flagged else None)
    if min_width > console.width:
        rendered.width = min_width
    return rendered


def _build_text(text: str, style: str = "") -> rich.text.Text:
    """Wrap `text` in a Text, in which Rich interprets no markup."""
    return rich.text.Text(replace_control_characters(text), style)


def _join_lines(lines: Sequence[str]) -> rich.text.Text:
    return NEWLINE.join(map(_build_text, lines))


def _render_list(items: Sequence[str], console: Console) -> rich.text.Text:
    """Render a list, with hanging indents in a terminal."""
    width = console.width if console.is_terminal else sys.maxsize
    wrapper = TextWrapper(width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
    return _join_lines([line for item in items for line in wrapper.wrap(item)])


def _get_status_style(status: str) -> str:
    return STATUS_STYLES.get(STATUS_LEVELS.get(status, ""), "")
