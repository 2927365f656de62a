"""Formulas, factors and new rows."""

import numpy as np
import pandas as pd
import pytest

from slabcheck import InputError, Problem, exact_posterior

ROW_COUNT = 24


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    columns = {name: rng.uniform(1, 2, ROW_COUNT) for name in ("y", "fixed acidity", "x.1", "scale", "m/s")}
    return pd.DataFrame(columns | {"garage": ["None", "one", "two"] * 8, "code": [1, 2] * 12})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ fixed acidity * x.1", lambda d: [d["fixed acidity"], d["x.1"], d["fixed acidity"] * d["x.1"]]),
        ("y ~ log(fixed acidity) + I(`m/s` ** 2)", lambda d: [np.log(d["fixed acidity"]), d["m/s"] ** 2]),
        ("y ~ center(x.1) + scale", lambda d: [d["x.1"] - d["x.1"].mean(), d["scale"]]),
        ("y ~ garage + C(code)", lambda d: [d.garage == "one", d.garage == "two", d.code == 2]),
        ("y ~ garage - 1", lambda d: [d.garage == level for level in ("None", "one", "two")]),
        ("center(y) ~ . - garage - fixed acidity - x.1 - scale", lambda d: [d["m/s"], d.code]),
    ],
)
def test_formula_columns_match_for_training_and_new_rows(frame, formula, expected):
    problem = Problem.from_table(frame, formula=formula)
    np.testing.assert_allclose(problem.X, np.column_stack(expected(frame)))
    np.testing.assert_allclose(problem.build_design_matrix(frame.drop(columns="y").iloc[[5]]), problem.X[[5]])
    assert problem.intercept == ("- 1" not in formula)


def test_response_can_be_transformed(frame):
    problem = Problem.from_table(frame, formula="log(y) ~ C(code)")
    assert (problem.response, problem.terms) == ("log(y)", ("C(code)[T.2]",))
    np.testing.assert_allclose(problem.y, np.log(frame.y))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the response"),
        ({"response": "y", "formula": "y ~ code"}, "not both"),
        ({"response": "Y"}, "Did you mean 'y'"),
        ({"response": "y", "drop": "cod"}, "Did you mean 'code'"),
        ({"response": "y", "drop": "y"}, "cannot be dropped"),
        ({"response": "garage"}, "must hold numbers"),
        ({"formula": "code + scale"}, "expected a response and one '~'"),
        ({"formula": "y ~ (code"}, "cannot be parsed: unexpected end"),
        ({"formula": "y ~ code | garage"}, r"unexpected '\|'"),
        ({"formula": "y ~ . - garag"}, "Did you mean 'garage'"),
        ({"formula": "y ~ poly(cod, 2)"}, "Did you mean 'code'"),
        ({"formula": "y ~ y + code"}, "also be a term"),
        ({"formula": "y ~ 1"}, "No column is left"),
        ({"formula": "y ~ cube(code)"}, "not a formula function"),
        ({"formula": "y ~ log(code - 1)"}, "is -inf in row 1"),
        ({"formula": "y ~ code", "drop": "code"}, "is dropped"),
        ({"formula": "y ~ code - 1", "intercept": True}, "removes the intercept"),
    ],
)
def test_invalid_model_is_rejected(frame, options, message):
    with pytest.raises(InputError, match=message):
        Problem.from_table(frame, **options)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([f"patient {k}" for k in range(ROW_COUNT)], "'suspect' holds 24 different texts"),
        ([*range(ROW_COUNT - 1), "<LOD"], "'suspect' holds numbers, but row 24 holds '<LOD'"),
        (["male", "female", "Male"] * 8, "'Male' and 'male'"),
        (["same"] * ROW_COUNT, "'suspect' is 'same' in every row"),
        ([0.1] * ROW_COUNT, "'suspect' is 0.1 in every row"),
        (pd.date_range("2020-01-01", periods=ROW_COUNT), "'suspect' holds datetime"),
    ],
)
@pytest.mark.parametrize("model", [{"response": "y"}, {"formula": "y ~ suspect"}])
def test_suspicious_column_is_rejected_by_name(frame, values, message, model):
    with pytest.raises(InputError, match=message):
        Problem.from_table(frame.assign(suspect=values), **model)


