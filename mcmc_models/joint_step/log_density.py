"""The compiled log density of the hierarchical model, and the values of its variables."""

from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Function, Mode, SharedVariable
from pytensor.graph import Constant, Variable, vectorize_graph
from pytensor.graph.traversal import graph_inputs, toposort
from scipy.linalg import solve_triangular
from scipy.special import logit

from mcmc_models.any_model import suppress_pymc_warnings
from mcmc_models.hierarchical import build_model
from mcmc_models.hyperparameters import Hyperparameters
from mcmc_models.joint_step.native import BoundFunction, NativeFunction
from mcmc_models.joint_step.proposal_parameters import INTERCEPT, LOG_SIGMA2
from mcmc_models.joint_step.state import Point, StateLayout
from slabspec.problem import Problem
from slabspec.support.arrays import Array


class ModelFunctions:
    """The functions of a model's value variables and data. They serve any model with the same graph."""

    def __init__(self, model: pm.Model) -> None:
        self._model = model
        with model, suppress_pymc_warnings():
            logp = model.logp().astype("float64")
            self.logp = NativeFunction(model.compile_fn(logp, inputs=model.value_vars, point_fn=False, mode="NUMBA"))

    @cached_property
    def variables(self) -> Function:
        """From value variables with a leading axis of draws, and data, to the free and deterministic variables."""
        model = self._model
        with model:
            values = {var.name: var for var in model.unobserved_value_vars}
            outputs = [values[var.name] for var in model.unobserved_RVs]
            inputs = {var: pt.tensor(dtype=var.dtype, shape=(None,) * (var.ndim + 1)) for var in model.value_vars}
            inputs |= {var: var.type() for var in model.data_vars}
            outputs, mode = vectorize_graph(outputs, inputs), Mode("py", "None")
            return pytensor.function([*inputs.values()], outputs, mode=mode, on_unused_input="ignore")


_functions_by_graph: dict[Hashable, tuple[ModelFunctions, list[Variable]]] = {}


class CompiledLogDensity:
    """log p(y, b, γ, q, σ², intercept) of `model`, which is `build_model(problem)` or a modification of it.

    Without `model`, the functions of an earlier model with the same graph are reused. A given model is always
    converted again, since it may call arbitrary Python code to build its density.
    """

    def __init__(self, problem: Problem, model: pm.Model | None = None) -> None:
        self.problem, self.prior = problem, Hyperparameters.from_problem(problem)
        self.model = build_model(problem) if model is None else model
        self.layout = StateLayout(problem, self.prior, self.model)
        own_data: dict[Variable, Any] = {}
        if model is None:
            key, data = _describe_graph(self.model)
            if key not in _functions_by_graph:
                _functions_by_graph[key] = ModelFunctions(self.model), data
            self._functions, compiled_data = _functions_by_graph[key]
            own_data = dict(zip(compiled_data, data, strict=True))
        else:
            self._functions = ModelFunctions(model)
        self._data = [own_data.get(var, var) for var in self._functions.logp.inputs if isinstance(var, SharedVariable)]

    @property
    def has_extra_variables(self) -> bool:
        """Whether the model has random variables that are not in the state vector."""
        return len(self.layout.value_vars) < len(self.model.value_vars)

    def bind_point(self, point: Point) -> BoundFunction:
        """The log density as a function of the arrays in `point`, with the model's current data."""
        values = [point[var.name] for var in self.model.value_vars]
        return BoundFunction(self._functions.logp, values + [var.get_value(borrow=True) for var in self._data])

    def compute_variables(self, states: Array) -> dict[str, Array]:
        """The model's free and deterministic variables in each row of `states`. Constants have no axis of rows."""
        model, point = self.model, self.layout.to_point(states)
        inputs = [point[var.name] for var in model.value_vars] + [var.get_value(borrow=True) for var in model.data_vars]
        return dict(zip([var.name for var in model.unobserved_RVs], self._functions.variables(*inputs), strict=True))

    @np.errstate(all="ignore")
    def evaluate_untransformed(self, values: Mapping[str, Any]) -> float:
        """The log density of gamma, beta, q, sigma2 and intercept, with the coefficients in a point mass left out."""
        prior, layout, state = self.prior, self.layout, self.layout.constants.copy()
        gamma, beta = np.asarray(values["gamma"], int), np.asarray(values["beta"], float)
        is_zero = np.choose(gamma, prior.tau) == 0
        state[: len(beta)] = beta if prior.basis is None else solve_triangular(prior.basis, beta)
        state[layout.gamma] = prior.select_free_groups(gamma)
        if beta[is_zero].any() or (state[len(beta) + prior.indicator_indices] != gamma).any():
            return -np.inf
        log_jacobian = 0.0 if prior.basis is None else np.log(np.abs(np.diag(prior.basis)[~is_zero])).sum()
        if prior.q_shapes.size:
            q = values["q"] if prior.s is None else prior.select_free_groups(np.asarray(values["q"]))
            state[layout.q] = logit(q)
            log_jacobian += np.log(q * (1 - q)).sum()
        if prior.sigma2 is None:
            state[LOG_SIGMA2] = np.log(values["sigma2"])
            log_jacobian += state[LOG_SIGMA2]
        state[INTERCEPT] = values.get("intercept", 0)
        pseudo_prior_logp = -np.sum(np.log(prior.tau[1, is_zero]) + (np.log(2 * np.pi) + state[LOG_SIGMA2]) / 2)
        return float(self.bind_point(layout.to_point(state))() - log_jacobian - pseudo_prior_logp)


def _describe_graph(model: pm.Model) -> tuple[Hashable, list[Variable]]:
    """A key that is equal for models that differ only in the values of their shared variables, and those variables."""
    outputs = [*model.basic_RVs, *model.potentials, *model.deterministics, *model.data_vars]
    roots, nodes = list(graph_inputs(outputs)), list(toposort(outputs))
    variables = roots + [output for node in nodes for output in node.outputs]
    indices = {var: index for index, var in enumerate(variables)}
    key = (
        tuple((var.name, var.type, var.signature() if isinstance(var, Constant) else None) for var in variables),
        tuple((node.op, *(indices[var] for var in node.inputs)) for node in nodes),
        tuple(indices[var] for var in outputs),
    )
    return key, [var for var in roots if isinstance(var, SharedVariable)]
