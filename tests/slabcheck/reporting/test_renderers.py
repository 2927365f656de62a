"""Every renderer shows the same blocks and escapes user input."""

import csv
import io
import re
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib.figure import Figure
from rich.console import Console

import slabcheck as sc
from slabcheck.reporting.document import Code, Column, Equation, Link, Page, Section, Table, Text, format_value
from slabcheck.reporting.pages import build_page
from slabcheck.reporting.renderers.csv import render_csv
from slabcheck.reporting.renderers.html import render_html
from slabcheck.reporting.renderers.latex import render_latex_table
from slabcheck.reporting.renderers.markdown import render_markdown, render_markdown_table
from slabcheck.reporting.renderers.text import render_text


@pytest.mark.parametrize(
    ("value", "format", "expected"),
    [
        (0.5, "", "0.5000"),
        (-12345.678, "", "-12,346"),
        (999.96, "", "1,000"),
        (1.2345e-18, "", "1.23e-18"),
        (3.0e9, "", "3.00e9"),
        (42.3, "#.2g", "42"),
        (0.00051, "#.2g", "5.1e-4"),
        (2**35, "", "34,359,738,368"),
        (-0.0, "", "0"),
        (None, ".3f", "–"),
        (True, "", "yes"),
        ("a\x1b[2Jb\n", "", "a [2Jb "),
    ],
)
def test_value_formatting(value, format, expected):
    assert format_value(value, format) == expected


