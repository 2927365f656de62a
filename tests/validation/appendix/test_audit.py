"""The audit's findings and its report. The evaluation points are fixed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import slabcheck as sc
from validation.appendix.audit import audit_sections
from validation.appendix.checks import evaluate_reading, generate_points
from validation.appendix.lines import read_sections
from validation.records.schema import build_stored_record

NUMBERED = [f"A{number}" for number in range(1, 24)] + [f"B{number}" for number in range(1, 57)]
EXPECTED_ERRORS = {"A10": "misprint", "A23": "notation", "B34": "notation", "B50": "notation", "B50-sigma": "misprint"}


@pytest.fixture(scope="module")
def audit():
    return sc.check_appendix()


def audit_changed_line(name, change):
    """The audit of Appendix A and of the section that holds a line, with that line changed."""
    sections = [
        replace(section, lines=[change(line) if line.id == name else line for line in section.lines])
        for section in read_sections()
        if section.points != "regression" or name in [line.id for line in section.lines]
    ]
    return audit_sections(sections)


def double_claims(claims):
    return tuple(replace(claim, right=f"2 * ({claim.right})") for claim in claims)


def test_every_line_is_audited_in_order(audit):
    assert [line.id for line in audit.equations] == [*NUMBERED[:73], "B50-sigma", *NUMBERED[73:]]
    assert [line.id for line in audit.lemmas] == [f"Lemma {name}" for name in ("A.1", "A.2", "A.3", "B.1", "B.2")]
    assert all(line.printed.comparisons >= 5 for line in audit.equations if line.status == "holds")


def test_a_step_names_the_head_of_its_chain(audit):
    assert [audit[name].continues for name in ("A11", "A14", "B24", "B32", "B56")] == ["", "A11", "", "B24", "B53"]


def test_exactly_two_misprints_change_numbers(audit):
    assert audit.misprints == ("A10", "B50-sigma")
    assert audit.summary().query("status != 'holds'").status.to_dict() == EXPECTED_ERRORS


@pytest.mark.parametrize(
    ("name", "printed", "expected"),
    [("A10", [0.019193], [0.236869]), ("B50-sigma", [0.5724, 83.31], [0.783942, 0.095885])],
)
def test_example_values_distinguish_the_readings(audit, name, printed, expected):
    example = audit[name].example
    assert example.printed == pytest.approx(printed, rel=1e-4)
    assert example.amended == pytest.approx(expected, abs=5e-7)
    assert example.hierarchy == pytest.approx(example.amended, rel=1e-9)


@pytest.mark.parametrize("seed", [1, 2])
def test_other_points_give_the_same_findings(seed):
    for section in read_sections():
        points = generate_points(section.points, seed)
        for line in (line for line in section.lines if line.printed):
            assert evaluate_reading(line.printed, line, points).holds == (line.id not in EXPECTED_ERRORS), line.id
            assert not line.amended or evaluate_reading(line.amended, line, points).holds, line.id


@pytest.mark.parametrize("name", EXPECTED_ERRORS)
def test_a_corrected_line_holds_though_it_still_lists_an_amendment(name):
    finding = audit_changed_line(name, lambda line: replace(line, printed=line.amended))[name]
    assert (finding.status, finding.amended, finding.example) == ("holds", None, None)


@pytest.mark.parametrize("name", ["A23", "B34", "B50"])
def test_notation_needs_a_reading_that_holds(name):
    finding = audit_changed_line(name, lambda line: replace(line, amended=double_claims(line.amended)))[name]
    assert (finding.status, finding.amended) == ("misprint", None)


@pytest.mark.parametrize(
    ("name", "lemma"), [("A3", "A.1"), ("A9", "A.2"), ("A16", "A.3"), ("B8", "B.1"), ("B22", "B.2")]
)
def test_an_error_fails_its_own_line_and_its_lemma_only(name, lemma):
    audit = audit_changed_line(name, lambda line: replace(line, printed=double_claims(line.printed)))
    assert set(audit.misprints) == {"A10", name}
    assert audit[f"Lemma {lemma}"].status == "misprint"
    assert f"The misprint in {name}" in audit._repr_html_()


def test_an_unknown_line_is_named(audit):
    with pytest.raises(sc.InputError, match="Did you mean 'B50-sigma'"):
        audit["B50sigma"]


def test_the_command_exits_0_and_writes_a_fresh_report(cli, audit):
    outcome = cli("appendix", "--json")
    assert outcome.status == 0
    assert {line["id"]: line["status"] for line in outcome.record["equations"]} == {
        line.id: line.status for line in audit.equations
    }
    (report,) = Path("reports/runs").glob("*/report.html")
    assert json.loads(report.with_name("result.json").read_text()) == outcome.record
    for number in ("0.019193", "0.236869", "0.783942", "0.095885"):
        assert number in report.read_text(encoding="utf-8")
        assert number in str(audit)


def test_the_saved_audit_has_the_same_findings(audit):
    saved = sc.load_result(
        Path(__file__).parents[2] / "slabcheck" / "reporting" / "saved" / "appendix.json"
    ).to_record()
    now = build_stored_record(audit)
    for old, new in zip(saved["equations"], now["equations"], strict=True):
        assert (old["status"], old["printed"]["latex"]) == (new["status"], new["printed"]["latex"])


@pytest.mark.external
def test_the_mathematics_renders_offline(audit, tmp_path):
    from playwright.sync_api import sync_playwright

    sc.write_report(audit, tmp_path / "audit")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.goto((tmp_path / "audit" / "report.html").as_uri())
        for line in audit.equations:
            assert page.locator(f"#{line.id.lower()} math").count() >= 1
        assert not any("\\" in text for text in page.locator("math").all_text_contents())
        numerator, denominator = (part.bounding_box() for part in page.locator("#a9 mfrac > *").all())
        assert numerator["y"] + numerator["height"] <= denominator["y"]
