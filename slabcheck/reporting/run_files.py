"""Renders a record as the files of a run directory."""

from collections.abc import Iterator

from slabcheck.reporting.document import Figure, Table
from slabcheck.reporting.pages import build_page
from slabcheck.reporting.plots import style
from slabcheck.reporting.renderers.csv import render_csv
from slabcheck.reporting.renderers.latex import render_latex_table
from slabcheck.reporting.renderers.markdown import render_markdown, render_markdown_table
from validation.result import Record

REPORT_FILE, MARKDOWN_FILE, DRAWS_FILE = "report.html", "report.md", "draws.nc"
TABLE_RENDERERS = {"csv": render_csv, "md": render_markdown_table, "tex": render_latex_table}


def render_files(record: Record, pdf: bool) -> Iterator[tuple[str, str | bytes]]:
    """Yield each file's relative path and contents. report.html is last, so its presence marks a complete run."""
    from slabcheck.reporting.renderers.html import render_html

    page = build_page(record)
    for table in page.find_blocks(Table):
        yield from ((f"tables/{table.name}.{suffix}", render(table)) for suffix, render in TABLE_RENDERERS.items())
    svg_files = {}
    for figure in page.find_blocks(Figure):
        files = style.render_figure(figure, ("svg", "pdf") if pdf else ("svg",))
        svg_files[figure.name] = files["svg"]
        yield from ((f"figures/{figure.name}.{suffix}", contents) for suffix, contents in files.items())
    yield MARKDOWN_FILE, render_markdown(page, record["software"])
    yield REPORT_FILE, render_html(page, svg_files, record["software"])
