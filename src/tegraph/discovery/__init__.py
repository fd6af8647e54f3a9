"""Settle the estimators, prune once, correct, and measure the links."""
