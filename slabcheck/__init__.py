"""The exact posterior of spike-and-slab regression, checked against MCMC.

The public names are listed in __init__.pyi. Each is imported on first use, which keeps start-up fast.
"""

import ast
from importlib import import_module
from pathlib import Path

from slabcheck.shadowing import check_packages_not_shadowed

# lazy_loader.attach_stub does this only for names that are defined inside the package.
_MODULE_BY_NAME = {
    alias.name: statement.module
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'slabcheck' has no attribute {name!r}")
    if name != "InputError":
        check_packages_not_shadowed()
    globals()[name] = value = getattr(import_module(_MODULE_BY_NAME[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
