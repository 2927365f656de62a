"""Describes an algebraic error. A pattern is reported only if it fits every well-conditioned problem and model."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, combinations, starmap
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from slabspec.errors import format_list
from slabspec.support.arrays import Array
from validation.derivation.assumptions import PRIOR_VARIANTS
from validation.derivation.problems import ReferenceProblem
from validation.derivation.reference import MODEL_FORMULAS, TOLERANCE, FormulaValues, compute_errors, remove_constant

NEAR_ZERO = 1e-100  # replaces an omitted hyperparameter, which must be positive
MAX_FIT_TERMS = 3
MIN_RANK_CORRELATION = 0.6
SMALL_ERROR = 1e-4
MODEL_SIZE = "(model size)"
DEFINITIONS = {  # symbols that a pattern may use, but that are not arguments of the formulas
    "k": "k = a + n/2",
    "r": "r = b + Q/2",
    "Q|r": "Q = y'y − y'X L X'y",
}

type Claims = Mapping[ReferenceProblem, Array]  # one formula's claimed values
# Maps the claimed values and the closed form to corrected values.
type Correction = Callable[[Array, FormulaValues], Array]
CORRECTIONS: dict[str, dict[str, Correction]] = {
    "log_weight": {
        "It is the weight itself, not its log": lambda claimed, _: np.log(claimed),
        "It is the base-10 log, not the natural one": lambda claimed, _: claimed * np.log(10),
        "Its sign is reversed": lambda claimed, _: -claimed,
    },
    "scale_matrix": {
        "It is the inverse of the correct matrix": lambda claimed, _: np.linalg.pinv(np.nan_to_num(claimed)),
        "It is the covariance, which is ν / (ν − 2) times the scale matrix": lambda claimed, exact: (
            claimed * (1 - 2 / exact["degrees_of_freedom"][0])
        ),
        "Its diagonal is correct, but the correlations are dropped": lambda claimed, exact: (
            claimed + exact["scale_matrix"] * (1 - np.eye(claimed.shape[1]))
        ),
    },
    "sigma2_scale": {"It is the inverse of the correct value": lambda claimed, _: 1 / claimed},
    "inclusion": {
        "It is the probability of the spike, not of the slab": lambda claimed, _: 1 - claimed,
        "It is the odds, not the probability": lambda claimed, _: claimed / (1 + claimed),
    },
    "mean": {
        "The spike's contribution is omitted": lambda claimed, exact: (
            claimed + exact["probability"] @ (exact["location"] * ~exact["gamma"])
        ),
    },
    "variance": {
        "It uses each model's scale matrix as its covariance": lambda claimed, exact: (
            claimed
            + exact["probability"] @ exact["scale_matrix"].diagonal(0, 1, 2) / (exact["degrees_of_freedom"][0] / 2 - 1)
        ),
        "It is the standard deviation": lambda claimed, _: claimed**2,
        "It is the inverse of the correct value": lambda claimed, _: 1 / claimed,
        "It is the second moment, not the variance": lambda claimed, exact: claimed - exact["mean"] ** 2,
        "The between-model variance is omitted": lambda claimed, exact: (
            claimed + exact["probability"] @ (exact["location"] - exact["mean"]) ** 2
        ),
    },
}
# Each maps symbols to changed hyperparameters, and applies to the problems that have those symbols.
PRIOR_CHANGES: dict[str, Callable[..., dict[str, Any]]] = {
    "b dropped": lambda b: {"b": NEAR_ZERO},
    "a dropped": lambda a: {"a": NEAR_ZERO},
    PRIOR_VARIANTS["jeffreys"].description: lambda a, b: {"a": 0, "b": 0},
    "1/b in place of b": lambda b: {"b": 1 / b},
    "2b in place of b": lambda b: {"b": 2 * b},
    "b/2 in place of b": lambda b: {"b": b / 2},
    "a/2 and b/2 in place of a and b": lambda a, b: {"a": a / 2, "b": b / 2},
    "τ in place of τ²": lambda tau0, tau1: {"tau0": tau0**0.5, "tau1": tau1**0.5},
    "τ⁴ in place of τ²": lambda tau0, tau1: {"tau0": tau0**2, "tau1": tau1**2},
    PRIOR_VARIANTS["point-mass"].description: lambda tau0: {"tau0": 0},
    "1 − α in place of α": lambda alpha: {"alpha": 1 - alpha},
    "α = ½ for every term": lambda alpha: {"alpha": 0.5},
    "σ² = 1": lambda: {"sigma2": 1},
    "σ in place of σ²": lambda sigma2: {"sigma2": sigma2**0.5},
    "σ⁴ in place of σ²": lambda sigma2: {"sigma2": sigma2**2},
    "n in place of g": lambda g, n: {"g": n},
    "1/g in place of g": lambda g: {"g": 1 / g},
    "1 + g in place of g": lambda g: {"g": 1 + g},
    "u and v swapped": lambda u, v: {"beta_binomial": (v, u)},
    "the observation weights ignored": lambda weights: {"weights": None},
    "1/w in place of each weight w": lambda weights: {"weights": 1 / weights},
    "w² in place of each weight w": lambda weights: {"weights": weights**2},
    "√w in place of each weight w": lambda weights: {"weights": weights**0.5},
}


def describe_error_pattern(formula: str, claims: Claims) -> str:
    """The first exact pattern that fits; otherwise, where `formula` holds and how its error grows."""
    with np.errstate(all="ignore"):
        return next(_find_exact_patterns(formula, claims), None) or " ".join(_find_trends(formula, claims))


def _find_exact_patterns(formula: str, claims: Claims) -> Iterator[str]:
    if formula == "degrees_of_freedom" and all(np.isposinf(claimed).all() for claimed in claims.values()):
        yield "It is infinite, as for a normal distribution in place of the t distribution."
    if formula == "degrees_of_freedom" and any(item.problem.prior.sigma2 for item in claims):
        yield "It should be infinite: with σ² known, the distribution is normal."
    for sentence, correction in CORRECTIONS.get(formula, {}).items():
        if _is_corrected(formula, claims, correction):
            yield f"{sentence}."
    if formula in MODEL_FORMULAS and _is_corrected(formula, claims, lambda claimed, _: claimed[::-1]):
        yield "It uses γ = 1 for the spike and γ = 0 for the slab."
    if formula != "log_weight":  # its offsets are harder to interpret than a changed prior
        yield from chain(_find_factor(formula, claims), _find_offset(formula, claims))
    first = next(iter(claims))
    available = first.symbols.keys() - (set() if first.problem.prior.a else {"a", "b"})
    for description, change in PRIOR_CHANGES.items():
        names = inspect.signature(change).parameters
        changed = (item.with_changes(**change(*(item.symbols[name] for name in names))).expected for item in claims)
        if names.keys() <= available and _match_all(formula, zip(claims.values(), changed, strict=True)):
            yield f"It is the correct formula with {description}."
    if formula == "log_weight":
        yield from _find_offset(formula, claims)


def _match_all(formula: str, pairs: Iterable[tuple[Array, FormulaValues]]) -> bool:
    return all(compute_errors(formula, claimed, expected).max() <= TOLERANCE for claimed, expected in pairs)


def _is_corrected(formula: str, claims: Claims, correct: Correction) -> bool:
    return _match_all(formula, ((correct(claims[item], item.expected), item.expected) for item in claims))


def _find_factor(formula: str, claims: Claims) -> Iterator[str]:
    def compute_ratio(claimed: Array, expected: FormulaValues) -> Array:
        target, axes = expected[formula], tuple(range(1, claimed.ndim))
        return np.sum(claimed * target, axes, keepdims=True) / np.sum(target**2, axes, keepdims=True)

    def divide_by_ratio(claimed: Array, expected: FormulaValues) -> Array:
        return claimed / np.nan_to_num(compute_ratio(claimed, expected), nan=1)

    if _is_corrected(formula, claims, divide_by_ratio):
        ratios = np.concatenate([compute_ratio(claims[item], item.expected) for item in claims], axis=None)
        is_defined = ~np.isnan(ratios)  # under a point mass, the empty model's values are all 0
        features = _tabulate_features(formula, claims, _get_log_factors)
        ratios, features = ratios[is_defined], {name: values[is_defined] for name, values in features.items()}
        if np.ptp(ratios) <= TOLERANCE * abs(ratios[0]):
            yield f"It is the correct value times a constant factor, {ratios[0]:.6g}."
        if fit := _fit_sparse_combination(np.log(ratios), features):
            yield f"It is the correct value times {_format_product(fit)}.{_define_symbols(fit, claims)}"


def _find_offset(formula: str, claims: Claims) -> Iterator[str]:
    rows = [row for item in claims for row in remove_constant(formula, claims[item] - item.expected[formula])]
    terms = _tabulate_features(formula, claims, _get_weight_terms if formula == "log_weight" else _get_count_features)
    terms = {name: values.repeat([row.size for row in rows]) for name, values in terms.items()}
    if fit := _fit_sparse_combination(np.concatenate(rows, axis=None), terms):
        sentence = f"It is the correct value {' '.join(starmap(_format_summand, fit.items()))}"
        if set(fit) == {MODEL_SIZE} and formula == "log_weight":
            yield f"{sentence}: each slab term multiplies the weight by {np.exp(fit[MODEL_SIZE]):.6g} too much."
        yield f"{sentence}, a constant offset." if set(fit) == {""} else f"{sentence}.{_define_symbols(fit, claims)}"


def _find_trends(formula: str, claims: Claims) -> Iterator[str]:
    rows = [row for item in claims for row in compute_errors(formula, claims[item], item.expected)]
    max_errors = np.array([row.max() for row in rows])
    medians = np.array([np.median(row) for row in rows]).clip(TOLERANCE)  # a maximum would grow with p
    if np.isinf(max_errors).any():
        yield f"{np.isinf(max_errors).sum()} of its {max_errors.size} values are not finite."
    if max_errors.max() < SMALL_ERROR:
        yield "The error is so small that a rounded constant, a jitter or a quadrature could be its cause."
    subsets = _tabulate_features(formula, claims, _get_special_cases)
    if formula == "log_weight":
        del subsets["for the empty model"]  # correct by definition
    if cases := [name for name, subset in subsets.items() if (max_errors[subset] <= TOLERANCE).all()]:
        yield f"It is correct {format_list(cases)}."
    for name, counts in _tabulate_features(formula, claims, _get_count_features).items():
        trend = spearmanr(counts, medians).statistic if name in ("n", "p", MODEL_SIZE) and np.ptp(medians) > 0 else 0
        if abs(trend) >= MIN_RANK_CORRELATION:
            yield f"The error tends to {'grow' if trend > 0 else 'shrink'} with {name.strip('()')}."


def _tabulate_features(formula: str, claims: Claims, get_features: Callable[..., dict[str, Any]]) -> dict[str, Array]:
    """Each feature at each claimed row. Those that vary with the model are omitted for the whole posterior."""
    tables = [(get_features(item), len(claimed)) for item, claimed in claims.items()]
    names = [name for name, value in tables[0][0].items() if formula in MODEL_FORMULAS or np.ndim(value) == 0]
    return {name: np.concatenate([np.broadcast_to(table[name], rows) for table, rows in tables]) for name in names}


def _fit_sparse_combination(values: Array, features: Mapping[str, Array]) -> dict[str, float]:
    """The fewest features of which `values` is exactly a linear combination, with their coefficients."""
    for count in range(1, MAX_FIT_TERMS + 1) if np.isfinite(values).all() else ():
        for names in combinations(features, count):
            columns = np.column_stack([features[name] for name in names])
            coefficients = np.linalg.lstsq(columns, values)[0]
            if np.abs(columns @ coefficients - values).max() <= TOLERANCE * np.abs(values).max():
                return {name: float(f"{c:.6g}") for name, c in zip(names, coefficients, strict=True)}
    return {}


def _get_count_features(reference: ReferenceProblem) -> dict[str, Any]:
    counts = {name: reference.symbols[name] for name in "npab" if name in reference.symbols}
    return {"": 1, MODEL_SIZE: reference.expected["gamma"].sum(axis=1), **counts, "Q": reference.expected["Q"]}


def _get_log_factors(reference: ReferenceProblem) -> dict[str, Any]:
    problem, k, r = reference.problem, reference.expected["sigma2_shape"][0], reference.expected["sigma2_scale"]
    if problem.prior.sigma2 is None:
        noise = {"(n + 2a)": 2 * k, "(n + 2a − 2)": 2 * k - 2, "(Q + 2b)": 2 * r}
    else:
        noise = {"(σ²)": problem.prior.sigma2}
    factors = {"": np.e, "n": problem.n, "p": problem.p} | noise | _get_g_factors(reference)
    return {name: np.log(value) for name, value in factors.items()}


def _get_g_factors(reference: ReferenceProblem) -> dict[str, float]:
    return {"g": g, "(1 + g)": 1 + g} if (g := reference.symbols.get("g")) else {}


def _get_weight_terms(reference: ReferenceProblem) -> dict[str, Any]:
    problem, expected, log_r = reference.problem, reference.expected, np.log(reference.expected["sigma2_scale"])
    in_point_mass = expected["tau"] == 0
    terms = {
        MODEL_SIZE: expected["gamma"].sum(axis=1),
        "log |L|": np.linalg.slogdet(expected["L"] + in_point_mass[:, None] * np.eye(problem.p))[1],
        **({} if problem.prior.g else {"Σ log τ": np.log(expected["tau"] + in_point_mass).sum(axis=1)}),
        "log P(γ)": expected["log_prior"],
        "Σ (1 − γ) log(1 − α)": ~expected["gamma"] @ np.log(1 - problem.alpha),
    }
    if problem.prior.sigma2 is None:
        multiples = {"": 1, "k ": expected["sigma2_shape"], "n ": problem.n, "p ": problem.p, "a ": problem.prior.a}
        terms |= {f"{name}log r": multiple * log_r for name, multiple in multiples.items()}
    else:
        terms |= {"Q/σ²": expected["Q"] / problem.prior.sigma2, "Q": expected["Q"]}
    factors = {"n": problem.n, "p": problem.p} | _get_g_factors(reference)
    terms |= {f"{MODEL_SIZE} log {name}": terms[MODEL_SIZE] * np.log(value) for name, value in factors.items()}
    return {name: remove_constant("log_weight", values) for name, values in terms.items()}


def _get_special_cases(reference: ReferenceProblem) -> dict[str, Any]:
    gamma = reference.expected["gamma"]
    return {
        "when p = 1": reference.problem.p == 1,
        "when X'X = nI": reference.orthogonal,
        "when all terms share one α": np.ptp(reference.problem.alpha) == 0,
        "for the empty model": ~gamma.any(axis=1),
        "for the full model": gamma.all(axis=1),
    }


def _define_symbols(names: Iterable[str], claims: Claims) -> str:
    text, problem = " ".join(names), next(iter(claims)).problem
    inverse = "g/(1 + g) (X'X)⁻¹" if problem.prior.g else "(X'X + diag(1/τ²))⁻¹"
    definitions = DEFINITIONS | {"L|Q|r": f"L = {inverse}"}
    used = [definition for symbols, definition in definitions.items() if re.search(rf"\b({symbols})\b", text)]
    remarks = []
    if re.search(r"\b[LQr]\b", text):
        remarks += [" X has only the slab's columns."] * (not np.array(problem.prior.tau0).any())
        remarks += [" Each row of X and y is multiplied by √w."] * (problem.weights is not None)
    return f" Here {format_list(used)}.{''.join(remarks)}" if used else ""


def _format_summand(name: str, coefficient: float) -> str:
    size = "" if abs(coefficient) == 1 and name else f"{abs(coefficient):g}"
    return " ".join(filter(None, ["+" if coefficient > 0 else "−", size, name]))


def _format_product(exponents: Mapping[str, float]) -> str:
    """Format a product of powers as a fraction, such as (n + 2a)/n. The key "" holds the log of the constant."""
    numerator, denominator = (
        [_format_power(name, sign * exponent) for name, exponent in exponents.items() if sign * exponent > 0]
        for sign in (1, -1)
    )
    divisor = " ".join(denominator) if len(denominator) < 2 else f"({' '.join(denominator)})"
    return (" ".join(numerator) or "1") + (divisor and f"/{divisor}")


def _format_power(name: str, exponent: float) -> str:
    if not name:
        return f"{np.exp(exponent):.4g}"
    return {0.5: f"√{name}", 1: name, 2: f"{name}²"}.get(exponent, f"{name}^{exponent:g}")
