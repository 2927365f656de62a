"""The public API: lazy imports, type stubs, and the message for a shadowed package."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import slabcheck as sc

MYPY_CONFIG = """
[mypy]
ignore_missing_imports = True
[mypy-numpy.*,scipy.*,pandas.*,xarray.*,matplotlib.*,pymc.*,pytensor.*,arviz.*,arviz_stats.*,numba.*,rich.*,dask.*,distributed.*]
follow_imports = skip
follow_imports_for_stubs = True
"""  # skipping the dependencies keeps the test fast


def run_python(*arguments, directory, env=None):
    return subprocess.run(
        [sys.executable, *arguments], cwd=directory, env=env, capture_output=True, text=True, check=False
    )


def test_every_public_name_loads_and_is_documented():
    assert [name for name in sc.__all__ if not getattr(sc, name).__doc__] == []


@pytest.mark.parametrize("name", sorted(set(sc.__all__) - {"InputError"}))
def test_signatures_are_readable_with_deferred_annotations(name):
    public = getattr(sc, name)
    methods = [method for key, method in inspect.getmembers(public, inspect.isfunction) if key[0] != "_"]
    for function in (public, *methods):
        assert isinstance(inspect.signature(function), inspect.Signature)


@pytest.mark.parametrize("name", ["validation.py", "analytic.py"])
def test_error_names_the_file_that_shadows_a_package(tmp_path, name):
    (tmp_path / name).write_text("import slabcheck as sc\nsc.validate\n")
    assert f"{name} shadows slabcheck's package" in run_python(name, directory=tmp_path).stderr

    command = run_python("-m", "slabcheck", "validate", directory=tmp_path)
    assert command.returncode == 2
    assert "Rename it" in command.stderr


def test_data_directory_does_not_shadow_a_package(tmp_path):
    (tmp_path / "validation").mkdir()
    assert run_python("-m", "slabcheck", "--version", directory=tmp_path).returncode == 0


@pytest.mark.slow
def test_mypy_resolves_the_type_of_every_public_name(tmp_path):
    reveals = "".join(f"reveal_type(sc.{name})\n" for name in sc.__all__)
    (tmp_path / "user.py").write_text(f"import slabcheck as sc\n{reveals}sc.as_draws('d.nc', warmup='5')\nsc.compaer\n")
    (tmp_path / "mypy.ini").write_text(MYPY_CONFIG)
    # mypy treats packages on PYTHONPATH as installed, so it requires their py.typed markers.
    env = os.environ | {"PYTHONPATH": str(Path(sc.__file__).parents[1])}
    output = run_python("-m", "mypy", "user.py", directory=tmp_path, env=env).stdout
    revealed_types = dict(zip(sc.__all__, re.findall(r'Revealed type is "(.*)"', output), strict=True))
    assert [name for name, revealed in revealed_types.items() if revealed == "Any"] == []
    assert revealed_types["exact_posterior"].endswith(".ExactPosterior")
    assert re.findall(r"error: .*\[(.+)\]", output) == ["arg-type", "attr-defined"]
