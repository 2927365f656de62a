"""Checks of claims about any PyMC model or any draws."""
