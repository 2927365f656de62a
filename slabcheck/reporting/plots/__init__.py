"""Figures. Each is drawn on one Matplotlib axes from a record, so a loaded result plots like the original."""
