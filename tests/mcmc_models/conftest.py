import arviz as az
import numpy as np
import pytest

RARE_EVENT_COUNT = 15  # an event that is expected this often is never observed with probability 3e-7


@pytest.fixture(scope="session")
def assert_mean():
    """Compare the means of draws shaped (chain, draw, ...) with known values, within 5 standard errors."""

    def compare_means(draws, expected):
        columns = np.moveaxis(np.atleast_3d(draws).astype(float), -1, 0)
        for chains, mean in zip(columns, np.ravel(expected), strict=True):
            tolerance = 5 * np.ravel(az.mcse(chains))[0] if np.ptp(chains) else 1e-12
            if draws.dtype.kind != "f":  # the standard error of a rare event cannot be estimated
                tolerance = max(tolerance, RARE_EVENT_COUNT / chains.size)
            assert chains.mean() == pytest.approx(mean, abs=tolerance)

    return compare_means
