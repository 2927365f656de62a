"""Reports and figures under a point mass, a g-prior and groups, and of a posterior that is only sampled."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import slabcheck as sc
from slabcheck.reporting.display import format_text
from slabcheck.reporting.document import Table
from slabcheck.reporting.pages import build_page
from validation.records.plot_data import MAX_SAMPLED_PLOTTED_TERMS
from validation.records.schema import build_stored_record


@pytest.fixture(scope="module")
def grouped():
    """Under a g-prior: a certain group of two columns, an uncertain term, and a term that is forced out."""
    data = sc.simulate(n=60, p=4, beta=[2, 0.4, 1, 0], intercept=True, random_seed=1)
    prior = sc.Prior(g="n", beta_binomial=(1, 1), alpha={"x4": 0})
    return sc.exact_posterior(sc.Problem(data.X, data.y, prior, intercept=True, groups=list("abac")))


@pytest.fixture(scope="module")
def grouped_record(grouped):
    return build_stored_record(sc.compare(grouped, grouped.sample(500, random_seed=1)))


def test_marginal_has_an_atom_and_a_density_of_the_remaining_mass(grouped, grouped_record):
    certain, uncertain, _, excluded = grouped_record["plots"]["marginals"][:4]
    assert "atom" not in certain
    assert excluded["atom"] == {"mass": 1, "share": 1}
    assert uncertain["atom"]["mass"] == pytest.approx(1 - grouped.inclusion[1])
    assert np.trapezoid(uncertain["pdf"], uncertain["x"]) == pytest.approx(grouped.inclusion[1], rel=0.01)
    assert uncertain["share"] + uncertain["atom"]["share"] == pytest.approx(1, abs=0.01)
    for term, mass in (("x2", 1 - grouped.inclusion[1]), ("x4", 1)):
        texts = sc.plot_marginal(grouped, term, Figure().add_subplot()).texts
        assert f"at 0: {mass:.1%}" in [text.get_text() for text in texts]


def test_model_size_counts_a_group_once(grouped, grouped_record):
    sizes = grouped_record["plots"]["sizes"]
    assert np.flatnonzero(sizes["sampled"]).tolist() == np.flatnonzero(np.greater(sizes["exact"], 1e-3)).tolist()
    assert sc.plot_model_size(grouped, Figure().add_subplot()).get_xlabel() == "groups in the slab"
    table = next(table for table in build_page(grouped_record).find_blocks(Table) if table.name == "top-models")
    assert {row[-2:] for row in table.format_rows(2)} == {("1", "x1, x3"), ("2", "x1, x2, x3")}


def test_symbols_are_those_of_the_stated_prior(grouped_record):
    symbols = build_page(grouped_record).blocks[-2].blocks[0].facts
    assert {"g", "q, u, v"} <= symbols.keys()
    assert "Jeffreys" in symbols["σ²"]
    assert not any("τ" in symbol for symbol in symbols)


def test_evidence_under_jeffreys_prior_is_shown_only_as_a_bayes_factor(grouped):
    text = format_text(grouped)
    assert "no absolute scale" in text
    assert f"against the smallest model: {grouped.log_bayes_factor:.4f}" in text
    assert f"{grouped.log_evidence:.4f}" not in text


@pytest.fixture(scope="module")
def wide():
    """Exact draws of an orthogonal problem, and their comparison without enumeration."""
    problem = sc.simulate(n=200, p=40, design="orthogonal", random_seed=1)
    draws = sc.exact_posterior(problem).sample(150, random_seed=1)
    return draws, sc.compare(problem, draws)


def test_sampled_page_shows_the_draws_and_claims_nothing_exact(wide):
    draws, result = wide
    record = build_stored_record(result)
    page, pips = build_page(record), draws["gamma"].mean(axis=(0, 1))
    tables = {table.name: table for table in page.find_blocks(Table)}
    assert (page.title, "inclusion" in record) == ("The sampled posterior", False)
    assert tables["ranking"].columns[1].values == sorted(pips, reverse=True)
    upper = np.quantile(draws["beta"], 0.975, axis=(0, 1), method="inverted_cdf")
    np.testing.assert_array_equal(tables["posterior"].columns[-1].values[:40], upper)
    visit_counts = np.unique(draws["gamma"].reshape(600, -1), axis=0, return_counts=True)[1]
    assert tables["top-models"].columns[0].values[0] == visit_counts.max() / 600
    assert len(record["plots"]["inclusion"]["terms"]) == MAX_SAMPLED_PLOTTED_TERMS


def test_run_of_a_sampled_posterior_keeps_its_draws(wide, tmp_path, monkeypatch):
    monkeypatch.setattr("slabcheck.reporting.plots.style.render_figure", lambda figure, formats: {"svg": b"<svg/>"})
    draws, result = wide
    sc.write_report(result, tmp_path)
    np.testing.assert_array_equal(sc.as_draws(tmp_path / "draws.nc", result.problem).variables["gamma"], draws["gamma"])
    assert str(sc.load_result(tmp_path)) == str(result)


def test_sampled_page_marks_affected_terms_and_warns_of_failed_draws(wide):
    record = build_stored_record(wide[1], brief=True) | {"verdict": "disagree", "flagged": ["gamma[x5]"]}
    warning, table = build_page(record).summary
    assert "did not pass" in warning.text
    assert [table.columns[0].values[row] for row in table.flagged] == ["x5"]


@pytest.mark.parametrize("name", ["inclusion", "intervals", "models", "model_size", "marginal", "pair"])
def test_figure_of_a_sampled_posterior_says_so(wide, name):
    ax = getattr(sc, f"plot_{name}")(wide[1], ax=Figure().add_subplot())
    labels = " ".join([ax.get_xlabel(), *ax.get_legend_handles_labels()[1], *(text.get_text() for text in ax.texts)])
    assert "exact" not in labels
    assert "sampled" in labels or "draws" in labels
