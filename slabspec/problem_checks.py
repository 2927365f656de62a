"""Checks that the prior of a problem is consistent with its groups, and defined for its data."""

import numpy as np

from slabspec.errors import InputError, format_list
from slabspec.prior_parts import JeffreysNoise, NormalSpikeSlab, ZellnerSlab
from slabspec.problem_data import ProblemData
from slabspec.support.arrays import Array

RANK_TOLERANCE = 1e-7  # the minimum singular value of independent columns of unit norm
ROW_BATCH_SIZE = 65_536


def check_prior_is_defined(problem: ProblemData) -> None:
    """Raise InputError if the prior contradicts the groups, or gives no proper posterior for the data."""
    _check_equal_within_groups(problem, "alpha", problem.alpha, "share one γ")
    match problem.coefficient_prior:
        case ZellnerSlab():
            _check_full_rank(problem, np.flatnonzero(problem.alpha > 0), "A g-prior", "state tau1 instead of g")
        case NormalSpikeSlab(tau0, tau1) if problem.standardize:
            _check_equal_within_groups(problem, "tau0", tau0, "are standardised together")
            _check_equal_within_groups(problem, "tau1", tau1, "are standardised together")
            for group in np.flatnonzero(np.bincount(problem.group_indices) > 1):
                subject = f"Standardising the group {problem.group_names[group]!r}"
                columns = np.flatnonzero(problem.group_indices == group)
                _check_full_rank(problem, columns, subject, "turn standardising off")
    _ = problem.model_prior  # checks the length of size_prior
    y = problem.y
    if isinstance(problem.noise_prior, JeffreysNoise) and (y == (y[0] if problem.intercept else 0)).all():
        raise InputError(
            f"{problem.response!r} is {y[0]:g} in every row, so the posterior under Jeffreys' prior is improper. "
            "Make a and b positive."
        )


def _check_equal_within_groups(problem: ProblemData, name: str, values: Array, reason: str) -> None:
    first_columns = np.unique(problem.group_indices, return_index=True)[1][problem.group_indices]
    if (differs := values != values[first_columns]).any():
        column = differs.argmax()
        first, group = first_columns[column], problem.group_names[problem.group_indices[column]]
        raise InputError(
            f"{name} is {values[first]:g} for {problem.terms[first]!r} and {values[column]:g} for "
            f"{problem.terms[column]!r}, but the columns of the group {group!r} {reason}. Give the group one value."
        )


def _check_full_rank(problem: ProblemData, columns: Array, subject: str, alternative: str) -> None:
    requirement = f"{subject} needs linearly independent columns"
    if len(columns) + problem.intercept > problem.n:
        raise InputError(
            f"{requirement}, but there are {len(columns)} columns{' and an intercept' * problem.intercept} for "
            f"{problem.n} rows, so the design is rank-deficient. Remove columns, or {alternative}."
        )
    if not len(columns):
        return
    triangle = _compute_triangle(problem, columns)
    norms = np.linalg.norm(triangle, axis=0)
    _, singular_values, directions = np.linalg.svd(triangle / np.where(norms > 0, norms, 1))
    if len(null_space := directions[singular_values < RANK_TOLERANCE]):
        loadings = np.linalg.norm(null_space, axis=0)
        names = [repr(problem.terms[column]) for column in columns[loadings > 1e-4 * loadings.max()]]
        cause = "is constant" if len(names) == 1 else "are linearly dependent"
        raise InputError(
            f"{requirement}, but {format_list(names, max_count=25)} {cause}, so the design is rank-deficient. "
            f"Remove {len(null_space)} of these columns, or {alternative}."
        )


def _compute_triangle(problem: ProblemData, columns: Array) -> Array:
    """R of the QR factorization of the weighted `columns`, after the intercept is projected out."""
    start = int(problem.intercept)
    offset = problem.X[0, columns] * start  # makes a constant column exactly 0
    triangle = np.empty((0, start + len(columns)))
    for first_row in range(0, problem.n, ROW_BATCH_SIZE):
        rows = slice(first_row, first_row + ROW_BATCH_SIZE)
        batch = np.pad(problem.X[rows, columns] - offset, ((0, 0), (start, 0)), constant_values=1)
        if problem.weights is not None:
            batch *= np.sqrt(problem.weights[rows, None])
        triangle = np.linalg.qr(np.vstack([triangle, batch]), mode="r")
    return triangle[start:, start:]
