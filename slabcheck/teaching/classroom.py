"""The classroom page: its sliders, scenes and equations, written out with its style and scripts as one file."""

from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from slabcheck.teaching.mathml import render_display_math, render_inline_math
from slabspec.errors import InputError
from slabspec.support.file_output import write_atomically


class Slider(NamedTuple):
    """One input. `label` abbreviates `meaning`, and `step` is in decades where the scale is logarithmic."""

    name: str
    symbol: str
    label: str
    meaning: str
    minimum: float
    maximum: float
    step: float
    logarithmic: bool = False


class Scene(NamedTuple):
    """Slider values and a question, which is shown while only the sliders in `free_sliders` differ from `values`."""

    question: str
    values: dict[str, float]
    free_sliders: tuple[str, ...]


SLIDERS = (
    Slider("betaHat", r"\hat\beta", "estimate", "least-squares estimate", -2, 2, 0.005),
    Slider("alpha", r"\alpha", "prior", "prior inclusion probability", 0, 1, 0.01),
    Slider("n", "n", "rows", "number of rows", 1, 1000, 0.05, logarithmic=True),
    Slider("tau0", r"\tau_0", "spike", "spike scale", 1e-8, 1, 0.05, logarithmic=True),
    Slider("tau1", r"\tau_1", "slab", "slab scale", 0.01, 1000, 0.05, logarithmic=True),
    Slider("low", r"\epsilon_1", "min α", "minimum α", 0.01, 0.99, 0.01),
    Slider("high", r"1-\epsilon_2", "max α", "maximum α", 0.01, 0.99, 0.01),
)
START = {"betaHat": 0.5, "alpha": 0.5, "n": 10, "tau0": 0.1, "tau1": 1, "low": 0.3, "high": 0.7}
SCENES = {
    "Start": Scene("Move α. The mean only ever moves one way. Does the variance?", START, ("alpha", "low", "high")),
    "Two modes": Scene(
        "At an estimate of 0.49, the mean lies between two modes. How large must the estimate be for one to dominate?",
        START | {"betaHat": 0.49, "n": 50, "tau0": 0.025, "tau1": 50},
        ("betaHat", "low", "high"),
    ),
    "Narrow spike": Scene(
        "Move τ₀. From 1e-8 to 0.001, the spike's scale changes enormously. Why does its weight barely change?",
        START | {"betaHat": 0.28, "n": 100, "tau0": 1e-6, "tau1": 5},
        ("tau0", "low", "high"),
    ),
    "Vague slab": Scene(
        "The estimate is three standard errors from zero. Move τ₁: from what value on does the spike dominate?",
        START | {"betaHat": 0.3, "n": 100, "tau0": 0.001, "tau1": 1},
        ("tau1", "low", "high"),
    ),
    "Never inactive": Scene(
        "With 10 rows, even an estimate of exactly zero is not inactive. How many rows does it take?",
        START | {"betaHat": 0, "low": 0.1, "high": 0.8},
        ("n",),
    ),
}
EQUATIONS = {
    "The two components, k = 0 (spike) and 1 (slab)": (
        r"c_k = n\tau_k^2 + 1",
        r"w_k = \frac{1}{\sqrt{c_k}} \exp\left(-\frac{n\hat\beta^2}{2\sigma^2 c_k}\right)",
        r"\hat\beta_k = \frac{n\tau_k^2}{c_k}\hat\beta",
        r"\sigma_k^2 = \frac{\sigma^2\tau_k^2}{c_k}",
    ),
    "The posterior (A1)": (
        r"\pi = \frac{\alpha w_1}{\alpha w_1 + (1-\alpha) w_0}",
        r"\beta \mid y \;∼\; \pi\, N(\hat\beta_1, \sigma_1^2) + (1-\pi)\, N(\hat\beta_0, \sigma_0^2)",
    ),
    "Active above the first threshold (A2), inactive below the second (A3)": (
        r"\hat\beta^2 > t(\epsilon_1)",
        r"\hat\beta^2 < t(1-\epsilon_2)",
        r"t(\alpha) = \frac{\sigma^2}{n}\frac{c_1 c_0}{c_1 - c_0}"
        "\n{}"
        r"\cdot \left[2\log\frac{1-\alpha}{\alpha} + \log\frac{c_1}{c_0}\right]",
    ),
    "The mean (A10, corrected) and the variance (A23)": (
        r"E(\beta \mid y) = \pi\hat\beta_1 + (1-\pi)\hat\beta_0",
        r"V(\beta \mid y) = \pi\sigma_1^2 + (1-\pi)\sigma_0^2"
        "\n{}"
        r"+ \pi(1-\pi)(\hat\beta_1 - \hat\beta_0)^2",
    ),
}


def write_classroom(path: str | Path = "classroom.html", force: bool = False) -> Path:
    """Write the page to `path`, which must be new unless `force` is set. It needs no network and no other file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file, such as {path / 'classroom.html'}.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists. Name another file, or replace it with --force (force=True).")
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    templates.filters.update(render_display_math=render_display_math, render_inline_math=render_inline_math)
    html = templates.get_template("page.html").render(sliders=SLIDERS, scenes=SCENES, equations=EQUATIONS)
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path) as partial:
        partial.write_text(html, encoding="utf-8")
    return path
