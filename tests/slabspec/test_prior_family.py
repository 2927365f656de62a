"""The specification of point masses, g-priors, priors on model size, weights and groups."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from slabcheck import InputError, Prior, Problem
from slabspec import problem_checks

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 3)), RNG.normal(size=12)
DEPENDENT = np.c_[X, X[:, 0] - 1e6 * X[:, 2] / 1e6]
GROUPS = ["a", "b", "b"]
FRAME = pd.DataFrame({"a": X[:, 0], "site": list("uvw") * 4, "w": np.arange(1.0, 13) ** 2, "y": np.exp(Y)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"g": "p"}, "or 'n' for the row count"),
        ({"g": 0}, "g must be a positive"),
        ({"g": 4, "tau1": 2}, "omit tau0 and tau1"),
        ({"g": 4, "tau0": 0.1}, "omit tau0 and tau1"),
        ({"a": 0}, "both 0 for Jeffreys"),
        ({"beta_binomial": [1]}, "two positive numbers"),
        ({"beta_binomial": [1, 0]}, "must be positive"),
        ({"beta_binomial": [1, 1], "size_prior": [1, 1]}, "Keep one"),
        ({"beta_binomial": [1, 1], "alpha": 0.2}, "only forces terms"),
        ({"size_prior": [0, 0]}, "not all 0"),
        ({"size_prior": [1, 1], "s": 3}, "cannot be combined"),
    ],
)
def test_meaningless_prior_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Prior(**options)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, Y), {"weights": np.ones(11)}, r"shape \(11,\), but there are 12 rows"),
        ((X, Y), {"weights": np.r_[np.ones(11), -1]}, "is -1 in row 12. A weight must be positive"),
        ((X, Y), {"weights": np.arange(12)}, "is 0 in row 1"),
        ((X, Y), {"weights": [1, None, *[1] * 10]}, "is missing in row 2"),
        ((X, Y), {"weights": np.full(12, np.inf)}, "is inf in row 1"),
        ((X, Y), {"groups": ["a", "b"]}, "2 labels, but X has 3 columns"),
        ((X, Y), {"groups": "abb"}, "one label per column"),
        ((X, Y), {"groups": ["a", None, None]}, "no label for column 2"),
        ((X, Y, Prior(alpha={"x2": 0.1})), {"groups": GROUPS}, "0.1 for 'x2' and 0.5 for 'x3'.* 'b' share one γ"),
        ((X, Y, Prior(tau1=[1, 2, 3])), {"groups": GROUPS, "standardize": True}, "tau1 is 2 for 'x2' and 3 for 'x3'"),
        ((X, Y, Prior(tau0={"x2": 6})), {}, "tau0 = 6 and tau1 = 5 for 'x2'"),
        ((X, Y, Prior(size_prior=[1] * 4)), {"groups": GROUPS}, "4 values, but 3 are needed"),
        ((DEPENDENT, Y, Prior(g="n")), {}, "'x1', 'x3' and 'x4' are linearly dependent"),
        ((np.c_[X, X[:, 1] + 5], Y, Prior(g=3)), {"intercept": True}, "but 'x2' and 'x4' are linearly dependent"),
        ((np.c_[X, [0.1] * 12], Y, Prior(g=3)), {"intercept": True, "weights": np.exp(Y)}, "'x4' is constant"),
        ((X[:3], Y[:3], Prior(g=3)), {"intercept": True}, "3 columns and an intercept for 3 rows"),
        ((DEPENDENT, Y), {"groups": list("abaa"), "standardize": True}, "Standardising the group 'a'"),
        ((X, np.ones(12), Prior(a=0, b=0)), {"intercept": True}, "Jeffreys' prior is improper"),
        ((X, np.zeros(12), Prior(g=3)), {}, "Jeffreys' prior is improper"),
    ],
)
def test_undefined_problem_is_rejected(arguments, options, message, monkeypatch):
    monkeypatch.setattr(problem_checks, "ROW_BATCH_SIZE", 5)
    with pytest.raises(InputError, match=message):
        Problem(*arguments, **options)


def test_rank_check_ignores_units_and_excluded_columns():
    assert Problem(X * [1e-30, 1, 1e30] + [0, 1e9, 0], Y, Prior(g=3), intercept=True).p == 3
    assert Problem(DEPENDENT, Y, Prior(g=3, alpha={"x4": 0})).free_indices.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        ({}, {"g": 4}, {"g": 4}),
        ({"tau0": 0.1, "a": 2, "b": 1}, {"g": "n"}, {"g": "n", "a": 2, "b": 1}),
        ({"g": 4}, {"tau1": 2}, {"tau1": 2}),
        ({"g": 4}, {"tau0": 0}, {"g": 4}),
        ({"g": 4, "a": 2, "b": 1}, {"tau0": [0, 0.1]}, {"tau0": [0, 0.1], "a": 2, "b": 1}),
        ({"sigma2": 3}, {"a": 2}, {"a": 2}),
        ({"alpha": [1, 0.2], "s": 4}, {"size_prior": [1, 2]}, {"alpha": [1, 0.5], "size_prior": [1, 2]}),
        ({"size_prior": [1, 2]}, {"beta_binomial": [1, 2]}, {"beta_binomial": [1, 2]}),
        ({"beta_binomial": [1, 2]}, {"alpha": 0.5}, {}),
        ({"beta_binomial": [1, 2]}, {"alpha": {"x1": 1}}, {"beta_binomial": [1, 2], "alpha": {"x1": 1}}),
    ],
)
def test_with_changes_resets_excluded_fields(base, changes, expected):
    assert Prior(**base).with_changes(**changes) == Prior(**expected)


def test_scales_are_resolved_by_factor_group_and_default():
    prior = Prior(tau0={"site": 0}, tau1={"*": 2, "a": 3})
    resolved = Problem.from_table(FRAME, "y", prior).coefficient_prior
    assert (resolved.tau0.tolist(), resolved.tau1.tolist()) == ([1e-6, 0, 0, 1e-6], [3, 2, 2, 2])
    assert Problem(X, Y, Prior(tau1={"b": 2}), groups=GROUPS).coefficient_prior.tau1.tolist() == [5, 2, 2]


def test_term_name_takes_precedence_over_the_label_of_another_group():
    assert Problem(X, Y, Prior(alpha={"x3": 0.9}), groups=["x3", "x3", "c"]).alpha.tolist() == [0.5, 0.5, 0.9]


def test_group_counts_once_in_expected_size():
    assert Problem.from_table(FRAME, "y", group_factors=True, expected_size=1).alpha == pytest.approx(1 / 3)
    problem = Problem(X, Y, groups=GROUPS).with_prior(Prior(), force_in="b", expected_size=1.25)
    assert problem.alpha.tolist() == [0.25, 1, 1]
    with pytest.raises(InputError, match="beta_binomial and expected_size"):
        problem.with_prior(Prior(beta_binomial=(1, 1)), expected_size=1)


def test_named_groups_merge_terms_and_factors():
    problem = Problem.from_table(FRAME, "y", groups={"g": ["site", "w"]}, force_in="g")
    assert (problem.groups, problem.alpha.tolist()) == (("a", "g", "g", "g"), [0.5, 1, 1, 1])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"g": ["a", "w"], "h": "w"}, "in the groups 'g' and 'h'"),
        ({"site": ["a", "w"]}, "Rename the group"),
        ({"g": []}, "is empty"),
        ({"g": ["sites"]}, "Did you mean 'site'"),
        (["a", "b"], "must map names to terms"),
    ],
)
def test_invalid_named_groups_are_rejected(groups, message):
    with pytest.raises(InputError, match=message):
        Problem.from_table(FRAME, "y", groups=groups)


@pytest.mark.parametrize(
    ("model", "terms"),
    [({"response": "y"}, 3), ({"formula": "y ~ ."}, 3), ({"formula": "y ~ . + log(w)"}, 4)],
)
def test_weights_column_is_a_term_only_if_named(model, terms):
    problem = Problem.from_table(FRAME.assign(a=FRAME.a.mask(FRAME.w == 4)), weights="w", **model)
    assert (problem.p, problem.weights.tolist()) == (terms, FRAME.w.drop(1).tolist())


@pytest.mark.parametrize(
    ("frame", "weights", "message"),
    [
        (FRAME.assign(w=FRAME.w.mask(FRAME.w == 9)), "w", "'w' is missing in row 3"),
        (FRAME, "site", "must hold numbers"),
        (FRAME, "W", "Did you mean 'w'"),
        (FRAME, "y", "is the response"),
        (FRAME, FRAME.w, "name of a column"),
    ],
)
def test_invalid_weights_column_is_rejected(frame, weights, message):
    with pytest.raises(InputError, match=message):
        Problem.from_table(frame, "y", weights=weights)


@pytest.mark.parametrize(
    ("prior", "options", "expected"),
    [
        (Prior(), {}, "Prior: τ0 = 1e-06, τ1 = 5; α = 0.5; s = 2; σ² ~ InverseGamma(a = 0.001, b = 0.001)."),
        (Prior(), {}, "Reference levels: site = u. Without --group-factors"),
        (Prior(tau0=0, tau1={"a": 2}), {}, "τ0 = 0 (point mass); τ1 = 2 for a, 5 for the others"),
        (Prior(g="n"), {}, "g = n = 12; α = 0.5; s = 2; Jeffreys' prior"),
        (Prior(beta_binomial=(1, 3)), {"force_in": "a"}, "Beta(u = 1, v = 3); a forced in"),
        (Prior(size_prior=[1, 3, 0, 0]), {"group_factors": True}, "P(model size = 0 to 1) = 0.25 and 0.75"),
        (Prior(), {"group_factors": True}, "each with one γ: site (2 columns)"),
        (Prior(), {"weights": "w"}, "Weights: column w, from 1 to 144"),
    ],
)
def test_record_describes_every_prior(prior, options, expected):
    record = json.loads(json.dumps(Problem.from_table(FRAME, "y", prior, **options).to_record()))
    assert expected in " ".join(record["description"])
    assert record["prior"].keys() >= {"tau0", "tau1", "alpha", "a", "b", "s", "sigma2", "g"}


def test_hash_covers_weights():
    problem = Problem(X, Y)
    problems = [problem, replace(problem, weights=np.ones(12)), replace(problem, weights=np.exp(Y))]
    assert len({item.to_record()["sha256"] for item in problems}) == 3


def test_new_response_uses_training_transforms():
    new = FRAME[:3].assign(y=[1, np.nan, np.e])
    expected = np.array([0, np.nan, 1]) - Y.mean()
    np.testing.assert_allclose(Problem.from_table(FRAME, formula="center(log(y)) ~ a").build_response(new), expected)
    np.testing.assert_array_equal(Problem(X, Y).build_response(new), new.y)
    for rows in (new.drop(columns="y"), X):
        with pytest.raises(InputError, match=r"lack the response.* 'y'"):
            Problem.from_table(FRAME, "y").build_response(rows)
