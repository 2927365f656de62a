"""With grouped factors, the names of a factor's levels change no PIP and no prediction."""

import numpy as np
import pandas as pd
import pytest

import slabcheck as sc

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"f": RNG.choice(list("abc"), 60), "h": RNG.choice(list("abcd"), 60), "x": RNG.normal(1, 1, 60)})
FRAME = FRAME.assign(y=(FRAME.f == "b") * FRAME.x + (FRAME.h == "c") + RNG.normal(size=60), w=RNG.uniform(1, 3, 60))
RELABELLED = FRAME.replace({"a": "z", "b": "y"})


def compute_results(frame, formula, prior, **options):
    problem = sc.Problem.from_table(frame, formula=formula, prior=prior, **options)
    exact = sc.exact_posterior(problem, threads=1)
    return np.concatenate([np.sort(exact.inclusion), exact.predict(frame[:4]).to_numpy(float).ravel()])


@pytest.mark.parametrize(
    "formula", ["y ~ f + x", "y ~ f * x", "y ~ f * h", "y ~ 0 + f + h", "y ~ f / h", "y ~ f:h + x"]
)
@pytest.mark.parametrize(
    ("prior", "options"),
    [
        (sc.Prior(tau0=0.01, tau1=0.3), {"weights": "w"}),
        (sc.Prior(tau0=0, tau1=0.5), {"standardize": False}),
        (sc.Prior(g=5, beta_binomial=(1, 2)), {}),
    ],
    ids=["standardised", "unstandardised", "g-prior"],
)
def test_relabelling_changes_nothing(formula, prior, options):
    results = [compute_results(frame, formula, prior, group_factors=True, **options) for frame in (FRAME, RELABELLED)]
    np.testing.assert_allclose(*results, atol=1e-7)


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ f", {}), ("y ~ f * x", {"groups": {"f": "f", "f:x": "f:x"}})],
    ids=["ungrouped dummies", "grouped dummies of an interaction"],
)
def test_relabelling_changes_the_posterior_of_dummies(formula, options):
    first, second = (compute_results(frame, formula, sc.Prior(tau1=0.3), **options) for frame in (FRAME, RELABELLED))
    assert np.abs(first - second).max() > 0.01


@pytest.mark.parametrize(
    ("formula", "standardize", "terms", "levels"),
    [
        ("y ~ f * x", True, ("f[T.b]", "f[T.c]", "x", "f[S.a]:x", "f[S.b]:x"), {"f": "a"}),
        ("y ~ f", False, ("f[O.b]", "f[O.c]"), {}),
        ("y ~ C(f, 'b')", False, ("C(f, 'b')[T.a]", "C(f, 'b')[T.c]"), {"C(f, 'b')": "b"}),
    ],
)
def test_coding_and_reference_levels_are_reported(formula, standardize, terms, levels):
    problem = sc.Problem.from_table(FRAME, formula=formula, group_factors=True, standardize=standardize)
    assert (problem.terms, problem.to_record()["reference_levels"]) == (terms, levels)
    np.testing.assert_array_equal(problem.build_design_matrix(FRAME), problem.X)
