"""Running checks, and saying which failed."""

import pickle
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from tegraph.errors import TegraphWarning


class ConformanceError(AssertionError):
    """A plugin broke its contract. The message lists every check that it failed."""


def expect(holds: Any, problem: str) -> None:
    if not holds:
        raise ConformanceError(problem)


def run_checks(component: Any, checks: Iterable[Callable[[Any], None]]) -> None:
    failures = []
    for check in (pickles_for_other_processes, *checks):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", TegraphWarning)
                check(component)
        except Exception as error:
            problem = error if isinstance(error, ConformanceError) else f"raised {error!r}"
            failures.append(f"\n- {check.__name__.replace('_', ' ')}: {problem}")
    expect(not failures, f"{component.label!r} failed these checks:{''.join(failures)}")


def pickles_for_other_processes(component: Any) -> None:
    if component.workers == "processes":
        from joblib.externals.loky.backend.reduction import dumps

        pickle.loads(dumps(component))
