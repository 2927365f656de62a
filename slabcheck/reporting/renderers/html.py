"""Renders a page as HTML that needs no script and no network access."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from slabcheck.reporting.document import STATUS_LEVELS, Page, format_footer, format_value


def render_html(page: Page, svg_files: Mapping[str, bytes], software: Mapping[str, str]) -> str:
    """Render a complete document. `svg_files` maps each figure's name to its SVG."""
    images = {name: "data:image/svg+xml;base64," + b64encode(svg).decode() for name, svg in svg_files.items()}
    return _render_template("report.html", page, images=images, footer=format_footer(software), brief=False)


def render_fragment(page: Page) -> str:
    """Render a fragment for a notebook, without the figures and the detail sections."""
    return _render_template("notebook.html", page, brief=True)


def _render_template(template: str, page: Page, **context: object) -> str:
    return _build_environment().get_template(template).render(page=page, **context)


def _format_value(value: object, format: str = "") -> str:
    text = format_value(value, format)
    return text.replace("-", "−") if isinstance(value, int | float) else text


def _render_mathml(latex: str) -> Markup:
    from latex2mathml.converter import convert

    try:
        return Markup(convert(latex, display="block"))
    except Exception as error:  # latex2mathml's exceptions have no common base class
        raise ValueError(f"{latex!r} is not valid LaTeX") from error


@cache
def _build_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("slabcheck.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        get_type_name=lambda block: type(block).__name__,
        get_status_level=lambda status: STATUS_LEVELS.get(status, "plain"),
        quote_url=lambda target: quote(target, safe="/#"),  # a quoted colon cannot start a scheme
        render_mathml=_render_mathml,
        format_value=_format_value,
    )
    return environment
