"""One reader per file format of draws."""
