"""`slabcheck lessons`: the course, as notebooks and as HTML pages."""

from importlib.util import find_spec
from pathlib import Path

import click

from slabspec.errors import InputError, format_list

EXTRA_MODULES = ("ipykernel", "mdit_py_plugins", "nbclient")


@click.command("lessons")
@click.argument("selection", nargs=-1, metavar="[LESSON]...")
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="lessons",
    show_default=True,
    metavar="DIR",
    help="The output directory.",
)
@click.option("--html", is_flag=True, help="Also run the notebooks and build pages. Needs the `lessons` extra.")
@click.option("--no-solutions", is_flag=True, help="Omit the solutions of the exercises.")
def run_command(selection: tuple[str, ...], output_directory: Path, html: bool, no_solutions: bool) -> int:
    """Write the lessons as Jupyter notebooks.

    LESSON is a lesson's number, or a Markdown file of your own; the default is every built-in lesson. An edited
    notebook is never overwritten, and --html builds its page from it. If a cell raises, no page is written and the exit
    status is 1.
    """
    from slabcheck.teaching.lessons.directory import write_notebooks
    from slabcheck.teaching.lessons.notebooks import read_lessons

    output_directory = output_directory.expanduser()
    lessons = [lesson.remove_solution() if no_solutions else lesson for lesson in read_lessons(selection)]
    names = [lesson.name for lesson in lessons]
    if html:
        _check_pages_can_be_built(names, output_directory)
    for name in write_notebooks(lessons, output_directory):
        click.echo(f"Kept {name}, which was edited or not written by slabcheck. Delete it to get the original.")
    click.echo(f"Notebooks: {output_directory}. Open {names[0]}.ipynb in Jupyter.")
    if html:
        return _build_pages(names, output_directory, no_solutions)
    click.echo("To run them and build HTML pages, install the `lessons` extra and add --html.")
    return 0


def _check_pages_can_be_built(names: list[str], directory: Path) -> None:
    from slabcheck.teaching.lessons.directory import find_unmanaged_files

    if missing := [module for module in EXTRA_MODULES if not find_spec(module)]:
        raise InputError(f"--html needs {format_list(missing)}. Install slabcheck with its `lessons` extra.")
    if unmanaged := find_unmanaged_files([f"{name}.html" for name in ("index", *names)], directory):
        raise InputError(
            f"--html would overwrite {format_list(unmanaged)} in {directory}, which slabcheck did not write or which "
            "changed since. Move each one, or choose another directory."
        )


def _build_pages(names: list[str], directory: Path, no_solutions: bool) -> int:
    from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

    from slabcheck.teaching.lessons.directory import write_files
    from slabcheck.teaching.lessons.execution import execute_lesson, read_notebook
    from slabcheck.teaching.lessons.pages import INDEX_FILE, render_pages

    executed = []
    for lesson in [read_notebook(directory / f"{name}.ipynb") for name in names]:
        try:
            executed.append(execute_lesson(lesson.remove_solution() if no_solutions else lesson, directory))
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            click.echo(f"{error}\n{lesson.name} failed, so no page was written.", err=True)
            return 1
        click.echo(f"{lesson.name} passed.")
    write_files(render_pages(executed), directory)
    click.echo(f"Pages: {directory / INDEX_FILE}")
    return 0
