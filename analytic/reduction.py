"""QR reduction of the data to the (p + 1) × (p + 1) triangular factor that all models use."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from slabspec.problem import Problem
from slabspec.support.arrays import Array, as_readonly

ROW_BATCH_SIZE = 2048  # a batch fits in the CPU cache


@dataclass(frozen=True, eq=False)
class ReducedData:
    """R'R = [X y]'[X y], computed without forming that product, which would square the condition number."""

    triangle: Array  # R, upper triangular; of the rows times √w, centred first if there is an intercept
    x_mean: Array
    y_mean: float
    row_count: int  # n, or n − 1 if there is an intercept


_CACHE: WeakKeyDictionary[Problem, ReducedData] = WeakKeyDictionary()


def get_reduced_data(problem: Problem) -> ReducedData:
    """Reduce the data of `problem`, in time linear in n. The result is cached."""
    if problem not in _CACHE:
        _CACHE[problem] = _reduce_data(problem)
    return _CACHE[problem]


def compute_means(problem: Problem) -> tuple[Array, float]:
    """Return the weighted means x̄ and ȳ, or zeros if there is no intercept."""
    if not problem.intercept:
        return np.zeros(problem.p), 0.0
    if problem.weights is None:
        return problem.X.mean(axis=0), float(problem.y.mean())
    fractions = problem.weights / problem.weights.sum()
    return fractions @ problem.X, float(fractions @ problem.y)


def weight_rows(problem: Problem, rows: Array, selection: slice = slice(None)) -> Array:
    """Multiply `rows`, which are the `selection` of the problem's rows, by √w."""
    return rows if problem.weights is None else (rows.T * np.sqrt(problem.weights[selection])).T


def _reduce_data(problem: Problem) -> ReducedData:
    X, y, width = problem.X, problem.y, problem.p + 1
    centre = np.append(*compute_means(problem))
    # A leading column of ones removes the rounding error of the means.
    offset = int(problem.intercept)
    triangle = np.zeros((offset + width, offset + width))
    batch_size = max(ROW_BATCH_SIZE, 4 * width)
    for start in range(0, problem.n, batch_size):
        batch = slice(start, start + batch_size)
        stacked = np.ones((len(triangle) + len(y[batch]), len(triangle)), order="F")  # LAPACK's layout
        stacked[: len(triangle)], rows = triangle, stacked[len(triangle) :]
        rows[:, offset:-1], rows[:, -1] = X[batch] - centre[:-1], y[batch] - centre[-1]
        rows[:] = weight_rows(problem, rows, batch)
        triangle = np.linalg.qr(stacked, mode="r")
    return ReducedData(
        as_readonly(triangle[offset:, offset:]), as_readonly(centre[:-1]), float(centre[-1]), problem.n - offset
    )
