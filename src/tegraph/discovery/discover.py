"""Who drives whom."""

import platform
from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from inspect import signature
from numbers import Real
from os import PathLike
from types import SimpleNamespace
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.adjusting.plan import Lags, Reach
from tegraph.contracts import Estimates, Pruner
from tegraph.discovery.analysis import Analysis, Options
from tegraph.discovery.candidates import Candidates, as_pairs
from tegraph.discovery.choice import EstimatorChoice
from tegraph.discovery.near_misses import explain_empty
from tegraph.discovery.pruning import Pruned, as_pruners, prune_network
from tegraph.discovery.rows import series_for
from tegraph.discovery.twins import interchangeable
from tegraph.discovery.untested import find_untested
from tegraph.errors import InputError, check_choice, warn
from tegraph.graph import CausalGraph, edge_table
from tegraph.limits import check_pairs
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.fingerprint import method_versions, run_digests
from tegraph.running.progress import Progress
from tegraph.running.workers import Workers
from tegraph.significance.corrections import CORRECTIONS, link_qvalues

DEFAULT_ALPHA = 0.05
#: The options of `discover` that name variables.
NAMING = "targets", "allowed", "forbidden", "given"
_BYTES_PER_PAIR = 24

_version = cache(version)


def discover(
    data: Any,
    *,
    pruner: str | Pruner | Sequence[str | Pruner] = "greedy",
    alpha: float = DEFAULT_ALPHA,
    correction: str = "fdr",
    targets: Any = None,
    allowed: Any = None,
    forbidden: Any = None,
    given: Any = (),
    min_te: float = 0.0,
    estimator: EstimatorChoice = "auto",
    test: Any = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
    mask: Any = None,
    surrogates: Any = None,
    n_jobs: int | None = None,
    executor: Any = None,
    checkpoint: str | PathLike | None = None,
    progress: Progress = None,
) -> CausalGraph:
    """Find the causal graph of a multivariate time series.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    pruner : str, Pruner or list
        The graph builder. In a list, each chooses among the links that the one before kept.
    alpha : float
        The error rate.
    correction : {"fdr", "target"}
        ``"target"`` holds each target's chance of a false link to `alpha`. ``"fdr"`` also holds
        the share of false links in the whole graph to it.
    targets : name or list of names, optional
        Find the parents of these variables only.
    allowed, forbidden : graph or list of (source, target), optional
        The only links to consider, and links not to.
    given : name or list of names
        Variables that are always conditioned on, and are never sources.
    min_te : float
        Leave out links weaker than this, in `unit`.
    estimator, test, max_lag, lags, history, adjust, unit, seed, mask, surrogates
        As for `transfer_entropy`.
    n_jobs : int, optional
        The number of workers. By default every core, where that is faster.
    executor : dask.distributed.Client or concurrent.futures.Executor, optional
        Runs the targets in place of this machine's cores. The graph is the same.
    checkpoint : path, optional
        A file that keeps each finished target. The same call resumes from it.
    progress : bool or callable, optional
        Whether to show a bar, or ``progress(done, total)``. By default long runs show one.

    Examples
    --------
    >>> from tegraph import simulate
    >>> discover(simulate.isxr(500).data).parents("X")
    ['I', 'S']
    """
    return discover_with_analysis(**locals())[0]


def discover_with_analysis(data: Any, **options: Any) -> tuple[CausalGraph, Analysis]:
    """`discover`, with the analysis that it ran on."""
    call = signature(discover).bind(data, **options)
    call.apply_defaults()
    asked = SimpleNamespace(**call.arguments)
    series = series_for(data, asked.mask, asked.surrogates, *(call.arguments[n] for n in NAMING))
    pruners, names = as_pruners(asked.pruner), series.names
    _check_thresholds(asked.alpha, asked.correction, asked.min_te)
    allowed = as_pairs(series, "allowed", asked.allowed)
    forbidden = as_pairs(series, "forbidden", asked.forbidden)
    fixed = series.indices(asked.given)
    wanted = set(series.indices(names if asked.targets is None else asked.targets))
    shared = Options(*(call.arguments[field.name] for field in fields(Options)))
    check_pairs(len(names), len(wanted), _BYTES_PER_PAIR, "use fewer, or some targets= at a time")
    search = {
        "pruner": " + ".join(item.label for item in pruners),
        "pruner_options": [repr(item) for item in pruners],
        "alpha": float(asked.alpha),
        "correction": asked.correction,
        "min_te": float(asked.min_te),
        "targets": None if asked.targets is None else [names[t] for t in sorted(wanted)],
        "given": [names[variable] for variable in fixed],
        "allowed": allowed,
        "forbidden": forbidden,
    }
    with Workers(asked.n_jobs, asked.executor, asked.progress) as workers:
        analysis = Analysis(
            series, shared, workers, targets=wanted, every_lag=True, pruners=pruners
        )
        kept = None
        if asked.checkpoint is not None:
            run = run_digests(series, analysis.deciding() | search | {"pruner_options": pruners})
            method = method_versions([asked.estimator, *pruners])
            kept = workers.enter_context(closing(Checkpoint(asked.checkpoint, run, method)))
        varying = analysis.varying()
        ends = [v for v in varying if v not in fixed], [v for v in varying if v in wanted]
        candidates = Candidates(series, *ends, allowed, forbidden)
        results = prune_network(
            analysis, pruners, candidates, given=fixed, alpha=asked.alpha, checkpoint=kept
        )
        return _graph(analysis, results, search, varying), analysis