def test_explicit_factor_bypasses_level_checks(frame):
    assert Problem.from_table(frame.assign(suspect=["AA", "Aa", "aa"] * 8), formula="y ~ C(suspect)").p == 2


def test_row_number_column_gets_a_note(frame):
    assert any(
        "'id' counts the rows" in line for line in Problem.from_table(frame.assign(id=range(ROW_COUNT)), "y").describe()
    )


def test_oversized_design_is_rejected():
    frame = pd.DataFrame({"id": range(20_000), "y": np.sin(range(20_000))})
    with pytest.raises(InputError, match="the limit is"):
        Problem.from_table(frame, formula="y ~ C(id)")


def test_level_only_in_incomplete_rows_has_no_term(frame):
    frame["y"] = frame.y.mask(frame.garage == "two")
    for dtype in ("str", "category"):
        assert Problem.from_table(frame.astype({"garage": dtype}), formula="y ~ garage").terms == ("garage[T.one]",)


def test_new_rows_use_training_levels_and_keep_their_order(frame, tmp_path):
    problem = Problem.from_table(frame.astype({"code": "category"}), formula="y ~ garage + code")
    (tmp_path / "new.csv").write_text("code;garage\n2;two\nNA;one\n1;None\n;\n;\n")
    np.testing.assert_array_equal(
        problem.build_design_matrix(tmp_path / "new.csv"), [[0, 1, 1], [np.nan] * 3, [0, 0, 0]]
    )
    np.testing.assert_array_equal(problem.build_design_matrix({"garage": "one", "code": 2}), [[1, 0, 1]])


@pytest.mark.parametrize(
    ("formula", "text", "expected"),
    [("y ~ scale", "scale\n1,5\nNA\n2,5\n", [[1.5], [np.nan], [2.5]]), ("y ~ garage", "garage\ntwo\n", [[0, 1]])],
)
def test_new_rows_file_can_have_one_column(frame, tmp_path, formula, text, expected):
    (tmp_path / "new.csv").write_text(text)
    np.testing.assert_array_equal(
        Problem.from_table(frame, formula=formula).build_design_matrix(tmp_path / "new.csv"), expected
    )


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"garage": "three", "scale": 1}, "garage = three"),
        ({"garage": "one", "scale": "big"}, "'scale' must hold numbers"),
        ({"garage": "one"}, "no column 'scale'"),
        ({"garage": "one", "scale": np.inf}, "inf in row 1"),
        ([[1, 2]], "one value for each"),
    ],
)
def test_invalid_new_rows_are_rejected(frame, new, message):
    with pytest.raises(InputError, match=message):
        Problem.from_table(frame, formula="y ~ garage + scale").build_design_matrix(new)


def test_array_problem_accepts_new_rows():
    problem = Problem(np.eye(2), [1, 2])
    assert (
        problem.build_design_matrix(pd.DataFrame({"x2": [2], "x1": [1]})).tolist()
        == problem.build_design_matrix([1, 2]).tolist()
        == [[1, 2]]
    )
    assert Problem([1, 2], [1, 2]).build_design_matrix([3, 4]).tolist() == [[3], [4]]


def test_posterior_is_equivariant_to_column_scale_shift_and_order(frame):
    def compute_posterior(table):
        return exact_posterior(Problem.from_table(table, "y"), progressbar=False)

    baseline = compute_posterior(frame)
    transformed = compute_posterior(frame.assign(scale=frame["scale"] + 1000, code=frame.code * 1e-9).iloc[:, ::-1])
    order = [transformed.terms.index(term) for term in baseline.terms]
    np.testing.assert_allclose(transformed.inclusion[order], baseline.inclusion, rtol=1e-8)
    shift = 1000 * baseline.mean[baseline.terms.index("scale")]
    assert transformed.intercept.mean == pytest.approx(baseline.intercept.mean - shift)


def test_prediction_handles_one_level_and_an_incomplete_row(frame):
    exact = exact_posterior(Problem.from_table(frame, formula="y ~ garage + scale"), progressbar=False)
    means = exact.predict(pd.DataFrame({"garage": "two", "scale": [np.nan, 1.5]}))["mean"].to_numpy()
    assert np.isnan(means[0])
    assert means[1] == pytest.approx(exact.intercept.mean + exact.mean @ [0, 1, 1.5])
