"""The three parts of a prior: on the coefficients, on the models, and on the noise variance.

They are plain data, in the units in which the user stated them. Each side of the validation interprets them separately.
"""

from dataclasses import dataclass

from slabspec.support.arrays import Array


@dataclass(frozen=True, eq=False)
class NormalSpikeSlab:
    """β_j | γ_j, σ² ~ N(0, σ² τ²_{γ_j}), with one value per term. τ0 = 0 is a point mass."""

    tau0: Array
    tau1: Array


@dataclass(frozen=True)
class ZellnerSlab:
    """β_γ | γ, σ² ~ N(0, g σ² (X_γ'X_γ)⁻¹), forced terms included. Every other coefficient is 0."""

    g: float


@dataclass(frozen=True)
class IndependentInclusion:
    """γ_j ~ Bernoulli(q_j) and q_j ~ Beta(s α_j, s (1 − α_j)), for each free group."""

    s: float


@dataclass(frozen=True)
class BetaBinomial:
    """γ_j ~ Bernoulli(q) for each free group, with one shared q ~ Beta(u, v)."""

    u: float
    v: float


@dataclass(frozen=True, eq=False)
class SizePrior:
    """`probabilities[k]` is P(k of the free groups are in the slab). Models of one size are equally probable."""

    probabilities: Array


@dataclass(frozen=True)
class InverseGammaNoise:
    """σ² ~ InverseGamma(a, b)."""

    a: float
    b: float


@dataclass(frozen=True)
class JeffreysNoise:
    """The improper density p(σ²) = 1 / σ²."""


@dataclass(frozen=True)
class KnownNoise:
    """A known σ², in the squared units of the response."""

    sigma2: float


type CoefficientPrior = NormalSpikeSlab | ZellnerSlab
type ModelPrior = IndependentInclusion | BetaBinomial | SizePrior
type NoisePrior = InverseGammaNoise | JeffreysNoise | KnownNoise
