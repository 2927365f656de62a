"""One module per kind of result, which converts a record of that kind to a page of blocks."""

from dataclasses import replace
from importlib import import_module

from slabcheck.reporting.document import Facts, Page, Section
from slabcheck.reporting.sections.reproducibility import build_reproducibility_section
from slabcheck.reporting.sections.symbols import define_model_symbols
from validation.result import Record


def build_page(record: Record) -> Page:
    """Build the page of a record in the schema of result.json. Every page ends with its symbols and its command."""
    page = import_module(f"{__name__}.{record['kind']}").build_page(record)
    problem = record["model"] if record["kind"] == "bounds" else record.get("problem")  # of the built-in model
    definitions = {**(define_model_symbols(problem) if problem else {}), **page.symbols}
    symbols = [Section("Symbols", [Facts(definitions)], detail=True)] if definitions else []
    return replace(page, blocks=[*page.blocks, *symbols, build_reproducibility_section(record, problem)])
