import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, xlog1py, xlogy

import slabcheck as sc
from analytic.reference import iterate_components

PRIOR = sc.Prior(tau0=0.01, tau1=1, a=1, b=1)
THREE_TERMS = sc.Problem([[6, 3, 3], [-3, -1, -3], [-2, -1, -1], [4, 2, 1], [1, -3, 3]], [6, -5, -3, 3, 0], PRIOR)
QUANTITIES = ("inclusion", "mean", "var")
HARD_CASES = json.loads((Path(__file__).parents[2] / "reference" / "hard.json").read_text())


def build_brute_force(problem):
    """Return a function from rows of α to (inclusion, mean, var), by direct summation over all models."""
    parts = list(iterate_components(problem.with_prior(replace(problem.prior, alpha=0.5))))
    gamma, mu, var, log_m = (
        np.array(values)
        for values in zip(
            *((c.gamma, c.location, np.diag(c.cov), c.log_marginal_likelihood) for c in parts), strict=True
        )
    )

    def compute_moments(alpha):
        alpha = np.array(alpha, dtype=float)[:, None]
        log_w = log_m - log_m.max() + (xlogy(gamma, alpha) + xlog1py(~gamma, -alpha)).sum(axis=-1)
        w = np.exp(log_w - logsumexp(log_w, axis=1, keepdims=True))
        mean = w @ mu
        return w @ gamma, mean, np.einsum("am,amj->aj", w, var + (mu - mean[:, None]) ** 2)

    return compute_moments


def assert_attained(limits, compute_moments):
    for (k, quantity), (i, side), j in product(
        enumerate(QUANTITIES), enumerate(["lower", "upper"]), range(limits.problem.p)
    ):
        alpha = limits.attaining(j, quantity, side).alpha
        assert (limits.low <= alpha).all()
        assert (alpha <= limits.high).all()
        reported = limits.var_reached[j] if (quantity, side) == ("var", "upper") else getattr(limits, quantity)[j, i]
        assert compute_moments([alpha])[k][0, j] == pytest.approx(reported, rel=1e-8, abs=1e-13 * (quantity != "var"))


def make_random_problem(seed, p=5):
    rng = np.random.default_rng(seed)
    prior = sc.Prior(tau0=rng.choice([1e-6, 0.05]), tau1=2, a=1, b=1, sigma2=[None, None, 1.5][seed % 3])
    design, n = ["ar1", "block", "duplicate", "unscaled", "orthogonal"][seed % 5], [12, 40, 4, 25, 30][seed % 5]
    return sc.simulate(
        n, p, design=design, rho=0.9, signal=0.5, prior=prior, intercept=seed % 2 == 1, random_seed=seed
    ), rng


def test_extrema_are_not_at_all_low_or_all_high_vertices():
    problem = sc.Problem([[1, 1], [2, 2], [3, 4], [4, 3]], [1, 2, 3, 3], PRIOR)
    limits = sc.bounds(problem, 0.2, 0.8)
    assert limits.inclusion[0] == pytest.approx([0.252184, 0.951207], abs=5e-7)
    assert limits.path_inclusion[0, [0, -1]] == pytest.approx([0.549227, 0.843644], abs=2e-6)
    assert limits.decision[0] == "indeterminate"
    assert limits.prior("x1", "inclusion", "lower").alpha == (0.2, 0.8)


@pytest.mark.parametrize("shared", [False, True])
def test_variance_maximum_is_interior(shared):
    problem = sc.Problem(np.ones(10), np.full(10, 0.5), sc.Prior(tau0=0.1, tau1=1, sigma2=1))
    limits = sc.bounds(problem, 0.05, 0.95, shared)
    assert limits.var[0] == pytest.approx([0.019786, 0.101839], abs=5e-7)
    assert limits.var_exact.all()


