"""Converts LaTeX to MathML that wraps on a narrow screen. The styles are in templates/mathml.css."""

import re

from latex2mathml.converter import convert
from markupsafe import Markup


def render_inline_math(latex: str) -> Markup:
    """Render a formula inside a sentence."""
    return _convert_latex(latex, "inline")


def render_display_math(latex: str) -> Markup:
    r"""Render displayed formulas, which can wrap at `\qquad` and before each source line that starts with `{}`."""
    formulas = (
        Markup().join(_convert_latex(segment, "block") for segment in re.split(r"\n(?=\{\})", formula))
        for formula in latex.split(r"\qquad")
    )
    return Markup('<div class="formulas"><div>{}</div></div>').format(Markup("</div><div>").join(formulas))


def _convert_latex(latex: str, display: str) -> Markup:
    latex = re.sub(r"\\(log|exp)\b", r"\\,\g<0>\\,", latex)  # MathML leaves no space around a function's name
    return Markup(convert(latex, display=display))
