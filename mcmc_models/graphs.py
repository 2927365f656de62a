"""Builds and vectorizes PyTensor graphs that are interpreted, which avoids seconds of compilation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.graph.rewriting.utils import rewrite_graph

from mcmc_models.any_model import suppress_pymc_warnings
from slabspec.errors import InputError

LOG_DENSITY_HINT = "Give every distribution a logp, and remove simulators and minibatches."


@contextmanager
def interpret_graphs() -> Iterator[None]:
    """Disable the C compiler, which PyTensor otherwise calls for inner graphs, whatever the mode."""
    with suppress_pymc_warnings(), pytensor.config.change_flags(cxx=""):
        yield


def build_conditional_terms(values: Mapping[Any, Any]) -> list[Any]:
    """The elementwise log density of each random variable in `values` given its parents, as a graph of the values."""
    try:
        terms = conditional_logp(dict(values), warn_rvs=False)
    except (NotImplementedError, RuntimeError) as error:
        raise InputError(f"The model has no log density: {summarize_error(error)} {LOG_DENSITY_HINT}") from None
    return [terms[value] for value in values.values()]


def replace_parameter_checks(terms: Sequence[Any]) -> Any:
    """Rewrite `terms` so that an invalid parameter gives −∞ instead of an exception."""
    return rewrite_graph(terms, include=(), custom_rewrite=in2out(local_check_parameter_to_ninf_switch))


def add_batch_axis(inputs: Sequence[Any], outputs: Sequence[Any]) -> tuple[list[Any], Sequence[Any]]:
    """Return `inputs` with a leading axis, and `outputs` as graphs of those. An independent output is unchanged."""
    batched = [pt.tensor(dtype=x.dtype, shape=(None, *x.type.shape)) for x in inputs]
    return batched, vectorize_graph(list(outputs), dict(zip(inputs, batched, strict=True)))


def summarize_error(error: Exception) -> str:
    """The first line of `error`, without PyTensor's description of the graph."""
    return str(error).partition("\n")[0].rstrip(".") + "."
