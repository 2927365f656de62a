"""The conditional inclusion probabilities against the weights of `Component`."""

import numpy as np
import pytest
from scipy.special import expit

from analytic.component import Component, expand_gamma
from analytic.neighbors import NeighborWeights
from slabspec.prior import Prior
from slabspec.problem import Problem

PRIORS = {
    "default": Prior(),
    "wide spike and forced terms": Prior(tau0=0.3, alpha=[1, 0.2, 0.2, 0, 0.7, 0.7]),
    "known variance": Prior(tau0=0, tau1=2, sigma2=1.5),
    "scales per term": Prior(tau0=[0, 0.1, 0.1, 1e-9, 0, 0], tau1=[1, 2, 2, 3, 4, 4], a=0, b=0),
    "g-prior": Prior(g="n", beta_binomial=(1, 3), alpha=[1, 0.5, 0.5, 0, 0.5, 0.5]),
}


@pytest.mark.parametrize("groups", [None, list("abbcdd")])
@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
def test_probabilities_match_component_weights(prior, groups):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15, 6)) @ rng.normal(size=(6, 6))
    options = {"intercept": True, "standardize": True, "weights": rng.uniform(0.5, 2, 15), "groups": groups}
    problem = Problem(X, 0.3 * X[:, 1] + rng.normal(size=15), prior, **options)
    neighbors, f = NeighborWeights(problem), len(problem.free_groups)
    for free_gamma in (np.zeros(f, bool), np.ones(f, bool), rng.random(f) < 0.5):
        spike, slab = (
            [Component(problem, gamma).log_weight for gamma in expand_gamma(problem, models)]
            for models in (free_gamma & ~np.eye(f, dtype=bool), free_gamma | np.eye(f, dtype=bool))
        )
        actual = neighbors.compute_inclusion_probabilities(expand_gamma(problem, free_gamma))
        np.testing.assert_allclose(actual, expit(np.subtract(slab, spike)), rtol=1e-8)
