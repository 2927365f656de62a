"""Tests the formulas against MCMC draws from the PyMC model."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import softmax

from mcmc_models.sampling import sample
from slabspec.support.arrays import Array
from validation.derivation.problems import ReferenceProblem
from validation.derivation.reference import SIGMA2_FORMULAS, TOLERANCE, FormulaValues
from validation.draws.draws import as_draws
from validation.inference.decision import FALSE_ALARM_RATE, judge_draws
from validation.inference.judgement import Judgement
from validation.inference.test_statistics import NormalScores, Statistic, build_event_statistic

SAMPLED_P = (2, 3)
MIN_N = 8  # below this, the tail of a squared deviation is too heavy to test its mean
NORMAL_DOF = 1e12  # replaces infinite degrees of freedom


def judge_by_mcmc(
    claims: Mapping[ReferenceProblem, FormulaValues], draws: int, seed: int, progressbar: bool
) -> dict[str, Judgement]:
    """Test every formula on the draws of two problems, at one family-wise error rate. A check's family is its formula.

    For each p, the problem is the one that maximises the minimum model probability, so that every model is visited.
    """
    judgements, error_rate = {}, FALSE_ALARM_RATE / len(SAMPLED_P)
    for p, rng in zip(SAMPLED_P, np.random.default_rng(seed).spawn(len(SAMPLED_P)), strict=True):
        candidates = (item for item in claims if item.problem.p == p and item.problem.n >= MIN_N and not item.regime)
        reference = max(candidates, key=lambda item: item.expected["probability"].min())
        problem, quantities = reference.problem, []
        chains = as_draws(sample(problem, draws, random_seed=rng, progressbar=progressbar), problem)
        variables = chains.variables
        for name, claimed in claims[reference].items():
            with np.errstate(all="ignore"):
                built = list(_build_quantities(name, reference.expected | {name: claimed}, variables, rng))
            if not all(np.isfinite(quantity.mean) and np.isfinite(quantity.values).all() for quantity in built):
                every_draw = np.ones(variables["beta"].shape[:2])  # the claim is no distribution
                built = [
                    build_event_statistic("probability of a draw outside the claimed support", name, every_draw, 0)
                ]
            quantities += built
        monitored = {f"beta[{term}]": variables["beta"][..., j] for j, term in enumerate(problem.terms)}
        monitored |= {"sigma2": variables["sigma2"]} if "sigma2" in variables else {}
        judgements[reference.label] = judge_draws(
            chains, [], quantities, unclaimed=monitored, false_alarm_rate=error_rate
        )
    return judgements


def _build_quantities(
    name: str, values: FormulaValues, variables: Mapping[str, Array], rng: np.random.Generator
) -> Iterator[Statistic]:
    gamma, beta = variables["gamma"], variables["beta"]
    terms = range(beta.shape[-1])
    model_index = (gamma @ 2 ** np.array(terms[::-1])).astype(int)
    if name == "log_weight":
        for index, (model, probability) in enumerate(zip(values["gamma"], softmax(values[name]), strict=True)):
            yield build_event_statistic(
                f"probability of γ = {model.astype(int).tolist()}", name, model_index == index, probability
            )
    elif name == "inclusion":
        for j in terms:
            yield build_event_statistic(f"inclusion probability of x{j + 1}", name, gamma[..., j], values[name][0, j])
    elif name in ("mean", "variance"):
        statistic = beta if name == "mean" else (beta - values["mean"][0]) ** 2
        for j in terms:
            yield Statistic(f"{name} of beta[x{j + 1}]", name, statistic[..., j], values[name][0, j], 0)
    elif name in SIGMA2_FORMULAS:
        shape, scale = (values[key][model_index] for key in SIGMA2_FORMULAS)
        yield from _score_levels("sigma2 given γ", name, stats.invgamma.cdf(variables["sigma2"], shape, scale=scale))
    else:
        yield from _build_t_quantities(name, values, beta, model_index, rng)


def _build_t_quantities(
    name: str, values: FormulaValues, beta: Array, model_index: Array, rng: np.random.Generator
) -> Iterator[Statistic]:
    """Test β | γ. Where a point mass leaves a CDF level undefined, it is replaced by a uniform draw."""
    in_point_mass, terms = values["tau"] == 0, range(beta.shape[-1])
    try:
        padded = values["scale_matrix"] + in_point_mass[:, None] * np.eye(len(terms))
        whitening = np.linalg.inv(np.linalg.cholesky(padded))
    except np.linalg.LinAlgError:
        whitening = np.full_like(values["scale_matrix"], np.nan)
    for claimed in (np.abs(values["location"]), np.abs(values["scale_matrix"]).max(axis=1)):
        if (claimed * in_point_mass).max() > TOLERANCE * claimed.max():  # every draw there is exactly 0
            whitening[:] = np.nan
    z = np.matvec(whitening[model_index], beta - values["location"][model_index])
    dof = np.minimum(values["degrees_of_freedom"], NORMAL_DOF)[model_index]
    is_continuous = ~in_point_mass[model_index]
    count = is_continuous.sum(axis=-1)
    distance = stats.f.cdf(np.sum(z**2, axis=-1) / count, count, dof)
    distance = np.where(count > 0, distance, rng.random(count.shape))
    yield from _score_levels("Mahalanobis distance of beta given γ", name, distance)
    levels = np.where(is_continuous, stats.t.cdf(z, dof[..., None]), rng.random(z.shape))
    for j in terms:
        yield from _score_levels(f"whitened beta[x{j + 1}] given γ", name, levels[..., j])
    for i, j in combinations(terms, 2):
        label = f"probability that whitened beta[x{i + 1}] and beta[x{j + 1}] have the same sign"
        yield build_event_statistic(label, name, (levels[..., i] > 0.5) == (levels[..., j] > 0.5), 0.5)


def _score_levels(label: str, name: str, levels: Array) -> Iterator[Statistic]:
    """The first two moments of the normal scores of `levels`, which are uniform if the claimed CDF is correct."""
    scoring = NormalScores(stats.uniform())
    scores = np.where(np.isnan(levels), np.nan, scoring(levels))
    yield scoring.build_power_statistic(f"location of {label}", name, scores, 1)
    yield scoring.build_power_statistic(f"spread of {label}", name, scores, 2)
