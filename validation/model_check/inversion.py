"""Inverts the maps from a model's free variables to the parameters: affine maps, and power laws for σ².

Each map is identified from a few evaluations and verified at others, so its inverse and its Jacobian are exact.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slabspec.support.arrays import Array

TOLERANCE = 1e-8  # relative
NOISE_PROBES = np.array([1, 2, 1e-3, 0.3, 40])


@dataclass(frozen=True)
class AffineMap:
    """x ↦ offset + matrix x."""

    offset: Array
    matrix: Array

    @classmethod
    def from_function(cls, function: Callable[[Array], Array], size: int) -> AffineMap:
        """The affine map that equals `function` at 0 and at the unit vectors."""
        values = np.array([function(x) for x in np.eye(size + 1, size, -1)])
        return cls(values[0], (values[1:] - values[0]).T)

    @property
    def active_inputs(self) -> Array:
        """Whether each input affects an output."""
        return self.matrix.any(axis=0)

    @property
    def varying_outputs(self) -> Array:
        """Whether each output depends on an input."""
        return self.matrix.any(axis=1)

    def matches_function(self, function: Callable[[Array], Array], x: Array) -> bool:
        """Whether the map equals `function` at `x`, up to rounding."""
        magnitudes = np.abs(self.offset) + np.abs(self.matrix) @ np.abs(x)
        return bool((np.abs(function(x) - self.offset - self.matrix @ x) <= TOLERANCE * magnitudes).all())

    def solve_inputs(self, target: Array) -> tuple[Array, float]:
        """The active inputs that give the varying outputs of `target`, and log |det| of that map.

        Raises `LinAlgError` unless the map between them is one-to-one.
        """
        matrix = self.matrix[np.ix_(self.varying_outputs, self.active_inputs)]
        return np.linalg.solve(matrix, (target - self.offset)[self.varying_outputs]), np.linalg.slogdet(matrix)[1]


@dataclass(frozen=True)
class NoiseMap:
    """log σ² = offset + slope log v if `is_power`, and otherwise offset + slope v, for a scalar free variable v."""

    offset: float
    slope: float
    is_power: bool

    @classmethod
    def from_function(cls, compute_sigma2: Callable[[float], float]) -> NoiseMap | None:
        """Identify the map, or return None if it has neither form."""
        outputs = np.log([compute_sigma2(value) for value in NOISE_PROBES])
        for is_power, inputs in ((True, np.log(NOISE_PROBES)), (False, NOISE_PROBES)):
            slope = (outputs[1] - outputs[0]) / (inputs[1] - inputs[0])
            offset = outputs[0] - slope * inputs[0]
            if slope and np.allclose(outputs, offset + slope * inputs, TOLERANCE, TOLERANCE):
                return cls(offset, slope, is_power)
        return None

    def solve_input(self, sigma2: float) -> tuple[float, float]:
        """v, and log |dσ²/dv|."""
        solution, log_derivative = (math.log(sigma2) - self.offset) / self.slope, math.log(abs(self.slope) * sigma2)
        return (math.exp(solution), log_derivative - solution) if self.is_power else (solution, log_derivative)
