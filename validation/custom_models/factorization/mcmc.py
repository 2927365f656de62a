"""Judges draws against a factorization, by two-sample tests against independent draws from the factors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri, softmax

from slabspec.errors import InputError
from slabspec.support.arrays import Array
from validation.comparison.result import Comparison
from validation.custom_models.balance_tests import MAX_PAIRED_ELEMENTS
from validation.custom_models.check_posterior import check_posterior
from validation.custom_models.factorization.normalization import tabulate_factor
from validation.custom_models.formulas.formula import Formula
from validation.custom_models.formulas.states import StateSpace
from validation.custom_models.marginals import extract_scalars
from validation.draws.draws import Draws
from validation.inference.decision import check_chain_length, judge_draws
from validation.inference.explanation import ExplanationContext
from validation.inference.judgement import DensityCheck
from validation.inference.test_statistics import KNOT_LEVELS, Statistic
from validation.records.sampled import EmpiricalMarginal

if TYPE_CHECKING:
    from mcmc_models.batched_model import State

MIN_REFERENCE_DRAWS, MAX_REFERENCE_DRAWS = 4000, 10_000
QUANTILE_LEVELS = (0.1, 0.5, 0.9)
MIN_STATE_PROBABILITY = 0.01
DENSITY_NEIGHBOUR_FRACTION = 0.07


class ReferenceMarginal(EmpiricalMarginal):
    """The distribution of independent draws of the factors, with a density estimate for plots."""

    def __init__(self, draws: Array, discrete: bool) -> None:
        super().__init__(draws)
        self.discrete = discrete
        self.cdf_error = float(np.sqrt(np.log(200) / (2 * draws.size)))  # the Dvoretzky–Kiefer–Wolfowitz bound at 1%

    def pdf(self, x: Any) -> Array:
        """A nearest-neighbour estimate, whose bandwidth adapts to a spike."""
        count = max(2, int(2 * DENSITY_NEIGHBOUR_FRACTION * len(self.values)))
        radii = np.array([np.partition(np.abs(self.values - point), count)[count] for point in np.ravel(x)])
        kernels = np.exp(-2 * ((np.ravel(x)[:, None] - self.values) / (radii[:, None] + 1e-300)).clip(-9, 9) ** 2)
        return (kernels.mean(axis=1) * np.sqrt(2 / np.pi) / (radii + 1e-300)).reshape(np.shape(x))


def select_draws(draws: Draws, factors: Sequence[Formula]) -> Draws:
    """Keep the variables that have a factor. At least one must be present, and each must have the model's shape."""
    variables = {factor.name: draws.variables[factor.name] for factor in factors if factor.name in draws.variables}
    if not variables:
        raise InputError(f"The draws have none of the model's variables, such as {factors[0].name}. Pass rename=.")
    for factor in factors:
        if factor.name in variables and (shape := variables[factor.name].shape[2:]) != factor.shape:
            raise InputError(f"The draws of {factor.name} have shape {shape}, but its shape is {factor.shape}.")
    errors = {name: error for name, error in draws.rounding_error.items() if name in variables}
    check_chain_length(draws := replace(draws, variables=variables, rounding_error=errors))
    return draws


def compare_draws(
    draws: Draws, factors: Sequence[Formula], space: StateSpace, density: DensityCheck | None, run: Mapping[str, Any]
) -> Comparison:
    """The verdict on `draws`. If the factors cannot be sampled, their product is tested as a log density."""
    scalars = extract_scalars(draws.variables)
    count = int(np.clip(next(iter(scalars.values())).size, MIN_REFERENCE_DRAWS, MAX_REFERENCE_DRAWS))
    if (samples := sample_factors(factors, space, count)) is None:
        return _compare_with_product(draws, factors, space.start)
    reference = extract_scalars({name: samples[name][None].astype(float) for name in draws.variables})
    discrete = extract_scalars({name: draws.variables[name] for name in draws.variables.keys() & space.model.discrete})
    marginals = {name: ReferenceMarginal(values[0], name in discrete) for name, values in reference.items()}
    # R-hat and ESS are undefined for a near-constant element, so it is diagnosed only if there is nothing else.
    varying = [
        name for name, item in marginals.items() if np.ptp(item.ppf([MIN_STATE_PROBABILITY, 1 - MIN_STATE_PROBABILITY]))
    ]
    rounding_errors = extract_scalars(draws.rounding_error)
    statistics = list(_generate_statistics(scalars, reference, marginals, varying, rounding_errors))
    sds = {
        item.name: np.sqrt(item.var)
        for item in statistics
        if item.family == "location" and item.variables[0] in varying
    }
    limitations = [f"The exact values are estimated from {count:,} independent draws of the factors."]
    if len(varying) > MAX_PAIRED_ELEMENTS:
        limitations.append(f"Pairwise dependence was tested among {MAX_PAIRED_ELEMENTS} elements only.")
    if absent := [factor.name for factor in factors if factor.name not in draws.variables]:
        limitations.append(f"Not in the draws: {', '.join(absent)}.")
    judgement = judge_draws(
        draws,
        (),
        statistics,
        unclaimed={name: scalars[name] for name in varying or scalars},
        detectable=lambda resolutions: {"shift": max(resolutions[k] / sd for k, sd in sds.items())} if sds else {},
        density=density,
        context=ExplanationContext(limitations=limitations),
    )
    estimates = [
        replace(row, exact_mean=reference[row.name].mean(), exact_var=reference[row.name].var())
        for row in judgement.estimates
    ]
    shown = {row.name: marginals[row.name] for row in estimates}
    return Comparison(
        replace(judgement, estimates=tuple(estimates)), draws, shown, {k: scalars[k] for k in shown}, run=run
    )


