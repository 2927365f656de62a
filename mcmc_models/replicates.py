"""One chain for each of many responses, with a single PyMC model."""

import numpy as np

from mcmc_models.hierarchical import build_model
from mcmc_models.hyperparameters import Hyperparameters
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.precompilation import precompile_transitions
from mcmc_models.joint_step.proposal_parameters import build_proposal_parameters
from mcmc_models.joint_step.runner import run_chains
from slabspec.problem import Problem
from slabspec.support.arrays import Array

TUNE_STEPS = 20


class ReplicateSampler:
    """Runs the joint sampler on replicates of a problem. Building a model for each would dominate the run time."""

    def __init__(self, problem: Problem) -> None:
        precompile_transitions()
        self._density = CompiledLogDensity(problem, build_model(problem))

    def sample_chain(self, replicate: Problem, draws: int, rng: np.random.Generator) -> dict[str, Array]:
        """Draws of beta, gamma, sigma2 and intercept, shaped (draw, ...). `replicate` may differ only in y and b."""
        model = self._density.model
        model["response"].set_value(np.array(replicate.y))
        if "b" in model.named_vars:
            model["b"].set_value(Hyperparameters.from_problem(replicate).b)
        variables = run_chains(self._density, build_proposal_parameters(replicate), [rng], draws, TUNE_STEPS)[0]
        return {name: variables[name][0] for name in ("beta", "gamma", "sigma2", "intercept") if name in variables}
