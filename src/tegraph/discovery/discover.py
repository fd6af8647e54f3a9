"""Who drives whom: settle the estimators, prune, correct across targets, and measure."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import fields
from inspect import signature
from numbers import Real
from os import PathLike
from types import SimpleNamespace
from typing import Any, Literal

from tegraph.adjusting.plan import Lags, Reach
from tegraph.contracts import Pruner
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.candidates import Candidates, as_pairs
from tegraph.discovery.choice import EstimatorChoice
from tegraph.discovery.measuring import build_graph
from tegraph.discovery.network import Network
from tegraph.discovery.options import Options, looks_within_a_step
from tegraph.discovery.pruning import as_pruners
from tegraph.discovery.record import deciding
from tegraph.discovery.rows import series_for
from tegraph.errors import InputError, check_choice
from tegraph.graph import CausalGraph
from tegraph.limits import check_pairs
from tegraph.running.checkpoint import Checkpoint
from tegraph.running.fingerprint import method_versions, run_digests
from tegraph.running.progress import Progress, reporting
from tegraph.running.workers import Workers
from tegraph.significance.corrections import CORRECTIONS

DEFAULT_ALPHA = 0.05
#: The options of `discover` that name variables.
NAMING = "targets", "allowed", "forbidden", "given"
_BYTES_PER_PAIR = 24  # of memory, for each pair of variables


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
    same_step: bool | Literal["auto"] = "auto",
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
    same_step : bool or "auto"
        Whether to look for links within one step, and for hidden drivers. ``"auto"`` does, except
        under ``adjust=False``, under `lags` without 0, and where the pruner cannot.
    estimator, test, max_lag, lags, history, adjust, unit, seed, mask, surrogates
        As for `transfer_entropy`. `lags` may also hold 0.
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
    signature(discover).bind(data, **options)  # refuses an unknown option
    asked = SimpleNamespace(**(discover.__kwdefaults__ or {}) | options)
    series = series_for(data, asked.mask, asked.surrogates, *(getattr(asked, n) for n in NAMING))
    pruners, names = as_pruners(asked.pruner), series.names
    _check_thresholds(asked.alpha, asked.correction, asked.min_te)
    allowed = as_pairs(series, "allowed", asked.allowed)
    forbidden = as_pairs(series, "forbidden", asked.forbidden)
    fixed = series.indices(asked.given)
    wanted = set(series.indices(names if asked.targets is None else asked.targets))
    within, asked.lags = looks_within_a_step(asked.same_step, asked.lags, asked.adjust, pruners)
    shared = Options(*(getattr(asked, field.name) for field in fields(Options)))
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
        with reporting(asked.progress, "choosing scales, nuisance terms and lags", "", 0):
            analysis = Analysis(
                series, shared, workers, targets=wanted, every_lag=True, pruners=pruners
            )
        kept = None
        if asked.checkpoint is not None:
            stated = deciding(shared, analysis.plan, analysis.embedding)
            if not within and any(item.same_step for item in pruners):
                stated["same_step"] = False  # otherwise the pruners' own rounds are the same
            run = run_digests(series, stated | search | {"pruner_options": pruners})
            method = method_versions([asked.estimator, *pruners, stated.get("test")])
            kept = workers.enter_context(closing(Checkpoint(asked.checkpoint, run, method)))
        varying = analysis.varying()
        ends = [v for v in varying if v not in fixed], [v for v in varying if v in wanted]
        candidates = Candidates(series, *ends, allowed, forbidden)
        network = Network(pruners, candidates, fixed, asked.alpha, asked.correction, kept, within)
        analysis, results, within = network.search(analysis)
        return build_graph(analysis, results, search | {"same_step": within}, varying), analysis


def _check_thresholds(alpha: Any, correction: str, min_te: Any) -> None:
    check_choice("correction", correction, CORRECTIONS)
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if not isinstance(min_te, Real) or not float(min_te) >= 0:
        raise InputError(f"min_te must be a number of at least 0, not {min_te!r}")
