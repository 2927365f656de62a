"""The steps of `validate` that differ for a user's own model: its density check, and reading its draws."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import pymc as pm

from mcmc_models.any_model import get_variable_shapes
from mcmc_models.hierarchical import build_model
from slabspec.errors import InputError
from slabspec.prior_parts import BetaBinomial, KnownNoise, SizePrior
from slabspec.problem import Problem
from validation.draws.draws import Draws, as_draws
from validation.inference.judgement import DensityCheck, Verdict
from validation.model_check.check import check_model
from validation.model_check.variables import MatchedVariables


def is_custom_model(problem: Problem, model: Any, rename: Mapping[str, str] | None) -> bool:
    """Whether `model` lacks a free variable of `build_model(problem)`, with the same name, shape and transform."""
    if model is None and rename:
        raise InputError("rename applies to the variables of model. Pass model, or omit rename.")
    if model is None or rename or not isinstance(model, pm.Model):
        return model is not None
    return not _describe_free_variables(build_model(problem)) <= _describe_free_variables(model)


class CustomModel:
    """A model that `JointStep` cannot sample. The arguments are those of `check_model`."""

    next_steps: ClassVar[dict[Verdict, str]] = dict.fromkeys(
        Verdict,
        "PyMC's built-in step methods mix slowly between a narrow spike and the slab. Raise draws, or omit model to "
        "sample the same hierarchy with JointStep.",
    )

    def __init__(self, problem: Problem, model: pm.Model, rename: Mapping[str, str] | None) -> None:
        self._variables, self._rename = MatchedVariables(problem, model, rename), rename
        self._notes: tuple[str, ...] = ()

    def check_density(self, problem: Problem) -> DensityCheck:
        """Run `check_model`. If it disagrees, its explanation is added to the notes of the draws."""
        result = check_model(problem, self._variables.model, self._rename)
        self._notes = () if result else (result.reason, *result.notes)
        return result.density

    def read_draws(self, idata: Any) -> Draws:
        """The draws of the parameters that both the model and the problem have."""
        variables, problem = self._variables, self._variables.problem
        has_same_q = variables.has_shared_q == isinstance(problem.model_prior, BetaBinomial)
        is_in_problem = {
            "q": has_same_q and not isinstance(problem.model_prior, SizePrior),
            "intercept": problem.intercept,
            variables.noise: not isinstance(problem.noise_prior, KnownNoise),
        }
        values = {
            name: variables.convert_values(name, idata.posterior[source].to_numpy())
            for name, source in variables.names.items()
            if is_in_problem.get(name, True)
        }
        draws, divergences = as_draws(values, problem), int(idata.sample_stats["diverging"].sum())
        return replace(draws, divergences=divergences, notes=(*self._notes, *draws.notes))


def _describe_free_variables(model: pm.Model) -> set[tuple[str, tuple[int, ...], type]]:
    shapes = get_variable_shapes(model)
    return {(rv.name, shapes[rv.name], type(model.rvs_to_transforms[rv])) for rv in model.free_RVs}
