"""The posterior by a loop over all models."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import logsumexp

from analytic.component import Component, expand_gamma
from analytic.prior import get_hyperparameters
from slabspec.errors import InputError
from slabspec.problem import Problem

MAX_REFERENCE_TERMS = 16


class ReferenceMixture:
    """B56 by a loop over all models: the reference implementation that the optimised ones are tested against."""

    def __init__(self, problem: Problem) -> None:
        self.components = list(iterate_components(problem))
        log_weights = np.array([component.log_weight for component in self.components])
        self.log_evidence = float(logsumexp(log_weights))
        self.weights = np.exp(log_weights - self.log_evidence)
        self.inclusion = self.weights @ [component.gamma for component in self.components]
        locations = np.array([component.location for component in self.components])
        self.mean = self.weights @ locations
        within = np.tensordot(self.weights, [component.cov for component in self.components], axes=1)
        self.cov = within + (locations - self.mean).T * self.weights @ (locations - self.mean)
        self.var = np.diag(self.cov)


def iterate_components(problem: Problem) -> Iterator[Component]:
    """Yield the component of each model with positive prior probability."""
    f, prior = len(problem.free_groups), get_hyperparameters(problem).gamma
    if f > MAX_REFERENCE_TERMS:
        raise InputError(f"{f} free terms exceed the limit of {MAX_REFERENCE_TERMS}. Use exact_posterior.")
    models = expand_gamma(problem, np.array(list(product((False, True), repeat=f)), dtype=bool))
    return (Component(problem, gamma) for gamma in models[prior.compute_log_probability(models) > -np.inf])
