"""Numerical examples of each misprint's effect, evaluated from the printed and amended expressions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from validation.appendix.lines import AppendixLine, LineClaim, evaluate_expression
from validation.appendix.orthogonal import CoefficientModel
from validation.appendix.quadrature import WIDE_LINE
from validation.appendix.regression import Hierarchy


@dataclass(frozen=True)
class MisprintExample:
    """Some quantities as printed, as amended, and from the hierarchy by quadrature."""

    setting: str
    quantities: tuple[str, ...]
    printed: tuple[float, ...]
    amended: tuple[float, ...]
    hierarchy: tuple[float, ...]


def _build_posterior_mean_example(lines: Mapping[str, AppendixLine]) -> MisprintExample:
    names = CoefficientModel(n=10, sigma2=1.0, tau=(0.1, 1.0), alpha=0.5, beta_hat=0.5).build_symbols()
    (printed,), (amended,) = lines["A10"].printed, lines["A10"].amended
    return MisprintExample(
        "n = 10, σ² = 1, τ₀ = 0.1, τ₁ = 1, α = ½ and a least-squares estimate of 0.5.",
        ("posterior mean",),
        *((float(evaluate_expression(side, names)),) for side in (printed.right, amended.right, printed.left)),
    )


def _build_scale_matrix_example(lines: Mapping[str, AppendixLine]) -> MisprintExample:
    x, y = np.array([[1.0], [2], [3]]), np.array([1.0, 1, 2])
    hierarchy = Hierarchy(x=x, y=y, tau=(0.1, 1.0), alpha=np.array([0.5]), a=1, b=1)
    names = hierarchy.build_symbols(np.zeros(1))

    def compute_b52_moments(scale: LineClaim) -> tuple[float, ...]:
        def average_moment(moment: Callable[..., Any]) -> float:
            """B52 is linear in its t densities, so a moment of each can be substituted for it."""
            reading = {"Sigma_": lambda gamma: evaluate_expression(scale.right, {**names, "gamma": gamma})}
            return evaluate_expression(lines["B52"].printed[0].right, {**names, **reading, "T_": moment}).item()

        inclusion = average_moment(lambda degrees, mu, Sigma: mu == names["mu_"](names["tau_1"]))
        mean = average_moment(lambda degrees, mu, Sigma: mu)
        return inclusion, average_moment(lambda degrees, mu, Sigma: (mu - mean) ** 2 + Sigma * degrees / (degrees - 2))

    beta = WIDE_LINE.nodes
    masses = np.array([[hierarchy.compute_mass(b, gamma[None]) for gamma in hierarchy.models] for b in beta[:, None]])
    spike, slab = WIDE_LINE.integrate(masses)
    density = masses.sum(axis=1) / (spike + slab)
    variance = WIDE_LINE.integrate((beta - WIDE_LINE.integrate(beta * density)) ** 2 * density)
    return MisprintExample(
        "B52 with x = (1, 2, 3), y = (1, 1, 2), τ₀ = 0.1, τ₁ = 1, a = b = 1 and α = ½.",
        ("posterior inclusion probability", "posterior variance"),
        compute_b52_moments(lines["B50-sigma"].printed[-1]),
        compute_b52_moments(lines["B50-sigma"].amended[-1]),
        (float(slab / (spike + slab)), float(variance)),
    )


# An example is shown only for a line that fails its check.
EXAMPLES = {"A10": _build_posterior_mean_example, "B50-sigma": _build_scale_matrix_example}
