"""Matches the variables of a PyMC model to the parameters of a problem, by name and by size."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.traversal import ancestors

from mcmc_models.any_model import get_variable_shapes, validate_model
from slabspec.errors import InputError, format_list, validate_choice
from slabspec.prior_parts import BetaBinomial
from slabspec.problem import Problem
from slabspec.support.arrays import Array
from validation.draws.matching import MODEL_NAMES, NOISE_EXPONENTS, SCALAR_NAMES


class MatchedVariables:
    """The free or deterministic variable of `model` for each parameter. A variable that is constant is not matched.

    Attributes:
        names: The model's name for each of beta, gamma, q, intercept, and one of sigma2, sigma and precision.
        noise: The key of `names` that determines σ², or None.
        shapes: The shape of each of the model's variables.
    """

    def __init__(self, problem: Problem, model: pm.Model, rename: Mapping[str, str] | None) -> None:
        validate_model(model)
        self.problem, self.model = problem, model
        self.names = self._match_names({} if rename is None else rename)
        self.noise = next((name for name in NOISE_EXPONENTS if name in self.names), None)
        self.shapes = get_variable_shapes(model)
        self._indices = {name: self._find_element_indices(name) for name in self.names}

    @property
    def has_shared_q(self) -> bool:
        """Whether q is one value for all terms."""
        return "q" in self.names and not self._indices["q"].ndim

    def find_sources(self, graphs: Iterable[Any]) -> list[Any]:
        """The free variables of which `graphs` are deterministic functions."""
        reached = set(ancestors(graphs, blockers=self.model.basic_RVs))
        return [rv for rv in self.model.free_RVs if rv in reached]

    def find_parameter_sources(self, *parameters: str | None) -> list[Any]:
        """The free variables that determine those of `parameters` that are matched."""
        return self.find_sources(self.model[self.names[name]] for name in parameters if name in self.names)

    def convert_values(self, parameter: str, values: Array) -> Array:
        """Convert the values of a matched variable, with any leading axes, to a scalar or to one value per term."""
        leading = values.shape[: values.ndim - len(self.shapes[self.names[parameter]])]
        forced = np.broadcast_to([0.0, 1.0], (*leading, 2))
        return np.concatenate([values.reshape(*leading, -1), forced], axis=-1)[..., self._indices[parameter]]

    def _match_names(self, rename: Mapping[str, str]) -> dict[str, str]:
        variables = [*self.model.free_RVs, *self.model.deterministics]
        random = [variable.name for variable in variables if self.find_sources([variable])]
        if not isinstance(rename, Mapping):
            raise InputError(f"rename must be a dict such as {{'z': 'gamma'}}, but it is {rename!r}.")
        for source, target in rename.items():
            validate_choice("free or deterministic random variable", source, random)
            validate_choice("parameter", target, MODEL_NAMES)
        if len({"sigma2" if target in NOISE_EXPONENTS else target for target in rename.values()}) < len(rename):
            raise InputError("rename maps two variables to the same parameter. Remove one.")
        names = {target: source for source, target in rename.items()}
        for name in MODEL_NAMES:
            is_matched = names.keys() & (NOISE_EXPONENTS if name in NOISE_EXPONENTS else {name})
            if name in random and name not in rename and not is_matched:
                names[name] = name
        if "beta" not in names:
            raise InputError(
                f"The model has no variable named beta, only {format_list(random, 12) or 'constants'}. Name the "
                "coefficients, as in rename={'b': 'beta'}. If they are an expression, wrap it in pm.Deterministic."
            )
        return names

    def _find_element_indices(self, parameter: str) -> Array:
        """Each term's index in the flattened variable. −2 and −1 stand for the 0 and 1 of a forced term."""
        problem, name = self.problem, self.names[parameter]
        size, free_count = math.prod(self.shapes[name]), len(problem.free_groups)
        may_be_shared = parameter == "q" and (isinstance(problem.model_prior, BetaBinomial) or free_count != 1)
        layouts = {1: np.array(0)} if parameter in SCALAR_NAMES else {problem.p: self._find_term_order(name)}
        if parameter in ("gamma", "q"):
            free_indices = np.searchsorted(problem.free_groups, problem.group_indices)
            is_free = np.isin(problem.group_indices, problem.free_groups)
            layouts.setdefault(len(problem.group_names), problem.group_indices)
            layouts.setdefault(free_count, np.where(is_free, free_indices, problem.alpha.astype(int) - 2))
        if may_be_shared:
            layouts[1] = np.array(0)
        if size not in layouts:
            raise InputError(
                f"{name} has {size} elements, but {parameter} must have {' or '.join(map(str, layouts))} for the terms "
                f"{format_list(problem.terms)}. Define {parameter} as a pm.Deterministic of that size."
            )
        return layouts[size]

    def _find_term_order(self, name: str) -> Array:
        """The elements are in the order of the terms, unless their coordinates are a permutation of the terms."""
        dims = self.model.named_vars_to_dims.get(name) or [None]
        labels, terms = list(map(str, self.model.coords.get(dims[0]) or ())), self.problem.terms
        return np.array(
            [labels.index(term) for term in terms] if sorted(labels) == sorted(terms) else range(len(terms))
        )
