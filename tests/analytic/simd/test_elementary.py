import numba
import numpy as np
import pytest

from analytic.simd import elementary
from analytic.simd.vector import WIDTH, view_lanes


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", np.linspace(-30, 30, 3200)),
        ("log", np.geomspace(1e-300, 1e300, 3200)),
        ("log", np.linspace(0.5, 2, 3200)),
        ("log1p", np.geomspace(1e-300, 1e30, 3200)),
    ],
)
def test_relative_error_is_below_1e_14(name, x):
    function = getattr(elementary, name)

    @numba.njit
    def apply_function(array):
        values = view_lanes(array)
        for i in range(len(values)):
            values[i] = function(values[i])

    apply_function(result := x.reshape(-1, WIDTH).copy())
    np.testing.assert_allclose(result.ravel(), getattr(np, name)(x), rtol=1e-14)
