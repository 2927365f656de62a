"""Executes a lesson's notebook. It needs the `lessons` extra."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from slabcheck.teaching.lessons.notebooks import NAVIGATION_ID, Lesson
from slabspec.errors import InputError

CELL_TIMEOUT_SECONDS = 600


def read_notebook(path: Path) -> Lesson:
    """Read a notebook, which may have been edited, without its navigation cell."""
    try:
        cells = nbformat.read(path, as_version=4).cells
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a valid notebook. Repair it, or delete it to get the original.") from error
    return Lesson(path.stem, [cell for cell in cells if cell.get("id") != NAVIGATION_ID])


def execute_lesson(lesson: Lesson, working_directory: Path) -> Lesson:
    """Return `lesson` with its outputs, from a new kernel. Raise `CellExecutionError` if a cell raises."""
    notebook = nbformat.from_dict({**nbformat.v4.new_notebook(), "cells": list(lesson.cells)})
    NotebookClient(
        notebook,
        timeout=CELL_TIMEOUT_SECONDS,
        extra_arguments=["--InlineBackend.figure_formats=svg", "--log-level=ERROR"],
        coalesce_streams=True,
        on_cell_executed=_forward_stderr,
    ).execute(cwd=working_directory)
    return Lesson(lesson.name, notebook.cells)


def _forward_stderr(cell: nbformat.NotebookNode, **_: object) -> None:
    """Move a cell's standard error to that of this process, because warnings contain local paths."""
    for output in [output for output in cell.outputs if output.get("name") == "stderr"]:
        sys.stderr.write(output.text)
        cell.outputs.remove(output)
