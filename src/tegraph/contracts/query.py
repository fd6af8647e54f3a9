"""What a prepared estimator is asked, and what it answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tegraph.contracts.embedding import Terms


@dataclass(frozen=True)
class Query:
    """Asks what each of several sources tells about `target`, beyond `given`.

    A source lies wholly outside `given` or wholly inside it. One that lies inside is
    conditioned on the rest, so "each given all the others" is a single query.
    """

    sources: Sequence[Terms] | np.ndarray
    target: Terms
    given: Terms

    def __iter__(self) -> Iterator[tuple[Terms, Terms, Terms]]:
        """Each source with the target and its own conditioning terms."""
        for source in self.sources:
            own = set(source)
            yield source, self.target, [term for term in self.given if term not in own]


class Estimates(NamedTuple):
    """The answer to a `Query`, in nats, with an entry for each source.

    `enough` is False where the samples are too few for any estimate; the values there are 0.
    """

    raw: np.ndarray
    corrected: np.ndarray
    n_samples: np.ndarray
    enough: np.ndarray
