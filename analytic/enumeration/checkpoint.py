"""The checkpoint file of an enumeration. Its keys and its fingerprint are a stored format, and must not change."""

import hashlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from analytic.enumeration.blocks import BlockLayout, PartialSum, SetMoments
from analytic.prior import get_fingerprint_values
from slabspec.errors import InputError
from slabspec.problem import Problem
from slabspec.support.file_output import write_atomically

HASHED_TEXT = "((1, Layout(depth={}, cell_depth={}, lanes={}, blocks={}), {}, {}, {}), {!r}, {!r}, {!r}, {!r}, {!r})"
MOMENT_KEYS = "log_mass", "inclusion", "sizes", "mean", "spread", "root"  # in the field order of SetMoments


class Checkpoint:
    """An .npz file that stores a partial sum, with a SHA-256 fingerprint of the data, prior and block layout."""

    def __init__(self, path: Path, problem: Problem) -> None:
        layout, flags = BlockLayout.from_term_count(len(problem.free_groups)), (problem.intercept, problem.standardize)
        prior_values, extensions = get_fingerprint_values(problem)
        settings = HASHED_TEXT.format(*layout, problem.X.shape, *map(bool, flags), *prior_values)
        digest = hashlib.sha256(" ".join([settings, *extensions]).encode())
        for values in (problem.alpha, problem.y, *problem.X.T, *extensions.values()):
            digest.update(np.ascontiguousarray(values, dtype=float).data)
        self.path, self._fingerprint = path, digest.hexdigest()

    def save(self, total: PartialSum) -> None:
        """Replace the file atomically."""
        moments: dict = dict(zip(MOMENT_KEYS, total.moments, strict=True))
        try:
            with write_atomically(self.path) as temporary_path, temporary_path.open("wb") as file:
                np.savez(file, fingerprint=self._fingerprint, blocks=total.block_count, cells=total.subtrees, **moments)
        except OSError as error:
            raise InputError(f"{self.path} cannot be written ({error.strerror}). Choose another path.") from None

    def load(self) -> PartialSum:
        """Read the file, and raise InputError unless it is a checkpoint of this problem."""
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
                moments = SetMoments(*(stored[key] for key in MOMENT_KEYS))
                if stored["fingerprint"] == self._fingerprint:
                    return PartialSum(int(stored["blocks"]), moments, stored["cells"])
            reason = "is a checkpoint of other data, another prior or another version of slabcheck"
        except OSError, ValueError, KeyError, BadZipFile:
            reason = "is not a readable checkpoint"
        raise InputError(f"{self.path} {reason}. It was not modified: choose another path.")
