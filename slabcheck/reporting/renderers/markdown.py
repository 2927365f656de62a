"""Renders a page or a table as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from slabcheck.reporting import document
from slabcheck.reporting.document import (
    Block,
    Link,
    Page,
    Table,
    format_footer,
    format_value,
    replace_control_characters,
)


def render_markdown(page: Page, software: Mapping[str, str]) -> str:
    """Render a complete page, which links to the files in figures/."""
    verdict = f"**{_escape(page.verdict.capitalize())}.** " if page.verdict else ""
    model = [document.Section("Model specification", [document.Items(page.model)])] if page.model else []
    parts = [
        *_render_blocks([document.Items(page.notes), *page.summary], level=2),
        _render_contents(page),
        *_render_blocks([*model, *page.blocks, document.Text(format_footer(software))], level=2),
    ]
    return "\n\n".join(filter(None, [f"# {_escape(page.title)}", verdict + _escape(page.reason), *parts])) + "\n"


def render_markdown_table(table: Table, max_rows: int | None = None) -> str:
    """Render the caption and a pipe table."""
    columns = [
        [
            _escape(column.label),
            "--:" if column.numeric else ":--",
            *(_render_cell(value, column.format) for value in column.values[:max_rows]),
        ]
        for column in table.columns
    ]
    for row in table.flagged:
        if row + 2 < len(columns[0]):
            columns[0][row + 2] = f"**{columns[0][row + 2]}**"
    return _escape(table.caption) + "\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


def _render_contents(page: Page) -> str:
    """Link to each section by the anchor that GitHub derives from its heading."""
    links = (
        Link(section.title, "#" + re.sub(r"[^\w -]", "", _format_heading(section).lower()).replace(" ", "-"))
        for section in page.contents
    )
    return f"Contents: {' · '.join(map(_render_cell, links))}" if page.contents else ""


def _format_heading(section: document.Section) -> str:
    return f"{section.title}: {section.status}" if section.status else section.title


def _render_blocks(content: Sequence[Block], level: int) -> Iterator[str]:
    for block in content:
        match block:
            case document.Section(title, children):
                yield title and f"{'#' * level} {_escape(_format_heading(block))}"
                yield from _render_blocks(children, level + 1)
            case document.Text(text):
                yield _escape(text)
            case document.Items(items):
                yield "\n".join(f"- {_escape(item)}" for item in items)
            case document.Facts(facts):
                yield "\n".join(f"- {_escape(label)}: {_render_cell(value)}" for label, value in facts.items())
            case document.Code(text):
                fence = max(["``", *re.findall("`+", text)], key=len) + "`"
                yield f"{fence}\n{text}\n{fence}"
            case document.Equation(latex, label):
                yield f"{_escape(label)}\n```math\n{latex}\n```".lstrip()
            case document.Link():
                yield _render_cell(block)
            case document.Table():
                yield render_markdown_table(block, block.max_rows).rstrip()
                if len(block) > block.max_rows:
                    yield f"The first {block.max_rows} of {len(block):,} rows. See tables/{block.name}.csv."
            case document.Figure() | document.Panels():
                figures = block.figures if isinstance(block, document.Panels) else [block]
                yield "\n".join(f"![{figure.name}](figures/{figure.name}.svg)" for figure in figures)
                yield _escape(block.caption)


def _render_cell(value: Any, format: str = "") -> str:
    if isinstance(value, Link):
        return f"[{_escape(value.text)}]({quote(value.target, safe='/#')})"
    return _escape(format_value(value, format))


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", replace_control_characters(text))