def test_csv_escapes_names(markup_directory, markup_names):
    frame = pd.read_csv(markup_directory / "tables/inclusion.csv")
    assert list(frame["term"]) == [name.replace("=1+1", "'=1+1") for name in markup_names]
    assert (markup_directory / "tables/inclusion.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_csv_keeps_full_precision_and_signs():
    table = Table("t", "", [Column("@name", ["-x", 'a,"b"', "c"]), Column("value", [-1 / 3, 1e-300, None], ".1f")])
    rows = list(csv.reader(io.StringIO(render_csv(table))))
    assert rows == [["'@name", "value"], ["'-x", repr(-1 / 3)], ['a,"b"', "1e-300"], ["c", ""]]


def test_latex_escapes_names(markup_directory):
    rows = (markup_directory / "tables/inclusion.tex").read_text(encoding="utf-8").splitlines()
    assert [row.split(" & ")[0] for row in rows[9:15]] == [
        r"\textless{}script\textgreater{}alert(1)\textless{}/script\textgreater{}",
        "=1+1",
        r"\$x\_",
        r"R\&D",
        "年龄",
        r"{[}bold]\$a\textbar{}b\$\textbackslash{}",
    ]


def test_latex_uses_math_mode_and_longtable():
    text = render_latex_table(Table("t", "σ² at 5%", [Column("value", [-1.5e-7, 12345.0, None] * 20)]))
    for part in (r"$-1.50\times10^{-7}$ \\", r"$12{,}345$ \\", r"– \\", r"$\sigma$² at 5\%", r"\begin{longtable}"):
        assert part in text


def test_flagged_rows_are_bold_in_latex_and_markdown():
    table = Table("t", "", [Column("term", ["a--b", "Δx"]), Column("value", [1, 2])], flagged={1})
    assert "\na-{}-b & $1$ \\\\\n\\textbf{$\\Delta$x} & $2$" in render_latex_table(table)
    assert render_markdown_table(table).splitlines()[-2:] == ["| a--b | 1 |", "| **Δx** | 2 |"]


def test_markdown_escapes_names(markup_directory, markup_names):
    parser = MarkdownIt("commonmark").enable("table")
    page = parser.render((markup_directory / "report.md").read_text(encoding="utf-8"))
    document = ElementTree.fromstring(f"<body>{page}</body>")
    assert [row[0].text for row in document.find("table/tbody")] == list(markup_names)
    assert not document.findall(".//script") + document.findall(".//b")


def test_figures_escape_names(markup_directory, markup_names):
    texts = ElementTree.parse(markup_directory / "figures/inclusion.svg").findall(".//{*}text")
    assert set(markup_names) <= {text.text for text in texts}
    assert (markup_directory / "figures/inclusion.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.external
def test_cjk_names_use_a_fallback_font(exact, caplog):
    """Needs a CJK font, such as Noto Sans CJK. Matplotlib warns of each glyph that it has to draw as a box."""
    posterior = sc.exact_posterior(sc.Problem(exact.problem.X, exact.problem.y, terms=["年龄", "身高", "$x_"]))
    for plot in (sc.plot_inclusion, sc.plot_marginal, sc.plot_pair):
        plot(posterior, ax=Figure().add_subplot()).figure.savefig(io.BytesIO(), format="png")
    assert caplog.messages == []


def test_terminal_and_notebook_escape_names(markup_directory, markup_names):
    saved = sc.load_result(markup_directory)
    assert all(f"\n{name} " in str(saved) for name in markup_names)
    assert "&lt;script&gt;" in saved._repr_html_()
    assert not re.search("<script|<b>|<img", saved._repr_html_())


def test_narrow_terminal_truncates_no_number():
    table = Table("t", "", [Column("a long label", [-123456.0 - k]) for k in range(8)])
    text = render_text(Page("Title", [], [table]), Console(width=30, file=io.StringIO(), force_terminal=True))
    assert all(f"-123,{456 + k}" in text for k in range(8))


def test_comparison_fits_80_columns_with_hanging_indents(run_directory):
    page = build_page(sc.load_result(run_directory).to_record() | {"notes": ["word " * 20]})
    console = Console(width=80, file=io.StringIO(), force_terminal=True, color_system=None)
    lines = render_text(page, console).splitlines()
    assert max(map(len, lines)) <= 80
    assert [line[:6] for line in lines[-2:]] == ["- word", "  word"]


def test_long_table_is_truncated_except_in_csv():
    table = Table("long", "", [Column("row", [f"row-{k}." for k in range(1000)])])
    page = Page("Title", [], [table])
    for text in (render_text(page), render_markdown(page, {}), render_html(page, {}, {})):
        assert "row-99." in text
        assert "row-999." not in text
        assert "900 more rows" in text or "of 1,000 rows" in text
    assert "row-999." in render_csv(table)


def test_verdict_is_first_in_a_report_and_last_in_a_terminal():
    page = Page("Title", ["MODEL"], [Section("More", [Text("DETAIL")], detail=True)], "agree", "REASON")
    for report in (render_html(page, {}, {}), render_markdown(page, {})):
        assert re.findall("REASON|MODEL|DETAIL", report) == ["REASON", "MODEL", "DETAIL"]
    assert re.findall("REASON|MODEL|DETAIL", render_text(page)) == ["MODEL", "REASON"]


def test_equations_links_and_code():
    page = Page("Title", [], [Equation(r"\frac{a}{b}", "A1"), Link("go", "javascript:alert(1)"), Code("```<i>")])
    html = render_html(page, {}, {})
    assert "<mfrac>" in html
    assert 'href="javascript%3Aalert%281%29"' in html
    assert "<i>" not in html
    assert "````\n```<i>\n````" in render_markdown(page, {})


@pytest.mark.external
def test_browser_renders_the_report_offline_at_mobile_width(markup_directory, markup_names):
    from playwright.sync_api import sync_playwright

    url, requests, console_messages = (markup_directory / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 800}, offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: console_messages.append(message.text))
        page.goto(url)
        assert page.locator("table").first.locator("td:first-child").all_inner_texts() == list(markup_names)
        assert "response <b>y" in page.locator(".model").inner_text()
        assert page.locator("script, b").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert len(widths) == len(list(markup_directory.glob("figures/*.svg")))
    assert min(widths) > 0
    assert [url for url in requests if not url.startswith("data:")] == [url]
    assert console_messages == []
