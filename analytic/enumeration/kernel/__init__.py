"""Compiled traversal of the binary tree of models."""
