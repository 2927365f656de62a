"""Inclusion probabilities over a grid of slabs."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import slabcheck as sc
from analytic.reference import ReferenceMixture


@pytest.fixture(scope="module")
def problem():
    return sc.simulate(n=60, p=3, beta=[2, 0, 0.4], intercept=True, random_seed=1)


@pytest.mark.parametrize("parameter", ["tau1", "g"])
def test_path_matches_the_reference_loop(problem, parameter):
    problems = [problem.with_prior(sc.Prior(**{parameter: value}, alpha=0.3)) for value in (1, 10, 300)]
    path = sc.compute_inclusion_path(problems[1], **{parameter: [300, 1, 10]})
    references = list(map(ReferenceMixture, problems))
    np.testing.assert_allclose(path.summary()[[1, 10, 300]].T, [item.inclusion for item in references], rtol=1e-9)
    np.testing.assert_allclose(path.log_evidence, [item.log_evidence for item in references], rtol=1e-9)


def test_default_grid_omits_slabs_narrower_than_the_spike(problem):
    path = sc.compute_inclusion_path(problem.with_prior(sc.Prior(tau0=0.3, tau1=1)))
    assert path.grid.tolist() == [0.5, 1, 2, 5, 10]


def test_plot_shows_each_point_and_is_labelled_as_a_grid(problem):
    path = sc.compute_inclusion_path(problem, tau1=[1, 10, 300])
    ax = sc.plot_sensitivity(path, Figure().add_subplot())
    np.testing.assert_array_equal(ax.lines[3].get_xydata().T, [path.grid, path.inclusion[2]])
    assert ax.get_xlabel() == "τ1, on a grid of 3 values"


def test_command_names_the_terms_whose_decision_changes(cli, problem):
    pd.DataFrame(problem.X, columns=problem.terms).assign(y=problem.y).to_csv("data.csv", index=False)
    outcome = cli("sensitivity", "data.csv", "--response", "y", "--tau1-grid", "1,1000")
    assert outcome.status == 0
    assert "2 of 3 terms at τ1 = 1, and 1 of 3 terms at τ1 = 1000" in outcome.out
    assert "The PIP crosses ½: x3." in outcome.out


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        ({}, {"g": [1, 2]}, "has tau1, not g"),
        ({"g": "n"}, {"tau1": [1, 2]}, "has g, not tau1"),
        ({}, {"tau1": [3, 3]}, "it has 1"),
        ({}, {"tau1": "wide"}, "list of numbers"),
        ({}, {"tau1": [1, np.nan]}, "positive and finite"),
        ({"tau0": 0.5}, {"tau1": [0.1, 2]}, "narrower than the slab"),
        ({"tau1": [1, 2, 3]}, {}, "differs by term"),
        ({}, {"checkpoint": "file"}, "Omit checkpoint"),
    ],
)
def test_invalid_grid_is_rejected_before_computation(problem, monkeypatch, prior, options, message):
    monkeypatch.setattr("validation.sensitivity.exact_posterior", pytest.fail)
    with pytest.raises(sc.InputError, match=message):
        sc.compute_inclusion_path(problem.with_prior(sc.Prior(**prior)), **options)
