"""The rounding error of stored draws is inferred, and bounds the true error after every conversion."""

import numpy as np
import pytest

from slabcheck import Problem, as_draws, save_draws

RNG = np.random.default_rng(0)
PROBLEM = Problem(RNG.normal([5, -30, 0], [0.1, 4, 1], (20, 3)), RNG.normal(size=20), intercept=True, standardize=True)
BETA = RNG.normal(size=(2, 200, 3)) * [1, 1e-2, 1e-7]
POSITIVE = RNG.uniform(0.05, 3, (2, 200))


def round_to_format(values, specifier):
    return np.char.mod(specifier, values).astype(float)


def infer_beta_error(beta):
    return as_draws({"beta": beta}, PROBLEM).rounding_error["beta"]


@pytest.mark.parametrize("decimals", [2, 4, 6])
def test_fixed_decimals_apply_to_an_all_zero_element_too(decimals):
    beta = round_to_format(BETA / [1, 1, 10], f"%.{decimals}f")
    assert not beta[..., 2].any()
    np.testing.assert_allclose(infer_beta_error(beta), 0.5 * 10.0**-decimals)


@pytest.mark.parametrize("scale", [1e-150, 1, 1e9, 1e150])
def test_significant_digits_scale_with_each_value(scale):
    beta = round_to_format(BETA * scale, "%.6g")
    np.testing.assert_allclose(infer_beta_error(beta), 0.5 * 10 ** (np.floor(np.log10(np.abs(beta))) - 5))


def test_exact_zero_has_negligible_error_under_significant_digits():
    beta = round_to_format(BETA * (np.arange(200) % 2)[:, None], "%.6g")
    error = infer_beta_error(beta)
    assert (error[:, ::2] <= error[:, 1::2].min(axis=(0, 1)) * 1.001).all()


def test_float32_error_is_half_the_spacing():
    beta = BETA.astype(np.float32)
    np.testing.assert_array_equal(infer_beta_error(beta.astype(float)), np.spacing(np.abs(beta)) / 2)
    np.testing.assert_allclose(infer_beta_error(BETA.round(4).astype(np.float32)), 5e-5)


def test_full_precision_discrete_and_constant_variables_are_not_rounded():
    counts = np.random.default_rng(1).poisson(40, BETA.shape)
    source = {"beta": BETA * [1, 1, 0], "gamma": BETA > 0, "counts": counts, "fixed": np.full((2, 200), 1.5)}
    assert as_draws(source).rounding_error == {}
    assert as_draws(source, PROBLEM).rounding_error == {}


def test_each_element_has_its_own_grid():
    error = infer_beta_error(np.dstack([BETA[..., 0].round(2), BETA[..., 1].round(5), BETA[..., 2]]))
    np.testing.assert_allclose(error, np.broadcast_to([5e-3, 5e-6, 0], BETA.shape))


@pytest.mark.parametrize("noise", ["sigma2", "sigma", "precision"])
@pytest.mark.parametrize("units", ["data", "standardized"])
def test_converted_error_is_a_tight_bound(noise, units):
    source = {"beta": np.dstack([POSITIVE[::-1], BETA * [1, 100, 1e7]]), noise: POSITIVE}
    options = {"units": units, "intercept_at": "first", "warmup": 7}
    exact = as_draws(source, PROBLEM, **options)
    rounded = as_draws({name: values.round(3) for name, values in source.items()}, PROBLEM, **options)
    assert rounded.rounding_error.keys() == {"beta", "intercept", "sigma2"}
    for name, error in rounded.rounding_error.items():
        assert 0.8 < (np.abs(rounded.variables[name] - exact.variables[name]) / error).max() <= 1


def test_error_survives_rereading_saving_and_joining(tmp_path):
    source = {"beta": BETA.round(4), "precision": POSITIVE.round(4), "gamma": BETA > 0}
    draws = as_draws(source, PROBLEM, units="standardized")
    for chain in range(2):
        single = {name: values[[chain]] for name, values in source.items()}
        save_draws(as_draws(single, PROBLEM, units="standardized"), tmp_path / f"{chain}.nc")
    save_draws(draws, tmp_path / "all.nc")
    for stored in (draws, tmp_path / "all.nc", [tmp_path / "0.nc", tmp_path / "1.nc"]):
        errors = as_draws(stored, PROBLEM, warmup=3).rounding_error
        assert errors.keys() == {"beta", "sigma2"}
        for name, error in errors.items():
            np.testing.assert_array_equal(error, draws.rounding_error[name][:, 3:])
