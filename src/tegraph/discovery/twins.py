"""Parents that the data cannot tell from other variables."""

from collections.abc import Hashable, Iterable

from tegraph.discovery.pruned import Pruned
from tegraph.errors import listing, warn

_MOST_SHOWN = 10


def interchangeable(results: Iterable[Pruned]) -> list[str]:
    """A note for each set of interchangeable parents. The user is warned of the first few."""
    targets: dict[tuple[Hashable, ...], dict[Hashable, None]] = {}
    for result in results:
        task, embedding = result.task, result.task.embedding
        names, sources = embedding.series.names, [link.source for link in result.selection.links]
        if not sources or not embedding.redundancy.suspects(sources):
            continue
        # A sum of variables at one lag stands in for them only at that lag.
        by_lag: dict[int, list[int]] = {}
        for link in result.selection.links:
            for lag in link.lags:
                by_lag.setdefault(lag, []).append(link.source)
        for lag, parents in by_lag.items():
            for members in embedding.redundancy.stand_ins(parents):
                offered = task.family if lag else task.present
                if all(term in offered for term in embedding.terms(members, lag)):
                    twins = tuple(names[member] for member in members)
                    targets.setdefault(twins, {})[names[task.target]] = None
    notes = [
        f"{listing(twins)} are interchangeable as parents of {listing(children)}: each follows "
        "from the rest, so the data cannot tell which acts."
        for twins, children in targets.items()
    ]
    for note in notes[:_MOST_SHOWN]:
        warn(note)
    return notes
