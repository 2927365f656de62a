"""The log density terms of a model, summed by part of the hierarchy, with inactive elements integrated out."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg.inverse import MatrixInverse
from pytensor.tensor.random.basic import MvNormalRV

from mcmc_models.any_model import build_log_density_terms, compile_graphs
from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.model_check.parts import HierarchyPart, build_undecidable_error
from validation.model_check.variables import MatchedVariables

UNNORMALIZED_OPS = (FlatRV, HalfFlatRV, CustomDistRV, CustomSymbolicDistRV)  # their integral need not be 1


class ModelTerms:
    """The terms of the observed variables, the potentials, and the free variables that determine the parameters.

    Any other free variable must be normalized and have no descendant among these, so that it integrates to 1.

    Attributes:
        free: The free variables that determine the parameters.
        has_float32_likelihood: Whether the likelihood rounds to float32, as PyTensor does in `pt.sqrt(2.0)`.
    """

    def __init__(self, variables: MatchedVariables) -> None:
        model, self.free = variables.model, variables.find_parameter_sources(*variables.names)
        self._terms = [*self.free, *model.observed_RVs, *model.potentials]
        unnormalized = [rv for rv in model.free_RVs if isinstance(rv.owner.op, UNNORMALIZED_OPS)]
        required = set(ancestors([*self._terms, *unnormalized]))
        if unmatched := [rv.name for rv in model.free_RVs if rv in required and rv not in self.free]:
            raise build_undecidable_error(
                f"its density depends on {format_list(unmatched)}, which matches no parameter",
                f"Name the parameter, as in rename={{{unmatched[0]!r}: ...}} with gamma, q, sigma2, sigma, precision "
                "or intercept. Integrate any other variable out of the model.",
            )
        if any(rv.dtype == "float32" for rv in self.free):
            raise build_undecidable_error("it computes in float32", "Build it with PyTensor's floatX set to float64.")
        self._parts = [_classify_term(term, variables) for term in self._terms]
        try:
            self._compute_terms = compile_graphs(self.free, build_log_density_terms(model, self._terms))
        except (NotImplementedError, RuntimeError, ValueError) as error:
            raise InputError(f"PyMC cannot derive the log density of the model: {error}") from error
        self._normals = {
            rv: _MultivariateNormal(rv, self.free) for rv in self.free if isinstance(rv.owner.op, MvNormalRV)
        }
        likelihood = ancestors([x for rv in model.observed_RVs for x in rv.owner.inputs], blockers=self.free)
        self.has_float32_likelihood = any(
            x.owner and isinstance(x.owner.op, Elemwise) and x.type.dtype == "float32" for x in likelihood
        )

    def sum_parts(self, state: Mapping[str, Array], inactive: Mapping[str, Array]) -> dict[HierarchyPart, float]:
        """The log density of each part at `state`, without the terms of the `inactive` elements. NaN counts as −∞.

        This integrates those elements out if no other term depends on them, which the caller must verify.
        """
        parts = dict.fromkeys(HierarchyPart, 0.0)
        for term, part, values in zip(self._terms, self._parts, self._compute_terms(state), strict=True):
            is_marginalized = term in self.free and term.name in inactive and inactive[term.name].any()
            marginal = self._marginalize_term(term, values, state, ~inactive[term.name]) if is_marginalized else values
            parts[part] += float(np.fmax(np.sum(marginal), -np.inf))
        return parts

    def _marginalize_term(self, rv: Any, values: Array, state: Mapping[str, Array], is_active: Array) -> Array:
        if values.shape == is_active.shape and not isinstance(rv.owner.op, UNNORMALIZED_OPS):
            return values[is_active]
        if rv in self._normals and is_active.ndim == 1:
            with suppress(np.linalg.LinAlgError):
                return self._normals[rv].compute_marginal_terms(state, is_active)
        raise build_undecidable_error(
            f"elements of {rv.name} that affect no parameter cannot be integrated out",
            f"Give {rv.name} one of PyMC's proper elementwise distributions, or a nonsingular pm.MvNormal.",
        )


class _MultivariateNormal:
    """A `pm.MvNormal`. A precision matrix is used as given, since inverting it would square its condition number."""

    def __init__(self, rv: Any, free: list[Any]) -> None:
        mean, cov = rv.owner.op.dist_params(rv.owner)
        self._is_precision = bool(cov.owner) and isinstance(getattr(cov.owner.op, "core_op", None), MatrixInverse)
        self._function = compile_graphs(free, [rv - mean, cov.owner.inputs[0] if self._is_precision else cov])

    def compute_marginal_terms(self, state: Mapping[str, Array], is_active: Array) -> Array:
        """Terms that sum to the marginal log density of the active elements."""
        deviation, matrix = self._function(state)
        if self._is_precision:  # with the inactive elements first, the trailing block factorizes the Schur complement
            order, start = np.argsort(is_active, stable=True), np.count_nonzero(~is_active)
            whitening = np.linalg.cholesky(matrix[np.ix_(order, order)])[start:, start:].T
        else:
            whitening = np.linalg.inv(np.linalg.cholesky(matrix[np.ix_(is_active, is_active)]))
        return np.log(np.diag(whitening)) - ((whitening @ deviation[is_active]) ** 2 + np.log(2 * np.pi)) / 2


def _classify_term(term: Any, variables: MatchedVariables) -> HierarchyPart:
    """A potential belongs to the lowest level of the hierarchy on which it depends."""
    if term in variables.model.observed_RVs:
        return HierarchyPart.LIKELIHOOD
    remaining, has_likelihood = set(variables.find_sources([term])), bool(variables.model.observed_RVs)
    for part, parameter in zip(HierarchyPart, ("q", "gamma", variables.noise, "beta", "intercept"), strict=False):
        remaining -= set(variables.find_parameter_sources(parameter))
        if not remaining:
            may_be_likelihood = parameter in ("beta", "intercept") and term in variables.model.potentials
            return HierarchyPart.LIKELIHOOD if may_be_likelihood and not has_likelihood else part
    return HierarchyPart.LIKELIHOOD
