"""The tables, definitions and sections that pages are built from."""
