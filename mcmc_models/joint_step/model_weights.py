"""The log weight of a model, from a triangular factor of the slab's part of the Gram matrix. All of it is compiled."""

import math
from typing import NamedTuple

import numpy as np

from mcmc_models.joint_step.compilation import compile_internal
from mcmc_models.joint_step.proposal_parameters import WeightParameters
from slabspec.support.arrays import Array

MIN_PIVOT = 1e-16  # of a column with norm 1
MIN_PRODUCT = 1e-200


class SlabFactor(NamedTuple):
    """The factor of the last model that was evaluated. With k columns in the slab, only k rows are in use."""

    size: Array  # [k]
    columns: Array  # in the order of the factor
    is_factored: Array  # per column
    triangle: Array  # R in the first k columns, and z in column p: R v ~ N(z, σ² I) for the scaled increments v
    scratch: Array

    @classmethod
    def from_term_count(cls, p: int) -> SlabFactor:
        """The factor of the empty model."""
        matrices = np.zeros((2, p + 1, p + 1))
        return cls(np.zeros(1, np.int64), np.zeros(p + 1, np.int64), np.zeros(p, np.int64), *matrices)


@compile_internal
def clear_factor(factor: SlabFactor) -> None:
    """Discard the factor, and with it the rounding errors of its updates."""
    for index in range(factor.size[0]):
        factor.is_factored[factor.columns[index]] = 0
    factor.size[0] = 0


@compile_internal
def compute_log_weight(params: WeightParameters, factor: SlabFactor, indicators: Array) -> tuple[float, float]:
    """Update `factor` to the model `indicators`. Returns its log weight without the prior on size, and 2 b + Q.

    Each column that enters or leaves costs O(k²). Where the rounding errors of updates would make the weight depend
    on the path to the model, and so break detailed balance, the model is factorized anew in O(p k²).
    """
    p = len(params.indicator_indices)
    if params.is_ill_conditioned:
        sum_of_squares = _orthogonalize_columns(params, factor, indicators)
    else:
        for index in range(factor.size[0] - 1, -1, -1):
            if not indicators[params.indicator_indices[factor.columns[index]]]:
                _remove_column(factor, index)
        for column in range(p):
            if indicators[params.indicator_indices[column]] > factor.is_factored[column]:
                _append_column(params.gram, factor, column)
        sum_of_squares = params.gram[p, p]
        for index in range(factor.size[0]):
            sum_of_squares -= factor.triangle[index, p] ** 2
    log_weight, product = 0.0, 1.0
    for index in range(factor.size[0]):
        log_weight += params.column_log_weights[factor.columns[index]]
        product *= factor.triangle[index, index]
        if product < MIN_PRODUCT or index == factor.size[0] - 1:
            log_weight, product = log_weight - params.determinant_power * math.log(product), 1.0
    if params.sigma2_shape:
        return log_weight - params.sigma2_shape * math.log(sum_of_squares), sum_of_squares
    return log_weight - sum_of_squares / (2 * params.known_sigma2), sum_of_squares


@compile_internal
def _append_column(gram: Array, factor: SlabFactor, column: int) -> None:
    """One step of the Cholesky factorization."""
    p, size, triangle = len(gram) - 1, factor.size[0], factor.triangle
    remainder = factor.scratch[0]
    for i in range(size):
        remainder[i] = gram[column, factor.columns[i]]
    pivot, projection = 1.0, gram[column, p]
    for i in range(size):
        triangle[i, size] = element = remainder[i] / triangle[i, i]
        pivot -= element * element
        projection -= element * triangle[i, p]
        for j in range(np.uint64(i + 1), np.uint64(size)):  # unsigned indices allow vectorization
            remainder[j] -= element * triangle[i, j]
    triangle[size, size] = math.sqrt(pivot)
    triangle[size, p] = projection / triangle[size, size]
    factor.columns[size], factor.is_factored[column], factor.size[0] = column, 1, size + 1


@compile_internal
def _remove_column(factor: SlabFactor, index: int) -> None:
    """Delete the column at `index`, and restore the triangular form by Givens rotations."""
    p, size, triangle = len(factor.is_factored), factor.size[0] - 1, factor.triangle
    factor.is_factored[factor.columns[index]], factor.size[0] = 0, size
    for i in range(size + 1 if index < size else 0):
        for j in range(np.uint64(index if i <= index else i - 1), np.uint64(size)):
            triangle[i, j] = triangle[i, j + np.uint64(1)]
    for i in range(index, size):
        factor.columns[i] = factor.columns[i + 1]
        upper, lower = triangle[i], triangle[i + 1]
        norm = math.sqrt(upper[i] * upper[i] + lower[i] * lower[i])
        cos, sin = upper[i] / norm, lower[i] / norm
        for j in range(np.uint64(i), np.uint64(size)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        upper[p], lower[p] = cos * upper[p] + sin * lower[p], cos * lower[p] - sin * upper[p]


@compile_internal
def _orthogonalize_columns(params: WeightParameters, factor: SlabFactor, indicators: Array) -> float:
    """Modified Gram–Schmidt on the slab's columns and y. Returns the squared norm of the residual of y."""
    p, size, squared_norm = len(params.indicator_indices), 0, 0.0
    for column in range(p + 1):
        if column < p and not indicators[params.indicator_indices[column]]:
            continue
        vector = factor.scratch[size]
        for j in range(column + 1):
            vector[j] = params.root[column, j]
        for i in range(size):
            direction, element = factor.scratch[i], 0.0
            for j in range(factor.columns[i] + 1):
                element += direction[j] * vector[j]
            for j in range(factor.columns[i] + 1):
                vector[j] -= element * direction[j]
            factor.triangle[i, size if column < p else p] = element
        squared_norm = 0.0
        for j in range(column + 1):
            squared_norm += vector[j] * vector[j]
        if column < p:
            factor.triangle[size, size] = norm = math.sqrt(squared_norm) + MIN_PIVOT
            for j in range(column + 1):
                vector[j] /= norm
            factor.columns[size] = column
            size += 1
    factor.size[0] = size
    return squared_norm
