"""The lessons' pages in a browser.

The lessons are not run here. scripts/check-install runs them, and repeats these tests on its pages through the
environment variable LESSON_PAGES.
"""

import os
from pathlib import Path

import pytest

from slabcheck.teaching.lessons.directory import write_files, write_notebooks
from slabcheck.teaching.lessons.notebooks import read_lessons

pytestmark = pytest.mark.external
PAGE_NAMES = [f"{lesson.name}.html" for lesson in read_lessons()]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    from slabcheck.teaching.lessons.pages import render_pages

    if "LESSON_PAGES" in os.environ:
        return Path(os.environ["LESSON_PAGES"])
    directory = tmp_path_factory.mktemp("site")
    write_notebooks(read_lessons(), directory)
    write_files(render_pages(read_lessons()), directory)
    return directory


def test_notebooks_are_valid(site):
    import nbformat

    for name in PAGE_NAMES:
        nbformat.validate(nbformat.read((site / name).with_suffix(".ipynb"), as_version=4))


@pytest.mark.parametrize("name", ["index.html", *PAGE_NAMES])
def test_nothing_scrolls_sideways_or_is_clipped_on_a_phone(site, offline_page, find_overflow, name):
    offline_page.set_viewport_size({"width": 390, "height": 844})
    offline_page.goto((site / name).as_uri())
    for summary in offline_page.locator("summary").all():
        summary.click()
    assert find_overflow() == []
    assert not any("\\" in text for text in offline_page.locator("math").all_text_contents())


def test_links_lead_forward_back_and_to_cited_equations(site, offline_page):
    page, citations = offline_page, set()
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="1. One coefficient").click()
    for relation, names in (("next", PAGE_NAMES), ("prev", PAGE_NAMES[::-1])):
        for name in names:
            page.wait_for_url(f"**/{name}")
            for target in page.eval_on_selector_all("a:not([download])", "links => links.map(link => link.href)"):
                path, _, anchor = target.partition("#")
                assert Path.from_uri(path).is_file()
                citations.add(anchor)
            if name != names[-1]:
                page.locator(f"[rel={relation}]").first.click()
        assert page.locator(f"[rel={relation}]").count() == 0

    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((site / "appendix.html").as_uri())
    assert {"a1", "lemma-a-1", "b56"} <= citations
    assert [anchor for anchor in citations - {""} if not page.locator(f"#{anchor}").is_visible()] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
