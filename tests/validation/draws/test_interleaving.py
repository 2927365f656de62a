"""Interleaved chains are rejected, and single chains with any ordinary autocorrelation are accepted."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from slabcheck import InputError, Problem, as_draws

PROBLEM = Problem(np.eye(5, 3), np.arange(5.0))


def simulate_ar1(correlation, draw_count, chain_count, seed=0):
    """Return AR(1) chains in emcee's layout: (draw, chain, 3)."""
    noise = np.random.default_rng(seed).normal(size=(draw_count, chain_count, 3))
    return lfilter([1], [1, -correlation], noise, axis=0)


@pytest.mark.parametrize(("correlation", "chain_count"), [(0.98, 32), (0.9, 2), (0.3, 4), (0.9, 200)])
def test_interleaved_chains_are_rejected_with_their_count(correlation, chain_count):
    walkers = simulate_ar1(correlation, 1000, chain_count)
    flat = walkers.reshape(-1, 3)
    for source in ({"beta": flat}, {"beta": flat[None]}, pd.DataFrame(flat, columns=PROBLEM.terms)):
        with pytest.raises(InputError, match=f"look like {chain_count} interleaved chains"):
            as_draws(source, PROBLEM)
    assert as_draws({"beta": walkers.swapaxes(0, 1)}, PROBLEM).variables["beta"].shape == (chain_count, 1000, 3)


@pytest.mark.parametrize("correlation", [-0.9, 0, 0.5, 0.99])
@pytest.mark.parametrize("draw_count", [4, 30, 2000])
def test_single_chains_are_accepted(correlation, draw_count):
    # A false rejection needs a 6-sigma excess at one of under 1e6 lags in total: probability below 1e-3.
    for seed in range(10):
        chain = simulate_ar1(correlation, draw_count, 1, seed)[:, 0]
        for beta in (chain, np.sinh(chain), chain * (chain > 2.5)):
            np.testing.assert_array_equal(as_draws({"beta": beta}, PROBLEM).variables["beta"][0], beta)
