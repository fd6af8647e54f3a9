"""A piece of work that gives the same outcome wherever it runs."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from tegraph.contracts import Prepared
from tegraph.errors import collected_warnings, warn

#: How long to wait for an outcome at a time. A wait with no end can miss Ctrl-C.
SECONDS_BETWEEN_LOOKS = 0.2


class Outcome(NamedTuple):
    """A job's value, with what its estimator had to say."""

    value: Any
    warnings: Sequence[str]
    notes: Sequence[str]

    def passed_on(self, prepared: Prepared) -> Any:
        """The value, once the caller's own copy of the estimator has heard the rest."""
        for message in self.warnings:
            warn(message)
        if not set(self.notes) <= set(prepared.notes):
            prepared.notes = sorted({*prepared.notes, *self.notes})
        return self.value


#: Each job's place among those given, and its outcome, as it ends.
Outcomes = Generator[tuple[int, Outcome], None, None]


class Job(NamedTuple):
    """`sharing` and `forkable` are the strictest of all the components that `work` calls."""

    prepared: Prepared
    work: Callable[[], Any]
    sharing: str
    forkable: bool = False

    def __call__(self) -> Outcome:
        with collected_warnings() as messages:
            value = self.work()
        return Outcome(value, messages, list(self.prepared.notes))


def strictest(*sharings: str) -> str:
    return min(sharings, key=("serial", "processes", "threads").index)
