import numpy as np
import pytest

import slabcheck as sc
from analytic.prior import compute_scale, get_hyperparameters

PRIOR = sc.Prior(tau0=0.1, tau1=2, b=3)


def make_problem(unit, **options):
    """The column has root mean square 5 × `unit`, and standard deviation 3 × `unit`. For y they are 10 and 6."""
    return sc.Problem(np.array([1.0, 7.0]) * unit, [2, 14], PRIOR, **options)


@pytest.mark.parametrize("unit", [1, 1e-90, 1e90])
@pytest.mark.parametrize(("intercept", "x_scale", "y_scale"), [(False, 5, 10), (True, 3, 6)])
def test_hyperparameters_are_in_the_units_of_the_data(unit, intercept, x_scale, y_scale):
    prior = get_hyperparameters(make_problem(unit, intercept=intercept, standardize=True))
    np.testing.assert_allclose(prior.tau * unit, [[0.1 / x_scale], [2 / x_scale]], rtol=1e-14)
    assert prior.b == 3 * y_scale**2


def test_hyperparameters_are_unscaled_without_standardization():
    prior = get_hyperparameters(make_problem(1e3))
    assert (prior.tau.tolist(), prior.b) == ([[0.1], [2]], 3)


@pytest.mark.parametrize("unit", [0, 1e-170, 1e-158, 1e170, 1e300])
@pytest.mark.parametrize(("centred", "expected"), [(False, 5), (True, 3)])
def test_scale_does_not_underflow_or_overflow(unit, centred, expected):
    assert compute_scale(np.array([1.0, 7.0]) * unit, centred) == pytest.approx(expected * unit, rel=1e-14, abs=0)
