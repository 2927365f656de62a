"""What each page says: its answer first, then its contents, and last its symbols and the call that repeats it."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import slabcheck as sc
from slabcheck.reporting.display import format_text
from slabcheck.reporting.document import Code, Column, Equation, Page, Table
from slabcheck.reporting.latex_diff import highlight_differences
from slabcheck.reporting.pages import build_page
from slabcheck.reporting.renderers.csv import render_csv
from slabcheck.reporting.renderers.html import render_html
from slabcheck.reporting.renderers.latex import render_latex_table
from slabcheck.reporting.renderers.markdown import render_markdown
from slabcheck.reporting.renderers.text import render_text
from slabcheck.reporting.sections.correct_formulas import get_correct_formula
from validation.derivation.reference import FORMULA_NAMES
from validation.records.posterior import build_exact_record
from validation.records.schema import build_stored_record

FIXTURES = {path.stem: path for path in sorted(Path(__file__).with_name("saved").glob("*.json"))}


def load_record(kind):
    return sc.load_result(FIXTURES[kind]).to_record()


def get_tables(record):
    return {table.name: table for table in build_page(build_stored_record(record)).find_blocks(Table)}


def test_exact_page_opens_with_the_terms_in_order_of_pip():
    record = load_record("exact")
    terms = record["terms"]
    page = build_page(record | {"inclusion": [0.3, 0.99, *[0.01] * (len(terms) - 2)]})
    assert page.reason.endswith(f"above ½: {terms[1]}. Borderline: {terms[0]} (0.30).")
    assert page.summary[0].format_rows(2) == [(terms[1], "0.9900", "included"), (terms[0], "0.3000", "borderline")]
    assert re.findall("Borderline:|in order of PIP|Contents|Model specification", render_markdown(page, {})) == [
        "Borderline:", "in order of PIP", "Contents", "Model specification",
    ]  # fmt: skip


@pytest.mark.parametrize(("tau0", "is_negligible"), [(1e-6, True), (0.01, False)])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_limit_inside_a_negligible_spike_is_displayed_as_zero(exact, tau0, is_negligible, unit):
    prior = sc.Prior(tau0=tau0, alpha=0.05)
    problem = sc.Problem(exact.problem.X / unit, exact.problem.y, prior, intercept=True, standardize=True)
    record = build_exact_record(sc.exact_posterior(problem), full=False)
    table = get_tables(record)["posterior"]
    included, excluded = table.format_rows(2)
    assert "0" not in included
    assert (excluded[-3:] == ("0", "0", "0")) == is_negligible
    assert (r"& $0$ & $0$ & $0$ \\" in render_latex_table(table)) == is_negligible
    assert f",{float(record['lower'][1])!r}," in render_csv(table)


@pytest.mark.parametrize("kind", FIXTURES)
def test_page_ends_with_the_call_that_repeats_it(kind):
    page = build_page(load_record(kind))
    assert re.match(r"slabcheck |sc\.\w+\(", page.blocks[-1].blocks[-1].text)
    assert [section.title for section in page.contents[-2:]] == ["Symbols", "Reproducibility"]


def test_python_call_repeats_the_result(exact):
    problem = exact.problem.with_prior(exact.problem.prior, force_in="x1")
    results = sc.bounds(problem, 0.2, 0.7, shared=True), sc.bounds(problem, [0.1, 0.2, 0.3], 0.7)
    for result in (*results, sc.compute_inclusion_path(problem, tau1=[1, 3])):
        record = build_stored_record(result)
        call = build_page(record).find_blocks(Code)[-1].text
        assert build_stored_record(eval(call, {"sc": sc, "problem": problem})) == record


def test_every_command_records_its_command_line(cli, table):
    arguments = ["bounds", str(table), "--response", "y", "--low", "0.1", "--high", "0.9", "--json"]
    assert shlex.split(cli(*arguments).record["run"]["command"]) == ["slabcheck", *arguments]


def test_checks_show_their_threshold_and_bound_an_underflowed_p_value(exact):
    draws = exact.sample(500, random_seed=1)
    draws["beta"][..., 0] += 100
    result = sc.compare(exact, draws)
    table = get_tables(result._to_brief_record())["worst-checks"]
    columns = {column.label: column for column in table.columns}
    checks = result.checks()
    assert checks["p_value"].min() == 0
    assert table.format_rows(1)[0][-3] == "<1e-300"
    assert columns["threshold"].values == checks.loc[columns["check"].values, "threshold"].tolist()


def test_flagged_rows_are_marked_in_plain_text():
    table = Table("t", "", [Column("term", ["a", "b"]), Column("value", [1, 2])], flagged={1})
    lines = [line.split() for line in render_text(Page("Title", [], [table])).splitlines()]
    assert ["a", "1"] in lines
    assert ["b", "2", "*"] in lines


def test_derivation_page_shows_the_correct_formula_and_every_symbol():
    record = load_record("derivation")
    example = next(formula["example"] for formula in record["pieces"] if formula["example"])
    example["other_symbols"] = {"a": 0.85}
    page = build_page(record)
    assert page.find_blocks(Equation)[0].latex == r"\Sigma_\gamma = \frac{Q_\gamma + 2b}{n + 2a} L_\gamma"
    assert "    a = 0.85\n" in format_text(record)


@pytest.mark.parametrize(
    "run",
    [
        {"known_sigma2": False},
        {"known_sigma2": True, "assume": ["point-mass", "per-term-scales", "size-prior"]},
        {"known_sigma2": False, "assume": ["g-prior", "jeffreys", "beta-binomial", "weights"]},
    ],
)
def test_every_correct_formula_is_valid_latex(run):
    rows = {row for name in FORMULA_NAMES for row in get_correct_formula(name, run)}
    assert "\\" not in render_html(Page("Title", [], list(map(Equation, rows))), {}, {})


def test_appendix_page_highlights_the_one_subscript_of_a10():
    printed, corrected = build_page(load_record("appendix")).find_blocks(Equation)[:2]
    assert [re.findall(r"color\{red\}(.*?)\}", row.latex) for row in (printed, corrected)] == [["1"], ["0"]]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("a + b", "a + b", ["", ""]),
        ("a + c", "a + b + c", ["", "+b"]),
        (r"\frac{a}{2 r} L^{-1}", r"\frac{2 r}{a} L", ["a2r-1", "2ra"]),
    ],
)
def test_only_the_differing_symbols_are_highlighted(first, second, expected):
    marked = ["".join(re.findall(r"color\{red\}(.*?)\}", latex)) for latex in highlight_differences(first, second)]
    assert list(map(sorted, marked)) == list(map(sorted, expected))


def test_bounds_page_says_what_varied():
    page = build_page(load_record("bounds"))
    assert page.reason.startswith("Only the prior inclusion probability α varied")
    assert "every prior" not in " ".join(page.notes)


@pytest.mark.external
def test_no_kind_of_report_scrolls_sideways_on_a_phone(tmp_path, exact):
    from playwright.sync_api import sync_playwright

    long_names = sc.Problem(exact.problem.X, exact.problem.y, terms=[letter * 90 for letter in "abc"])
    results = {kind: sc.load_result(path) for kind, path in FIXTURES.items()} | {"long": sc.exact_posterior(long_names)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 844}, offline=True)
        for name, result in results.items():
            page.goto(sc.write_report(result, tmp_path / name).as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 390, name
            assert page.locator(".verdict").bounding_box()["y"] < 200, name
            targets = page.locator("nav a").evaluate_all("links => links.map(link => link.hash)")
            assert [page.locator(target).count() for target in targets] == [1] * len(targets), name
