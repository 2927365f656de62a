"""Comparisons with 60-digit reference values, NIST's certified values, and a published table."""

import json
from pathlib import Path

import numpy as np
import pytest

from analytic.posterior import exact_posterior
from analytic.reference import ReferenceMixture
from slabspec.errors import InputError
from slabspec.prior import Prior
from slabspec.problem import Problem

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "reference"
CASES = [
    case
    for name in ("ordinary", "hard", "prior_family")
    for case in json.loads((REFERENCE_DIRECTORY / f"{name}.json").read_text())
]


def compute_max_error(result, expected):
    log_evidence = expected.get("log_evidence", result.log_evidence)  # prior_family.json has none
    return max(
        np.abs(result.inclusion - expected["inclusion"]).max(),
        (np.abs(result.mean - expected["mean"]) / np.sqrt(expected["var"])).max(),
        np.abs(result.var / expected["var"] - 1).max(),
        abs(result.log_evidence - log_evidence) / max(1, abs(log_evidence)),
    )


def build_problem(case):
    settings = dict(case["problem"])
    data = {key: settings.pop(key) for key in ("X", "y", "intercept", "weights", "groups") if key in settings}
    return Problem(prior=Prior(**settings), **data)


@pytest.mark.parametrize("solve", [exact_posterior, ReferenceMixture])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_posterior_matches_reference_values(case, solve):
    assert compute_max_error(solve(build_problem(case)), case["expected"]) < case["tolerance"]


def test_misprint_b50_example_values():
    exact = exact_posterior(Problem([1, 2, 3], [1, 1, 2], Prior(tau0=0.1, tau1=1, a=1, b=1)))
    assert (exact.inclusion[0], exact.var[0]) == pytest.approx((0.783942, 0.095885), abs=5e-7)


@pytest.mark.shared
def test_diabetes_inclusion(shared_data):
    exact = exact_posterior(Problem.from_table(shared_data / "diabetes.data", response="Y"))
    expected = [0.010588, 0.892773, 1.0, 0.998819, 0.402289, 0.273115, 0.632627, 0.097177, 0.999985, 0.017611]
    assert exact.inclusion == pytest.approx(expected, abs=5e-7)
    assert exact.method == "compiled enumeration"


@pytest.mark.shared
def test_published_table_of_bms(shared_data):
    """Zeugner and Feldkircher's tables for R's attitude data, to their printed digits."""
    exact, sparse, hierarchical = (
        exact_posterior(Problem.from_table(shared_data / "attitude.csv", "rating", Prior(g="n", **options)))
        for options in ({}, {"alpha": 1 / 3}, {"beta_binomial": (1, 1)})
    )
    assert exact.terms == ("complaints", "privileges", "learning", "raises", "critical", "advance")
    for actual, decimals, expected in (
        (exact.inclusion, 7, [0.9996351, 0.1737658, 0.4056392, 0.1665853, 0.1535886, 0.2129325]),
        (exact.mean, 9, [0.684449094, -0.011854183, 0.096481513, 0.010567022, 0.001034563, -0.026686161]),
        (np.sqrt(exact.var), 8, [0.13038429, 0.06143387, 0.15135419, 0.08355244, 0.05465097, 0.09133894]),
        (sparse.inclusion, 8, [0.99971415, 0.09267430, 0.23916017, 0.09089754, 0.08273046, 0.10625062]),
        (hierarchical.size_distribution @ np.arange(7), 4, 1.7773),
    ):
        assert actual == pytest.approx(expected, rel=0, abs=0.5 * 10.0**-decimals)


def read_nist_file(path):
    """Return the certified coefficients, intercept first, and the data, response first."""
    lines = path.read_text().splitlines()
    certified = [float(line.split()[1]) for line in lines[30:60] if line.strip().startswith("B")]
    return np.array(certified), np.loadtxt(lines[60:])


def fit_least_squares(X, y):
    prior = Prior(tau1=1e20, alpha=1)
    exact = exact_posterior(Problem(X, y, prior, intercept=True, standardize=True))
    return np.append(exact.intercept.mean, exact.mean)


@pytest.mark.shared
def test_longley_to_nine_digits(shared_data):
    certified, data = read_nist_file(shared_data / "nist" / "Longley.dat")
    assert fit_least_squares(data[:, 1:], data[:, 0]) == pytest.approx(certified, rel=1e-9, abs=0)


@pytest.mark.shared
@pytest.mark.parametrize("name", ["Filip", "Wampler1", "Wampler4"])
def test_polynomials_to_six_digits(shared_data, name):
    certified, data = read_nist_file(shared_data / "nist" / f"{name}.dat")
    powers = data[:, 1:] ** np.arange(1, len(certified))
    assert fit_least_squares(powers, data[:, 0]) == pytest.approx(certified, rel=1e-6, abs=0)


def test_ill_conditioned_polynomial_is_rejected():
    x = np.linspace(3, 9, 80)
    with pytest.raises(InputError, match="nearly collinear"):
        fit_least_squares(x[:, None] ** np.arange(1, 16), np.sin(x))
