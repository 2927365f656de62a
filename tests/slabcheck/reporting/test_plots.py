"""The plot functions and their data."""

import inspect
from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy import signal, stats

import slabcheck as sc
from slabcheck.reporting.document import Table
from slabcheck.reporting.pages import build_page
from validation.records import curves
from validation.records.plot_data import MAX_PLOTTED_TERMS, PlotData
from validation.records.schema import build_stored_record

EXACT_PLOTS = ["plot_inclusion", "plot_intervals", "plot_models", "plot_model_size", "plot_marginal", "plot_pair"]
DRAW_PLOTS = ["plot_ecdf", "plot_trace", "plot_checks"]


def create_axes():
    return Figure().add_subplot()


def get_vertices(ax):
    paths = [path.vertices for collection in ax.collections for path in collection.get_paths()]
    return np.vstack([line.get_xydata() for line in ax.lines] + paths)


@pytest.mark.parametrize("name", EXACT_PLOTS + DRAW_PLOTS)
def test_loaded_result_plots_like_the_original(comparison, run_directory, name):
    settings, ax, plot = matplotlib.rcParams.copy(), create_axes(), getattr(sc, name)
    assert plot(comparison, ax=ax) is ax
    np.testing.assert_array_equal(get_vertices(plot(sc.load_result(run_directory), ax=create_axes())), get_vertices(ax))
    assert dict.items(matplotlib.rcParams) == dict.items(settings)


@pytest.mark.parametrize("name", [name for name in sc.__all__ if name.startswith("plot_")])
def test_signature_can_be_inspected(name):
    assert "ax" in inspect.signature(getattr(sc, name)).parameters


def test_default_axes_belong_to_a_pyplot_figure(exact):
    pyplot.switch_backend("agg")
    ax = sc.plot_inclusion(exact)
    assert ax.figure is pyplot.gcf()
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), exact.inclusion)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(exact.terms)
    pyplot.close(ax.figure)


def test_terms_are_selected_by_name_or_index(exact, run_directory):
    for result in (exact, sc.load_result(run_directory)):
        titles = [sc.plot_marginal(result, term, create_axes()).get_title("left") for term in ("x2", -1, "sigma2")]
        assert titles == ["beta[x2]", "beta[x3]", "sigma2"]
    assert sc.plot_pair(exact, ["x3", 0], create_axes()).get_xlabel() == "β of x3"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda exact: sc.plot_trace(exact), "no such figure"),
        (lambda exact: sc.plot_bounds(exact), "Expected a result of kind 'bounds'"),
        (lambda exact: sc.plot_inclusion(exact.problem), "no such figure"),
        (lambda exact: sc.plot_marginal(exact, "x9"), "Choose from 'x1', 'x2', 'x3', 'intercept' and 'sigma2'"),
        (lambda exact: sc.plot_marginal(exact, 3), "no term 3"),
        (lambda exact: sc.plot_pair(exact, "x1"), "two different terms"),
        (lambda exact: sc.plot_pair(exact, ["x1", 0]), "two different terms"),
    ],
)
def test_unavailable_figure_is_rejected(exact, call, message):
    with pytest.raises(sc.InputError, match=message):
        call(exact)


@pytest.mark.parametrize("unit", [1, 1e-18])
def test_spike_and_slab_panels_integrate_to_their_masses(unit):
    data = sc.simulate(n=60, p=3, beta=[2, 0, 0.4], random_seed=1)
    exact = sc.exact_posterior(sc.Problem(data.X, unit * data.y, sc.Prior(a=2, b=unit**2)))
    included, *uncertain = PlotData(exact).compute_marginals()[:3]
    assert "spike" not in included
    for slab, inclusion in zip(uncertain, exact.inclusion[1:], strict=True):
        for panel, mass in ((slab, inclusion), (slab["spike"], 1 - inclusion)):
            assert np.trapezoid(panel["pdf"], panel["x"]) == pytest.approx(mass, rel=0.02)
            assert np.mean(panel["pdf"]) > 0.15 * np.max(panel["pdf"])  # the peak is resolved


def test_draws_stuck_in_the_spike_are_plotted_and_flagged(exact):
    draws = exact.sample(500, random_seed=1)
    draws["gamma"][..., 0] = 0
    draws["beta"][..., 0] = 1e-6 * np.random.default_rng(1).standard_normal((4, 500))
    record = build_stored_record(sc.compare(exact, draws))
    spike = record["plots"]["marginals"][0]["spike"]
    assert spike["mass"] < 1e-6 < 0.99 < spike["share"]
    tables = {table.name: table for table in build_page(record).find_blocks(Table)}
    assert tables["inclusion"].flagged == {0}
    assert 0 in tables["moments"].flagged


