"""Figures of each kind of result."""
