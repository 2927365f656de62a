import shutil

import pytest

FIND_OVERFLOW = """() => [document.documentElement, ...document.querySelectorAll("body :not(svg, svg *, math, math *)")]
    .filter((element) => element === document.documentElement || getComputedStyle(element).overflowX !== "visible")
    .filter((element) => element.scrollWidth > element.clientWidth + 1)
    .map((element) => `${element.tagName} ${element.id} ${element.textContent.trim().slice(0, 60)}`)"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def offline_page(browser):
    """A browser tab, which must log no error and request nothing from the network."""
    page, errors = browser.new_page(offline=True, viewport={"width": 1024, "height": 768}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def find_overflow(offline_page):
    """A function that lists the elements, the root included, that scroll sideways or clip their contents."""
    return lambda: offline_page.evaluate(FIND_OVERFLOW)
