"""Renders a table as LaTeX."""

import re
import unicodedata
from collections.abc import Iterator

from slabcheck.reporting.document import Column, Table, format_value, replace_control_characters

MAX_ROWS_PER_PAGE = 45
MAX_CELL_LENGTH = 40  # in characters; a column with a longer cell is wrapped
GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {letter: f"$\\{name}$" for letter, name in GREEK.items()}
    | {letter: f"$\\{GREEK[letter.lower()].title()}$" for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # at the start of a row, [ and * would be read as arguments of \\
        "*": "{*}",
        "−": "$-$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "∞": r"$\infty$",
    }
)


def render_latex_table(table: Table) -> str:
    """Render a booktabs table for \\input. A wide table is scaled down, and a long one spans pages."""
    alignment = "".join(map(_choose_alignment, table.columns))
    caption = rf"\caption{{{_escape(table.caption)}}}\label{{tab:{table.name}}}"
    head = [r"\toprule", " & ".join(map(_render_heading, table.columns)) + r" \\", r"\midrule"]
    if len(table) > MAX_ROWS_PER_PAGE:
        lines = [
            r"% \usepackage{booktabs,longtable}",
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{alignment}}}",
            caption + r" \\",
            *[*head, r"\endfirsthead", *head, r"\endhead", *_render_rows(table), r"\bottomrule"],
            r"\end{longtable}",
            r"\endgroup",
        ]
    else:
        lines = [
            r"% \usepackage{booktabs,graphicx}",
            r"\begin{table}",
            r"\centering\footnotesize",
            caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            *[*head, *_render_rows(table), r"\bottomrule"],
            r"\end{tabular}}",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _choose_alignment(column: Column) -> str:
    if column.numeric:
        return "r"
    return r"p{0.45\linewidth}" if any(len(format_value(value)) > MAX_CELL_LENGTH for value in column.values) else "l"


def _render_heading(column: Column) -> str:
    """Split the label of a numeric column over two lines."""
    first, _, last = map(_escape, column.label.rpartition(" "))
    return rf"\shortstack[r]{{{first}\strut\\{last}\strut}}" if first and column.numeric else _escape(column.label)


def _render_rows(table: Table) -> Iterator[str]:
    renderers = [_render_number if column.numeric else _escape for column in table.columns]
    for index, row in enumerate(table.format_rows()):
        first, *rest = (render(cell) for render, cell in zip(renderers, row, strict=True))
        yield " & ".join([rf"\textbf{{{first}}}" if index in table.flagged else first, *rest]) + r" \\"


def _escape(text: str) -> str:
    return re.sub("-(?=-)", "-{}", replace_control_characters(text).translate(ESCAPES))  # two hyphens would make a dash


def _render_number(text: str) -> str:
    if not any(map(str.isdigit, text)):
        return _escape(text)
    return "$" + re.sub(r"e(-?\d+)", r"\\times10^{\1}", text).replace(",", "{,}").replace("%", r"\%") + "$"
