"""Runs a user's files and functions, and reports their exceptions at the user's source line."""

import inspect
import runpy
import sys
import traceback
import warnings
from annotationlib import Format
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slabspec.errors import InputError, build_unknown_name_error
from slabspec.support.arrays import Array

type UserFunction = Callable[..., Any]
MAX_FRAMES = 6


@dataclass(frozen=True)
class UserFile:
    """A Python file that has been run."""

    name: str
    namespace: Mapping[str, Any]


def run_user_file(path: Path) -> UserFile:
    """Run a file. It can import sibling modules, but neither it nor they can shadow an installed package."""
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}. To create one, run: slabcheck check-derivation --starter FILE.py")
    if path.suffix == ".ipynb":
        raise InputError("A notebook is not a Python file. Inside it, call sc.check_derivation([location, ...]).")
    directory = str(path.resolve().parent)
    sys.path.append(directory)
    try:
        with wrap_user_exceptions(f"Loading {path.name}"):
            return UserFile(path.name, runpy.run_path(str(path), run_name="__derivation__"))
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(directory)]


def is_pymc_model(value: object) -> bool:
    """Whether `value` is a `pm.Model`. It does not import PyMC, which is slow to load."""
    return "pymc" in sys.modules and isinstance(value, sys.modules["pymc"].Model)


def get_parameter_names(name: str, function: UserFunction, known: Collection[str], kind: str) -> tuple[str, ...] | None:
    """The parameter names of `function`, which must all be in `known`; None if it takes **kwargs."""
    try:
        declared = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    except TypeError, ValueError:
        raise InputError(f"{name} must be a Python function, but it is {function!r}.") from None
    for parameter in declared:
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise InputError(f"The arguments of {name} are given by name, so it cannot take {parameter} by position.")
        if parameter.kind != parameter.VAR_KEYWORD and parameter.name not in known:
            raise InputError(f"In the arguments of {name}: {build_unknown_name_error(kind, parameter.name, known)}")
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in declared):
        return None
    return tuple(parameter.name for parameter in declared)


@contextmanager
def wrap_user_exceptions(context: str, hints: Mapping[type[BaseException], str] = {}) -> Iterator[None]:
    """Re-raise an exception in user code as InputError, followed by any hint for its type.

    NumPy warnings are suppressed, since callers check for NaN.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        modules = [str(frame.f_globals.get("__name__")) for frame in frames]
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # raised for runpy's frames
            summaries = traceback.extract_tb(error.__traceback__)
        user_frames = [
            summary
            for summary, module in zip(summaries, modules, strict=True)
            if not module.startswith(("validation.", "runpy", "numpy.", "scipy."))
        ]
        if isinstance(error, InputError) and all(module.startswith("validation.") for module in modules):
            raise  # from the caller's own validation
        lines = [*traceback.format_list(user_frames[:MAX_FRAMES]), *traceback.format_exception_only(error)]
        lines.append(hints.get(type(error), ""))
        raise InputError(f"{context} raised an exception:\n{''.join(lines).rstrip()}") from error


def validate_return_value(
    context: str, value: Any, shape: tuple[int, ...], hint: str = "", allow_bool: bool = False
) -> Array:
    """Copy a function's return value into a float array of `shape`. Axes of length one may be missing or extra."""
    expected = f"an array of shape {shape}" if shape else "one number"
    try:
        array = np.array(value)
        if array.dtype == object:  # such as SymPy's or mpmath's numbers
            array = np.reshape([float(item) for item in array.flat], array.shape)
    except TypeError, ValueError:
        array = np.array(None)
    if array.dtype.kind not in ("fiub" if allow_bool else "fiu"):
        raise InputError(f"{context} returned {value!r:.80}. It must return {expected}, real-valued.")
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise InputError(f"{context} returned an array of shape {array.shape}. It must return {expected}.{hint}")
    return array.astype(float).reshape(shape)
