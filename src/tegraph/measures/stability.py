"""Which links and drivers hold when parts of the data are left out."""

import warnings
from collections import Counter
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tegraph.discovery.discover import NAMING
from tegraph.discovery.rows import as_mask, series_for
from tegraph.errors import InputError, TegraphWarning, check_whole
from tegraph.graph import CausalGraph
from tegraph.graph.display import Displayed
from tegraph.graph.tables import TABLES
from tegraph.measures.drivers import discover_and_rank
from tegraph.running.progress import Progress, reporting
from tegraph.series.timeseries import TimeSeries, name_index

# Enough blocks for subsamples to differ, and few enough for each to keep its autocorrelation.
_N_BLOCKS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Displayed):
    """What `stability` found.

    Attributes
    ----------
    graph : CausalGraph
        Of all the data.
    links : DataFrame
        ``source, target, frequency, in_graph``, for every arrow that any run found.
    drivers : DataFrame
        The table of `key_drivers`, with ``rank``; ``rank_best`` and ``rank_worst``, between which
        90% of the subsamples put it; and ``top_share``, how often it was in the top.
    undirected : DataFrame
        ``a, b, frequency, in_graph``, for every undirected pair that any run found.
    """

    graph: CausalGraph
    links: pd.DataFrame
    drivers: pd.DataFrame
    undirected: pd.DataFrame


def stability(
    data: Any,
    *,
    n_subsamples: int = 30,
    share: float = 2 / 3,
    top: int = 10,
    progress: Progress = None,
    **options: Any,
) -> Stability:
    """Repeat `discover` and `key_drivers` on random blocks of time, or random trials.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    n_subsamples : int
    share : float
        How much of the data each keeps.
    top : int
        How many drivers count as the top.
    progress, **options
        As for `discover`.

    Examples
    --------
    >>> from tegraph import simulate
    >>> stability(simulate.sr(300).data, n_subsamples=5).links.frequency.max().item()
    1.0
    """
    check_whole("n_subsamples", n_subsamples, 2)
    check_whole("top", top, 1)
    if not isinstance(share, Real) or not 0 < float(share) < 1:
        raise InputError(f"share must lie between 0 and 1, not {share!r}")
    series = series_for(data, *map(options.get, ("mask", "surrogates", *NAMING)))

    def run(options: dict[str, Any], number: int) -> tuple[CausalGraph, pd.DataFrame]:
        if number and options.get("checkpoint") is not None:
            options = options | {"checkpoint": f"{options['checkpoint']}.{number}"}
        graph, rank = discover_and_rank(series, **options, progress=False)
        return graph, rank(intervals=not number)

    graph, drivers = run(options, 0)
    usable, blocks = as_mask(series, options.get("mask")), _blocks(series)
    rng, n_blocks = np.random.default_rng(graph.settings["seed"]), blocks.max() + 1
    found: dict[str, Counter] = {"edges": Counter(), "undirected": Counter()}
    ranks = []
    with warnings.catch_warnings(), reporting(progress, "stability", "subsample") as report:
        warnings.simplefilter("ignore", TegraphWarning)  # they were given for the whole
        for done in range(1, n_subsamples + 1):
            kept = (rng.permutation(n_blocks) < np.clip(share * n_blocks, 1, n_blocks - 1))[blocks]
            part, table = run(options | {"mask": kept if usable is None else kept & usable}, done)
            for name, counts in found.items():
                counts.update(_ends(part, name))
            ranks.append(_ranks(table)[drivers.index].to_numpy())
            report(done, n_subsamples)

    best, worst = np.quantile(ranks, [0.05, 0.95], axis=0, method="nearest")
    in_top = (np.array(ranks) <= min(top, len(drivers) - 1)).mean(axis=0)
    drivers = drivers.assign(
        rank=_ranks(drivers), rank_best=best, rank_worst=worst, top_share=in_top
    )
    links, undirected = (
        _frequencies(_ends(graph, table), counts, n_subsamples, table)
        for table, counts in found.items()
    )
    return Stability(graph, links, drivers, undirected)


def _frequencies(whole: list[tuple], found: Counter, n_runs: int, table: str) -> pd.DataFrame:
    pairs, kept = sorted(dict.fromkeys([*whole, *found]), key=lambda pair: -found[pair]), set(whole)
    links = {
        end: name_index([pair[at] for pair in pairs]) for at, end in enumerate(TABLES[table][:2])
    }
    links["frequency"] = np.array([found[pair] for pair in pairs]) / n_runs
    links["in_graph"] = np.array([pair in kept for pair in pairs], dtype=bool)
    return pd.DataFrame(links)


def _blocks(series: TimeSeries) -> np.ndarray:
    """Each row's block, from 0: its trial where there are many."""
    trials = np.unique(series.trial, return_inverse=True)[1]
    if trials.max() >= _N_BLOCKS // 2:
        return trials
    return np.arange(len(series)) * min(_N_BLOCKS, len(series)) // len(series)


def _ends(graph: CausalGraph, table: str) -> list[tuple]:
    return list(zip(*(getattr(graph, table)[end] for end in TABLES[table][:2]), strict=True))


def _ranks(drivers: pd.DataFrame) -> pd.Series:
    """Ties take the worst of their ranks, so that driving nothing never counts as a high one."""
    return drivers["out_te"].fillna(0).rank(method="max", ascending=False).astype(int)
