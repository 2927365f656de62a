"""Formats results and writes them to standard output."""

import io
import os
import sys

from validation.result import Record


def format_result(record: Record) -> str:
    """Return a record as text: wrapped and coloured for a terminal, and plain for a file or a pipe."""
    from rich.console import Console

    from slabcheck.reporting.display import format_text

    console = Console(force_jupyter=False)
    return format_text(record, console if console.is_terminal else None) + "\n"


def write_stdout(text: str) -> None:
    """Write to standard output. An encoding error or a closed pipe does not change the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # prevents a failing flush at exit
