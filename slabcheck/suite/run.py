"""Entry point: runs or resumes a suite."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analytic.enumeration import DEFAULT_MAX_TERMS
from mcmc_models.sampling import MAX_TERMS, MODEL_BUILDERS
from slabcheck.reporting.run_directory import check_destination, write_report
from slabcheck.reporting.storage import load_result
from slabcheck.suite import store
from slabspec.errors import InputError, validate_choice, validate_error_rate
from slabspec.support.seeds import resolve_seed
from validation.parallel import run_tasks
from validation.records.posterior import build_comparison_record
from validation.records.schema import to_json_types
from validation.suite.grid import JOINT_SAMPLER, SuiteEntry, SuiteSource, load_suite, select_entries
from validation.suite.result import ScenarioOutcome, Suite
from validation.validate import validate

FALSE_ALARM_RATE = 0.01
MIN_RATE_DIVISOR = 64


def run_suite(
    source: SuiteSource = None,
    folder: str | Path | None = None,
    *,
    only: str | Iterable[str] = (),
    random_seed: int | None = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    force: bool = False,
    pdf: bool = False,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
) -> Suite:
    """Validate every scenario of a suite, under one family-wise error rate.

    Args:
        source: A TOML file, or a mapping of the same shape. By default, the standard suite.
        folder: The directory for the scenarios' reports and the index page. A finished scenario in it is reused if its
            definition, its seed and the software are unchanged. It is never overwritten.
        only: Names of the scenarios or grids to run. They may contain the wildcards * and ?.
        random_seed: Seeds every scenario. By default it is that of the last run in `folder`, or else a new one.
        false_alarm_rate: The family-wise error rate over all scenarios.
        force: Whether to replace the index page of an earlier run in `folder`.
        pdf: Whether to save the index page's figures as PDF as well as SVG.
        cores: The number of processes. By default the number of CPU cores, up to four.
        client: A Dask client to run on, instead of `cores`. Its workers need no shared file system.
        progressbar: Whether long runs show their progress.
    """
    entries = load_suite(source)
    validate_error_rate(false_alarm_rate)
    if folder is not None:
        folder = Path(folder).expanduser()
        check_destination(folder, force, pdf)
    elif force or pdf:
        raise InputError("force and pdf require an output directory. Specify folder, or omit them.")
    seed = resolve_seed(store.load_seed(folder) if random_seed is None and folder is not None else random_seed)
    # A power of two, so that adding a scenario seldom changes the rate and invalidates the finished ones.
    scenario_rate = false_alarm_rate / max(MIN_RATE_DIVISOR, 1 << (len(entries) - 1).bit_length())
    tasks = [_ScenarioTask(entry, seed, scenario_rate, folder is not None) for entry in select_entries(entries, only)]
    for task in tasks:
        task.check_settings()

    outcomes = {}
    if folder is not None:
        store.save_seed(folder, seed)
        for task in tasks:
            if (folder / (path := task.report_path)).exists():
                record = load_result(folder / path).to_record()
                outcomes[task.entry.name] = ScenarioOutcome.from_record(task.entry, record, path, reused=True)
    pending = [task for task in tasks if task.entry.name not in outcomes]
    pending.sort(key=lambda task: task.entry.sampler == JOINT_SAMPLER)  # the slow built-in samplers first
    finished = run_tasks(
        _ScenarioTask.run_validation, pending, label="Scenarios", cores=cores, client=client, progressbar=progressbar
    )
    try:
        for index, (outcome, files) in finished:
            outcomes[outcome.name] = outcome
            if folder is not None:
                store.save_report_files(files, folder / pending[index].report_path)
    except BaseException as error:
        if folder is not None and outcomes:
            error.add_note(f"Finished scenarios are kept in {folder}. Run the suite with that directory to resume.")
        raise

    suite = Suite(tuple(outcomes[task.entry.name] for task in tasks), false_alarm_rate, scenario_rate, seed)
    if folder is not None:
        write_report(suite, folder, force=force, pdf=pdf)
    return suite


@dataclass(frozen=True)
class _ScenarioTask:
    """All inputs of one scenario."""

    entry: SuiteEntry
    seed: int
    false_alarm_rate: float
    writes_report: bool

    @property
    def report_path(self) -> str:
        return store.compute_report_path(self.entry.name, self)

    def check_settings(self) -> None:
        """Reject invalid settings before any scenario runs."""
        entry = self.entry
        with self._prefix_errors():
            validate_choice("sampler", entry.sampler, MODEL_BUILDERS)
            problem = entry.scenario.simulate_problem(self.seed)
            max_free_terms = MAX_TERMS if entry.scenario.design == "orthogonal" else DEFAULT_MAX_TERMS
            if problem.p > MAX_TERMS or len(problem.free_groups) > max_free_terms:
                raise InputError(
                    f"A scenario is limited to {MAX_TERMS} terms, and to {DEFAULT_MAX_TERMS} free terms unless its "
                    "design is orthogonal. Reduce p."
                )

    def run_validation(self) -> tuple[ScenarioOutcome, dict[str, bytes]]:
        """The outcome, and the files of its report."""
        entry = self.entry
        options = {"sampler": entry.sampler, "false_alarm_rate": self.false_alarm_rate, **entry.sampling}
        with self._prefix_errors():
            problem = entry.scenario.simulate_problem(self.seed)
            result = validate(problem, random_seed=self.seed, threads=1, progressbar=False, **options)
        record = to_json_types(build_comparison_record(result, full=False))
        path, files = (self.report_path, store.render_report_files(result)) if self.writes_report else (None, {})
        return ScenarioOutcome.from_record(entry, record, path, reused=False), files

    @contextmanager
    def _prefix_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"In scenario {self.entry.name}: {error}") from None
