"""Structural rules that import-linter cannot express."""

import re
from pathlib import Path

import pytest

import analytic

PACKAGE_DIRECTORY = Path(__file__).parents[2] / "analytic"


def find_matching_modules(pattern):
    paths = [path for path in PACKAGE_DIRECTORY.rglob("*.py") if re.search(pattern, path.read_text(encoding="utf-8"))]
    return {path.relative_to(PACKAGE_DIRECTORY).parts[0] for path in paths}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"(from|import) (numba|llvmlite)", "simd"),
        (r"problem\.(prior\.|(coefficient|model|noise)_prior)|prior_parts", "prior.py"),
    ],
    ids=["numba", "prior fields"],
)
def test_dependency_is_confined_to_one_module(pattern, expected):
    assert find_matching_modules(pattern) == {expected}


def test_test_directory_does_not_shadow_the_package():
    """Without __init__.py it is at most a namespace package, so the regular package has priority."""
    assert not list(Path(__file__).parent.rglob("__init__.py"))
    assert not Path(analytic.__file__).is_relative_to(Path(__file__).parent)
