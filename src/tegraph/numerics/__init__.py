"""Numerical helpers that the engine and its plugins share."""
