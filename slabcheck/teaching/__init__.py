"""Teaching material: the classroom page."""
