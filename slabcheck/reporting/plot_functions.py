"""The public plot functions. Each takes a computed or loaded result, draws on `ax` or a new figure, and returns it.

For a problem that is too wide to enumerate, they draw the sampled posterior alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from analytic.base import ExactPosterior
from slabcheck.reporting.plots import draws, marginals, posterior
from slabcheck.reporting.plots.style import Axes, plot_figure
from slabcheck.reporting.storage import SavedResult
from slabspec.errors import InputError, build_unknown_name_error
from validation.records.plot_data import PlotData
from validation.records.schema import build_stored_record, to_json_types
from validation.result import Result, VerdictResult


def plot_inclusion(result: Any, ax: Axes | None = None) -> Axes:
    """Plot each term's exact posterior inclusion probability (PIP) and, for a comparison, the sampled PIP."""
    return plot_figure(posterior.build_pip_figure(_get_plot_data(result, "inclusion")), ax)


def plot_intervals(result: Any, ax: Axes | None = None) -> Axes:
    """Plot each standardized coefficient's posterior mean and equal-tailed credible interval."""
    return plot_figure(posterior.build_intervals_figure(_get_plot_data(result, "intervals")), ax)


def plot_models(result: Any, ax: Axes | None = None) -> Axes:
    """Plot the model space: the terms included in the most probable models."""
    return plot_figure(posterior.build_models_figure(_get_plot_data(result, "models")), ax)


def plot_model_size(result: Any, ax: Axes | None = None) -> Axes:
    """Plot the posterior distribution of the number of terms in the slab."""
    return plot_figure(posterior.build_model_size_figure(_get_plot_data(result, "sizes")), ax)


def plot_marginal(result: Any, term: str | int = 0, ax: Axes | None = None) -> Axes:
    """Plot one exact density over its draws. `term` is a term's name or index, or a variable such as "sigma2"."""
    terms = _get_terms(result)
    term = _resolve_name(term, terms or [row["name"] for row in _get_plot_data(result, "marginals")])
    name = f"beta[{term}]" if term in terms else term
    rows = _get_plot_data(result, "marginals", [other for other in terms if f"beta[{other}]" == name])
    by_name = {row["name"]: row for row in rows}
    if name not in by_name:
        known = list(by_name) if isinstance(result, SavedResult) else [*terms, *by_name]
        raise build_unknown_name_error("marginal named", term, known)
    return plot_figure(marginals.build_marginal_figure(by_name[name]), ax)


def plot_pair(result: Any, terms: Sequence[str | int] | None = None, ax: Axes | None = None) -> Axes:
    """Plot draws of two coefficients: by default, the most strongly correlated pair.

    A loaded result contains only the pairs that its report shows.
    """
    if terms is None:
        pairs = _get_plot_data(result, "pairs")
    else:
        names = [] if isinstance(terms, str) else [_resolve_name(term, _get_terms(result)) for term in terms]
        if len(names) != 2 or names[0] == names[1]:
            raise InputError(f"terms must be a list of two different terms, but it is {terms!r}.")
        stored = _get_plot_data(result, "pairs", names)
        if not (pairs := [pair for pair in stored if set(pair["terms"]) == set(names)]):
            raise InputError(f"This saved result contains only the pairs {[pair['terms'] for pair in stored]}.")
    if not pairs:
        raise InputError("This result has no default pair: it has one term, or too many to search. Pass two terms.")
    return plot_figure(posterior.build_pair_figure(pairs[0]), ax)


def plot_ecdf(result: Any, ax: Axes | None = None) -> Axes:
    """Plot a comparison's ECDF differences, with simultaneous bands that account for autocorrelation."""
    return plot_figure(draws.build_ecdf_figure(_get_plot_data(result, "ecdfs")), ax)


def plot_trace(result: Any, ax: Axes | None = None) -> Axes:
    """Plot a comparison's thinned chains."""
    return plot_figure(draws.build_trace_figure(_get_plot_data(result, "traces")), ax)


def plot_checks(result: Any, ax: Axes | None = None) -> Axes:
    """Plot the z-score of every check of a comparison."""
    if not isinstance(result, Result) or (record := build_stored_record(result, brief=True))["kind"] != "comparison":
        raise _build_missing_figure_error(result)
    return plot_figure(draws.build_checks_figure(record["checks"]), ax)


def _get_terms(result: Any) -> Sequence[str]:
    if isinstance(result, SavedResult):
        return result.contents.get("terms", ())
    posterior = _build_plot_data(result).posterior
    return posterior.problem.terms if posterior else ()


def _resolve_name(term: str | int, names: Sequence[str]) -> str:
    if isinstance(term, str):
        return term
    if term not in range(-len(names), len(names)):
        raise build_unknown_name_error("term", term, names)
    return names[int(term)]


def _build_plot_data(result: Any, selected_terms: Sequence[str | int] | None = None) -> PlotData:
    if isinstance(result, ExactPosterior):
        return PlotData(result, None, selected_terms)
    if isinstance(result, VerdictResult):
        from validation.comparison.result import Comparison  # deferred: an exact posterior does not need ArviZ

        if isinstance(result, Comparison):
            return PlotData(result.exact, result, selected_terms)
    raise _build_missing_figure_error(result)


def _get_plot_data(result: Any, name: str, selected_terms: Sequence[str | int] | None = None) -> Any:
    """Return one entry of a record's `plots`, without computing the others."""
    if isinstance(result, SavedResult):
        if name in result.contents.get("plots", {}):
            return result.contents["plots"][name]
    elif name in (data := _build_plot_data(result, selected_terms)).available_plots:
        return to_json_types(data.compute_plot(name))
    raise _build_missing_figure_error(result)


def _build_missing_figure_error(result: Any) -> InputError:
    return InputError(
        f"This {type(result).__name__} has no such figure. Figures of draws need the result of validate or compare. "
        "The others also accept an exact posterior. A saved result must come from a run directory."
    )
