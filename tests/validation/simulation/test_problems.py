import numpy as np
import pytest

import slabcheck as sc


@pytest.mark.parametrize(
    ("design", "expected"), [("independent", [0, 0, 0]), ("ar1", [0.6, 0.36, 0.216]), ("block", [0.6, 0.6, 0])]
)
def test_designs_have_their_correlations(design, expected):
    X = sc.simulate(10_000, 4, design=design, random_seed=0).X
    assert np.corrcoef(X.T)[0, 1:] == pytest.approx(
        expected, abs=0.05
    )  # 5 standard errors: a false-failure rate of 1e-6 each


def test_orthogonal_columns_are_orthogonal_to_the_intercept_too():
    X = sc.simulate(20, 5, design="orthogonal", intercept=True, random_seed=0).X
    np.testing.assert_allclose(X.T @ X, 20 * np.eye(5), atol=1e-12)
    np.testing.assert_allclose(X.sum(axis=0), 0, atol=1e-12)


def test_given_coefficients_determine_the_response():
    problem = sc.simulate(5, 2, beta=[3, -1], prior=sc.Prior(sigma2=1e-20), random_seed=0)
    np.testing.assert_allclose(problem.y, problem.X @ [3, -1], atol=1e-8)


def test_prior_drawn_coefficients_respect_forced_terms():
    problem = sc.simulate(5, 2, beta="prior", prior=sc.Prior(tau1=1e6, alpha=[0, 1], sigma2=1), random_seed=0)
    spike, slab = np.abs(np.linalg.lstsq(problem.X, problem.y)[0])
    assert spike < 100 < slab  # a false-failure rate of 1e-4


def test_weights_divide_the_noise_variance():
    weights = np.arange(1.0, 6)
    unweighted, weighted = (sc.simulate(5, 2, signal=0, weights=item, random_seed=0) for item in (None, weights))
    np.testing.assert_allclose(weighted.y, unweighted.y / np.sqrt(weights))


def test_group_size_labels_adjacent_columns():
    assert sc.simulate(9, 5, groups=2, random_seed=0).groups == ("g1", "g1", "g2", "g2", "g3")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "ar"}, "Did you mean 'ar1'"),
        ({"n": 3, "design": "orthogonal"}, "at least 8 rows"),
        ({"beta": [1, 2]}, "beta has 2 values"),
        ({"weights": "equal"}, "n numbers or 'random'"),
        ({"weights": ["a"] * 100}, "numeric array"),
        ({"groups": 0}, "at least 1"),
        ({"beta": "prior", "prior": sc.Prior(g=3)}, "improper"),
        ({"rho": 1}, "rho must lie"),
        ({"n": 10**9}, "limited to"),
        ({"beta": "prior", "prior": sc.Prior()}, "too vague"),
    ],
)
def test_bad_options_are_rejected(options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.simulate(**options)
