"""Reports: a result is converted to a record, the record to a page of blocks, and the page to each format."""
