"""Renders the expressions that the audit evaluates as LaTeX.

`beta_hat_1_j` is β̂_{1,j}. A function whose name ends in an underscore takes its first argument as a subscript, so
`h_(k, beta)` is h_k(β). A source line that begins with an operator begins a new row, where a row can break.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

TIMES = "\n\\times"  # continues a product in a new row
GREEK = {"alpha", "beta", "gamma", "epsilon", "mu", "pi", "tau", "Gamma", "Sigma"}
LETTERS = {
    **{name: f"\\{name}" for name in GREEK},
    "sigma2": r"\sigma^{2}",
    "a_star": "a^{*}",
    "I": r"\mathbf{I}",
    "N": r"\mathcal{N}",
    "T": r"\mathcal{T}",
    "indicator": r"\mathbb{I}",
    "exp": r"\,\exp",
    "ln": r"\,\ln",
    "sign": r"\operatorname{sign}",
    "diag": r"\operatorname{diag}",
    "J": r"j_{1},\ldots,j_{k}",
    "distribution_of_beta_j": r"\beta_{j} \mid y",
    "variance_of_beta_j": r"\mathrm{Var}(\beta_{j} \mid y)",
    "distribution_of_X": "X",
    "mean_of_X": "[E(X)]",
    "mean_square_of_X": "E(X^{2})",
    "variance_of_X": r"\mathrm{Var}(X)",
}
CALLS = {  # #0, #1, … are the arguments
    "sqrt": r"\sqrt{#0}",
    "det": "|#0|",
    "norm": r"\|#0\|",
    "f_": "f_{#0}(#1)",
    "mean_of_beta_j": r"E(\beta_{j} \mid y)",
    "posterior": r"P(#0 \mid y)",
    "joint_posterior": r"P(#0, #1, #2, #3 \mid y)",
    "likelihood": r"P(y \mid #0, #1)",
    "prior_of_beta": r"P(#0 \mid #1, #2)",
    "prior_of_gamma": r"P(#0 \mid #1)",
    "prior_of_q": "P(#0)",
    "prior_of_sigma2": "P(#0)",
}


class Precedence(IntEnum):
    """Operator precedence of a fragment, which determines where brackets are needed."""

    SUM = 0
    NEGATIVE = 1
    OPEN = 2  # its scope extends over a following factor, as with Σ and Π
    PRODUCT = 3
    ATOM = 4


class Fragment(NamedTuple):
    text: str
    precedence: Precedence = Precedence.ATOM
    closed: str = ""  # for a product whose last factor is open: the text with that factor alone in brackets

    @property
    def single_row(self) -> str:
        return self.text.replace(TIMES, "").replace("\n", "")

    def bracket_below(self, precedence: Precedence) -> str:
        if self.precedence >= precedence:
            return self.text
        return self.closed if self.closed and precedence is Precedence.PRODUCT else _add_brackets(self.single_row)


def render_latex(source: str) -> list[str]:
    """The rows of LaTeX for one Python expression."""
    enclosed = f"({source})"
    return _Typesetter(enclosed.splitlines(), {}).render_node(ast.parse(enclosed, mode="eval").body).text.split("\n")


def render_symbol(name: str) -> str:
    """The LaTeX for a name."""
    if name in LETTERS:
        return LETTERS[name]
    letter, *marks = name.split("_")
    text = LETTERS.get(letter, letter)
    if marks[:1] == ["hat"]:
        text, marks = rf"\hat{{{text}}}", marks[1:]
    return f"{text}_{{{','.join(marks)}}}" if any(marks) else text


@dataclass(frozen=True)
class _Typesetter:
    source_lines: list[str]
    aliases: Mapping[str, str]  # names that an enclosing sum or product renders differently

    def render_node(self, node: ast.expr) -> Fragment:
        match node:
            case ast.Constant(value):
                return Fragment(repr(value))
            case ast.Name(name):
                return Fragment(self.aliases.get(name) or render_symbol(name))
            case ast.Subscript(value, index):
                return Fragment(f"{self.render_node(value).text}_{{{self.render_node(index).text}}}")
            case ast.Attribute(value, "T"):
                return _render_power(self.render_node(value), "T")
            case ast.UnaryOp(ast.USub(), operand):
                return _render_negation(self.render_node(operand))
            case ast.BinOp(ast.UnaryOp(ast.USub(), numerator), ast.Div(), denominator):
                return _render_negation(_render_fraction(self.render_node(numerator), self.render_node(denominator)))
            case ast.BinOp(left, operator, right):
                leads = self.source_lines[right.lineno - 1].lstrip().startswith(("+", "*"))
                new_row = leads and right.lineno != left.end_lineno
                return _render_operation(self.render_node(left), operator, self.render_node(right), new_row)
            case ast.ListComp(element):
                return self.render_node(element)
            case ast.Call(ast.Name(name), arguments):
                return self.render_call(name, arguments)
        raise NotImplementedError(f"There is no notation for {ast.unparse(node)}")

    def render_call(self, name: str, arguments: list[ast.expr]) -> Fragment:
        match name, arguments:
            case "dots", _:
                return Fragment(r"\cdots")
            case "inv", [matrix]:
                return _render_power(self.render_node(matrix), "-1")
            case "sum" | "prod", [ast.GeneratorExp(element, [ast.comprehension(index, domain, [])])]:
                return self.render_reduction(name, element, index, domain)
            case "integral", [ast.Lambda(ast.arguments(args=[variable]), body)]:
                integrand = self.render_node(body).bracket_below(Precedence.OPEN)
                return Fragment(rf"\int {integrand} \, d {render_symbol(variable.arg)}", Precedence.PRODUCT)
            case "integral", [body]:
                return Fragment(rf"\int {self.render_node(body).bracket_below(Precedence.OPEN)}", Precedence.OPEN)
            case "derivative", [ast.Lambda(body=body), at]:
                function = self.render_node(body).bracket_below(Precedence.OPEN)
                return Fragment(rf"\frac{{d}}{{d {self.render_node(at).text}}} \; {function}", Precedence.OPEN)
        texts = [self.render_node(argument).single_row for argument in arguments]
        if name in CALLS:
            return Fragment(re.sub(r"#(\d)", lambda found: texts[int(found[1])], CALLS[name]))
        head = f"{render_symbol(name)}_{{{texts.pop(0)}}}" if name.endswith("_") else render_symbol(name)
        return Fragment(head + _add_brackets(", ".join(texts)) if texts else head)

    def render_reduction(self, name: str, element: ast.expr, index: ast.expr, domain: ast.expr) -> Fragment:
        """A sum or a product, with its limits. Over J it is written out, from j_1 to j_k."""
        inner = self
        match domain, index:
            case ast.Name("J"), ast.Name(j):
                ends = "j_{1}", self.aliases.get("last of J", "j_{k}")
                fragments = (self.add_aliases({j: end}).render_node(element) for end in ends)
                first, last = (fragment.bracket_below(Precedence.PRODUCT) for fragment in fragments)
                if name == "sum":
                    return Fragment(rf"{first} + \cdots + {last}", Precedence.SUM)
                return Fragment(rf"{first} \cdots {last}", Precedence.PRODUCT)
            case ast.Name("terms" | "models"), _:
                limits = f"_{{{self.render_node(index).text}}}"
            case ast.Call(ast.Name("span"), [low, high]), _:
                limits = "_{{{} = {}}}^{{{}}}".format(*(self.render_node(node).text for node in (index, low, high)))
            case ast.Call(ast.Name("increasing")), ast.Tuple(indices):
                limits = f"_{{{' < '.join(self.render_node(j).text for j in indices)}}}"
            case ast.Call(ast.Name("increasing"), [count]), ast.Name("J"):
                last = f"j_{{{self.render_node(count).text}}}"
                inner = self.add_aliases({"J": rf"j_{{1}},\ldots,{last}", "last of J": last})
                limits = rf"_{{j_{{1}} < \cdots < {last}}}"
            case ast.Call(ast.Name("with_zeros"), [count]), ast.Name("gamma"):
                limits = rf"_{{\gamma \text{{ with }} {self.render_node(count).text} \text{{ zeros}}}}"
            case ast.Call(ast.Name("zero_at"), [ast.Name("J")]), ast.Name("gamma"):
                limits = r"_{\gamma \, (\gamma_{j_{1}} = \cdots = \gamma_{j_{k}} = 0)}"
            case _:
                raise NotImplementedError(f"There is no notation for a {name} over {ast.unparse(domain)}")
        body = inner.render_node(element).bracket_below(Precedence.OPEN)
        return Fragment(rf"\{name}{limits} {body}", Precedence.OPEN)

    def add_aliases(self, aliases: Mapping[str, str]) -> _Typesetter:
        return replace(self, aliases={**self.aliases, **aliases})


def _render_operation(left: Fragment, operator: ast.operator, right: Fragment, new_row: bool) -> Fragment:
    match operator:
        case ast.Add() | ast.Sub():
            sign = ("\n" if new_row else "") + ("+" if isinstance(operator, ast.Add) else "-")
            return Fragment(f"{left.text} {sign} {right.bracket_below(Precedence.OPEN)}", Precedence.SUM)
        case ast.Mult() | ast.MatMult():
            negative = left.precedence is Precedence.NEGATIVE
            first = left.text if negative else left.bracket_below(Precedence.PRODUCT)
            second = right.bracket_below(Precedence.PRODUCT if negative else Precedence.OPEN)
            # Adjacent digits or fraction bars need an explicit separator.
            separator = r" \cdot " if second[0].isdigit() else r" \; " if second.startswith(r"\frac") else " "
            first += f" {TIMES} " if new_row else separator
            if right.precedence is Precedence.OPEN and not negative:
                return Fragment(first + second, Precedence.OPEN, first + right.bracket_below(Precedence.PRODUCT))
            return Fragment(first + second, Precedence.NEGATIVE if negative else Precedence.PRODUCT)
        case ast.Div():
            return _render_fraction(left, right)
        case ast.Pow():
            return _render_power(left, right.single_row)
    raise NotImplementedError(f"There is no notation for {type(operator).__name__}")


def _render_negation(operand: Fragment) -> Fragment:
    return Fragment(f"-{operand.bracket_below(Precedence.OPEN)}", Precedence.NEGATIVE)


def _render_fraction(numerator: Fragment, denominator: Fragment) -> Fragment:
    if denominator.text == "2" and numerator.text in ("n", "p", render_symbol("a_star")):
        return Fragment(f"{numerator.text}/2", Precedence.OPEN)
    return Fragment(rf"\frac{{{numerator.single_row}}}{{{denominator.single_row}}}", Precedence.PRODUCT)


def _render_power(base: Fragment, exponent: str) -> Fragment:
    has_superscript = "^" in base.text and base.precedence is Precedence.ATOM
    text = _add_brackets(base.text) if has_superscript else base.bracket_below(Precedence.ATOM)
    return Fragment(f"{text}^{{{exponent}}}")


def _add_brackets(text: str) -> str:
    return rf"\left( {text} \right)"
