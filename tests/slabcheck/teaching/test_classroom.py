from itertools import combinations, product
from urllib.parse import urlencode

import numpy as np
import pytest

import slabcheck as sc
from slabcheck.teaching.classroom import SCENES, SLIDERS, START

EXTREMES = [
    START | {"betaHat": -2, "n": 1000, "tau0": 1e-8, "tau1": 1000, "alpha": 0},
    START | {"betaHat": 2, "n": 1000, "tau0": 1e-8, "alpha": 1, "low": 0.99, "high": 0.99},
    START | {"betaHat": -0.7, "n": 1, "tau0": 1, "tau1": 1.1, "low": 0.01, "high": 0.99},
]
FIND_LABEL_COLLISIONS = """(values) => {
    Object.assign(state, values);
    renderState();
    return [...document.querySelectorAll("svg, .slider")].flatMap((parent) => {
        const frame = parent.getBoundingClientRect();
        const labels = [...parent.querySelectorAll("text, math, span, [type=number]")]
            .map((element) => [element.textContent, element.getBoundingClientRect()]);
        const isClipped = (box) => box.left < frame.left - 1 || box.right > frame.right + 1
            || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
        const hasOverlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
        return labels
            .filter(([, box]) => isClipped(box) || labels.some(([, other]) => other !== box && hasOverlap(box, other)))
            .map(([text]) => `${parent.id}: ${text}`);
    });
}"""


def test_the_command_never_replaces_a_file_without_force(cli, tmp_path):
    assert cli("classroom").status == 0
    (tmp_path / "classroom.html").write_text("mine")
    assert cli("classroom").status == 2
    assert cli("classroom", "--out", tmp_path).status == 2
    assert (tmp_path / "classroom.html").read_text() == "mine"
    assert cli("classroom", "--force").status == 0
    assert "<math" in (tmp_path / "classroom.html").read_text(encoding="utf-8")


def test_no_slider_values_match_two_scenes():
    for first, second in combinations(SCENES.values(), 2):
        fixed_names = START.keys() - {*first.free_sliders, *second.free_sliders}
        assert any(first.values[name] != second.values[name] for name in fixed_names)


@pytest.fixture
def page(offline_page, tmp_path):
    offline_page.goto(sc.write_classroom(tmp_path / "page.html").as_uri())
    return offline_page


def open_bookmark(page, fragment):
    page.goto(f"{page.url.partition('#')[0]}#{fragment}")
    page.reload()


def enter_value(page, name, value):
    page.fill(f"#{name}", str(value))
    page.press(f"#{name}", "Enter")


def read_scene(page):
    """Return the titles of the pressed buttons, and the question."""
    return page.locator("[aria-pressed=true]").all_text_contents(), page.inner_text("#question")


def read_sliders(page):
    return {slider.name: float(page.input_value(f"#{slider.name}")) for slider in SLIDERS}


def assert_matches_analytic(page):
    beta_hat, alpha, n, tau0, tau1, low, high = read_sliders(page).values()
    posterior = sc.two_normal_posterior(beta_hat, n=n, tau0=tau0, tau1=tau1, alpha=alpha)
    thresholds = np.sqrt(np.maximum(sc.dominance_thresholds(low, high, n=n, tau0=tau0, tau1=tau1), 0))
    prior = sc.Prior(tau0=tau0, tau1=tau1, sigma2=1)
    limits = sc.bounds(sc.Problem([np.sqrt(n)], [np.sqrt(n) * beta_hat], prior), low, high)
    expected = {
        **dict(zip(["spikeWeight", "inclusion"], posterior.weights, strict=True)),
        **dict(zip(["spikeThreshold", "slabThreshold"], thresholds, strict=True)),
        **dict(zip(["meanLower", "meanUpper"], limits.mean[0], strict=True)),
        **dict(zip(["varianceLower", "varianceUpper"], limits.var[0], strict=True)),
        **{"mean": posterior.mean, "variance": posterior.var, "spikeSd": np.sqrt(posterior.variances.spike)},
    }
    outputs = dict(
        page.evaluate("[...document.querySelectorAll('output')].map(o => [o.id, [o.value, o.dataset.value]])")
    )
    assert outputs.pop("decision")[0] == limits.decision[0]
    assert outputs.keys() == expected.keys()
    for name, (shown, full) in outputs.items():
        assert float(full) == pytest.approx(expected[name], rel=1e-9, abs=1e-300), name
        assert float(shown.replace("−", "-")) == pytest.approx(expected[name], rel=5.1e-3, abs=1e-300), name
    x = np.ravel(
        [
            mean + np.sqrt(var) * np.array([-2, 0, 1])
            for mean, var in zip(posterior.means, posterior.variances, strict=True)
        ]
    )
    assert page.evaluate("x => x.map(computePosterior(state).pdf)", x.tolist()) == pytest.approx(
        posterior.pdf(x), rel=1e-9
    )


@pytest.mark.external
def test_every_scene_matches_analytic(page):
    for title, scene in SCENES.items():
        page.get_by_role("button", name=title).click()
        assert read_sliders(page) == scene.values
        assert_matches_analytic(page)


@pytest.mark.external
def test_the_url_restores_extreme_slider_values(page):
    for values in EXTREMES:
        open_bookmark(page, urlencode(values))
        assert read_sliders(page) == values
        assert_matches_analytic(page)