def test_legacy_record_flags_rows_by_check_name():
    record = sc.load_result(Path(__file__).with_name("saved") / "comparison.json").to_record()
    failed = ("mean of beta[x2]", "inclusion probability of x1", "dependence of beta[x1] and sigma2")
    page = build_page(record | {"checks": [row | {"rejected": row["name"] in failed} for row in record["checks"]]})
    flagged = {table.name: table.flagged for table in page.find_blocks(Table)}
    assert (flagged["inclusion"], flagged["moments"]) == ({0}, {1})


def test_flagged_term_is_plotted_despite_a_low_pip(comparison, monkeypatch):
    monkeypatch.setattr("validation.records.plot_data.MAX_PLOTTED_TERMS", 1)
    flagged = replace(comparison, judgement=replace(comparison.judgement, flagged=("gamma[x2]",)))
    terms = [PlotData(result.exact, result).compute_inclusion()["terms"] for result in (comparison, flagged)]
    assert terms == [["x1"], ["x2"]]


def test_discrete_distribution_has_one_bin_per_value():
    distribution = stats.poisson(3)
    distribution.pdf, distribution.discrete = lambda x: distribution.pmf(np.round(x)), True
    panel = curves.compute_marginal(distribution, np.array([[0, 1, 1, 2]]))
    assert panel["edges"][:3] == [-0.5, 0.5, 1.5]
    assert panel["heights"][:3] == [0.25, 0.5, 0.25]
    np.testing.assert_allclose(panel["pdf"][:6:2], distribution.pmf([0, 1, 2]), atol=1e-4)


def test_ecdf_band_has_simultaneous_coverage_under_autocorrelation():
    # The violation rate is at most 5%. At 5%, more than 22 of 200 violations have probability 2e-4.
    rho, length, distribution = 0.9, 4000, stats.norm()
    noise = np.random.default_rng(1).standard_normal((200, length + 100))
    chains = signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[:, 100:]

    def count_violations(chains, ess):
        rows = [curves.compute_ecdf_difference(distribution, chain, ess, 0.05) for chain in chains]
        return sum(((row["difference"] < row["lower"]) | (row["difference"] > row["upper"])).any() for row in rows)

    ess = length * (1 - rho) / (1 + rho)
    assert count_violations(chains, ess) <= 22
    assert count_violations(chains[:40], length) > 20  # a band that ignored autocorrelation
    assert count_violations(chains[:40] + 0.5, ess) > 30


def test_ecdf_band_uses_the_minimum_ess_of_beta_and_gamma(exact):
    draws = exact.sample(100, random_seed=1)
    correlated = sc.compare(exact, {name: np.repeat(values, 16, axis=1) for name, values in draws.items()})
    independent = sc.compare(exact, exact.sample(1600, random_seed=1))
    wide, narrow = (PlotData(exact, result).compute_ecdfs()[2]["upper"].max() for result in (correlated, independent))
    assert 3 < wide / narrow < 6  # about √16


def test_report_with_one_term_has_every_figure(tmp_path):
    exact = sc.exact_posterior(sc.simulate(n=20, p=1, random_seed=1))
    sc.write_report(sc.compare(exact, {"beta": exact.sample(300, random_seed=1)["beta"]}), tmp_path)
    assert {path.stem for path in tmp_path.glob("figures/*")} == {
        "inclusion", "intervals", "marginal-1-beta-x1", "checks", "ecdf-1", "traces-1", "models", "model-size",
    }  # fmt: skip


def test_report_with_ten_terms_is_under_two_megabytes(tmp_path):
    exact = sc.exact_posterior(sc.simulate(p=10, intercept=True, random_seed=1))
    assert sc.write_report(sc.compare(exact, exact.sample(2000, random_seed=1)), tmp_path).stat().st_size < 2e6


def test_figures_of_many_terms_show_the_highest_pips():
    exact = sc.exact_posterior(sc.simulate(n=400, p=300, design="orthogonal", random_seed=1))
    plots = PlotData(exact).compute_all()
    assert len(plots["marginals"]) == MAX_PLOTTED_TERMS + 1
    np.testing.assert_array_equal(np.sort(plots["inclusion"]["exact"]), np.sort(exact.inclusion)[-MAX_PLOTTED_TERMS:])
    assert sc.plot_marginal(exact, "x300", create_axes()).get_title("left") == "beta[x300]"
