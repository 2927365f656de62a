"""Runs a suite of scenarios, and keeps its directory of reports."""
