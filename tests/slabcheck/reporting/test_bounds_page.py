import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import slabcheck as sc


@pytest.fixture
def table(tmp_path):
    problem = sc.simulate(40, 4, rho=0.9, random_seed=0)
    path = tmp_path / "data.csv"
    pd.DataFrame(problem.X, columns=["a", "$x_", "<b>", "d"]).assign(y=problem.y).to_csv(path, index=False)
    return path


def test_reported_priors_attain_the_bounds(cli, table, tmp_path):
    model = (table, "--response", "y")
    outcome = cli("bounds", *model, "--low", "0.1,0.2,0.3,0.4", "--high", 0.9, "--out", "run", "--json")
    assert outcome.status == 0
    assert outcome.record["low"] == [0.1, 0.2, 0.3, 0.4]
    assert "<b>" not in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    priors = pd.read_csv(tmp_path / "run" / "tables" / "attaining-priors.csv").set_index(["term", "bound"])
    exact = cli("exact", *model, "--alpha", priors.loc[("d", "upper variance"), "α"], "--json")
    assert exact.record["var"][3] == pytest.approx(outcome.record["var_reached"][3], rel=1e-9)


def test_attaining_shared_prior_preserves_forced_terms(cli, table, tmp_path):
    model = (table, "--response", "y")
    outcome = cli("bounds", *model, "--low", 0.1, "--high", 0.9, "--shared", "--alpha", "a=0", "--out", "run", "--json")
    priors = pd.read_csv(tmp_path / "run" / "tables" / "attaining-priors.csv").set_index(["term", "bound"])
    exact = cli("exact", *model, "--alpha", priors.loc[("d", "upper mean"), "α"], "--json")
    assert exact.record["mean"][3] == pytest.approx(outcome.record["mean"][3][1], rel=1e-9)


def test_terminal_shows_the_set_of_priors_and_the_decisions(cli, table):
    outcome = cli("bounds", table, "--response", "y", "--low", 0.1, "--high", 0.9, "--shared", "--alpha", "d=0")
    text = " ".join(outcome.out.split())
    assert "one α in [0.1, 0.9] for all terms, except 1 forced" in text
    assert "d inactive 0.0000 0.0000" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--low", 0.9, "--high", 0.1), "low must not exceed high"),
        (("--low", "some", "--high", 0.9), "--low"),
        (("--low", 0.1, "--high", 0.9, "--alpha", 0.3), "replace --alpha"),
        (("--low", 0.1, "--high", 0.9, "--alpha", "a=0,d=0.3"), "replace --alpha"),
        (("--low", 0.1, "--high", 0.9, "--expected-size", 2), "replace --alpha"),
    ],
)
def test_invalid_options_are_rejected(cli, table, arguments, message):
    outcome = cli("bounds", table, "--response", "y", *arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_plots_draw_on_the_given_axes():
    bounds = sc.bounds(sc.simulate(40, 3, random_seed=0), 0.2, 0.6)
    left, right = Figure().subplots(1, 2)
    assert sc.plot_bounds(bounds, left) is left
    drawn = np.concatenate([line.get_xdata() for line in left.lines[1:]])
    assert np.sort(drawn[~np.isnan(drawn)]) == pytest.approx(np.sort(bounds.inclusion, axis=None))
    assert sc.plot_sensitivity(bounds, right) is right
    assert right.get_xlim() == (0.2, 0.6)
    assert right.lines[3].get_ydata() == pytest.approx(bounds.path_inclusion[2], abs=1e-4)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.3, 0.3)])
def test_report_with_one_row_and_one_term(tmp_path, low, high):
    sc.write_report(sc.bounds(sc.Problem([1.0], [2.0]), low, high), tmp_path / "run")
    assert "the variances are infinite" in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
