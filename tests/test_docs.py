"""The manual's examples run, and its links resolve."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import slabcheck as sc
from slabcheck.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
VERDICT_STATUSES = (0, 1, 3)


def extract_examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def extract_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.stem)
def test_examples_run(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    plt.switch_backend("agg")
    namespace = {"__name__": "__main__"}
    for language, code in extract_examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for command in re.findall(r"^\$ slabcheck (.*)", code.replace("\\\n", " "), re.MULTILINE):
            outcome = cli(*shlex.split(command, comments=True))
            assert outcome.status in VERDICT_STATUSES, f"{command}: {outcome.err}"
    plt.close("all")


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("reports/*.md")], ids=lambda page: page.stem)
def test_doc_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in extract_anchors(target), f"{path}#{anchor}"


def test_the_reference_lists_every_public_name_and_command():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in (*sc.__all__, *COMMANDS) if not re.search(rf"`{name}\b", reference)] == []