@pytest.mark.external
def test_a_reload_keeps_the_scene_and_its_question(page):
    for title, scene in SCENES.items():
        page.get_by_role("button", name=title).click()
        page.press(f"[name={scene.free_sliders[0]}]", "ArrowRight")
        values = read_sliders(page)
        page.reload()
        assert read_sliders(page) == values != scene.values
        assert read_scene(page) == ([title], scene.question)
        assert page.title().startswith(title)


@pytest.mark.external
def test_a_bookmark_from_the_first_release_restores_its_scene(page):
    open_bookmark(page, "betaHat=0.28&alpha=0.5&n=100&tau0=0.000001&tau1=5&low=0.3&high=0.7")
    assert read_scene(page) == (["Narrow spike"], SCENES["Narrow spike"].question)


@pytest.mark.external
def test_an_invalid_bookmark_gives_a_valid_prior(page):
    open_bookmark(page, "tau0=1&tau1=0.5&low=0.9&high=0.2&n=x&alpha=7")
    assert read_sliders(page) == START | {"tau0": 1, "tau1": 1.1, "low": 0.9, "high": 0.9, "alpha": 1}


@pytest.mark.external
@pytest.mark.parametrize("title", SCENES)
def test_a_question_is_shown_only_while_its_premise_holds(page, title):
    scene = SCENES[title]
    page.get_by_role("button", name=title).click()
    for slider in SLIDERS:
        page.press(f"[name={slider.name}]", "ArrowRight")
        titles, question = read_scene(page)
        assert (titles == [title]) == (question == scene.question) == (slider.name in scene.free_sliders)
        page.press(f"[name={slider.name}]", "ArrowLeft")
        assert read_scene(page) == ([title], scene.question)


@pytest.mark.external
def test_each_slider_moves_the_figures_and_no_other_slider(page):
    stops = {("tau0", "End"): 0.91, ("tau1", "Home"): 0.11, ("low", "End"): 0.7, ("high", "Home"): 0.3}
    for slider in SLIDERS:
        page.get_by_role("button", name="Start").click()
        for key, end in (("Home", slider.minimum), ("End", slider.maximum)):
            before = page.inner_html("#charts")
            page.press(f"[name={slider.name}]", key)
            assert read_sliders(page) == START | {slider.name: stops.get((slider.name, key), end)}
            assert bool(page.inner_text("#notice")) == ((slider.name, key) in stops)
            assert page.inner_html("#charts") != before
            assert_matches_analytic(page)


@pytest.mark.external
def test_arrow_keys_pass_positions_that_round_to_the_same_row_count(page):
    for key in ["Home", *["ArrowRight"] * 6]:
        page.press("[name=n]", key)
    assert read_sliders(page)["n"] == 2


@pytest.mark.external
@pytest.mark.parametrize(("name", "stop"), [("tau1", 0.11), ("high", 0.3)])
def test_a_drag_stops_at_the_other_slider_and_is_saved(page, name, stop):
    box = page.locator(f"[name={name}]").bounding_box()
    page.locator(f"[name={name}]").hover()
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2, steps=5)
    page.mouse.up()
    page.reload()
    assert read_sliders(page) == START | {name: stop}


@pytest.mark.external
@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.3, 0.7, "Inactive below 0.273; active above 0.699."),
        (0.3, 0.8, "Never inactive; active above 0.699."),
        (0.8, 0.9, "Never inactive; always active."),
    ],
)
def test_a_negative_threshold_is_described_in_words(page, low, high, expected):
    open_bookmark(page, urlencode({"low": low, "high": high}))
    assert page.inner_text("#thresholdText") == expected


@pytest.mark.external
@pytest.mark.parametrize("width", [320, 390, 1024])
def test_no_label_is_clipped_or_overprinted(page, find_overflow, width):
    page.set_viewport_size({"width": width, "height": 740})
    grid = product([-2, 0, 0.005, 2], [0, 0.5], [1, 1000], [(1.1e-8, 1000), (0.0089, 0.01), (1, 1.1)])
    states = [scene.values for scene in SCENES.values()] + [
        START | {"betaHat": beta_hat, "alpha": alpha, "n": n, "tau0": tau0, "tau1": tau1}
        for beta_hat, alpha, n, (tau0, tau1) in grid
    ]
    for values in states:
        assert page.evaluate(FIND_LABEL_COLLISIONS, values) + find_overflow() == [], values
    page.get_by_role("button", name="Narrow spike").click()
    assert page.locator("#closeUp path.axis").count() >= 4  # the axes, and three ticks to show the scale


@pytest.mark.external
@pytest.mark.parametrize("tau0", ["1e-8", "1e-4", "0.02", "0.1"])
def test_the_spike_is_legible_at_any_scale(page, tau0):
    enter_value(page, "tau0", tau0)
    assert read_sliders(page)["tau0"] == float(tau0)
    for chart in ("#posterior", "#closeUp"):
        box = page.locator(f"{chart} path.spike").bounding_box()
        assert box["height"] > 50
        assert box["width"] > 3


@pytest.mark.external
def test_it_fits_a_projector_and_a_phone(page):
    assert page.locator("#charts").evaluate("e => e.getBoundingClientRect().bottom") <= 768
    assert not any("\\" in text for text in page.locator("math").all_text_contents())
    page.set_viewport_size({"width": 360, "height": 740})
    figure, sliders = (page.locator(part).bounding_box() for part in ("#posterior", "aside"))
    assert figure["y"] + figure["height"] <= sliders["y"] <= 740 - sliders["height"] + 1