def test_shared_alpha_minimum_is_interior():
    limits = sc.bounds(THREE_TERMS, 0.05, 0.95, shared=True)
    assert limits.inclusion[0] == pytest.approx([0.553729, 0.903893], abs=5e-7)
    assert limits.prior(0).alpha == pytest.approx([0.48778] * 3, abs=5e-6)
    assert limits.path_inclusion[0, 0] == pytest.approx(0.800015, abs=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_box_equals_brute_force_over_its_vertices(seed):
    problem, rng = make_random_problem(seed)
    low, high = np.sort(rng.random((2, problem.p)), axis=0)
    if seed % 4 == 0:
        low[0], high[1], low[2] = 0, 1, high[2]
    limits, compute_moments = sc.bounds(problem, low, high), build_brute_force(problem)
    inclusion, mean, var = compute_moments(list(product(*zip(low, high, strict=True))))
    assert pytest.approx(np.array([inclusion.min(axis=0), inclusion.max(axis=0)]), abs=1e-10) == limits.inclusion.T
    assert pytest.approx(np.array([mean.min(axis=0), mean.max(axis=0)]), rel=1e-8, abs=1e-13) == limits.mean.T
    assert limits.var[:, 0] == pytest.approx(var.min(axis=0), rel=1e-8, abs=0)
    inside = compute_moments(low + (high - low) * rng.beta(0.3, 0.3, (500, problem.p)))[2]
    assert (np.vstack([var, inside]) <= limits.var[:, 1] * (1 + 1e-9)).all()
    assert (var <= limits.var_reached * (1 + 1e-9)).all()
    assert limits.path_inclusion[:, 10] == pytest.approx(compute_moments([low + (high - low) / 4])[0][0], abs=1e-10)
    assert_attained(limits, compute_moments)


@pytest.mark.parametrize("seed", range(15))
def test_shared_alpha_encloses_a_fine_grid_and_is_attained(seed):
    problem, _ = make_random_problem(seed)
    low, high = [(0.02, 0.97), (0, 1), (0.3, 0.3), (0.4, 1)][seed % 4]
    limits, compute_moments = sc.bounds(problem, low, high, shared=True), build_brute_force(problem)
    grid = np.linspace(low, high, 1001)[:, None].repeat(problem.p, axis=1)
    for quantity, values in zip(QUANTITIES, compute_moments(grid), strict=True):
        (lower, upper), tolerance = getattr(limits, quantity).T, 1e-8 * abs(values)
        assert ((lower - tolerance <= values) & (values <= upper + tolerance)).all()
    assert limits.var_exact.all()
    assert_attained(limits, compute_moments)


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_single_prior_matches_reference_values(case):
    settings, expected, tolerance = dict(case["problem"]), case["expected"], case["tolerance"]
    X, y, intercept = settings.pop("X"), settings.pop("y"), settings.pop("intercept", False)
    problem = sc.Problem(X, y, sc.Prior(**settings), intercept=intercept)
    limits = sc.bounds(problem, problem.alpha, problem.alpha)
    assert abs(limits.inclusion.T - expected["inclusion"]).max() < tolerance
    assert abs((limits.mean.T - expected["mean"]) / np.sqrt(expected["var"])).max() < tolerance
    assert abs(limits.var.T / expected["var"] - 1).max() < tolerance


def test_outer_bound_is_labelled():
    limits = sc.bounds(sc.simulate(30, 6, rho=0.95, random_seed=0), 0.1, 0.9)
    outer = ~limits.var_exact
    assert outer.any()
    assert (limits.var_reached[outer] < limits.var[outer, 1]).all()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("design", ["ar1", "orthogonal"])
def test_forced_terms_stay_forced(design, shared):
    prior = replace(PRIOR, alpha=[0, 0.5, 1, 0.3], sigma2=1)
    problem = sc.simulate(20, 4, design=design, prior=prior, random_seed=1)
    limits = sc.bounds(problem, 0.1, 0.9, shared)
    assert limits.inclusion[[0, 2]] == pytest.approx(np.array([[0, 0], [1, 1]]), abs=1e-15)
    assert (limits.decision[0], limits.decision[2]) == ("inactive", "active")
    assert "in [0.1, 0.9]" in str(limits)
    assert "except 2 forced" in str(limits)
    assert_attained(limits, build_brute_force(problem))


@pytest.mark.parametrize("shared", [False, True])
def test_weights_that_span_thousands_of_orders_of_magnitude(shared):
    problem = sc.simulate(100_000, 4, rho=0.9, signal=5, random_seed=2)
    limits, compute_moments = sc.bounds(problem, 0, 1, shared), build_brute_force(problem)
    assert limits.inclusion.tolist() == [[0, 1]] * 4
    _, mean, var = compute_moments([[0] * 4, [0.5] * 4, [1] * 4] if shared else list(product([0, 1], repeat=4)))
    assert (limits.mean[:, 1] >= mean.max(axis=0) - 1e-9).all()
    assert (limits.var[:, 0] > 0).all()
    assert (limits.var[:, 0] <= var.min(axis=0) * (1 + 1e-9)).all()
    assert limits.var[0, 1] > 0.2 * mean[:, 0].max() ** 2  # inclusion is ½, at α near exp(−200,000)
    with pytest.raises(sc.InputError, match="too close to 0 or 1"):
        limits.prior(0, "var", "upper")


@pytest.mark.parametrize("shared", [False, True])
def test_no_free_term_and_no_finite_variance(shared):
    limits = sc.bounds(sc.Problem([[1.0, 2.0]], [3.0], sc.Prior(a=0.1)), 1, 1, shared)
    assert limits.mean == pytest.approx(np.array([[3, 3], [6, 6]]) / 5.04)
    assert np.isinf(limits.var).all()


def test_orthogonal_columns_follow_lemma_a1_at_any_size():
    prior = sc.Prior(tau0=0.01, tau1=1, sigma2=2)
    problem = sc.simulate(400, 300, design="orthogonal", prior=prior, random_seed=3)
    spike, slab = sc.dominance_thresholds(0.2, 0.7, n=400, tau0=0.01, tau1=1, sigma2=2)
    squares = (problem.y @ problem.X / 400) ** 2
    expected = np.select([squares > slab, squares < spike], ["active", "inactive"], "indeterminate")
    assert len(set(expected)) == 3
    assert sc.bounds(problem, 0.2, 0.7).decision == tuple(expected)


def test_full_alpha_range_on_tall_orthogonal_design():
    problem = sc.simulate(100_000, 30, design="orthogonal", signal=5, prior=sc.Prior(sigma2=1), random_seed=1)
    limits, full_model = sc.bounds(problem, 0, 1), sc.exact_posterior(problem.with_prior(sc.Prior(alpha=1, sigma2=1)))
    assert limits.inclusion.tolist() == [[0, 1]] * 30
    assert abs(limits.mean).max(axis=1) == pytest.approx(abs(full_model.mean))


def test_nearly_orthogonal_columns_are_enumerated():
    problem = sc.simulate(30, 4, design="orthogonal", prior=replace(PRIOR, sigma2=1), random_seed=4)
    problem = replace(problem, X=problem.X.round(4))
    assert_attained(sc.bounds(problem, 0.1, 0.9), build_brute_force(problem))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.9, 0.1), "low must not exceed high"),
        (([0.1, 0.6, 0.1], 0.5), "0.6 and 0.5 for 'x2'"),
        ((-0.1, 0.5), r"must lie in \[0, 1\]"),
        ((0.1, np.nan), r"must lie in \[0, 1\]"),
        (([0.1, 0.2], 0.5), "2 values, but there are 3 terms"),
        (({"x1": 0.1}, 0.5), "low is not given for x2 and x3"),
        (({"*": 0.1, "x9": 0.2}, 0.5), "x9"),
        (("few", 0.5), "must be one number"),
        (([0.1, 0.2, 0.3], 0.5, True), "A shared α has one range"),
    ],
)
def test_invalid_alpha_range_is_rejected(arguments, message):
    with pytest.raises(sc.InputError, match=message):
        sc.bounds(sc.simulate(10, 3, random_seed=0), *arguments)


