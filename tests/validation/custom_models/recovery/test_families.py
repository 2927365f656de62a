"""Parameters are recovered from a log density that is known only up to a constant."""

import numpy as np
import pytest
from scipy import stats

from validation.custom_models.recovery.families import recover_continuous


def recover(distribution):
    rng = np.random.default_rng(0)
    points = distribution.rvs(12, random_state=rng)
    with np.errstate(all="ignore"):
        return recover_continuous(lambda x: np.array([distribution.logpdf(item) for item in x]) + 17, points, rng)


@pytest.mark.parametrize(
    ("distribution", "family", "expected"),
    [
        (stats.norm(1e6, 1e-2), "normal", [1e6, 1e-2]),
        (stats.gamma(0.3, scale=1e-9), "gamma", [0.3, 1e-9]),
        (stats.invgamma(19.5, scale=1e7), "inverse-gamma", [19.5, 1e7]),
        (stats.beta(0.5, 200), "beta", [0.5, 200]),
        (stats.dirichlet([0.7, 3, 40]), "Dirichlet", [0.7, 3, 40]),
        (stats.multivariate_normal([1, 2], [[4, -1], [-1, 1]]), "multivariate normal", [1, 2, 4, -1, -1, 1]),
    ],
)
def test_parameters_are_recovered(distribution, family, expected):
    recovered = recover(distribution)
    assert recovered.family == family
    np.testing.assert_allclose(np.concatenate([*recovered.parameters.values()], axis=None), expected, rtol=1e-6)


@pytest.mark.parametrize("distribution", [stats.t(50), stats.lognorm(0.1), stats.truncnorm(0, 9), stats.invgauss(1)])
def test_other_families_are_not_recognised(distribution):
    assert recover(distribution) is None
