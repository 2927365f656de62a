"""Highlights the symbols in which two LaTeX expressions differ."""

import re
from collections.abc import Iterator
from itertools import zip_longest

type Node = str | tuple[Node, ...]  # a token, or the nodes of a group in braces

TOKEN = r"\\(?:left|right)\s*(?:\\.|.)|\\(?:operatorname|mathrm|text|begin|end)\{[^{}]*\}|\\[a-zA-Z]+|\\.|\S"
# The tokens that stand alone, so that a group around one leaves the structure of the expression unchanged.
SYMBOL = r"[\w+*=<>|-]|\\(?:alpha|beta|gamma|sigma|tau|nu|pi|Sigma|Gamma)"


def highlight_differences(first: str, second: str) -> tuple[str, str]:
    """Return both expressions, with each symbol that the other does not have at that position in red."""
    left, right = (_parse_group(iter(re.findall(TOKEN, latex))) for latex in (first, second))
    return _format_against(left, right), _format_against(right, left)


def _parse_group(tokens: Iterator[str]) -> tuple[Node, ...]:
    return tuple(_parse_group(tokens) if token == "{" else token for token in iter(lambda: next(tokens, "}"), "}"))


def _format_against(nodes: tuple[Node, ...], others: tuple[Node, ...]) -> str:
    """Align the common suffix at the end, and all other nodes at the start."""
    pairs = zip(reversed(nodes), reversed(others), strict=False)
    suffix = next((i for i, (node, other) in enumerate(pairs) if node != other), min(len(nodes), len(others)))
    head, tail = nodes[: len(nodes) - suffix], nodes[len(nodes) - suffix :]
    aligned = [*zip_longest(head, others[: len(others) - suffix][: len(head)]), *zip(tail, tail, strict=True)]
    return " ".join(_format_node(node, other) for node, other in aligned)


def _format_node(node: Node, other: Node | None) -> str:
    if isinstance(node, tuple):
        return f"{{{_format_against(node, other if isinstance(other, tuple) else ())}}}"
    return rf"{{\color{{red}}{node}}}" if node not in (other, "_") and re.fullmatch(SYMBOL, node) else node
