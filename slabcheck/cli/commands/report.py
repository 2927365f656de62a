"""`slabcheck report`."""

from pathlib import Path

import click

from slabcheck.cli.output import OutputOptions, emit_result, report_options


@click.command("report")
@click.argument("result", type=click.Path(path_type=Path))
@report_options
def run_command(result: Path, output: OutputOptions) -> int:
    """Render a saved result again, with no sampling.

    RESULT is a result.json, or the directory that contains one. The exit status is 0, regardless of the saved verdict.
    """
    from slabcheck.reporting.storage import load_result, wrap_corrupt_record_errors

    saved = load_result(result)
    with wrap_corrupt_record_errors(saved.path):
        emit_result(saved, output)
    return 0
