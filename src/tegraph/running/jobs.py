"""A piece of work that gives the same outcome wherever it runs."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from tegraph.contracts import Prepared
from tegraph.errors import collected_warnings, warn


class Outcome(NamedTuple):
    """A job's value, with its warnings and its estimator's notes."""

    value: Any
    warnings: Sequence[str]
    notes: Sequence[str]

    def unwrap(self, prepared: Prepared) -> Any:
        """The value, after issuing the warnings and adding the notes to the caller's `prepared`."""
        for message in self.warnings:
            warn(message)
        if not set(self.notes) <= set(prepared.notes):
            prepared.notes = sorted({*prepared.notes, *self.notes})
        return self.value


#: Each job's place among those given, and its outcome, as it ends.
Outcomes = Generator[tuple[int, Outcome], None, None]


class Job(NamedTuple):
    """`sharing` is the strictest of all the components that `work` calls."""

    prepared: Prepared
    work: Callable[[], Any]
    sharing: str

    def __call__(self) -> Outcome:
        with collected_warnings() as messages:
            value = self.work()
        return Outcome(value, messages, list(self.prepared.notes))


def strictest(*sharings: str) -> str:
    return min(sharings, key=("serial", "processes", "threads").index)
