"""Output handling for all commands: --out, --json, --force, --pdf and the exit status."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from slabspec.errors import InputError

EXIT_STATUS = {"disagree": 1, "inconclusive": 3}


@dataclass(frozen=True)
class OutputOptions:
    """A command's output options. The output directory has been validated, but may not exist yet."""

    directory: Path | None
    json: bool
    force: bool
    pdf: bool


def _add_output_options(command: Callable[..., int], always_write: bool) -> Callable[..., int]:
    default = "a new directory under reports/runs" if always_write else "none is written"

    @click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help=f"The directory for the report, result.json, tables and figures.  [default: {default}]",
    )
    @click.option("--force", is_flag=True, help="Replace an earlier run in --out.")
    @click.option("--pdf", is_flag=True, help="Save the figures as PDF as well as SVG.")
    @click.option("--json", is_flag=True, help="Print the result as JSON, and nothing else on standard output.")
    @wraps(command)
    def run_with_output(*, out: Path | None, force: bool, pdf: bool, json: bool, **arguments: Any) -> int:
        from slabcheck.reporting.run_directory import check_destination, generate_directory_path

        if out is None and (force or (pdf and not always_write)):
            raise InputError(f"{'--force' if force else '--pdf'} requires an output directory. Name one with --out.")
        if out is None and always_write:
            out = generate_directory_path(str(click.get_current_context().info_name))
        if out is not None:
            out = out.expanduser()
            check_destination(out, force, pdf)
        return command(output=OutputOptions(out, json, force, pdf), **arguments)

    return run_with_output


# Decorators that validate the output directory before the command runs, and pass it the argument `output`.
output_options = partial(_add_output_options, always_write=False)
report_options = partial(_add_output_options, always_write=True)


def _format_command_line(seed: int | None = None) -> str:
    """Return a command line that reproduces this run: with `seed`, if given, and without --out and --force."""
    arguments, kept_arguments = iter(click.get_current_context().find_root().obj), ["slabcheck"]
    for argument in arguments:
        if argument in ("--out", "--seed"):
            next(arguments)
        elif argument != "--force" and not argument.startswith(("--out=", "--seed=")):
            kept_arguments.append(argument)
    return shlex.join(kept_arguments if seed is None else [*kept_arguments, "--seed", str(seed)])


def _add_command_line(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add the command that repeats this run, with the seed that the run used, to the settings in `record`."""
    run, parameters = record.get("run", {}), click.get_current_context().params
    seed = run.get("random_seed", record.get("random_seed", parameters.get("seed"))) if "seed" in parameters else None
    return {**record, "run": {**run, "command": _format_command_line(seed)}}


def emit_result(result: Any, output: OutputOptions) -> int:
    """Save and print a result (or its record), and return the exit status of its verdict."""
    from slabcheck.cli.terminal import format_result, write_stdout
    from slabcheck.reporting.run_directory import REPORT_FILE, check_destination, generate_directory_path, write_run
    from slabcheck.reporting.storage import SavedResult, to_json
    from validation.records.schema import build_stored_record

    def build_record(result: Any, brief: bool = False) -> Mapping[str, Any]:
        record = build_stored_record(result, brief=brief)
        return record if isinstance(result, SavedResult) else _add_command_line(record)

    directory = output.directory
    if directory is None:
        record = build_record(result)
    else:
        try:
            check_destination(directory, output.force, output.pdf)
        except InputError as error:
            directory = generate_directory_path("run")
            click.echo(f"This run is saved in {directory}, because --out changed during the run. {error}", err=True)
        try:
            record = write_run(result, directory, output.force, output.pdf, build_record)
        except OSError:  # print the result even if the disk is full
            write_stdout((to_json if output.json else format_result)(build_record(result)))
            raise
    report_line = "" if directory is None else f"\nReport: {directory / REPORT_FILE}\n"
    if output.json:
        write_stdout(to_json(record))
        click.echo(report_line.lstrip(), err=True, nl=False)
    else:
        write_stdout(format_result(record) + report_line)
    return EXIT_STATUS.get(record.get("verdict", ""), 0)
