"""Reasons why draws cannot support the verdict agree, other than a rejected check."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from slabspec.errors import format_list
from slabspec.support.arrays import Array
from validation.inference.judgement import Estimate
from validation.inference.test_statistics import ScalarVariable

MIN_ESS = 400
MAX_R_HAT = 1.02
MIN_SINGLE_CHAIN_LENGTH = 2000
MIN_EXPECTED_VISITS = 20  # a chain is stuck if it never enters states in which this many of its draws are expected
MAX_VARIANCE_RATIO = 2  # of sampled to exact, where the sample variance is near normal
MAX_OUTLIER_PROBABILITY = 1e-4  # over all draws of all variables
RUN_LONGER = "Run the chains for longer."


@dataclass(frozen=True)
class DiagnosticWarning:
    """One reason for the verdict inconclusive."""

    message: str
    next_step: str
    variables: tuple[str, ...] = ()


def get_min_ess(estimate: Estimate) -> float:
    """The smaller of bulk and tail ESS, or 0 for a constant variable."""
    return float(np.nan_to_num(np.fmin(estimate.ess_bulk, estimate.ess_tail)))


def diagnose_convergence(
    scalars: Sequence[ScalarVariable],
    unclaimed: Mapping[str, Array],
    estimates: Sequence[Estimate],
    divergence_count: int,
) -> Iterator[DiagnosticWarning]:
    """Evidence that the chains have not converged to one distribution, which invalidates every standard error."""
    constant = [scalar.name for scalar in scalars if _has_stuck_chain(scalar)]
    constant += [name for name, values in unclaimed.items() if (values == values[:, :1]).all(axis=1).any()]
    if constant:
        next_step = "Check that the sampler updates every variable."
        yield DiagnosticWarning(f"A chain never moves in {constant[0]}.", next_step, tuple(constant))
    if unconverged := sorted((row for row in estimates if row.r_hat > MAX_R_HAT), key=lambda row: -row.r_hat):
        message = f"R-hat of {unconverged[0].name} is {unconverged[0].r_hat:.3f}, above the maximum of {MAX_R_HAT}."
        yield DiagnosticWarning(message, RUN_LONGER, tuple(row.name for row in unconverged))
    if divergence_count:
        message = f"{divergence_count:,} transitions diverged, so the sampler may have missed part of the posterior."
        yield DiagnosticWarning(message, "Raise target_accept, and sample again.")


def diagnose_sample_size(estimates: Sequence[Estimate], chain_count: int, length: int) -> Iterator[DiagnosticWarning]:
    """Evidence that there are too few draws."""
    if slow := sorted((row for row in estimates if 0 < get_min_ess(row) < MIN_ESS), key=get_min_ess):
        message = f"The ESS of {slow[0].name} is {get_min_ess(slow[0]):.0f}, below the minimum of {MIN_ESS}."
        yield DiagnosticWarning(message, RUN_LONGER, tuple(row.name for row in slow))
    if chain_count == 1 and length < MIN_SINGLE_CHAIN_LENGTH:
        next_step = f"Run several chains, or at least {MIN_SINGLE_CHAIN_LENGTH:,} draws."
        yield DiagnosticWarning(f"One chain of {length:,} draws is too short to show convergence.", next_step)


def diagnose_values(scalars: Sequence[ScalarVariable]) -> Iterator[DiagnosticWarning]:
    """Outliers that are too few for the tail check to reject, and rounding that leaves most variables untested."""
    if outlying := [scalar.name for scalar in scalars if _has_outliers(scalar, len(scalars))]:
        message = f"A few draws of {outlying[0]} lie implausibly far in its tails."
        yield DiagnosticWarning(
            message, "Check the sampler for numerical failures, and discard its warm-up.", tuple(outlying)
        )
    if len(coarse := [scalar.name for scalar in scalars if scalar.is_coarsely_rounded]) > len(scalars) / 2:
        message = f"The draws of {format_list(coarse, max_count=3)} are rounded to more than a standard deviation."
        yield DiagnosticWarning(message, "Store the draws with more digits.", tuple(coarse))


def _has_stuck_chain(scalar: ScalarVariable) -> bool:
    """A constant chain is expected where its value, or its rounding interval, holds nearly all the mass."""
    length = scalar.values.shape[1]
    constant_chains = np.flatnonzero(scalar.values.max(axis=1) == scalar.values.min(axis=1))
    if not len(constant_chains):
        return False
    mass_elsewhere = 2 - scalar.compute_tail_masses(constant_chains * length).sum(axis=0)
    return bool(np.any(mass_elsewhere >= min(MIN_EXPECTED_VISITS / length, 0.5)))


def _has_outliers(scalar: ScalarVariable, scalar_count: int) -> bool:
    if scalar.has_testable_moments and np.var(scalar.z_scores) > MAX_VARIANCE_RATIO:
        return True
    masses = np.diag(scalar.compute_tail_masses(np.array([scalar.values.argmin(), scalar.values.argmax()])))
    is_cdf_exact = scalar.score_function.cdf_error <= 1e-9
    return bool(is_cdf_exact and 2 * masses.min() * scalar.values.size * scalar_count < MAX_OUTLIER_PROBABILITY)
