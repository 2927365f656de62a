"""The formula language: values, term names, rejected input and invariances."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

from slabcheck import InputError, Problem, exact_posterior
from slabspec.design.expressions import ARITIES, PARAMETERS
from slabspec.design.formulas import format_term

ROW_COUNT = 72
SPECIAL_NAMES = [
    *("CD4+", "CD4-", "a.b", "a_b", "a b", "1", "0", "2020", "Intercept", "lambda", "True", "log", "C", "np", "pi"),
    *("_0", "_1", "a:b", "a~b", "log(x)", "it's", 'q"', "x)", "#", ".", "\N{MICRO SIGN}", "\N{GREEK SMALL LETTER MU}"),
    *("contr.sum", "degree", "{z}", "a\\b"),
]
VARIABLES = [
    *("{a}", "{b}", "{g}", "{h}", "C({k})", "C({g}, contr.sum)", "C({h}, Treatment('v'))", "np.log({a})"),
    *("scale({a})", "scale({b})", "center(log({b}))", "standardize({b})", "I({a} * {b})", "I(center({a}) ** 2)"),
    *("poly({a}, degree=2)", "poly({b}, 2, raw=True)", "bs({b}, df=4)", "cr({a}, df=3)", "cc({b}, df=3)"),
    *("I({g} == 'lo')", "C({a} > 1.5)", "C({g}, contr.poly)", "C({g}, contr.helmert)", "C({g}, contr.diff)"),
]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(1, 2, ROW_COUNT) for name in "yab"}
    factors = {"g": ["lo", "mid", "hi"] * 24, "h": ["u", "v"] * 36, "k": np.repeat([300, 500, 700], 24)}
    return pd.DataFrame(columns | factors)


def generate_formula(rng):
    """A random formula, as a template over the column names."""
    first, second, third = rng.choice(VARIABLES, 3, replace=False)
    shapes = ["A + B + C", "A * B + C", "A:B + C", "A / B", "(A + B + C)**2", "(A + B):C", "A:B:C", "A + A:B:C"]
    terms = rng.choice(shapes).translate({ord("A"): first, ord("B"): second, ord("C"): third})
    return "{y} ~ " + terms + rng.choice(["", " - 1"])


def build_problem(frame, template):
    return Problem.from_table(frame, formula=template.format_map({name: name for name in frame}), standardize=False)


@pytest.mark.parametrize("seed", range(60))
def test_terms_and_values_match_formulaic(frame, seed):
    formula = generate_formula(np.random.default_rng(seed)).format_map({name: name for name in frame})
    expected = model_matrix(formula, frame, context={}).rhs.drop(columns="Intercept", errors="ignore").astype(float)
    expected = expected.loc[:, expected.any()]
    problem = build_problem(frame, formula)
    assert problem.terms == tuple(expected.columns)
    np.testing.assert_allclose(problem.X, expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_design_row_is_independent_of_other_new_rows(frame, seed):
    rng = np.random.default_rng(seed)
    problem = build_problem(frame, generate_formula(rng))
    for size in (1, 2, 9):
        indices = rng.choice(ROW_COUNT, size)
        np.testing.assert_allclose(
            problem.build_design_matrix(frame.iloc[indices]), problem.X[indices], rtol=1e-12, atol=1e-14
        )


@pytest.mark.parametrize("seed", range(40))
def test_renaming_columns_changes_no_number(frame, seed):
    rng = np.random.default_rng(seed)
    template = generate_formula(rng)
    names = dict(zip(frame, rng.choice(SPECIAL_NAMES, frame.shape[1], replace=False).tolist(), strict=True))
    renamed = frame.rename(columns=names)
    formula = template.format_map({old: f"`{new}`" for old, new in names.items()})
    for expected, actual in [
        (build_problem(frame, template), Problem.from_table(renamed, formula=formula, standardize=False)),
        (Problem.from_table(frame, "y"), Problem.from_table(renamed, names["y"])),
    ]:
        assert actual.to_record()["sha256"] == expected.to_record()["sha256"]
        np.testing.assert_array_equal(actual.build_design_matrix(renamed[:3]), expected.build_design_matrix(frame[:3]))


@pytest.mark.parametrize(
    ("names", "formula", "expected"),
    [
        (["CD4+", "CD4-"], "scale(`CD4+`) + scale(`CD4-`)", lambda *pair: [(x - x.mean()) / x.std() for x in pair]),
        (["a.b", "a_b"], "I(a.b * a_b)", lambda a, b: [a * b]),
        (["lambda", "pi"], "I(lambda * pi * np.pi)", lambda a, b: [a * b * np.pi]),
        (["weight (kg)", "2x"], "log(weight (kg)) + 2x", lambda a, b: [np.log(a), b]),
    ],
)
def test_similar_and_reserved_column_names_stay_distinct(frame, names, formula, expected):
    problem = Problem.from_table(frame.rename(columns=dict(zip("ab", names, strict=True))), formula=f"y ~ {formula}")
    np.testing.assert_allclose(problem.X.T, expected(frame.a, frame.b))


@pytest.mark.parametrize("options", [{"response": "y"}, {"formula": "y ~ ."}, {"formula": "y ~ `1` + Intercept + h"}])
def test_columns_named_like_the_intercept_are_terms(frame, options):
    table = frame[["y", "a", "b", "h"]].rename(columns={"a": "1", "b": "Intercept"})
    assert Problem.from_table(table, **options).terms == ("1", "Intercept", "h[T.v]")


def test_level_with_leading_underscores_has_a_dummy(frame):
    assert Problem.from_table(frame.replace({"h": {"u": "A", "v": "__v"}}), formula="y ~ h").terms == ("h[T.__v]",)


@pytest.mark.parametrize(
    ("term", "name", "expected"),
    [
        ("I(k^2)", "I(k ** 2)", lambda d: d.k**2),
        ("I(2*k^2+1)", "I(2 * k ** 2 + 1)", lambda d: 2 * d.k**2 + 1),
        ("I(k**8)", "I(k ** 8)", lambda d: d.k.astype(float) ** 8),
        ("I(k**-1)", "I(k ** (-1))", lambda d: 1 / d.k),
        ("{a/b}", "a / b", lambda d: d.a / d.b),
        ("sqrt(a)", "sqrt(a)", lambda d: d.a**0.5),
        ("np.sqrt(a)", "np.sqrt(a)", lambda d: d.a**0.5),
        ("I((a>b)+(a>1.5))", "I((a > b) + (a > 1.5))", lambda d: 1.0 * (d.a > d.b) + (d.a > 1.5)),
        ("I((a>b)&(g!='lo'))", "I((a > b) & (g != 'lo'))", lambda d: (d.a > d.b) & (d.g != "lo")),
        ("where(a>b, log(a-b), 0)", "where(a > b, log(a - b), 0)", lambda d: np.log((d.a - d.b).where(d.a > d.b, 1))),
    ],
)
def test_arithmetic_is_in_floating_point(frame, term, name, expected):
    problem = Problem.from_table(frame, formula=f"y ~ {term}")
    assert problem.terms == (name,)
    np.testing.assert_allclose(problem.X[:, 0], expected(frame))


@pytest.mark.parametrize("function", [name for name in ARITIES if name != "I"])
def test_row_wise_function_matches_numpy(frame, function):
    arguments = [frame.a - 1, frame.b - 1, frame.b][: ARITIES[function]]
    call = f"{function}({', '.join(['a - 1', 'b - 1', 'b'][: ARITIES[function]])})"
    np.testing.assert_allclose(build_problem(frame, f"y ~ {call}").X[:, 0], getattr(np, function)(*arguments))


def test_every_function_is_documented(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "data.md").read_text(encoding="utf-8")
    assert [name for name in (*ARITIES, *PARAMETERS) if not re.search(rf"`{name}[(`]", manual)] == []


@pytest.mark.parametrize(
    ("formula", "terms", "intercept"),
    [
        ("y ~ a * b + I(k**2)", ("a", "b", "I(k ** 2)", "a:b"), True),
        ("log(y) ~ a * b + C(h)", ("a", "b", "C(h)[T.v]", "a:b"), True),
        ("I(y - a) ~ a + b", ("a", "b"), True),
        ("y ~ factor(k)", ("factor(k)[T.500]", "factor(k)[T.700]"), True),
        ("y ~ (a + b + k)**12", ("a", "b", "k", "a:b", "a:k", "b:k", "a:b:k"), True),
        ("y ~ (a + b + k)^2 - k:a", ("a", "b", "k", "a:b", "b:k"), True),
        ("y ~ . - y - g - h", ("a", "b", "k"), True),
        ("y ~ 1 + a", ("a",), True),
        *((formula, ("a",), False) for formula in ("y ~ 0 + a", "y ~ -1 + a", "y ~ a + 0", "y ~ a + -1")),
    ],
)
def test_formula_expands_to_named_terms(frame, formula, terms, intercept):
    problem = Problem.from_table(frame, formula=formula)
    assert (problem.terms, problem.intercept) == (terms, intercept)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ I(a - a.mean())", "a.mean() is not a formula function. Compute the column first"),
        ("y ~ I(a - np.mean(a))", "np.mean() is not a formula function"),
        ("y ~ np.cumsum(a)", "not a formula function"),
        ("y ~ lag(a)", "not a formula function"),
        ("y ~ I((a + b).max())", "cannot be parsed"),
        ("y ~ I(a[0])", "not in the formula language"),
        ("y ~ I(a @ b)", "not in the formula language"),
        ("y ~ I(a > 1 & b > 1)", "not in the formula language"),
        ("y ~ I(k & 4)", "not in the formula language"),
        ("y ~ I(a if b else k)", "cannot be parsed"),
        ("y ~ log(a, 10)", "exactly 1 positional"),
        ("y ~ scale(a, _state=1)", "scale takes one column, center, scale and ddof"),
        ("y ~ scale(a, center=b)", "The option b must be a number"),
        ("y ~ scale(a, center=[1, 2])", "center must be a number"),
        ("y ~ scale(0 * a)", "is constant or of extreme scale"),
        ("y ~ scale(1e-170 * a)", "is constant or of extreme scale"),
        ("y ~ scale(1e170 * a)", "is constant or of extreme scale"),
        ("y ~ log(poly(a, 2))", "has several columns"),
        ("y ~ poly(k, 3)", "distinct values, 3"),
        ("y ~ poly(a, 1000000000)", "from 1 to 100"),
        ("y ~ bs(a, df=2)", "cannot be evaluated"),
        ("y ~ a + I(2)", "uses no column"),
        ("y ~ I(a * 9**9**9)", "is inf in row 1"),
        ("y ~ I(log(k - 400) > 5)", "is nan in row 1"),
        ("y ~ center(log(600 - k))", "is nan in row 49"),
        ("y ~ I(g * 2)", "'g' must hold numbers"),
        ("y ~ I(g == 'low')", "no row has the level 'low'"),
        ("y - a ~ a + b", "write I(y - x)"),
        ("y^2 ~ a", "response must be one column"),
        ("y + a ~ b", "response must be one column"),
        ("C(k) ~ a", "response must be one numeric column"),
        ("y ~ a + y:a", "cannot also be a term"),
        ("y ~ a + a**2", "Write I(a**2)"),
        ("y ~ a + log(a)^3", "Write I(log(a)**3)"),
        ("y ~ a * a", "Write I(a**2)"),
        ("y ~ a + a:a", "Write I(a**2)"),
        ("y ~ a - b", "'- b' removes no term"),
        ("y ~ 1/a", "unexpected '/'"),
        ("y ~ 2*a", "arithmetic goes inside I("),
        ("y ~ (a + b)**0.5", "positive integer"),
        ("y ~ C(g, 'middle')", "Choose from 'hi', 'lo' and 'mid'"),
        ("y ~ C(g, levels=['lo', 'hi'])", "must list each of"),
        ("y ~ C(g, contr.sum(1, 2))", "cannot be parsed"),
        ("y ~ a + C(k > 0)", "is True in every row"),
        ("", "expected a response"),
        ("y ~", "unexpected end"),
        pytest.param("y ~ " + "(" * 2000 + "a" + ")" * 2000, "nested too deeply", id="nested-terms"),
        pytest.param("y ~ I(" + "a + " * 2000 + "a)", "nested too deeply", id="long-sum"),
        pytest.param("y ~ a" + " + a" * 20_000, "limit of 50,000", id="long-formula"),
    ],
)
@pytest.mark.usefixtures("default_recursion_limit")
def test_invalid_formula_is_rejected(frame, formula, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Problem.from_table(frame, formula=formula)


def test_config_formula_cannot_run_code(frame, cli, tmp_path):
    frame.to_csv("data.csv", index=False)
    Path("model.toml").write_text("formula = \"y ~ a + np.savetxt('written.txt', a)\"")
    outcome = cli("exact", "data.csv", "--config", "model.toml")
    assert outcome.status == 2
    assert "not a formula function" in outcome.err
    assert not (tmp_path / "written.txt").exists()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("*".join(f"x{j}" for j in range(14)), "5,000 interactions"),
        (".**12", "5,000 interactions"),
        ("(.**4):(.**4)", "100,000 pairs"),
        (":".join(f"x{j}" for j in range(13)), "at most 12 variables"),
        (":".join(f"C(x{j})" for j in range(4)), "20,000 interaction columns"),
        (":".join(f"poly(x{j}, 9)" for j in range(8)), "20,000 interaction columns"),
    ],
)
def test_oversized_formula_is_rejected(terms, message):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 15)), columns=["y", *(f"x{j}" for j in range(14))])
    with pytest.raises(InputError, match=message):
        Problem.from_table(table, formula=f"y ~ {terms}")


@pytest.mark.parametrize(
    ("term", "reference", "levels"),
    [
        ("g", "hi", ["lo", "mid"]),
        ("C(g, 'mid')", "mid", ["hi", "lo"]),
        ("C(g, contr.treatment(base='mid'))", "mid", ["hi", "lo"]),
        ("C(g, levels=['lo', 'mid', 'hi'])", "lo", ["mid", "hi"]),
    ],
)
def test_reference_level_has_no_dummy(frame, term, reference, levels):
    problem = Problem.from_table(frame, formula=f"y ~ a + {term}", force_in="g")
    assert problem.terms == ("a", *(f"{term}[T.{level}]" for level in levels))
    np.testing.assert_array_equal(problem.X.T[1:], [frame.g == level for level in levels])
    assert problem.alpha.tolist() == [0.5, 1, 1]
    assert problem.origin.encoding.reference_levels == {term: reference}


def test_encoding_lists_columns_and_reference_levels_by_term(frame):
    encoding = Problem.from_table(frame, formula="y ~ 0 + h + a + C(k, 500):a").origin.encoding
    assert {format_term(term): names for term, names in encoding.term_columns.items()} == {
        "h": ("h[u]", "h[v]"),
        "a": ("a",),
        "C(k, 500):a": ("C(k, 500)[T.300]:a", "C(k, 500)[T.700]:a"),
    }
    assert encoding.reference_levels == {"C(k, 500)": 500}


def test_empty_cell_is_omitted_and_reported(frame):
    problem = Problem.from_table(frame[(frame.g != "lo") | (frame.h != "v")], formula="y ~ g*h", force_in="g:h")
    assert problem.terms == ("g[T.lo]", "g[T.mid]", "h[T.v]", "g[T.mid]:h[T.v]")
    assert "Interaction terms left out because they are 0 in every row: g[T.lo]:h[T.v]." in problem.describe()
    assert problem.build_design_matrix({"g": ["lo", "mid"], "h": ["v", "v"]}).tolist() == [[1, 0, 1, 0], [0, 1, 1, 1]]


def test_centered_predictor_predicts_like_the_raw_predictor(frame):
    centered, raw = (
        exact_posterior(Problem.from_table(frame, formula=formula), progressbar=False).predict({"a": [5, 6]})
        for formula in ("y ~ center(a)", "y ~ a")
    )
    np.testing.assert_allclose(centered, raw)
