"""Tests, negative controls, corrections and intervals."""