def _graph(
    analysis: Analysis, results: list[Pruned], search: dict[str, Any], varying: list[int]
) -> CausalGraph:
    """Correct across targets, and measure the links that are left."""
    alpha, correction, min_te = search["alpha"], search["correction"], search["min_te"]
    qvalues = link_qvalues([result.selection for result in results])
    if correction == "fdr":
        results = [
            r.keeping(k for k in r.selection.links if qvalues[k.source, r.task.target] <= alpha)
            for r in results
        ]
    names, measured = analysis.series.names, _measured_links(analysis, results, min_te)
    delays, edges = analysis.delays({target for target, *_ in measured}), []
    for target, link, te, _ in measured:
        ends = link.source, target
        lags = delays.get(ends, link.lags)
        edges.append((names[link.source], names[target], lags, te, link.pvalue, qvalues[ends]))
    settings, notes, near_misses = analysis.settings(), analysis.notes(), list[tuple]()
    untested = find_untested(analysis.embedding, results, varying)
    for note in untested.notes:
        warn(note)
    notes = (*notes, *interchangeable(results), *untested.notes)
    if not edges:
        needed = alpha / max(len(results), 1) if correction == "fdr" else alpha
        explanation, near_misses = explain_empty(
            analysis, [r.keeping([]) for r in untested.tested], needed, min_te
        )
        notes = (*notes, explanation)
    return CausalGraph(
        nodes=list(names),
        edges=edge_table(sorted(edges, key=lambda edge: (np.isnan(edge[3]), -edge[3]))),
        n_samples={names[target]: count for target, _, _, count in measured},
        histories={names[result.task.target]: result.history for result in results},
        **analysis.choices(),
        settings=settings | search,
        versions=_versions(),
        notes=notes,
        near_misses=edge_table(near_misses),
        untested=untested.reasons,
    )


def _check_thresholds(alpha: Any, correction: str, min_te: Any) -> None:
    check_choice("correction", correction, CORRECTIONS)
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if not isinstance(min_te, Real) or not float(min_te) >= 0:
        raise InputError(f"min_te must be a number of at least 0, not {min_te!r}")


def _measured_links(analysis: Analysis, results: list[Pruned], min_te: float) -> list[tuple]:
    """(target, link, TE, samples) for each link, given the target's other remaining parents."""
    measured: list[tuple] = []
    while results := [result for result in results if result.selection.links]:
        unsettled = []
        for result, (_, te, n_samples, _) in zip(results, _answers(analysis, results), strict=True):
            links = list(result.selection.links)
            if (te < min_te).any():
                # One at a time: a parent's TE may rise once another is gone.
                del links[np.nanargmin(te)]
                unsettled.append(result.keeping(links))
            else:
                rows = zip(links, te.tolist(), n_samples.tolist(), strict=True)
                measured += [(result.task.target, *row) for row in rows]
        results = unsettled
    return measured


def _answers(analysis: Analysis, results: list[Pruned]) -> list[Estimates]:
    questions = [(r.task.prepared, r.measure) for r in results if r.measured is None]
    new = iter(analysis.estimate(questions, repeatable=True))
    return [
        next(new) if r.measured is None else analysis.in_unit(r.task.prepared, r.measured)
        for r in results
    ]


def _versions() -> dict[str, str]:
    providers = {entry.provider for entry in registry.installed()}
    packages = sorted({"numba", "numpy", "pandas", "scipy", *providers})
    return {"python": platform.python_version()} | {name: _version(name) for name in packages}
