"""Sampling a problem with `JointStep`, or with PyMC's built-in step methods."""

import time
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from mcmc_models.any_model import sample_model
from mcmc_models.datatree import build_datatree
from mcmc_models.hierarchical import build_model
from mcmc_models.hyperparameters import Hyperparameters
from mcmc_models.joint_step.log_density import CompiledLogDensity
from mcmc_models.joint_step.precompilation import precompile_transitions
from mcmc_models.joint_step.proposal_parameters import build_proposal_parameters
from mcmc_models.joint_step.runner import run_chains
from mcmc_models.joint_step.step import JointStep
from mcmc_models.reparameterizations import build_marginalized_model, build_pseudo_prior_model
from slabspec.errors import InputError, validate_choice, validate_integer
from slabspec.problem import Problem
from slabspec.support.arrays import Array, LogDensity, Seed

MODEL_BUILDERS = {
    "joint": build_model,
    "literal": build_model,
    "marginalized": build_marginalized_model,
    "pseudo-prior": build_pseudo_prior_model,
}
MAX_TERMS = 200
MAX_VALUES = 20_000_000  # draws × chains × terms


def sample(
    problem: Problem,
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int = 4,
    cores: int = 1,
    random_seed: Seed = None,
    sampler: str = "joint",
    model: pm.Model | None = None,
    target_accept: float | None = None,
    progressbar: bool = True,
) -> Any:
    """Draw from the posterior by MCMC. Returns a DataTree, as `pm.sample` does.

    Args:
        problem: The data and the prior.
        draws: The number of draws per chain.
        tune: The discarded warm-up draws per chain: by default 100 for "joint" and 1,000 for the others.
        chains: The number of chains.
        cores: The number of chains that run in parallel.
        random_seed: Seeds the chains.
        sampler: "joint" is `JointStep` on the literal hierarchy. The others use built-in steps: "literal" on that
            same model, "marginalized" with γ marginalized, and "pseudo-prior" in Carlin and Chib's form.
        model: A modification of `build_model(problem)` to sample instead.
        target_accept: NUTS's target acceptance rate, for the built-in samplers.
        progressbar: Whether long runs show their progress.
    """
    return Sampler(problem, sampler, model, target_accept).sample_chains(
        draws, tune, chains, cores, random_seed, progressbar
    )


class Sampler:
    """A model and its step method, compiled once for any number of runs. The arguments are those of `sample`."""

    def __init__(
        self, problem: Problem, name: str = "joint", model: pm.Model | None = None, target_accept: float | None = None
    ) -> None:
        validate_choice("sampler", name, MODEL_BUILDERS)
        if problem.p > MAX_TERMS:
            raise InputError(f"MCMC is limited to {MAX_TERMS} terms, but there are {problem.p}. Use fewer terms.")
        if target_accept is not None and (name == "joint" or not 0 < target_accept < 1):
            raise InputError(
                f"target_accept must lie in (0, 1) and requires a built-in sampler, but it is {target_accept} with "
                f"sampler={name!r}. Correct or omit it."
            )
        self.problem, self.name = problem, name
        self.default_tune = 100 if name == "joint" else 1000
        self._given_model = model
        if name == "joint":
            precompile_transitions()
            self.model = self._density.model
        else:
            self.model = MODEL_BUILDERS[name](problem) if model is None else model
            _check_single_flips_connect(problem, name)
        self._options = {} if target_accept is None else {"nuts": {"target_accept": target_accept}}

    def compile_joint_density(self) -> LogDensity | None:
        """The log density of the literal hierarchy, or None if the model has additional variables."""
        return None if self._density.has_extra_variables else self._density.evaluate_untransformed

    def fits_in_memory(self, length: int, chains: int) -> bool:
        """Whether `chains` chains of `length` draws are within the memory limit."""
        return length * chains * self.problem.p <= MAX_VALUES

    def validate_run_sizes(self, draws: int, tune: int | None, chains: int, cores: int) -> int:
        """Validate the sizes of a run. Returns `tune`, or its default."""
        tune = self.default_tune if tune is None else validate_integer("tune", tune, 0)
        validate_integer("cores", cores)
        if not self.fits_in_memory(validate_integer("draws", draws) + tune, validate_integer("chains", chains)):
            raise InputError(f"(draws + tune) × chains × terms is limited to {MAX_VALUES:,}. Reduce draws.")
        return tune

    def sample_chains(
        self, draws: int, tune: int | None, chains: int, cores: int, random_seed: Seed, progressbar: bool
    ) -> Any:
        """Run the chains, and return a DataTree."""
        tune = self.validate_run_sizes(draws, tune, chains, cores)
        if not self._is_compiled:
            return sample_model(
                self.model, random_seed, progressbar, draws, tune, chains, cores, step=self._step, **self._options
            )
        start_time = time.perf_counter()
        variables, accepted = self._run_compiled(draws, tune, chains, cores, random_seed, progressbar)
        seconds = time.perf_counter() - start_time
        return build_datatree(self.model, variables, {"accepted": accepted}, sampling_time=seconds, tuning_steps=tune)

    def sample_arrays(
        self, draws: int, tune: int | None, chains: int, cores: int, random_seed: Seed, progressbar: bool
    ) -> dict[str, Array]:
        """The posterior group of `sample_chains`, as arrays shaped (chain, draw, ...)."""
        tune = self.validate_run_sizes(draws, tune, chains, cores)
        if self._is_compiled:
            return self._run_compiled(draws, tune, chains, cores, random_seed, progressbar)[0]
        posterior = self.sample_chains(draws, tune, chains, cores, random_seed, progressbar).posterior
        return {name: values.to_numpy() for name, values in posterior.data_vars.items()}

    @cached_property
    def _density(self) -> CompiledLogDensity:
        return CompiledLogDensity(self.problem, self._given_model if MODEL_BUILDERS[self.name] is build_model else None)

    @cached_property
    def _step(self) -> JointStep | None:
        return JointStep(self.problem, self.model) if self.name == "joint" else None

    @property
    def _is_compiled(self) -> bool:
        """Whether whole chains run in compiled code. Only `pm.sample` updates and records additional variables."""
        return (
            self.name == "joint"
            and not self._density.has_extra_variables
            and {variable.name for variable in self.model.deterministics} <= {"beta", "gamma", "q"}
        )

    def _run_compiled(
        self, draws: int, tune: int, chains: int, cores: int, random_seed: Seed, progressbar: bool
    ) -> tuple[dict[str, Array], Array]:
        rngs = np.random.default_rng(random_seed).spawn(chains)
        return run_chains(self._density, build_proposal_parameters(self.problem), rngs, draws, tune, cores, progressbar)


def _check_single_flips_connect(problem: Problem, name: str) -> None:
    """PyMC's Gibbs step flips one γ at a time, so it needs a range of two or more consecutive model sizes."""
    prior = Hyperparameters.from_problem(problem)
    sizes = np.flatnonzero(np.isfinite(prior.size_log_weights))
    if (np.diff(sizes) > 1).any() or (len(sizes) == 1 and 0 < sizes[0] < prior.free_count):
        raise InputError(
            f"sampler={name!r} flips one γ at a time, so it cannot move between the models that size_prior allows. "
            "Use sampler='joint'."
        )
