"""Every check can fail: each line is corrupted in turn, as a whole and then at each of its operators."""

import ast
from dataclasses import replace

import numpy as np
import pytest

from validation.appendix.checks import TOLERANCE, compute_differences, generate_points
from validation.appendix.lines import read_sections
from validation.appendix.typeset import render_latex

SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult}
# The operations that only make a constant factor of a proportionality, and so may be anything.
CONSTANT_FACTORS = {
    "B15": {
        "2 * pi",
        "tau_1 ** 2",
        "2 * pi * sigma2 * tau_1 ** 2",
        "likelihood(beta, sigma2) * (1 / sqrt((2 * pi * sigma2 * tau_1 ** 2) ** p))"
        " * exp(-norm(beta) ** 2 / (2 * sigma2 * tau_1 ** 2)) * prod((alpha[j] for j in terms))",
    },
    "B48": {
        "a_star / 2",
        "a_star * pi",
        "p / 2",
        "(a_star * pi) ** (p / 2)",
        "Gamma(a_star / 2) * (a_star * pi) ** (p / 2)",
    },
}
parametrize_lines = pytest.mark.parametrize(
    ("line", "kind"),
    [pytest.param(line, part.points, id=line.id) for part in read_sections() for line in part.lines if line.printed],
)


def is_rejected(claim, line, kind):
    with np.errstate(all="ignore"):
        return any(difference > TOLERANCE for difference in compute_differences(claim, line, generate_points(kind)))


def generate_mutants(source):
    """Yield each mutant of `source` with one operator swapped, and the original operation."""
    tree = ast.parse(f"({source})", mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
            true, operation = node.op, ast.unparse(node)
            node.op = SWAPS[type(true)]()
            yield ast.unparse(tree), operation
            node.op = true


def remove_elided_terms(source):
    """An expression without the terms that "⋯" stands for."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.func.id == "dots":
            node.args = []
    return ast.unparse(tree)


@parametrize_lines
def test_an_error_of_one_part_in_a_million_is_caught(line, kind):
    for claim in line.amended or line.printed:
        factor = "1 + 1e-6 * beta[0]" if claim.relation == "∝" else "1 + 1e-6"
        assert not is_rejected(claim, line, kind)
        assert is_rejected(replace(claim, right=f"({factor}) * ({claim.right})"), line, kind)


@parametrize_lines
def test_every_operator_mutation_is_detected(line, kind):
    missed = set()
    for claim in line.amended or line.printed:
        for side in ["right"] if claim.continues else ["left", "right"]:
            for corrupt, operation in generate_mutants(getattr(claim, side)):
                if not is_rejected(replace(claim, **{side: corrupt}), line, kind):
                    missed.add(operation)
    assert missed == CONSTANT_FACTORS.get(line.id, set())


@parametrize_lines
def test_every_operator_that_is_evaluated_is_typeset(line, kind):
    for claim in (*line.printed, *line.amended):
        true = ast.unparse(ast.parse(f"({claim.right})"))
        for corrupt, _ in generate_mutants(true):
            assert render_latex(corrupt) != render_latex(true) or remove_elided_terms(corrupt) == remove_elided_terms(
                true
            )
