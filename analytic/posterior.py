"""Entry point: selects enumeration or the orthogonal closed form."""

from os import PathLike
from pathlib import Path
from typing import Any

from analytic.base import ExactPosterior
from analytic.enumeration import DEFAULT_MAX_TERMS
from analytic.enumeration.checkpoint import Checkpoint
from analytic.enumeration.executor import TaskExecutor
from analytic.enumeration.posterior import enumerate_posterior
from analytic.enumeration.summation import check_term_count
from analytic.orthogonal.posterior import compute_orthogonal_posterior
from slabspec.errors import validate_integer
from slabspec.problem import Problem, validate_problem

MAX_ALWAYS_ENUMERATED_TERMS = 16


def exact_posterior(
    problem: Problem,
    *,
    threads: int | None = None,
    client: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    max_terms: int = DEFAULT_MAX_TERMS,
    progressbar: bool = True,
) -> ExactPosterior:
    """The posterior in closed form: a mixture with one t distribution for each of the 2^p models (B56).

    More than 16 orthogonal columns need no enumeration (Appendix A), and so no limit, workers or checkpoint, unless
    groups or a prior on model size make their γ dependent.

    Args:
        problem: The data and the prior.
        threads: The number of threads. By default there is one for each core.
        client: A `dask.distributed.Client`, to run on its cluster instead.
        checkpoint: A file in which progress is saved. If it exists, the run resumes from it.
        max_terms: The maximum number of free terms, where a group counts once. Each one doubles the run time.
        progressbar: Whether to show the progress and remaining time of a long run.
    """
    validate_problem(problem)
    executor = TaskExecutor.from_options(threads, client, progressbar)
    max_terms = validate_integer("max_terms", max_terms, minimum=0)
    required = len(problem.free_groups) > max_terms
    if problem.p > MAX_ALWAYS_ENUMERATED_TERMS and (orthogonal := compute_orthogonal_posterior(problem, required)):
        return orthogonal
    check_term_count(len(problem.free_groups), max_terms, executor)
    return enumerate_posterior(problem, executor, None if checkpoint is None else Checkpoint(Path(checkpoint), problem))
