"""Compiles the kernels of a small problem in a subprocess, for a caller that has other work to do first."""

import numpy as np

from analytic.enumeration.kernel.traversal import sum_square_root
from analytic.posterior import MAX_ALWAYS_ENUMERATED_TERMS, exact_posterior
from slabspec.problem import Problem
from slabspec.support.precompilation import start_precompilation


def precompile_kernels(problem: Problem) -> None:
    """Start `compile_kernels` in a subprocess, unless `problem` has groups or many terms, which use other kernels."""
    if len(problem.group_names) == problem.p <= MAX_ALWAYS_ENUMERATED_TERMS:
        start_precompilation(sum_square_root, compile_kernels)


def compile_kernels() -> None:
    """Query the posterior of a one-term problem, whose arguments have the same types as those of any without groups."""
    posterior = exact_posterior(Problem(np.eye(3, 1), np.ones(3)), threads=1, progressbar=False)
    posterior.summary()
    posterior.sample(1)
    posterior.marginal(0).cdf(0.0)
