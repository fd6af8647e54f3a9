"""Conformance checks that any plugin can run in its own tests."""

from tegraph.testing.estimators import check_estimator
from tegraph.testing.pruners import check_pruner
from tegraph.testing.report import ConformanceError

__all__ = ["ConformanceError", "check_estimator", "check_pruner"]