@pytest.mark.parametrize(("p", "free"), [(23, 23), (201, 2)])
def test_term_limit_is_checked_before_enumeration(p, free, monkeypatch):
    monkeypatch.setattr("analytic.bounds.search.ModelEnumeration", pytest.fail)
    problem = sc.simulate(50, p, prior=sc.Prior(alpha=np.where(np.arange(p) < free, 0.5, 1)), random_seed=0)
    with pytest.raises(sc.InputError, match="limited to 22 free terms and 200 in all"):
        sc.bounds(problem, 0.1, 0.9)


def test_named_ranges_are_matched_by_name():
    table = pd.DataFrame({"dose": [1, 4, 2, 8, 5, 7], "site": list("abcabc"), "y": [1, 3, 2, 7, 4, 8]})
    problem = sc.Problem.from_table(table, response="y")
    high = pd.Series([0.9, 0.8, 0.7], index=problem.terms)
    limits = sc.bounds(problem, {"*": 0.1, "site": 0.3}, high[::-1])
    assert (limits.low.tolist(), limits.high.tolist()) == ([0.1, 0.3, 0.3], [0.9, 0.8, 0.7])


@pytest.mark.parametrize("seed", range(5))
def test_unidentified_term_is_indeterminate_at_one_half(seed):
    problem = sc.simulate(20, 3, prior=PRIOR, random_seed=seed)
    problem = replace(problem, X=problem.X * [1, 1e-30, 1])
    assert sc.bounds(problem, 0.5, 0.9).decision[1] == sc.bounds(problem, 0.1, 0.5).decision[1] == "indeterminate"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shared", "quantity", "side"), [(False, "inclusion", "lower"), (False, "var", "upper"), (True, "mean", "lower")]
)
def test_mcmc_confirms_a_bound_at_the_prior_that_attains_it(shared, quantity, side):
    """The verdict's family-wise error rate, at most 1%, applies to each case."""
    limits = sc.bounds(THREE_TERMS, 0.05, 0.95, shared)
    result = sc.validate(limits.attaining("x1", quantity, side), random_seed=0, progressbar=False)
    bound = limits.var_reached[0] if side == "upper" else getattr(limits, quantity)[0, 0]
    assert getattr(result.exact, quantity)[0] == pytest.approx(bound, rel=1e-10)
    result.assert_agrees()
