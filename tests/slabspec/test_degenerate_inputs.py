"""Degenerate and extreme inputs, tested from the table to the prediction."""

import numpy as np
import pandas as pd
import pytest

from slabcheck import InputError, Prior, Problem, exact_posterior


def generate_table(n, p, noise=1.0):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(n, p)), columns=[f"x{j + 1}" for j in range(p)])
    return frame.assign(y=5 + frame.x1 + noise * rng.normal(size=n))


def compute_posterior(frame, **prior):
    return exact_posterior(Problem.from_table(frame, "y", Prior(**prior)), progressbar=False)


def test_duplicate_columns_have_equal_finite_posteriors():
    exact = compute_posterior(generate_table(30, 2).assign(duplicate=lambda frame: frame.x1))
    for values in (exact.inclusion, exact.mean, exact.var):
        assert np.isfinite(values).all()
        assert values[0] == pytest.approx(values[2], rel=1e-9)


@pytest.mark.parametrize(("n", "p"), [(8, 13), (30, 1)])
def test_prediction_with_fewer_rows_than_terms_or_one_term(n, p):
    frame = generate_table(n, p)
    exact = compute_posterior(frame)
    predicted = exact.predict(frame)
    assert np.isfinite(predicted).all(axis=None)
    np.testing.assert_allclose(predicted["mean"], exact.intercept.mean + exact.problem.X @ exact.mean)


def test_prior_inclusion_probability_of_0_or_1_is_exact():
    assert compute_posterior(generate_table(30, 3), alpha=[0, 1, 0.5]).inclusion[:2].tolist() == [0, 1]


def test_large_sample_with_high_r_squared_does_not_overflow():
    frame = generate_table(100_000, 3, noise=0.1)
    exact = compute_posterior(frame)
    assert np.isfinite(exact.log_evidence)
    assert exact.inclusion[0] == pytest.approx(1, abs=1e-12)
    assert exact.mean[0] == pytest.approx(np.polyfit(frame.x1, frame.y, 1)[0], rel=1e-5)


@pytest.mark.parametrize("name", ["x1", "y"])
@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize("standardize", [True, False])
def test_extreme_scale_is_rejected(name, scale, standardize):
    frame = generate_table(30, 2)
    frame[name] *= scale
    with pytest.raises(InputError, match=f"largest absolute value of '{name}' .* Rescale it"):
        Problem.from_table(frame, "y", standardize=standardize)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-99, 1), (1e99, 1), (1, 1e-99), (1, 1e99), (1e-99, 1e-99)])
def test_scale_within_the_limit_only_rescales_the_posterior(x_scale, y_scale):
    frame = generate_table(30, 2)
    expected, actual = compute_posterior(frame), compute_posterior(frame * [x_scale, x_scale, y_scale])
    np.testing.assert_allclose(actual.inclusion, expected.inclusion, rtol=1e-9)
    np.testing.assert_allclose(actual.mean, expected.mean * (y_scale / x_scale), rtol=1e-9)
    np.testing.assert_allclose(actual.var, expected.var * (y_scale / x_scale) ** 2, rtol=1e-9)


def test_infinite_response_is_rejected_without_a_warning():
    frame = generate_table(30, 2)
    frame.loc[3, "y"] = np.inf
    with pytest.raises(InputError, match="'y' is inf in row 4"):
        Problem.from_table(frame, "y")
