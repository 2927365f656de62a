"""`python scripts/gallery.py [NAME ...]` regenerates the gallery in reports/, or the named entries.

Run it from the repository root, with slabcheck installed. Two entries need Rscript, with BoomSpikeSlab.
"""

import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

GALLERY_DIRECTORY = Path("reports")


class GalleryEntry(NamedTuple):
    name: str
    title: str
    arguments: str
    figure: str
    setup: str = ""  # a shell command that writes the input
    commentary: str = ""
    table: str = ""


ENTRIES = [
    GalleryEntry("agree", "Correlated columns, and a spike scale of 1e-6", "validate --seed 1", "marginal-6-beta-x6"),
    GalleryEntry(
        "orthogonal", "Orthogonal columns, and a known σ²", "validate --scenario orthogonal --seed 1", "inclusion"
    ),
    GalleryEntry(
        "sampler",
        "A sampler that fails validation",
        "validate --sampler marginalized --tau0 1e-4 --draws 1000 --seed 1",
        "marginal-6-beta-x6",
    ),
    GalleryEntry(
        "derivation", "A derivation with an error", "check-derivation examples/derivation.py --seed 1", "errors"
    ),
    GalleryEntry(
        "published",
        "A published table, reproduced",
        "exact attitude.csv --response rating --g n",
        "inclusion",
        setup="""Rscript -e 'write.csv(attitude, "attitude.csv", row.names = FALSE)'""",
        commentary="The data are from Chatterjee and Price (1977). The PIPs, means and standard deviations equal "
        "[those in the manual of the R package BMS](../docs/priors.md#a-published-table).",
        table="posterior",
    ),
    GalleryEntry(
        "boomspikeslab",
        "BoomSpikeSlab 1.2.6 at 12 rows",
        "check-draws boom/table.csv --config examples/boomspikeslab/model.toml --draws boom/draws.csv",
        "inclusion",
        setup="Rscript examples/boomspikeslab/run.R 12 boom",
        commentary="The sampled PIPs are within 0.002 of those that the weights r^−(k − 1) give, where the closed form "
        "has r^−k. With 5,000 rows the difference is undetectable, and the verdict is agree.",
        table="inclusion",
    ),
    GalleryEntry("appendix", "The audit of the appendix", "appendix", "differences"),
    GalleryEntry("selftest", "The self-test", "selftest --runs 2000 --repeats 100 --sampler-runs 95", "power"),
]


def run_entry(entry: GalleryEntry) -> None:
    """Run the entry's commands in a temporary directory, and write its page."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree("examples", Path(directory, "examples"))
        subprocess.run(entry.setup, shell=True, cwd=directory, check=True)
        command = [sys.executable, "-m", "slabcheck", *shlex.split(entry.arguments), "--out", "run"]
        subprocess.run(command, cwd=directory, stdout=subprocess.DEVNULL, check=False)  # the status is the verdict
        write_page(entry, Path(directory, "run"))


def write_page(entry: GalleryEntry, run_directory: Path) -> None:
    """Save the summary of a run's report, with one captioned figure."""
    report = (run_directory / "report.md").read_text(encoding="utf-8")
    paragraphs = re.sub(r"\[([^\]]*)\]\(#[^)]*\)", r"\1", report).split("\n\n")  # the link targets are omitted
    shutil.copyfile(run_directory / "figures" / f"{entry.figure}.svg", GALLERY_DIRECTORY / f"{entry.name}.svg")
    summary = paragraphs[1 : next(i for i, text in enumerate(paragraphs) if text.startswith(("## ", "Contents:")))]
    caption = paragraphs[1 + next(i for i, text in enumerate(paragraphs) if f"figures/{entry.figure}.svg" in text)]
    table = entry.table and (run_directory / "tables" / f"{entry.table}.md").read_text(encoding="utf-8").strip()
    commands = f"{entry.setup}\nslabcheck {entry.arguments}".strip()
    figure = f"![{entry.figure}]({entry.name}.svg)"
    page = [f"# {entry.title}", f"```sh\n{commands}\n```", *summary, table, entry.commentary, figure, caption]
    (GALLERY_DIRECTORY / f"{entry.name}.md").write_text("\n\n".join(filter(None, page)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    GALLERY_DIRECTORY.mkdir(exist_ok=True)
    for entry in ENTRIES:
        if entry.name in (sys.argv[1:] or [entry.name]):
            run_entry(entry)
    links = "".join(f"- [{entry.title}]({entry.name}.md)\n" for entry in ENTRIES)
    introduction = "Each page has a report's summary and one figure. `python scripts/gallery.py` regenerates them."
    (GALLERY_DIRECTORY / "README.md").write_text(f"# Gallery\n\n{introduction}\n\n{links}", encoding="utf-8")
