"""The density that a model implies for the problem's parameters, by a change of variables from its free variables.

The free variables fall into three sets: binary ones that determine γ; one scalar that determines σ²; and latent ones,
of which β, the intercept and q are an affine function given the first two. An element that affects no parameter, such
as latent_j in β = γ · latent where γ_j = 0, is inactive, and is integrated out.
"""

import math
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from pytensor.tensor.random.basic import BernoulliRV, CategoricalRV

from analytic.prior import get_hyperparameters
from mcmc_models.any_model import compile_graphs
from slabspec.errors import InputError, format_list
from slabspec.support.arrays import Array
from validation.draws.matching import NOISE_EXPONENTS
from validation.model_check.inversion import AffineMap, NoiseMap
from validation.model_check.parts import HierarchyPart, Parameters, SupportMismatchError, build_undecidable_error
from validation.model_check.terms import ModelTerms
from validation.model_check.variables import MatchedVariables

type FreeValues = dict[str, Array]  # by the names of the free variables

NEGLIGIBLE_LOG_RATIO = -700  # a finite penalty below this excludes a model, as exp underflows


class ModelDensity:
    """log p(y, parameters) of a model, by part of the hierarchy. `rng` draws the points that verify each step."""

    def __init__(self, variables: MatchedVariables, rng: np.random.Generator) -> None:
        self.variables, self.terms, self._rng = variables, ModelTerms(variables), rng
        model, problem, free = variables.model, variables.problem, self.terms.free
        self._binary, self._noise = (variables.find_parameter_sources(name) for name in ("gamma", variables.noise))
        self._latent = [rv for rv in free if rv not in (*self._binary, *self._noise)]
        self._check_variable_types()
        self._initial_state = {rv.name: np.ones(variables.shapes[rv.name]) for rv in free}
        self._functions = {
            name: itemgetter(source) if model[source] in free else compile_graphs(free, model[source])
            for name, source in variables.names.items()
        }
        self._continuous = [name for name in ("beta", "intercept", "q") if name in variables.names]
        self._group_columns = get_hyperparameters(problem).gamma.columns
        self._gamma_map = self._identify_gamma_map() if self._binary else None
        self._noise_map = self._identify_noise_map() if self._noise else None

    def evaluate_parts(self, point: Parameters) -> dict[HierarchyPart, float]:
        """The log density at `point`, with respect to Lebesgue measure on σ², q, the intercept and the nonzero β."""
        state, inactive, log_jacobians = self._solve_state(point)
        parts = self.terms.sum_parts(state, inactive)
        if names := [name for name, mask in inactive.items() if mask.any()]:
            changed = state | {
                name: np.where(inactive[name], self._perturb(name, state), state[name]) for name in names
            }
            if not np.allclose(
                list(self.terms.sum_parts(changed, inactive).values()), list(parts.values()), 1e-9, 1e-9
            ):
                raise build_undecidable_error(
                    f"its density depends on elements of {format_list(names)} that affect no parameter",
                    "Let the likelihood, the potentials and the other priors depend on the parameters only.",
                )
        return {part: value - log_jacobians.get(part, 0) for part, value in parts.items()}

    def check_no_other_support(self, point: Parameters, excluded_models: Iterable[Array]) -> None:
        """Check that there is no mass at a negative root of σ², or at a γ that the problem excludes.

        The γ tried are `excluded_models`, and those that split a group or change a forced term of the γ of `point`.
        """
        state, problem = self._solve_state(point)[0], self.variables.problem
        baseline = self.terms.sum_parts(state, {})[HierarchyPart.GAMMA]

        def has_mass(changes: FreeValues) -> bool:
            parts = self.terms.sum_parts(state | changes, {})
            return sum(parts.values()) > -np.inf and parts[HierarchyPart.GAMMA] - baseline > NEGLIGIBLE_LOG_RATIO

        if self._noise_map and self._noise_map.is_power and has_mass({(name := self._noise[0].name): -state[name]}):
            raise build_undecidable_error(f"{name} can be negative", "Give it a distribution on the positive numbers.")
        if self._gamma_map is None:
            return
        bits = np.concatenate([state[rv.name].ravel() for rv in self._binary])
        candidates = [self._solve_bits(gamma) for gamma in excluded_models]
        for flipped in np.abs(bits - np.eye(len(bits))):
            gamma = self._compute_gamma(flipped)
            included = np.isin(problem.group_indices, problem.free_groups[gamma[self._group_columns] == 1])
            candidates.append(None if np.array_equal(gamma, included | (problem.alpha == 1)) else flipped)
        for candidate in candidates:
            if candidate is not None and has_mass(self._split_vector(self._binary, candidate)):
                message = f"the model allows {self._describe_model(self._compute_gamma(candidate))}"
                raise SupportMismatchError(HierarchyPart.GAMMA, f"{message}, which the problem excludes")

    def _solve_state(self, point: Parameters) -> tuple[FreeValues, FreeValues, dict[HierarchyPart, float]]:
        """The free variables that give `point`, the masks of their inactive elements, and the log Jacobians."""
        inactive: FreeValues = {}
        state, log_jacobians = dict(self._initial_state), {}
        if self._gamma_map:
            if (bits := self._solve_bits(point["gamma"])) is None:
                message = f"the problem allows {self._describe_model(point['gamma'])}, which the model excludes"
                raise SupportMismatchError(HierarchyPart.GAMMA, message)
            state |= self._split_vector(self._binary, bits)
            inactive |= self._split_vector(self._binary, ~self._gamma_map.active_inputs)
        if self._noise_map:
            value, log_jacobians[HierarchyPart.SIGMA2] = self._noise_map.solve_input(point["sigma2"])
            state |= self._split_vector(self._noise, np.array([value]))
        latent, is_active, log_jacobians[HierarchyPart.BETA] = self._solve_latent(state, point)
        state |= self._split_vector(self._latent, latent)
        return state, inactive | self._split_vector(self._latent, ~is_active), log_jacobians

    def _solve_latent(self, state: FreeValues, point: Parameters) -> tuple[Array, Array, float]:
        def compute_outputs(latent: Array) -> Array:
            values = state | self._split_vector(self._latent, latent)
            return self._join_continuous({name: self._compute_parameter(name, values) for name in self._continuous})

        size, names = (
            self._count_elements(self._latent),
            format_list([rv.name for rv in self._latent] or ["its variables"]),
        )
        error = build_undecidable_error(
            f"the map from {names} to {format_list(self._continuous)} is not one-to-one and affine",
            "If one of those variables is a parameter, name it, as in rename={'s': 'sigma'}.",
        )
        affine, target = AffineMap.from_function(compute_outputs, size), self._join_continuous(point)
        latent = self._rng.uniform(0.2, 0.8, size)
        if not all(affine.matches_function(compute_outputs, x) for x in (latent, -latent, self._draw_wide(size))):
            raise error
        self._check_point_masses(affine, point)
        try:
            latent[affine.active_inputs], log_jacobian = affine.solve_inputs(target)
        except np.linalg.LinAlgError:
            raise error from None
        if not affine.matches_function(compute_outputs, latent):
            raise error
        return latent, affine.active_inputs, log_jacobian

    def _check_point_masses(self, affine: AffineMap, point: Parameters) -> None:
        """A coefficient must be fixed at 0 exactly where it is 0 in `point`, and every other output must vary."""
        terms, is_atom = self.variables.problem.terms, point["beta"] == 0
        for j, term in enumerate(terms):
            if affine.varying_outputs[j] == is_atom[j] or (is_atom[j] and affine.offset[j]):
                found = "continuous" if affine.varying_outputs[j] else f"a point mass at {affine.offset[j] + 0:g}"
                expected = "a point mass at 0" if is_atom[j] else "continuous"
                message = f"beta[{term}] is {found} in the model, but {expected} in the problem"
                raise SupportMismatchError(HierarchyPart.BETA, f"{message} where gamma[{term}] is {point['gamma'][j]}")
        if not affine.varying_outputs[len(terms) :].all():
            raise build_undecidable_error("an element of q or the intercept is constant", "Make each one random.")

    def _identify_gamma_map(self) -> AffineMap:
        size = self._count_elements(self._binary)
        affine, probes = AffineMap.from_function(self._compute_gamma, size), self._rng.integers(2, size=(20, size))
        is_affine = all(affine.matches_function(self._compute_gamma, bits) for bits in (np.ones(size), *probes))
        if not is_affine or (np.count_nonzero(affine.matrix, axis=1) > 1).any():
            raise build_undecidable_error(
                "an element of gamma depends on several random values", "Give each one its own pm.Bernoulli element."
            )
        if not np.isin([affine.offset, affine.offset + affine.matrix.sum(axis=1)], (0, 1)).all():
            raise InputError(f"{self.variables.names['gamma']} must be 0 (spike) or 1 (slab). Recode it.")
        return affine

    def _identify_noise_map(self) -> NoiseMap:
        name = str(self.variables.noise)

        def compute_sigma2(value: float) -> float:
            state = self._initial_state | self._split_vector(self._noise, np.array([value]))
            return float(self._compute_parameter(name, state) ** NOISE_EXPONENTS[name])

        is_scalar = self._count_elements(self._noise) == 1 and self._noise[0].dtype == "float64"
        if not (noise_map := NoiseMap.from_function(compute_sigma2) if is_scalar else None):
            raise build_undecidable_error(
                f"{self.variables.names[name]} is not a power or an exponential of one continuous scalar variable",
                "Make sigma2, sigma, the precision, or the logarithm of one of them a free variable.",
            )
        return noise_map

    def _check_variable_types(self) -> None:
        for rv in self._binary:
            has_two_categories = isinstance(rv.owner.op, CategoricalRV) and rv.owner.inputs[-1].type.shape[-1] == 2
            if not (isinstance(rv.owner.op, BernoulliRV) or has_two_categories):
                raise build_undecidable_error(f"gamma depends on {rv.name}, which is not binary", "Use pm.Bernoulli.")
        if names := [rv.name for rv in self._latent if rv.dtype != "float64"]:
            raise build_undecidable_error(
                f"a continuous parameter depends on the discrete {format_list(names)}, which does not determine gamma",
                f"Name the indicators, as in rename={{{names[0]!r}: 'gamma'}}.",
            )

    def _solve_bits(self, gamma: Array) -> Array | None:
        """The binary elements that give `gamma`, or None if there are none."""
        assert self._gamma_map is not None
        bits = self._gamma_map.matrix[gamma != self._gamma_map.offset].any(axis=0).astype(float)
        return bits if np.array_equal(self._compute_gamma(bits), gamma) else None

    def _compute_gamma(self, bits: Array) -> Array:
        return self._compute_parameter("gamma", self._initial_state | self._split_vector(self._binary, bits))

    def _compute_parameter(self, name: str, state: FreeValues) -> Array:
        return self.variables.convert_values(name, self._functions[name](state))

    def _join_continuous(self, values: Parameters) -> Array:
        """β, the intercept, and the shared q or that of each free group, as one vector."""
        is_per_term = {name: name == "q" and not self.variables.has_shared_q for name in self._continuous}
        return np.hstack(
            [values[name][self._group_columns] if is_per_term[name] else values[name] for name in is_per_term]
        )

    def _split_vector(self, rvs: Sequence[Any], vector: Array) -> FreeValues:
        state, start = {}, 0
        for rv in rvs:
            shape = self.variables.shapes[rv.name]
            state[rv.name] = vector[start : (start := start + math.prod(shape))].reshape(shape)
        return state

    def _count_elements(self, rvs: Sequence[Any]) -> int:
        return sum(math.prod(self.variables.shapes[rv.name]) for rv in rvs)

    def _perturb(self, name: str, state: FreeValues) -> Array:
        return 1 - state[name] if self.variables.model[name] in self._binary else self._draw_wide(state[name].shape)

    def _draw_wide(self, shape: int | tuple[int, ...]) -> Array:
        return self._rng.normal(size=shape) * 10 ** self._rng.uniform(-1, 3, shape)

    def _describe_model(self, gamma: Array) -> str:
        terms = self.variables.problem.select_terms(gamma)
        return f"a slab of only {format_list(terms)}" if terms else "an empty slab"
