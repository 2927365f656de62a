"""The audit's reference model, against SciPy's densities and brute force."""

import numpy as np
import pytest
from scipy import stats

from validation.appendix.quadrature import WIDE_LINE
from validation.appendix.regression import Hierarchy


@pytest.fixture(scope="module")
def hierarchy():
    x, y = np.array([[1.0, 2], [2, 1], [3, 4]]), np.array([1.0, -1, 2])
    return Hierarchy(x=x, y=y, tau=(0.5, 2.0), alpha=np.array([0.2, 0.7]), a=3, b=2.5, s=1.5)


def test_the_densities_are_those_of_the_model(hierarchy):
    beta, q, gamma = np.array([0.3, -0.2]), np.array([0.4, 0.9]), np.array([0, 1])
    pairs = [
        (hierarchy.compute_likelihood(beta, 4.0), stats.norm.pdf(hierarchy.y, hierarchy.x @ beta, 2)),
        (hierarchy.compute_prior_of_beta(beta, gamma, 4.0), stats.norm.pdf(beta, 0, [1, 4])),
        (hierarchy.compute_prior_of_gamma(gamma, q), stats.bernoulli.pmf(gamma, q)),
        (hierarchy.compute_prior_of_q(q), stats.beta.pdf(q, [0.3, 1.05], [1.2, 0.45])),
        (hierarchy.compute_prior_of_sigma2(4.0), stats.invgamma.pdf(4, 3, scale=2.5)),
    ]
    for actual, factors in pairs:
        assert actual == pytest.approx(np.prod(factors), rel=1e-12)


def test_the_evidence_is_the_integral_over_beta(hierarchy):
    nodes, weights = WIDE_LINE.nodes[160:-160:4], 4 * WIDE_LINE.weights[160:-160:4]
    masses = [
        [hierarchy.compute_mass(np.array([first, second]), hierarchy.models) for first in nodes] for second in nodes
    ]
    assert weights @ masses @ weights == pytest.approx(hierarchy.evidence, rel=1e-4)
