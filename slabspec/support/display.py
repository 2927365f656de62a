"""The display methods of every result, for a terminal and a notebook."""

from types import ModuleType
from typing import Any


class Displayable:
    """Displays a result as its report page, without the figures and the detail sections."""

    def __repr__(self) -> str:
        return _import_renderer().format_text(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return _import_renderer().format_html(self)


def _import_renderer() -> ModuleType:
    """The only import from a higher layer. It is deferred, so computing a result loads no renderer."""
    from slabcheck.reporting import display

    return display
