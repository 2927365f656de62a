"""The compiled traversal against a scalar version that uses the same stack and bit operations, with dense matrices."""

from typing import NamedTuple

import numpy as np
import pytest

import slabcheck as sc
from analytic.enumeration.factorization import factorize_problem, pack_lanes
from analytic.enumeration.kernel import traversal
from analytic.simd.unrolling import UNROLLED_LEVELS
from analytic.simd.vector import allocate_lanes

DEPTH = UNROLLED_LEVELS.stop + 1  # covers both the unrolled and the generic steps
SUBTREE_DEPTH = 4
TERM_COUNT = DEPTH + 2
BITMASKS = np.arange(4) << DEPTH


class ScalarModel(NamedTuple):
    log_prefactor: float
    Q: float  # relative to the root model
    mean: np.ndarray
    L: np.ndarray


def move_to_spike(root, model, m):
    """Add δ β_m² to Q, by the Sherman-Morrison formula."""
    column, mean = model.L[m - 1], model.mean[m - 1]
    delta = root.sqrt_delta[m] ** 2
    ratio = 1 / (1 + delta * column[m - 1])
    return ScalarModel(
        model.log_prefactor + root.log_odds[m] + np.log(ratio) / 2,
        model.Q + delta * ratio * mean**2,
        model.mean - delta * ratio * mean * column,
        model.L - delta * ratio * np.outer(column, column),
    )


def traverse_scalar(root, bitmask):
    """Return the log weights in bitmask order, the slab mass of each level, and the total mass, mean and covariance."""
    inverse = np.linalg.inv(np.tril(root.factor[1:, 1:], -1) + np.eye(TERM_COUNT))
    model = ScalarModel(0.0, 0.0, -inverse @ root.factor[1:, 0], inverse * np.diag(root.factor)[1:] @ inverse.T)
    for m in range(DEPTH + 1, TERM_COUNT + 1):
        model = model if bitmask >> (m - 1) & 1 else move_to_spike(root, model, m)
    stack, log_weights, slab_masses = [], [], np.zeros(DEPTH)
    for leaf in range(1 << DEPTH):
        rate = 1 + model.Q / (2 * root.shape)
        log_weights.append(model.log_prefactor - root.shape * np.log(rate))
        first_moments = np.append(1, model.mean)
        second_moments = np.outer(first_moments, first_moments) + np.pad(root.inflation * rate * model.L, (1, 0))
        stack.append([model, np.exp(log_weights[-1]) * second_moments])
        assert len(stack) - 1 == leaf.bit_count()
        m = 1
        while leaf >> (m - 1) & 1:
            _, spike_sums = stack.pop()
            slab_masses[m - 1] += stack[-1][1][0, 0]
            stack[-1][1] += spike_sums
            m += 1
        if m <= DEPTH:
            model = move_to_spike(root, stack[-1][0], m)
    ((_, sums),) = stack
    mass, mean = sums[0, 0], sums[0, 1:] / sums[0, 0]
    return np.array(log_weights[::-1]), slab_masses, mass, mean, sums[1:, 1:] / mass - np.outer(mean, mean)


@pytest.fixture(scope="module")
def root():
    prior = sc.Prior(tau0=0.1, tau1=1, a=2, b=1, alpha=np.linspace(0.2, 0.8, TERM_COUNT))
    return factorize_problem(sc.simulate(30, TERM_COUNT, rho=0.6, prior=prior, random_seed=0)).root


def test_log_weights_equal_scalar_traversal(root):
    out = allocate_lanes(1 << DEPTH)
    traversal.compute_log_weights(
        root, traversal.allocate_traversal(root, BITMASKS, DEPTH), pack_lanes(BITMASKS), DEPTH, out
    )
    for lane, bitmask in enumerate(BITMASKS):
        np.testing.assert_allclose(out[:, lane], traverse_scalar(root, bitmask)[0], rtol=0, atol=1e-10)


@pytest.mark.parametrize("direct", [True, False], ids=["direct", "square root"])
def test_sums_equal_scalar_traversal(root, direct):
    state, subtrees = traversal.allocate_traversal(root, BITMASKS, DEPTH), allocate_lanes(2, 1 << DEPTH - SUBTREE_DEPTH)
    sum_models = traversal.sum_direct if direct else traversal.sum_square_root
    sum_models(root, state, pack_lanes(BITMASKS), DEPTH, SUBTREE_DEPTH, subtrees)
    for lane, bitmask in enumerate(BITMASKS):
        log_weights, slab_masses, mass, mean, cov = traverse_scalar(root, bitmask)
        by_subtree = log_weights.reshape(-1, 1 << SUBTREE_DEPTH)
        scale = np.exp(state.scalars[traversal.LOG_SHIFT, lane])
        moments = state.moments[0, : TERM_COUNT + 1, 1 : TERM_COUNT + 1, lane]
        upper, diagonal = np.triu(moments[1:], 1), np.diag(np.diag(moments[1:]))
        unit_upper = upper + np.eye(TERM_COUNT)
        actual_cov = upper + diagonal + upper.T if direct else unit_upper.T @ diagonal @ unit_upper
        np.testing.assert_allclose(scale * state.masses[0, lane], mass, rtol=1e-10)
        np.testing.assert_allclose(scale * state.slab_mass_by_term[1 : DEPTH + 1, lane], slab_masses, rtol=1e-10)
        np.testing.assert_allclose(scale * subtrees[0, :, lane], np.exp(by_subtree).sum(axis=1), rtol=1e-10)
        np.testing.assert_allclose(subtrees[1, :, lane], by_subtree.max(axis=1), rtol=0, atol=1e-10)
        np.testing.assert_allclose(moments[0], mean, rtol=0, atol=1e-10)
        np.testing.assert_allclose(actual_cov, cov, rtol=0, atol=1e-10)
