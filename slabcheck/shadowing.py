"""Detects a user's module that shadows one of this project's generically named top-level packages."""

from importlib.util import find_spec
from pathlib import Path

from slabspec.errors import InputError


def check_packages_not_shadowed() -> None:
    """Raise InputError if analytic, mcmc_models or validation resolves to a module outside this installation."""
    install_directory = Path(__file__).resolve().parents[1]
    for name in ("analytic", "mcmc_models", "validation"):
        spec = find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != install_directory / name:
            raise InputError(
                f"{spec.origin} shadows slabcheck's package {name!r}. Rename it, or run from another directory."
            )