def sample_factors(factors: Sequence[Formula], space: StateSpace, count: int) -> dict[str, Array] | None:
    """`count` independent draws, factor by factor. None if a log density cannot be tabulated cheaply."""
    samples: dict[str, Array] = {}
    for factor in factors:
        parents, groups = [name for name in samples if name in factor.parameters], defaultdict(list)
        for row in range(count):
            groups[b"".join(samples[name][row].tobytes() for name in parents)].append(row)
        values = np.empty((count, *factor.shape), space.start[factor.name].dtype)
        for rows in groups.values():
            state = {**space.start, **{name: samples[name][rows[0]] for name in parents}}
            if claim := factor.evaluate_at(state).distribution:
                if claim.defect:
                    raise InputError(f"{factor.label} cannot be sampled. {claim.defect}")
                values[rows] = claim.draw_values(len(rows), space.rng)
            elif not parents and (table := tabulate_factor(factor, space, state)):
                values[rows] = space.rng.choice(table[0], len(rows), p=softmax(table[1]))
            else:
                return None
        samples[factor.name] = values
    return samples


def _generate_statistics(
    scalars: Mapping[str, Array],
    reference: Mapping[str, Array],
    marginals: Mapping[str, ReferenceMarginal],
    varying: Sequence[str],
    rounding_errors: Mapping[str, Array],
) -> Iterator[Statistic]:
    """Bounded statistics: normal scores, their squares and products, and quantile events."""
    paired = {varying[int(k)] for k in np.linspace(0, len(varying) - 1, MAX_PAIRED_ELEMENTS)} if varying else set()
    scores, tolerances = {}, {}
    for name, marginal in marginals.items():
        pair, half_width = (scalars[name], reference[name]), rounding_errors.get(name, 0.0)
        if marginal.discrete and name not in varying:  # integer values count as visits to a rare state
            events = [(values != marginal.ppf(0.5)).astype(int) for values in pair]
            statistic = Statistic.from_reference(
                f"probability that {name} ≠ {marginal.ppf(0.5):g}", "quantile", *events
            )
            yield replace(statistic, tolerance=5 / len(marginal.values), variables=(name,))
            continue
        z = [_compute_scores(marginal, values) for values in pair]
        widths = _compute_scores(marginal, pair[0] + half_width) - _compute_scores(marginal, pair[0] - half_width)
        tolerance = 0.0 if marginal.discrete else float(widths.mean())  # of the score, from rounded draws
        statistics = [(f"location of {name}", "location", z, 1)]
        if len(np.unique(marginal.values)) > 2:
            statistics.append((f"spread of {name}", "spread", [values**2 for values in z], 6))
            for knot in np.unique(marginal.ppf(QUANTILE_LEVELS)):
                events = [(values <= knot).astype(int) for values in pair]
                statistics.append((f"probability that {name} ≤ {knot:.6g}", "quantile", events, 1))
        for label, family, values, slope in statistics:
            statistic = Statistic.from_reference(label, family, *values)
            yield replace(statistic, tolerance=slope * tolerance, variables=(name,))
        if name in paired:
            scores[name], tolerances[name] = z, tolerance
    spreads = {name: [np.abs(z) - np.abs(pair[1]).mean() for z in pair] for name, pair in scores.items()}
    for first, second in permutations(scores, 2):
        factors = {f"dependence of the spread of {first} on {second}": (spreads[first], scores[second])}
        if first < second:
            factors[f"dependence of {first} and {second}"] = scores[first], scores[second]
            factors[f"joint spread of {first} and {second}"] = spreads[first], spreads[second]
        for label, operands in factors.items():
            statistic = Statistic.from_reference(label, "dependence", *map(np.multiply, *operands, strict=True))
            yield replace(statistic, tolerance=3 * (tolerances[first] + tolerances[second]))


def _compute_scores(marginal: ReferenceMarginal, values: Array) -> Array:
    """Normal scores of the mid-ranks among the reference values, clipped near ±3."""
    ranks = sum(np.searchsorted(marginal.values, values, side=side) for side in ("left", "right"))
    return ndtri(np.clip(ranks / (2 * len(marginal.values)), KNOT_LEVELS[0], KNOT_LEVELS[-1]))


def _compare_with_product(draws: Draws, factors: Sequence[Formula], start: State) -> Comparison:
    if absent := [factor.name for factor in factors if factor.name not in draws.variables]:
        raise InputError(f"The factors cannot be sampled, so the draws must have every variable. Add {absent[0]}.")

    def compute_log_density(**values: Array) -> float:
        state, total = {**start, **{k: np.asarray(v, start[k].dtype) for k, v in values.items()}}, 0.0
        for factor in factors:
            claim = (output := factor.evaluate_at(state)).distribution
            total += claim.compute_log_density(state[factor.name][None])[0] if claim else output.log_density
            if not np.isfinite(total):
                break
        return total

    return check_posterior(draws, log_density=compute_log_density, progressbar=False)
