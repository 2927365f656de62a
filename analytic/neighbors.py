"""P(γ_j = 1 | γ_−j, y) for every free group at once, which needs no enumeration."""

import numpy as np
from scipy.special import expit

from analytic.prior import build_slab_coordinates, get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.problem import Problem
from slabspec.support.arrays import Array


class NeighborWeights:
    """The weight of each model that differs from a given one in one group.

    A slab coefficient is a spike coefficient plus an independent increment. With the spike parts integrated out, a
    model's weight depends only on the rows and columns of its slab terms and y in one matrix M. Sweeping M on those
    terms gives the change in Q and in the determinant for every flip.
    """

    def __init__(self, problem: Problem) -> None:
        self._prior, data = get_hyperparameters(problem), get_reduced_data(problem)
        self._shape = self._prior.a + data.row_count / 2
        self._columns = np.flatnonzero((problem.alpha > 0) | (self._prior.tau[0] > 0))
        tau0, tau1 = self._prior.tau[:, self._columns]
        self._coordinates = build_slab_coordinates(problem, self._columns, tau1)
        X, ratio, count = data.triangle[:, self._columns] @ self._coordinates.basis, tau0 / tau1, len(self._columns)
        increments = np.column_stack([X * np.sqrt(1 - ratio**2), data.triangle[:, -1]])
        stacked = np.block([[X * ratio, increments], [np.eye(count), np.zeros((count, count + 1))]])
        whitened = np.linalg.qr(stacked, mode="r")[count:, count:]
        precision_factor = np.pad(self._coordinates.precision_factor, (0, 1))
        self._matrix = whitened.T @ whitened + precision_factor.T @ precision_factor

        members = [np.flatnonzero(problem.group_indices[self._columns] == group) for group in problem.free_groups]
        self._group_sizes = np.array([len(columns) for columns in members], dtype=int)
        self._batches = [  # the groups of one size, and their rows of M
            (groups := np.flatnonzero(self._group_sizes == size), np.array([members[group] for group in groups]))
            for size in np.unique(self._group_sizes)
        ]

    def compute_inclusion_probabilities(self, gamma: Array) -> Array:
        """Return P(γ_j = 1 | γ_−j, y) for each free group j, given a model `gamma` of p booleans."""
        swept, prior, free_gamma = self._sweep_matrix(gamma), self._prior, gamma[self._prior.gamma.columns]
        q_changes, log_determinants = np.empty((2, len(free_gamma)))
        for groups, rows in self._batches:
            blocks, scores = swept[rows[:, :, None], rows[:, None]], swept[rows, -1:]
            q_changes[groups] = (scores * np.linalg.solve(blocks, scores)).sum(axis=(1, 2))
            log_determinants[groups] = np.linalg.slogdet(blocks).logabsdet
        slab_Q = np.maximum(swept[-1, -1] - q_changes * ~free_gamma, 0)
        if prior.sigma2 is None:
            log_odds = self._shape * np.log1p(q_changes / (2 * prior.b + slab_Q))
        else:
            log_odds = q_changes / (2 * prior.sigma2)
        log_odds += self._coordinates.determinant_power * np.where(free_gamma, log_determinants, -log_determinants)
        log_odds -= self._coordinates.point_mass_log_factor * self._group_sizes
        other_count, log_size_factors = free_gamma.sum() - free_gamma, prior.gamma.log_size_factors
        with np.errstate(invalid="ignore"):  # both sizes may have prior probability 0
            log_odds += log_size_factors[other_count + 1] - log_size_factors[other_count]
        return np.nan_to_num(expit(log_odds + prior.gamma.log_factors[1] - prior.gamma.log_factors[0]))

    def _sweep_matrix(self, gamma: Array) -> Array:
        """Return the inverse of M on the slab terms A, its Schur complement elsewhere, and μ_A in the column of y."""
        slab = np.flatnonzero(gamma[self._columns])
        inverse = np.linalg.inv(self._matrix[np.ix_(slab, slab)])
        coefficients = inverse @ self._matrix[slab]
        swept = self._matrix - self._matrix[:, slab] @ coefficients
        swept[np.ix_(slab, slab)], swept[slab, -1] = inverse, coefficients[:, -1]
        return swept
