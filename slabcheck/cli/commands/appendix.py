"""`slabcheck appendix`."""

import click

from slabcheck.cli.output import OutputOptions, emit_result, report_options


@click.command("appendix")
@report_options
def run_command(output: OutputOptions) -> int:
    """Check the paper's appendix, equation by equation.

    Every numbered equation and every lemma is evaluated as printed, and compared with the hierarchical model. The exit
    status is 0 when the audit completes, regardless of its findings.
    """
    from validation.appendix.audit import check_appendix

    return emit_result(check_appendix(), output)
