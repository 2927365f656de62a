"""Converts lessons from Markdown to notebooks. It needs none of Jupyter's packages."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slabspec.errors import InputError

type NotebookCell = dict[str, Any]  # in nbformat 4

TEXT_DIRECTORY = Path(__file__).with_name("text")
SOLUTION_HEADING = "### Solution"
NAVIGATION_ID = "navigation"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass(frozen=True)
class Lesson:
    """A lesson. `name` is the stem of its file names, and `cells` ends with the solution, if it has one."""

    name: str
    cells: Sequence[NotebookCell]

    def __post_init__(self) -> None:
        if not self._opening:
            raise InputError(f"Lesson {self.name} must open with a line '# Title', and then a paragraph: its question.")

    @property
    def title(self) -> str:
        """The text of the first heading."""
        return self._opening[0]

    @property
    def question(self) -> str:
        """The first paragraph, in Markdown."""
        return self._opening[1]

    @property
    def _opening(self) -> tuple[str, ...]:
        text = "\n\n".join(cell["source"] for cell in self.cells if cell["cell_type"] == "markdown")
        match = re.match(r"\s*# (.+)\s+((?:.+\n?)+)", text)
        return match.groups() if match else ()

    def remove_solution(self) -> Lesson:
        """Return a copy without the cells from `SOLUTION_HEADING` on."""
        headings = [cell["source"].partition("\n")[0].strip() for cell in self.cells]
        return Lesson(self.name, self.cells[: [*headings, SOLUTION_HEADING].index(SOLUTION_HEADING)])


def read_lessons(selection: Sequence[str] = ()) -> list[Lesson]:
    """Read each item of `selection`, a built-in lesson's number or a Markdown file's path. By default, all built-in."""
    built_in = {path.name.partition("-")[0]: path for path in sorted(TEXT_DIRECTORY.glob("*.md"))}
    paths: dict[str, Path] = {}
    for item in selection or built_in:
        path = built_in.get(item, Path(item))
        if path.suffix != ".md" or not path.is_file():
            raise InputError(f"{item} is neither a lesson number from 1 to {len(built_in)} nor an existing .md file.")
        if path.stem.lower() in ("index", "appendix", *map(str.lower, paths)):
            raise InputError(f"The name {path.stem} is already in use. List each lesson once, or rename {path.name}.")
        paths[path.stem] = path
    return [Lesson(name, list(_parse_cells(_convert_links(_read_text(path), paths)))) for name, path in paths.items()]


def format_notebook(lesson: Lesson, previous: Lesson | None = None, following: Lesson | None = None) -> str:
    """Return the JSON of a notebook, which ends with links to `previous` and `following`."""
    neighbors = {"Previous": previous, "Next": following}
    links = [f"- {label}: [{other.title}](<{other.name}.ipynb>)" for label, other in neighbors.items() if other]
    navigation = [_build_cell("markdown", "\n".join(["## Other lessons\n", *links]), NAVIGATION_ID)] if links else []
    cells = [*lesson.cells, *navigation]
    notebook = {"cells": cells, "metadata": {"kernelspec": KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _convert_links(text: str, names: Collection[str]) -> str:
    """Point each link to NAME.md at NAME.ipynb, or reduce it to its text if NAME is not in `names`."""
    pattern = r"\[([^][]+)\]\(([\w-]+)\.md\)"
    return re.sub(pattern, lambda link: f"[{link[1]}]({link[2]}.ipynb)" if link[2] in names else link[1], text)


def _parse_cells(text: str) -> Iterator[NotebookCell]:
    """Yield a code cell for each `python` fence, and Markdown cells between them. The solution starts a new cell."""
    pattern = rf"^```python *\n(.*?)^``` *$|^(?={SOLUTION_HEADING} *$)"
    for index, source in enumerate(re.split(pattern, text, flags=re.MULTILINE | re.DOTALL)):
        if source and source.strip():
            yield _build_cell("code" if index % 2 else "markdown", source.strip(), f"cell-{index}")


def _build_cell(cell_type: str, source: str, cell_id: str) -> NotebookCell:
    metadata = {"jp-MarkdownHeadingCollapsed": True} if source.startswith(SOLUTION_HEADING) else {}
    cell = {"cell_type": cell_type, "id": cell_id, "metadata": metadata, "source": source}
    return cell | {"execution_count": None, "outputs": []} if cell_type == "code" else cell
