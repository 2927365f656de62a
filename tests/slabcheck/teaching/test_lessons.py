"""The lessons' text, and the command that writes them. scripts/check-install runs the built-in lessons."""

import json
import re
import sys
from base64 import b64decode
from pathlib import Path

import pytest

from slabcheck.reporting.document import slugify
from slabcheck.teaching.lessons.notebooks import TEXT_DIRECTORY
from validation.appendix.lines import read_sections

SOURCES = sorted(TEXT_DIRECTORY.glob("*.md"))
CUSTOM_LESSON = """# A custom lesson

Is $x^2 < 2$?

```python
import sys

print("<b>" + "bold")
print("a warn" + "ing", file=sys.stderr)
assert 1 + 1 == 2
```

### Solution

$$
\\frac{1}{2}
$$
"""


@pytest.fixture(autouse=True)
def skip_audit(monkeypatch):
    """Replace the appendix audit, which takes seconds. test_lesson_pages.py checks the links into the real one."""
    monkeypatch.setattr("slabcheck.teaching.lessons.directory.render_appendix", lambda: "audit")


@pytest.fixture
def custom_source(tmp_path):
    path = tmp_path / "custom.md"
    path.write_text(CUSTOM_LESSON)
    return path


def read_text(name):
    return Path("lessons", name).read_text(encoding="utf-8")


def replace_text(path, old, new):
    Path(path).write_text(Path(path).read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


@pytest.mark.parametrize(("number", "path"), list(enumerate(SOURCES, start=1)), ids=[path.stem for path in SOURCES])
def test_each_lesson_is_numbered_and_has_every_part(number, path):
    text = path.read_text(encoding="utf-8")
    assert path.name.startswith(f"{number}-")
    assert text.startswith(f"# {number}. ")
    assert "?" in text.split("\n\n")[1]
    for heading in ("## The derivation", "## The picture", "## A check by MCMC", "## Exercise", "### Solution"):
        assert f"\n{heading}\n" in text
    assert "assert" in text.partition("## A check by MCMC")[2].partition("\n## ")[0]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.stem)
def test_each_citation_is_a_link_that_resolves(path):
    anchors = [f"appendix.html#{slugify(line.id)}" for section in read_sections() for line in section.lines]
    prose = re.sub(r"```.*?```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    link_pattern = r"\[[^][]+\]\(([^)]+)\)"
    assert set(re.findall(link_pattern, prose)) <= {*anchors, *(source.name for source in SOURCES)}
    assert re.findall(r"\b[AB]\.?\d+\b|[Ll]esson \d", re.sub(link_pattern, "", prose)) == []


def test_notebooks_need_no_extra_and_link_to_their_neighbors(cli, monkeypatch):
    for module in ("ipykernel", "mdit_py_plugins", "nbclient", "nbformat"):
        monkeypatch.setitem(sys.modules, module, None)
    assert cli("lessons").status == 0
    names = [f"{path.stem}.ipynb" for path in SOURCES]
    assert sorted(path.name for path in Path("lessons").glob("*.ipynb")) == names
    for index, (name, source) in enumerate(zip(names, SOURCES, strict=True)):
        *cells, navigation = json.loads(read_text(name))["cells"]
        expected_links = names[max(index - 1, 0) : index] + names[index + 1 : index + 2]
        assert re.findall("<(.*)>", navigation["source"]) == expected_links
        code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
        assert code == re.findall("```python\n(.*?)\n```", source.read_text(encoding="utf-8"), re.DOTALL)
        assert ".md)" not in read_text(name)

    outcome = cli("lessons", "--html", "--out", "site")
    assert outcome.status == 2
    assert "`lessons` extra" in outcome.err
    assert not Path("site").exists()


def test_a_selection_has_no_link_to_an_omitted_lesson(cli):
    cli("lessons", 2, "--no-solutions")
    (path,) = Path("lessons").glob("*.ipynb")
    text = read_text(path.name)
    assert "By lesson 1," in text
    assert "## Exercise" in text
    assert ".ipynb" not in text
    assert "Solution" not in text


def test_only_unedited_files_are_replaced(cli):
    first, second, third = (f"{path.stem}.ipynb" for path in SOURCES[:3])
    cli("lessons", 1, 2)
    replace_text(f"lessons/{first}", "Exercise", "Homework")
    Path("lessons", third).write_text("unmanaged")
    for options, has_solution in ((["--no-solutions"], False), ([], True)):
        outcome = cli("lessons", *options)
        assert (outcome.status, re.findall("Kept (.*?),", outcome.out)) == (0, [first, third])
        assert "Homework" in read_text(first)
        assert ("Solution" in read_text(second)) == has_solution
        assert read_text(third) == "unmanaged"


@pytest.mark.parametrize(
    ("selection", "contents", "message"),
    [
        (["99"], b"", "neither a lesson number"),
        (["1", "1"], b"", "already in use"),
        (["index.md"], b"", "already in use"),
        (["bad.md"], b"No title", "must open with a line '# Title'"),
        (["bad.md"], b"# \xff", "not UTF-8"),
    ],
)
def test_invalid_selections_are_rejected(cli, selection, contents, message):
    for name in ("bad.md", "index.md"):
        Path(name).write_bytes(contents)
    outcome = cli("lessons", *selection)
    assert outcome.status == 2
    assert message in outcome.err
    assert not Path("lessons").exists()


@pytest.mark.slow
def test_pages_are_built_from_edited_notebooks_and_edited_pages_are_kept(cli, custom_source):
    cli("lessons", custom_source)
    replace_text("lessons/custom.ipynb", "bold", "edited")
    outcome = cli("lessons", custom_source, "--html")
    assert (outcome.status, outcome.err) == (0, "a warning\n")
    page, _, solution = read_text("custom.html").partition("<details>")
    assert "&lt;b&gt;edited" in page
    assert "a warning" not in page
    assert "<msup>" in page
    assert "<mfrac>" in solution
    handout = json.loads(b64decode(re.search('ipynb[+]json;base64,(.*?)"', solution)[1]))
    assert [(cell["cell_type"], cell.get("outputs")) for cell in handout["cells"]] == [("markdown", None), ("code", [])]
    assert '<a href="custom.html">A custom lesson</a>' in read_text("index.html")

    assert cli("lessons", custom_source, "--html", "--no-solutions").status == 0
    assert "<mfrac>" not in read_text("custom.html")

    replace_text("lessons/index.html", "Lessons on", "My course on")
    outcome = cli("lessons", custom_source, "--html")
    assert outcome.status == 2
    assert "would overwrite index.html" in outcome.err
    assert "My course on" in read_text("index.html")


@pytest.mark.slow
def test_a_failed_assertion_writes_no_page(cli, custom_source):
    replace_text(custom_source, "== 2", "== 3")
    outcome = cli("lessons", custom_source, "--html")
    assert outcome.status == 1
    assert "AssertionError" in outcome.err
    assert "custom failed" in outcome.err
    assert [path.name for path in Path("lessons").glob("*.html")] == ["appendix.html"]


@pytest.mark.slow
@pytest.mark.parametrize("contents", ["", "[]", "{}"])
def test_a_corrupt_notebook_is_rejected(cli, custom_source, contents):
    cli("lessons", custom_source)
    Path("lessons/custom.ipynb").write_text(contents)
    outcome = cli("lessons", custom_source, "--html")
    assert outcome.status == 2
    assert "not a valid notebook" in outcome.err
