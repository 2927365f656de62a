"""Displays a result or a record in a terminal or a notebook."""

from typing import TYPE_CHECKING, Any

from slabcheck.reporting.pages import build_page
from slabcheck.reporting.renderers.text import render_text
from validation.records.schema import build_stored_record

if TYPE_CHECKING:
    from rich.console import Console


def format_text(result: Any, terminal: Console | None = None) -> str:
    """Return the page of `result` as plain text, or colored and wrapped for `terminal`."""
    return render_text(build_page(build_stored_record(result, brief=True)), terminal)


def format_html(result: Any) -> str:
    """Return the same content as an HTML fragment."""
    from slabcheck.reporting.renderers.html import render_fragment

    return render_fragment(build_page(build_stored_record(result, brief=True)))
