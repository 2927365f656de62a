"""Runs the checks that a file asks for by defining `model` with `conditionals`, `factors` or `step`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any

from slabspec.errors import InputError, format_list
from slabspec.support.seeds import resolve_seed
from validation.inference.judgement import Verdict
from validation.result import Record, VerdictResult
from validation.user_code import UserFile, is_pymc_model

SUBJECTS = ("conditionals", "factors", "step")
VERDICT_PRECEDENCE = (Verdict.DISAGREE, Verdict.INCONCLUSIVE, Verdict.AGREE)
MISSPELLING_SIMILARITY = 0.75


@dataclass(frozen=True, repr=False)
class CombinedResult(VerdictResult):
    """The results of several checks of one model, by the name that the file gives each subject."""

    results: Mapping[str, Any]
    run: Mapping[str, Any]

    @property
    def verdict(self) -> Verdict:
        """The worst verdict."""
        return min((result.verdict for result in self.results.values()), key=VERDICT_PRECEDENCE.index)

    @property
    def reason(self) -> str:
        """The reason of each check that has the worst verdict."""
        return " ".join(result.reason for result in self.results.values() if result.verdict == self.verdict)

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of those checks."""
        deciding = (result for result in self.results.values() if result.verdict == self.verdict)
        return tuple(dict.fromkeys(note for result in deciding for note in result.notes))

    @property
    def failed(self) -> tuple[str, ...]:
        """The wrong formulas and steps, with names such as "conditionals.beta"."""
        return tuple(f"{subject}.{name}" for subject, result in self.results.items() for name in result.failed)

    def to_record(self) -> Record:
        """Return the data of the report, with the record of each check under `results`."""
        records = {subject: result.to_record() for subject, result in self.results.items()}
        return self._build_record("combined", "failed", "run", results=records)


def find_subjects(file: UserFile, has_builtin_formulas: bool) -> list[str]:
    """The `SUBJECTS` that `file` defines. It is empty if the file has only formulas for the built-in model.

    A file of such formulas may use these names for helpers, so there they count only beside a PyMC model.
    """
    namespace = file.namespace
    has_model = is_pymc_model(namespace.get("model"))
    subjects = [name for name in SUBJECTS if name in namespace]
    if has_builtin_formulas and not (has_model and subjects):
        return []
    if subjects and not has_model:
        raise InputError(f"{file.name} defines {format_list(subjects)}, so it must also define model, a pm.Model.")
    if not has_model:
        return []
    missing = [name for name in SUBJECTS if name not in subjects]
    for name, value in namespace.items():
        is_function_dict = isinstance(value, Mapping) and value and all(map(callable, value.values()))
        if is_function_dict and (nearest := get_close_matches(name.lower(), missing, 1, MISSPELLING_SIMILARITY)):
            raise InputError(f"{file.name} defines {name}, which would not be checked. Rename it {nearest[0]}.")
    if not subjects:
        raise InputError(f"{file.name} defines model, but nothing to check. Define conditionals, factors or step.")
    if "log_evidence" in namespace and "factors" not in subjects:
        raise InputError(f"{file.name} defines log_evidence, which can be checked only with factors. Define those too.")
    return subjects


def check_model_file(
    file: UserFile, options: Mapping[str, Mapping[str, Any]], random_seed: int | None = None
) -> VerdictResult:
    """Check each subject that is a key of `options`, with those keyword arguments. The deterministic ones run first."""
    from validation.custom_models.factorization.check import check_factorization  # deferred: these import PyMC
    from validation.custom_models.formulas.check import check_conditionals
    from validation.custom_models.invariance.check import check_sampler

    namespace, seed = file.namespace, resolve_seed(random_seed)
    checks: dict[str, Callable[..., VerdictResult]] = {
        "conditionals": check_conditionals,
        "factors": partial(check_factorization, log_evidence=namespace.get("log_evidence")),
        "step": check_sampler,
    }
    results = {
        subject: check(namespace["model"], namespace[subject], random_seed=seed, **options[subject])
        for subject, check in checks.items()
        if subject in options
    }
    return CombinedResult(results, {"random_seed": seed}) if len(results) > 1 else results.popitem()[1]
