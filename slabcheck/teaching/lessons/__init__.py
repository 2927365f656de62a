"""The course: Markdown lessons, written out as notebooks and as HTML pages."""
