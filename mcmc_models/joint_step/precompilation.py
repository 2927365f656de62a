"""Compiles the transitions in a subprocess. Neither they nor this module import PyMC, which would delay it."""

import numpy as np

from mcmc_models.joint_step.proposal_parameters import build_proposal_parameters
from mcmc_models.joint_step.transitions import ChainWorkspace, run_transitions
from slabspec.problem import Problem
from slabspec.support.precompilation import start_precompilation


def precompile_transitions() -> None:
    """Start `compile_transitions` in a subprocess."""
    start_precompilation(run_transitions, compile_transitions)


def compile_transitions() -> None:
    """Run zero draws of a one-term problem, whose arguments have the same types as those of any other."""
    params = build_proposal_parameters(Problem(np.eye(2, 1), np.ones(2)))
    work = ChainWorkspace.from_state(np.zeros(7), 1, 1)
    run_transitions(params, work, (0, 0), np.random.default_rng(), False, np.empty((0, 7)), np.empty(0, bool))
