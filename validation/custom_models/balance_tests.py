"""The detailed-balance tests of a claimed log density, and their power."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations, permutations

import numpy as np
from scipy.special import ndtri

from slabspec.support.arrays import Array, LogDensity
from validation.custom_models.bottlenecks import Bottleneck, find_thresholds
from validation.custom_models.claimed_density import ClaimedDensity
from validation.custom_models.marginals import extract_scalars
from validation.custom_models.proposals import standardize_columns
from validation.custom_models.transitions import MIN_PROPOSALS_PER_DRAW, Transitions, propose_transitions
from validation.inference.test_statistics import KNOT_LEVELS, Statistic, build_event_statistic

MAX_PAIRED_ELEMENTS = 12
MAX_PRINCIPAL_COMPONENTS = 8
OUT_OF_RANGE_TOLERANCE = 0.005  # the mass that may lie outside the range of a few hundred effective draws
RARE_STATE_FRACTION = 0.01
LOW_CROSSING_COUNTS = (3, 120)  # below this range more proposals cannot give enough power, and above it none are needed
EXTRA_PROPOSAL_FACTOR = 5
OUT_OF_RANGE_FLOW = "flow to values of {} outside the range of the draws"


class BalanceTests:
    """The flows of bounded functions of the variables. Each has mean zero if the draws follow the claimed density.

    Args:
        variables: The (chain, draw, ...) values of the density's variables. Discrete ones have an integer dtype.
        transitions: The transitions proposed from those draws.
        suffix: Appended to each name, to distinguish two claims about one variable.

    Attributes:
        near_constant: The discrete elements that differ from their mode in under `RARE_STATE_FRACTION` of the draws.
            Their visits to other states are too few to estimate an ESS, so only their total probability is tested.
        bottlenecks: The bottlenecks, by the name of their flow.
    """

    def __init__(self, variables: Mapping[str, Array], transitions: Transitions, suffix: str = "") -> None:
        self.transitions, self.suffix = transitions, suffix
        scalars = extract_scalars(variables)
        self.elements = dict(zip(scalars, np.moveaxis(transitions.points, -1, 0), strict=True))
        self.near_constant = [name for name, values in scalars.items() if _is_near_constant(values)]
        self.varying = {name: values for name, values in self.elements.items() if name not in self.near_constant}
        self._slopes: dict[str, float] = {}
        self.bottlenecks = dict(self._find_bottlenecks())

    def generate_quantities(self) -> Iterator[Statistic]:
        """Yield every test statistic, one at a time to limit memory."""
        is_excluded = self.transitions.log_densities[0] == -np.inf
        yield build_event_statistic(
            f"fraction of draws outside the claimed support{self.suffix}", "support", is_excluded, 0
        )
        yield from self._generate_moment_flows()
        yield from self._generate_unvisited_flows()
        yield from (self.transitions.compute_flow(name, cut.is_above) for name, cut in self.bottlenecks.items())

    def compute_detectable_shift(self, resolutions: Mapping[str, float]) -> float:
        """The largest undetected shift of a mean, by a translation or by wrong weights across a bottleneck.

        Args:
            resolutions: The smallest detectable mean of each quantity that `generate_quantities` has yielded.
        """
        shifts = [resolutions[name] / abs(slope) if slope else np.inf for name, slope in self._slopes.items()]
        shifts += [cut.compute_detectable_shift(resolutions[name]) for name, cut in self.bottlenecks.items()]
        return max(shifts, default=np.inf)

    def find_out_of_range_variables(self, rejected: Collection[str]) -> list[str]:
        """The variables whose flow out of the range of the draws is among the `rejected` check names."""
        return [name for name in self.transitions.columns if OUT_OF_RANGE_FLOW.format(name) + self.suffix in rejected]

    def _compute_flow(self, subject: str, feature: Array) -> Statistic:
        return self.transitions.compute_flow(f"flow of the {subject}{self.suffix}", feature)

    def _generate_moment_flows(self) -> Iterator[Statistic]:
        """Moments of the normal scores z. Products with z² − 1 detect a scale that depends on another variable."""
        scores = {name: _compute_normal_scores(values) for name, values in self.varying.items()}
        squares = {name: z**2 - np.mean(z[0] ** 2) for name, z in scores.items()}
        for name, z in scores.items():
            flow = self._compute_flow(f"location of {name}", z)
            # The change in the mean flow per standard deviation of shift: near 0 if all proposals are rejected.
            self._slopes[flow.name] = float(np.mean(flow.values * (z[0] - z[0].mean())) / (z[0].std() or 1))
            yield flow
            yield self._compute_flow(f"spread of {name}", squares[name])
        paired = list(scores)[:MAX_PAIRED_ELEMENTS]
        for first, second in combinations(paired, 2):
            yield self._compute_flow(f"dependence of {first} and {second}", scores[first] * scores[second])
            yield self._compute_flow(f"joint spread of {first} and {second}", squares[first] * squares[second])
        for first, second in permutations(paired, 2):
            yield self._compute_flow(f"spread of {first} given {second}", squares[first] * scores[second])
        if len(scores) > 1:
            total_square = np.sum(list(squares.values()), axis=0)
            yield self._compute_flow("spread of all variables", total_square)
            for name, z in scores.items() if len(scores) > 2 else ():
                yield self._compute_flow(
                    f"spread of the other variables given {name}", (total_square - squares[name]) * z
                )

    def _generate_unvisited_flows(self) -> Iterator[Statistic]:
        """Flows to values that have few or no draws. A small mass there is consistent with the draws."""
        for name, columns in self.transitions.columns.items():
            values = self.transitions.points[..., columns]
            is_outside = (values < values[0].min(axis=(0, 1))) | (values > values[0].max(axis=(0, 1)))
            flow_name = OUT_OF_RANGE_FLOW.format(name) + self.suffix
            yield self.transitions.compute_flow(flow_name, is_outside.mean(axis=-1), OUT_OF_RANGE_TOLERANCE)
        for name in self.near_constant:
            mode = np.median(self.elements[name][0])
            is_rare = self.elements[name] != mode
            tolerance = RARE_STATE_FRACTION * is_rare[1:].mean()
            yield self.transitions.compute_flow(f"flow to {name} ≠ {mode:g}{self.suffix}", is_rare, tolerance)

    def _find_bottlenecks(self) -> Iterator[tuple[str, Bottleneck]]:
        for subject, projection in self._generate_projections():
            for threshold in find_thresholds(projection, self.transitions.acceptance):
                cut = Bottleneck.from_sides(self.transitions, projection > threshold)
                yield f"flow to the upper {cut.upper_fraction:.2%} of {subject}{self.suffix}", cut

    def _generate_projections(self) -> Iterator[tuple[str, Array]]:
        """Modes can be separated in one element, along a principal component, or, if concentric, in log density."""
        yield from self.varying.items()
        if np.isfinite(self.transitions.log_densities[0]).all():
            yield "the log density", self.transitions.log_densities
        if len(self.varying) > 1:
            points = np.stack(list(self.varying.values()), axis=-1)
            draws = points[0].reshape(-1, len(self.varying))
            standardized = standardize_columns(draws)
            variances, directions = np.linalg.eigh(standardized.T @ standardized / len(draws))
            leading = directions.T[variances > 1][::-1][:MAX_PRINCIPAL_COMPONENTS]
            for number, direction in enumerate(leading / np.where(draws.std(axis=0) > 0, draws.std(axis=0), np.inf), 1):
                yield f"principal component {number}", points @ direction


def build_balance_tests(
    variables: Mapping[str, Array], claim: ClaimedDensity, log_prior: LogDensity | None, suffix: str, progressbar: bool
) -> BalanceTests:
    """Make about one proposal per draw and element, or several if a bottleneck has few crossings.

    With `log_prior` there is a model, whose own log density is the more powerful test, so one per draw is enough.
    """

    def build_tests(proposals_per_draw: int) -> BalanceTests:
        transitions = propose_transitions(variables, claim, log_prior, proposals_per_draw, progressbar)
        return BalanceTests(variables, transitions, suffix)

    if log_prior is not None:
        return build_tests(1)
    proposal_count = max(sum(values[0, 0].size for values in variables.values()), MIN_PROPOSALS_PER_DRAW)
    tests = build_tests(proposal_count)
    crossing_count = min((cut.crossing_count for cut in tests.bottlenecks.values()), default=np.inf)
    is_low = LOW_CROSSING_COUNTS[0] < crossing_count < LOW_CROSSING_COUNTS[1]
    is_within_limits = len(tests.transitions.log_ratios) == proposal_count
    return build_tests(EXTRA_PROPOSAL_FACTOR * proposal_count) if is_low and is_within_limits else tests


def _is_near_constant(values: Array) -> bool:
    return values.dtype.kind == "i" and bool(np.mean(values != np.median(values)) < RARE_STATE_FRACTION)


def _compute_normal_scores(values: Array) -> Array:
    """The normal scores of `values` among the draws `values[0]`, clipped near ±3."""
    ordered = np.sort(values[0], axis=None)
    knots = np.unique(np.quantile(ordered, KNOT_LEVELS, method="nearest"))
    ranks = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    return np.interp(values, knots, ndtri(np.clip(ranks / (2 * ordered.size), KNOT_LEVELS[0], KNOT_LEVELS[-1])))
