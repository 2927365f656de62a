"""Displaying a result in a terminal and a notebook."""

import subprocess
import sys

import slabcheck as sc
from slabcheck.reporting.display import format_html, format_text


def test_bounds_display_their_report_page(markup_names):
    data = sc.simulate(n=40, p=len(markup_names), random_seed=1)
    bounds = sc.bounds(sc.Problem(data.X, data.y, terms=markup_names), 0.1, 0.9)
    assert repr(bounds).startswith("Bounds over a set of priors\n")
    assert "each term's α in [0.1, 0.9]" in str(bounds)
    assert "&lt;script&gt;" in bounds._repr_html_()
    assert "<script" not in bounds._repr_html_()


def test_displaying_an_exact_posterior_computes_no_summaries(exact, monkeypatch):
    for name in ("summary", "top_models", "marginal", "cov"):
        monkeypatch.setattr(type(exact), name, property(lambda _: 1 / 0))
    assert ["x3", f"{exact.inclusion[2]:.4f}"] in [line.split()[:2] for line in format_text(exact).splitlines()]
    assert f"{exact.log_evidence:.4f}" in format_html(exact)


def test_records_import_no_renderer():
    script = (
        "import sys, validation.records.posterior\n"
        "assert not {'jinja2', 'matplotlib', 'rich', 'slabcheck.reporting.document'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
