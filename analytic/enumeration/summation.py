"""The sum over all models, with blocks added in a fixed order, and the limit on its size."""

import math
import time
from contextlib import closing
from functools import partial

import numpy as np

from analytic.enumeration.blocks import BlockLayout, PartialSum, SetMoments, pool_moments, sum_block
from analytic.enumeration.checkpoint import Checkpoint
from analytic.enumeration.executor import TaskExecutor
from analytic.enumeration.factorization import ModelTree
from slabspec.errors import TooManyModelsError

HARD_MAX_TERMS = 46  # the log weights of one subtree per lane then occupy 8 GB
SECONDS_PER_MODEL = 6e-9  # on one core; used only for the estimate in an error message
CHECKPOINT_INTERVAL_SECONDS = 30.0


def check_term_count(free_count: int, max_terms: int, executor: TaskExecutor) -> None:
    """Raise an error, with the estimated run time, if there are more free terms than the limit."""
    hint = "drop terms, or force some in or out with alpha = 1 or 0. validate and check-draws need no enumeration"
    if free_count > HARD_MAX_TERMS:
        raise TooManyModelsError(
            f"{free_count} free terms make 2^{free_count} models, which would take more than "
            f"{_estimate_duration(HARD_MAX_TERMS, 1)} on one core. At most {HARD_MAX_TERMS} free terms can be "
            f"enumerated: {hint}."
        )
    if free_count > max_terms:
        cores = executor.concurrency
        raise TooManyModelsError(
            f"{free_count} free terms make {2**free_count:,} models, past the limit of {max_terms} terms. That would "
            f"take about {_estimate_duration(free_count, cores)} on {cores} core{'s' * (cores > 1)}. To proceed, "
            f"set max_terms={free_count} (--max-terms {free_count}), preferably with a checkpoint; or {hint}."
        )


def enumerate_models(tree: ModelTree, executor: TaskExecutor, checkpoint: Checkpoint | None) -> PartialSum:
    """Sum over every model. The result is bitwise identical for any executor and any sequence of interruptions."""
    layout, save = BlockLayout.from_term_count(tree.f), checkpoint.save if checkpoint else lambda total: None
    if checkpoint and checkpoint.path.exists():
        total = checkpoint.load()
    else:
        total = PartialSum(0, SetMoments.from_empty_set(tree.root), np.zeros((2, 1 << tree.f - layout.subtree_depth)))
        save(total)  # rejects an unwritable path before any work
    if not (blocks := range(total.block_count, layout.block_count)):
        return total

    by_block = total.subtrees.reshape(2, layout.block_count, -1)
    last_saved = time.monotonic()
    try:
        with closing(executor.map(partial(sum_block, tree.root), blocks, f"Summing 2^{tree.f} models")) as results:
            for moments, subtrees in results:
                by_block[:, total.block_count] = subtrees
                stacked = SetMoments(*map(np.array, zip(total.moments, moments, strict=True)))
                total = PartialSum(total.block_count + 1, pool_moments(stacked), total.subtrees)
                if time.monotonic() > last_saved + CHECKPOINT_INTERVAL_SECONDS:
                    save(total)
                    last_saved = time.monotonic()
    finally:
        save(total)
    return total


def _estimate_duration(free_count: int, core_count: int) -> str:
    seconds = SECONDS_PER_MODEL * 2**free_count / core_count
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{math.ceil(seconds)} s"
