"""Reads files into data frames. All format detection is here."""
