"""Every model's marginal likelihood, and one coefficient's mean and variance under every model.

Computation is reused along a binary tree. Each level adds one term's prior to a QR factor of [X y], once as a spike and
once as a slab, and eliminates that term. Bit k of a model's index is set if the k-th free term is in the slab.
"""

from typing import NamedTuple

import numpy as np

from analytic.prior import build_diagonal_form, get_hyperparameters
from analytic.reduction import get_reduced_data
from slabspec.problem import Problem
from slabspec.support.arrays import Array


class TermMoments(NamedTuple):
    """One term's inclusion probability, mean and variance, under each of several models or priors."""

    inclusion: Array
    mean: Array
    var: Array


class EliminationLevel(NamedTuple):
    """β = −row · (the later coefficients, −1) + N(0, σ² scale²). The last axes are (branch, parent node)."""

    row: Array
    scale: Array


class ModelEnumeration:
    """All the models that some α in [low, high] allows.

    `free` indexes the terms that vary, and `log_marginal` is log m_γ up to a constant. Unless `finite_variance`, which
    requires k > 1 or a known σ², `compute_moments` returns L_jj instead of the variance.
    """

    def __init__(self, problem: Problem, low: Array, high: Array) -> None:
        is_free = (high > 0) & (low < 1)
        self.free, self._order = np.flatnonzero(is_free), np.argsort(is_free, kind="stable").tolist()
        self._branches = [[0, 1] if is_free[j] else [int(low[j])] for j in self._order]
        data, prior = get_reduced_data(problem), get_hyperparameters(problem)
        form = build_diagonal_form(problem)
        factor = np.linalg.qr(form.rows[:, [*self._order, -1]], mode="r")[..., None]
        self._levels, log_determinants = [], np.zeros(1)
        for j, branches in zip(self._order, self._branches, strict=True):
            level, factor, log_ratio = _eliminate_term(factor, form.tau[branches, j][:, None])
            log_factors = 2 * form.determinant_power * log_ratio + form.point_mass_log_factor * (level.scale == 0)
            log_determinants = (log_determinants + log_factors).ravel()
            self._levels.append(level)

        Q, shape, sigma2 = factor[0, 0] ** 2, prior.a + data.row_count / 2, prior.sigma2
        rate, excess = prior.b + Q / 2, (Q - Q.min()) / 2
        self.log_marginal = log_determinants - (excess / sigma2 if sigma2 else shape * np.log1p(excess / rate.min()))
        self.finite_variance = sigma2 is not None or shape > 1
        self._mean_sigma2 = sigma2 or (rate / (shape - 1) if shape > 1 else 1.0)

    def compute_moments(self, j: int) -> TermMoments:
        """γ_j, μ_j and E(σ² | γ, y) L_jj for every model, by substituting each later level into term j's own."""
        depth = self._order.index(j)
        row, scale = self._levels[depth]
        gamma = np.repeat(np.array(self._branches[depth], dtype=float), scale.shape[1])
        row, L = row.reshape(len(row), -1), scale.ravel() ** 2
        for level in self._levels[depth + 1 :]:
            L = (L + (row[0] * level.scale) ** 2).ravel()
            row = (row[1:, None] - row[0] * level.row).reshape(len(level.row), -1)
        return TermMoments(np.tile(gamma, len(L) // len(gamma)), row[0], self._mean_sigma2 * L)


def _eliminate_term(factor: Array, tau: Array) -> tuple[EliminationLevel, Array, Array]:
    """Rotate the row (1/τ, 0, …) into triangles of shape (m, m, node), and split off their first rows.

    τ is the ratio of two finite numbers, so that it may be 0 or ∞. The last result is log(scale / τ), for a finite τ.
    """
    numerator, denominator = np.minimum(tau, 1), 1 / np.maximum(tau, 1)
    pivot = np.hypot(factor[0, 0] * numerator, denominator)
    first_row, scale = factor[0, 1:, None] / pivot, numerator / pivot
    new_row = (first_row * denominator).reshape(len(first_row), -1)
    log_ratio = np.log(np.where(denominator > 0, denominator / pivot, 1))
    trailing = np.tile(factor[1:, 1:], len(tau))
    for i in range(len(trailing) - 1):
        length = np.hypot(trailing[i, i], new_row[i])
        is_zero = length == 0
        cos, sin = (trailing[i, i] + is_zero) / (length + is_zero), new_row[i] / (length + is_zero)
        old, new = trailing[i, i + 1 :], new_row[i + 1 :]
        trailing[i, i], old[:], new[:] = length, cos * old + sin * new, cos * new - sin * old
    trailing[-1, -1] = np.hypot(trailing[-1, -1], new_row[-1])
    return EliminationLevel(first_row * (numerator * scale * factor[0, 0]), scale), trailing, log_ratio
