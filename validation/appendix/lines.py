"""The lines of the appendix, read from the two TOML files beside this module.

A line has these keys:

- `printed`: its claims, separated by ";". A claim is two Python expressions and one of = ∝ ~ < > between them. With
  no left side, it continues the chain above it.
- `amended` and `change`: another reading, evaluated only if the printed one fails, and how it differs.
- `where`: the cases that it is stated for. `iff`: the event that an inequality is said to describe.
- `includes`, for a lemma: the numbered equations that its statement is made of.
"""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from types import CodeType
from typing import Any

import numpy as np
from scipy.special import gamma

from validation.appendix.quadrature import compute_derivative
from validation.appendix.typeset import render_latex

type SymbolTable = Mapping[str, Any]

RELATIONS = {"=": "=", "∝": r"\overset{\beta}{\propto}", "~": r"\;\sim\;", "<": "<", ">": ">"}
MAX_LEFT_LENGTH = 90  # characters of LaTeX, above which a left side is typeset on its own row
FUNCTIONS = {
    "__builtins__": {},
    "sum": sum,
    "dots": sum,
    "prod": math.prod,
    "span": lambda first, last: range(first, last + 1),
    "derivative": compute_derivative,
    "pi": np.pi,
    "exp": np.exp,
    "ln": np.log,
    "sqrt": np.sqrt,
    "sign": np.sign,
    "Gamma": gamma,
    "norm": np.linalg.norm,
    "det": np.linalg.det,
    "inv": np.linalg.inv,
    "diag": np.diag,
    "I_": np.eye,
}


@dataclass(frozen=True)
class LineClaim:
    """Two expressions and the relation that is said to hold between them."""

    left: str
    relation: str
    right: str
    continues: bool = False  # the left side is the head of a chain, and is not printed again

    def render_rows(self) -> list[str]:
        """The claim in LaTeX."""
        left = [""] if self.continues else render_latex(self.left)
        if len(left[-1]) > MAX_LEFT_LENGTH:
            left.append("")
        first, *rest = render_latex(self.right)
        return [*left[:-1], f"{left[-1]} {RELATIONS[self.relation]} {first}".strip(), *rest]


@dataclass(frozen=True)
class AppendixLine:
    """An equation, a lemma or a definition."""

    id: str
    kind: str
    printed: tuple[LineClaim, ...]
    amended: tuple[LineClaim, ...] = ()
    change: str = ""
    where: str = ""
    iff: str = ""
    includes: tuple[str, ...] = ()
    continues: str = ""  # the line at the head of its chain, if it has no left side of its own


@dataclass(frozen=True)
class AppendixSection:
    """Lines that are checked at the same points, by the same method."""

    title: str
    points: str
    method: str
    lines: tuple[AppendixLine, ...]


@cache
def read_sections() -> tuple[AppendixSection, ...]:
    """The whole appendix, in its own order, with each lemma after the equations of its section."""
    return tuple(
        AppendixSection(section["title"], section["points"], section["method"], tuple(_parse_lines(section)))
        for name in ("appendix_a.toml", "appendix_b.toml")
        for section in tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))["sections"]
    )


def evaluate_expression(source: str, names: SymbolTable) -> Any:
    """The value of one side of a claim. Only the package's own files are ever evaluated."""
    return eval(_compile_expression(source), {**FUNCTIONS, **names})


@cache
def _compile_expression(source: str) -> CodeType:
    return compile(f"({source})", "<appendix>", "eval")


def _parse_lines(section: Mapping[str, Any]) -> Iterator[AppendixLine]:
    head_name, head = "", ""
    for kind in ("definition", "equation", "lemma"):
        for name, keys in section.get(f"{kind}s", {}).items():
            printed, amended = (_parse_claims(keys.get(reading, ""), head) for reading in ("printed", "amended"))
            parsed = {"printed": printed, "amended": amended, "includes": tuple(keys.get("includes", ()))}
            continues = bool(printed) and printed[0].continues
            yield AppendixLine(name, kind, **(keys | parsed), continues=head_name if continues else "")
            if printed and not continues:
                head_name, head = name, printed[-1].left


def _parse_claims(text: str, head: str) -> tuple[LineClaim, ...]:
    parts = [re.split(f"([{''.join(RELATIONS)}])", claim.lstrip()) for claim in text.split(";") if claim]
    return tuple(
        LineClaim(left.strip() or head, relation, right.strip(), continues=not left) for left, relation, right in parts
    )
