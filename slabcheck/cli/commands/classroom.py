"""`slabcheck classroom`: the interactive teaching page."""

from pathlib import Path

import click


@click.command("classroom")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="classroom.html",
    show_default=True,
    metavar="FILE",
    help="The file to write.",
)
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def run_command(out: Path, force: bool) -> int:
    """Write an interactive page for teaching.

    Sliders control one coefficient's posterior, its thresholds, its mean and its variance (Appendix A). The page is
    one file, and works offline.
    """
    from slabcheck.teaching.classroom import write_classroom

    click.echo(f"Open {write_classroom(out, force)} in a browser.")
    return 0
