"""The LaTeX has brackets wherever operator precedence requires them."""

import pytest

from validation.appendix.typeset import render_latex


@pytest.mark.parametrize(
    ("source", "latex"),
    [
        ("beta_hat_1_j", r"\hat{\beta}_{1,j}"),
        ("h_(k, beta)", "h_{k}(\\beta)"),
        ("a - (b - c)", "a - (b - c)"),
        ("(a + b) * -c", "(a + b) (-c)"),
        ("-(a + b)", "-(a + b)"),
        ("-(a + b) / c", r"-\frac{a + b}{c}"),
        ("(-a) ** 2", "(-a)^{2}"),
        ("(a * b) ** c", "(a b)^{c}"),
        ("(a**b) ** c", "(a^{b})^{c}"),
        ("a * 2", r"a \cdot 2"),
        ("p / 2 * a", "(p/2) a"),
        ("inv(a @ b)", "(a b)^{-1}"),
        ("c * prod(a[j] for j in terms) * b", r"c (\prod_{j} a_{j}) b"),
        ("sum(a[j] + b for j in terms)", r"\sum_{j} (a_{j} + b)"),
        ("c * sum(a[j] for j in J)", r"c (a_{j_{1}} + \cdots + a_{j_{k}})"),
        ("integral(lambda x: x + a)", r"\int (x + a) \, d x"),
    ],
)
def test_brackets(source, latex):
    (row,) = render_latex(source)
    assert row.replace(r"\left( ", "(").replace(r" \right)", ")") == latex


def test_a_row_breaks_before_a_leading_operator_but_not_inside_a_fraction():
    assert render_latex("a\n+ b\n* c") == ["a ", "+ b ", r"\times c"]
    assert len(render_latex("(a\n+ b) / c")) == 1


@pytest.mark.parametrize("source", ["a % b", "sum(a[j] for j in terms if j)", "sum(a for j in unknown)"])
def test_unsupported_expression_raises(source):
    with pytest.raises(NotImplementedError):
        render_latex(source)
