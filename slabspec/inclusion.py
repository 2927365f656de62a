"""Resolves α, τ0 and τ1 for each term from values by name, forced terms and an expected model size."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from slabspec.errors import InputError, format_list, validate_choice
from slabspec.prior import DEFAULT_ALPHA, SIZE_PRIOR_FIELDS, TERM_DEFAULTS, Prior

DEFAULT_KEY = "*"  # the key of the default value in a mapping by term
type TermGroups = Mapping[str, tuple[str, ...]]  # from the name of a formula term to the names of its design columns


def normalize_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Convert one name or an iterable of names to a tuple."""
    return tuple(map(str, names)) if isinstance(names, Iterable) and not isinstance(names, str) else (str(names),)


def resolve_prior(
    prior: Prior,
    terms: Sequence[str],
    named_columns: TermGroups,
    labels: Sequence[str] | None = None,
    force_in: str | Iterable[str] = (),
    expected_size: float | None = None,
) -> Prior:
    """Return `prior` with its mappings, `force_in` and `expected_size` expanded into a value for each of `terms`.

    `force_in` sets α to 1. `expected_size` sets the default α, of terms without their own, so that Σ α equals it. Terms
    with the same label in `labels` count once in that sum.
    """
    if not isinstance(prior, Prior):
        raise InputError(f"prior must be a Prior, but it is a {type(prior).__name__}.")
    changes: dict[str, Any] = {}
    for name, default in TERM_DEFAULTS.items():
        if isinstance(values := getattr(prior, name), Mapping):
            explicit = expand_groups(_omit_default(values), terms, named_columns)
            changes[name] = {term: explicit.get(term, values.get(DEFAULT_KEY, default)) for term in terms}
    forced = expand_groups(dict.fromkeys(normalize_names(force_in), 1.0), terms, named_columns)
    if forced or expected_size is not None:
        explicit, default = _force_terms(prior, terms, named_columns, forced)
        if expected_size is not None:
            _check_expected_size_applies(prior, default != DEFAULT_ALPHA or len(explicit) == len(terms))
            by_group = {label: explicit.get(term) for label, term in zip(labels or terms, terms, strict=True)}
            stated = [alpha for alpha in by_group.values() if alpha is not None]
            default = _solve_default_alpha(expected_size, sum(stated), len(by_group) - len(stated))
        changes["alpha"] = {term: explicit.get(term, default) for term in terms}
    return replace(prior, **changes) if changes else prior


def collect_group_columns(terms: Sequence[str], labels: Sequence[str] | None) -> TermGroups:
    """The terms of each label. A label that is the name of a term outside its group refers to that term instead."""
    columns: dict[str, tuple[str, ...]] = {}
    for label, term in zip(labels, terms, strict=True) if labels else ():
        columns[label] = (*columns.get(label, ()), term)
    return {label: names for label, names in columns.items() if label in names or label not in terms}


def merge_groups(
    groups: Mapping[str, str | Iterable[str]], terms: Sequence[str], named_columns: TermGroups, labels: Sequence[str]
) -> list[str]:
    """Return `labels`, with the members of each of `groups`, which are terms or factors, relabelled by its name."""
    if not isinstance(groups, Mapping):
        raise InputError(
            f"groups must map names to terms, as in {{'size': ['height', 'weight']}}, but it is {groups!r}."
        )
    merged: dict[str, str] = {}  # from a label to its replacement
    for name, members in groups.items():
        columns = expand_groups(dict.fromkeys(normalize_names(members), 1.0), terms, named_columns)
        if not columns:
            raise InputError(f"The group {name!r} is empty. Name its terms.")
        for label in (labels[terms.index(column)] for column in columns):
            if merged.setdefault(label, str(name)) != str(name):
                raise InputError(f"{label!r} is in the groups {merged[label]!r} and {name!r}. Keep it in one.")
    result = [merged.get(label, label) for label in labels]
    for name in map(str, groups):
        if any(result[terms.index(column)] != name for column in named_columns.get(name, [name] * (name in terms))):
            raise InputError(f"The group {name!r} has the name of a term that is not in it. Rename the group.")
    return result


def expand_groups(values: Mapping[str, float], terms: Sequence[str], groups: TermGroups) -> dict[str, float]:
    """Expand each group's value to its terms. A term's own value takes precedence."""
    known_names = dict.fromkeys([*terms, *groups])
    for name in values:
        validate_choice("term", name, known_names)
    inherited = {term: value for name, value in values.items() for term in groups.get(name, ())}
    return inherited | {name: value for name, value in values.items() if name not in groups}


def _omit_default(values: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name != DEFAULT_KEY}


def _force_terms(
    prior: Prior, terms: Sequence[str], named_columns: TermGroups, forced: dict[str, float]
) -> tuple[dict[str, float], float]:
    """Return α for the terms that are forced or have their own, and α for the others."""
    if isinstance(prior.alpha, float):
        return forced, prior.alpha
    if not isinstance(prior.alpha, Mapping):
        return dict(zip(terms, prior.expand_values("alpha", terms).tolist(), strict=True)) | forced, DEFAULT_ALPHA
    explicit = expand_groups(_omit_default(prior.alpha), terms, named_columns)
    if conflicts := [repr(term) for term in forced if explicit.get(term, 1) != 1]:
        raise InputError(f"{format_list(conflicts)} cannot both be forced in and have an alpha below 1. Keep one.")
    return explicit | forced, prior.alpha.get(DEFAULT_KEY, DEFAULT_ALPHA)


def _check_expected_size_applies(prior: Prior, is_alpha_set: bool) -> None:
    for name in SIZE_PRIOR_FIELDS:
        if getattr(prior, name) is not None:
            raise InputError(
                f"{name} and expected_size both set the prior on model size. Keep one. For an expected m of f free "
                "terms under a beta-binomial prior, use u = 1 and v = (f − m)/m."
            )
    if is_alpha_set:
        raise InputError("alpha and expected_size both set the prior inclusion probabilities. Keep one.")


def _solve_default_alpha(expected_size: float, explicit_sum: float, default_count: int) -> float:
    max_size = explicit_sum + default_count
    if not explicit_sum < expected_size < max_size:
        raise InputError(
            f"The expected model size must lie strictly between {explicit_sum:g} and {max_size:g}, but it is "
            f"{expected_size:g}. It includes forced terms, counts a group once, and excludes the intercept."
        )
    return (expected_size - explicit_sum) / default_count
