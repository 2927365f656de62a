"""Array types, and read-only arrays for immutable results."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[Any]
type LogDensity = Callable[[Mapping[str, Any]], float]
type Seed = int | np.random.Generator | np.random.SeedSequence | None


def as_readonly(values: ArrayLike) -> Array:
    """A read-only view of `values`."""
    view = np.asarray(values).view()
    view.flags.writeable = False
    return view
