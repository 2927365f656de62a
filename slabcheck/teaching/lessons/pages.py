"""Renders lessons as HTML that needs no script and no network. It needs the `lessons` extra."""

import re
from base64 import b64encode
from collections.abc import Sequence

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from slabcheck.teaching.lessons.notebooks import SOLUTION_HEADING, Lesson, format_notebook
from slabcheck.teaching.mathml import render_display_math, render_inline_math

INDEX_FILE = "index.html"


def render_pages(lessons: Sequence[Lesson]) -> dict[str, str]:
    """Return the index and a page for each lesson, by file name."""
    environment = _build_environment([lesson.name for lesson in lessons])
    pages = {INDEX_FILE: environment.get_template("index.html").render(lessons=lessons)}
    for lesson, previous, following in zip(lessons, [None, *lessons], [*lessons[1:], None], strict=False):
        body = lesson.remove_solution()
        handout = [
            cell | {"outputs": [], "execution_count": None} if "outputs" in cell else cell for cell in body.cells
        ]
        pages[f"{lesson.name}.html"] = environment.get_template("lesson.html").render(
            lesson=body,
            solution=lesson.cells[len(body.cells) :],
            handout=format_notebook(Lesson(lesson.name, handout)),
            previous=previous,
            following=following,
        )
    return pages


def _render_math(latex: str, options: dict[str, bool]) -> str:
    return str(render_display_math(latex) if options["display_mode"] else render_inline_math(latex))


def _render_markdown(text: str, lesson_names: Sequence[str]) -> Markup:
    for name in lesson_names:
        text = text.replace(f"]({name}.ipynb)", f"]({name}.html)")
    parser = MarkdownIt().enable("table").use(dollarmath_plugin, renderer=_render_math)
    html = parser.render(text.removeprefix(f"{SOLUTION_HEADING}\n"))
    return Markup(re.sub("(?<=</math>)(</span>)([.,:;?])", r"\2\1", html))  # no line starts with a formula's comma


def _build_environment(lesson_names: Sequence[str]) -> Environment:
    packages = (__package__, "slabcheck.teaching", "slabcheck.reporting")
    loader = ChoiceLoader([PackageLoader(package) for package in packages])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals.update(code_style=Markup(HtmlFormatter().get_style_defs(".highlight")))
    environment.filters.update(
        render_markdown=lambda text: _render_markdown(text, lesson_names),
        highlight_python=lambda code: Markup(highlight(code, PythonLexer(), HtmlFormatter())),
        encode_base64=lambda text: b64encode(text.encode()).decode(),
    )
    return environment
