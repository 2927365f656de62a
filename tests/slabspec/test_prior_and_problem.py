import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slabcheck import InputError, Prior, Problem

X = np.array([[1.0, 10], [2, 30], [3, 20], [6, 60]])
Y = np.array([1.0, 3, 2, 6])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau0": 5, "tau1": 5}, "narrower than the slab"),
        ({"tau0": -1}, "tau0 must be 0, or positive"),
        ({"tau1": np.inf}, "tau1 must be positive and finite"),
        ({"a": -1}, "a must be 0, or positive"),
        ({"b": np.nan}, "b must be 0, or positive"),
        ({"s": "many"}, "s must be a number"),
        ({"sigma2": 0}, "sigma2 must be positive"),
        ({"alpha": 1.1}, r"\[0, 1\]"),
        ({"alpha": [0.5, np.nan]}, r"\[0, 1\]"),
        ({"alpha": {"x1": -0.1}}, r"\[0, 1\]"),
    ],
)
def test_invalid_prior_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Prior(**options)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y[:3]), {}, "shapes are"),
        ((X[:, :0], Y), {}, "0 terms"),
        ((X[:1], Y[:1]), {"intercept": True}, "At least 2"),
        ((X, [1, 2, np.inf, 4]), {}, "'y' is inf in row 3"),
        ((np.where(X == 30, np.nan, X), Y), {}, "'x2' is nan in row 2"),
        (([["a"], ["b"]], [1, 2]), {}, "from_table"),
        ((X, Y), {"terms": ["a"]}, "1 names"),
        ((X, Y), {"terms": ["a", "a"]}, "More than one term"),
        ((X, Y, {"tau0": 1}), {}, "must be a Prior"),
        ((X, Y, Prior(alpha=[0.5] * 3)), {}, "3 values, but there are 2 terms"),
        ((X, Y, Prior(alpha={"X1": 0.5})), {}, "Did you mean 'x1'"),
        ((np.c_[X, [0.1] * 4], Y), {"intercept": True, "standardize": True}, "'x3' is 0.1 in every row"),
    ],
)
def test_invalid_problem_is_rejected(arguments, options, message):
    with pytest.raises(InputError, match=message):
        Problem(*arguments, **options)


@pytest.mark.parametrize("constructor", [np.array, pd.DataFrame])
def test_problem_keeps_a_read_only_copy(constructor):
    original = constructor(X.copy())
    problem = Problem(original, Y)
    getattr(original, "iloc", original)[0, 0] = 99
    assert problem.X[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        problem.X[0, 0] = 99


def test_forced_terms_are_not_free():
    problem = Problem(np.eye(3), [1, 2, 3], Prior(alpha=[0, 1, 0.5]))
    assert problem.free_indices.tolist() == [2]
    assert [problem.get_term_index(term) for term in ("x2", 0, -1)] == [1, 0, 2]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.random(12), "site": list("uvw") * 4, "b": rng.random(12), "y": rng.random(12)})


@pytest.mark.parametrize(
    ("alpha", "options", "expected"),
    [
        ({"site": 0.1}, {}, [0.5, 0.1, 0.1, 0.5]),
        ({"site[T.w]": 0.9, "site": 0.1, "*": 0.2}, {}, [0.2, 0.1, 0.9, 0.2]),
        (0.3, {"force_in": "site"}, [0.3, 1, 1, 0.3]),
        ([0.1, 0.2, 0.3, 0.4], {"force_in": ["b"]}, [0.1, 0.2, 0.3, 1]),
        (0.5, {"expected_size": 1}, [0.25] * 4),
        ({"b": 0.1}, {"expected_size": 1.5, "force_in": "a"}, [1, 0.2, 0.2, 0.1]),
    ],
)
def test_alpha_specification_is_resolved_per_term(frame, alpha, options, expected):
    prior = Prior(alpha=alpha)
    assert Problem.from_table(frame, "y", prior, **options).alpha == pytest.approx(expected)
    assert Problem.from_table(frame, "y").with_prior(prior, **options).alpha == pytest.approx(expected)


@pytest.mark.parametrize(
    ("alpha", "options", "message"),
    [
        (0.5, {"force_in": "sit"}, "Did you mean 'site'"),
        ({"a": 0.2}, {"force_in": "a"}, "cannot both"),
        (0.2, {"expected_size": 2}, "Keep one"),
        (0.5, {"expected_size": 4}, "strictly between 0 and 4"),
        (0.5, {"expected_size": 2, "force_in": "site"}, "strictly between 2 and 4"),
    ],
)
def test_invalid_alpha_specification_is_rejected(frame, alpha, options, message):
    with pytest.raises(InputError, match=message):
        Problem.from_table(frame, "y", Prior(alpha=alpha), **options)


def test_record_contains_the_model_specification(frame):
    frame.loc[0, "a"] = np.nan
    problem = Problem.from_table(frame, "y", Prior(sigma2=4), drop="b", force_in="a")
    record = json.loads(json.dumps(problem.to_record()))
    assert (record["n"], record["rows_left_out"], record["dropped"]) == (11, 1, ["b"])
    assert record["prior"]["alpha"] == [1, 0.5, 0.5]
    text = " ".join(record["description"])
    for expected in (
        "1 of 12",
        "1 in a",
        "dropped: b",
        "α = 1 for a, 0.5 for the others",
        "σ² = 4, known",
        "standardised",
    ):
        assert expected in text


def test_hash_depends_only_on_data_values():
    problem = Problem(X, Y)
    assert problem.to_record()["sha256"] == Problem(pd.DataFrame(X), list(Y), Prior(a=3)).to_record()["sha256"]
    assert problem.to_record()["sha256"] != replace(problem, y=Y + 1e-12).to_record()["sha256"]


def test_problem_survives_pickling(frame):
    problem = Problem.from_table(frame, formula="y ~ site + center(a)")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(problem)).build_design_matrix(frame), problem.X)
