"""Transfer entropy between every pair of variables."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tegraph.adjusting.plan import Lags, Reach
from tegraph.contracts import Estimates, Prepared, Pruner, Query
from tegraph.discovery.analysis import Analysis, fullest_model
from tegraph.discovery.candidates import Candidates
from tegraph.discovery.choice import EstimatorChoice
from tegraph.discovery.discover import DEFAULT_ALPHA
from tegraph.discovery.options import Options
from tegraph.discovery.pruning import Pruned, as_pruners, link_terms, prune_network
from tegraph.discovery.rows import series_for
from tegraph.errors import listing, warn
from tegraph.limits import check_pairs
from tegraph.measures.pairs import pair_table, tested
from tegraph.running.progress import Progress
from tegraph.running.workers import Workers
from tegraph.series.timeseries import name_index
from tegraph.significance.intervals import Uncertain

_BYTES_PER_PAIR = 64


def connectivity(
    data: Any,
    *,
    conditional: bool = True,
    per_column: bool = False,
    long: bool = False,
    pruner: Any = "greedy",
    estimator: EstimatorChoice = "auto",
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
    progress: Progress = None,
) -> pd.DataFrame:
    """Measure the bias-corrected TE from every variable to every other.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    conditional : bool
        Condition each pair on all other variables. With too few samples for that, it is
        conditioned on the target's parents instead, with a warning.
    per_column : bool
        Divide by the target's number of columns.
    long : bool
        Return a row for each pair, and test it: ``source, target, te, low, high, effect, pvalue,
        qvalue``. The interval is at 95%.
    pruner
        As for `discover`, when parents have to be found.
    n_jobs, executor, progress
        As for `discover`.
    estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates
        As for `transfer_entropy`.

    Returns
    -------
    DataFrame
        Rows are sources and columns targets. The diagonal is 0, and a pair with too few
        complete samples is NaN. ``attrs`` holds ``settings``, ``notes``, and each
        target's ``estimators`` and ``reasons``.

    Examples
    --------
    >>> from tegraph import simulate
    >>> connectivity(simulate.sr(1000).data, unit="bits").round(1).to_numpy().tolist()
    [[0.0, 1.0], [0.0, 0.0]]
    """
    series, pruners = series_for(data, mask, surrogates), as_pruners(pruner)
    options = Options(estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates)
    size = len(series.names)
    check_pairs(size, size, _BYTES_PER_PAIR, "use fewer, or discover")
    with Workers(n_jobs, executor, progress) as workers:
        analysis = Analysis(series, options, workers, pruners=pruners)
        cells, notes = _cells(analysis, pruners, conditional)
        questions = _questions(analysis, cells)
        answers = analysis.estimate(questions)
        matrix = np.zeros((size, size))
        for (sources, target, _), answer in zip(cells, answers, strict=True):
            matrix[sources, target] = answer.corrected
        details = _details(analysis, cells, questions, answers) if long else {}
    if len(unknown := np.argwhere(np.isnan(matrix))):
        shown = listing([tuple(series.names[end] for end in pair) for pair in unknown[:3]])
        notes.append(
            f"{len(unknown)} pairs have too few complete samples for an estimate, and are NaN, "
            f"such as {shown}."
        )
        warn(notes[-1])
    matrices = {"te": matrix, **details}
    for key in {"te", "low", "high"} & matrices.keys() if per_column else ():
        matrices[key] /= [len(columns) for columns in series.columns]
    if long:
        ends = np.argwhere(~np.eye(size, dtype=bool))
        table = pair_table(series.names, ends, {k: m[tuple(ends.T)] for k, m in matrices.items()})
    else:
        table = pd.DataFrame(matrix, *(name_index(series.names, n) for n in ("source", "target")))
    settings = analysis.settings() | {"conditional": conditional, "per_column": per_column}
    table.attrs = {"settings": settings, "notes": (*analysis.notes(), *notes), **analysis.choices()}
    return table


def _cells(
    analysis: Analysis, pruners: list[Pruner], conditional: bool
) -> tuple[list[tuple], list[str]]:
    """(sources, target, given) for every pair, and a note if `given` is less than was asked."""
    series = analysis.series
    varying, terms = analysis.varying(), analysis.embedding.terms
    candidates = Candidates(series, varying, varying)

    def model(target: int) -> Query:
        # With its own past at the sources' lags, every target has one model, factorised once.
        own = terms(target, 0), terms(target, sorted({1, *analysis.lags}))
        query = Query([terms(candidates[target], analysis.lags)], *own)
        return fullest_model(analysis.prepared([target]), query)

    analysis.review({(target,): partial(model, target) for target in candidates})

    cells, crowded, notes = [], {}, []
    for target, sources in candidates.items():
        given = analysis.past([target])
        if conditional and len(sources) > 1:
            given = np.concatenate([given, terms(sources, analysis.lags)])
            if analysis.prepared([target]).load(terms(target, 0), given) > 1:
                crowded[target] = sources
                continue
        cells.append((sources, target, given))
    if crowded:
        notes.append(
            "There are too few samples to condition on all other variables, so the TE into "
            f"{listing([series.names[t] for t in crowded], most=3)} is given the target's "
            "discovered parents."
        )
        warn(notes[0])
        for result in prune_network(analysis, pruners, crowded, alpha=DEFAULT_ALPHA):
            cells += _given_parents(analysis, result, crowded[result.task.target])
    return cells, notes


def _given_parents(analysis: Analysis, result: Pruned, sources: np.ndarray) -> list[tuple]:
    """A parent is conditioned on the other parents, and any other source on them all."""
    links, target = result.selection.links, result.task.target
    past = analysis.past([target])
    parents = link_terms(analysis.embedding, links)
    cells = [
        (np.array([link.source]), target, np.concatenate([past, *parents[:at], *parents[at + 1 :]]))
        for at, link in enumerate(links)
    ]
    if len(others := np.setdiff1d(sources, [link.source for link in links])):
        cells.append((others, target, np.concatenate([past, *parents])))
    return cells


def _questions(analysis: Analysis, cells: list[tuple]) -> list[tuple[Prepared, Query]]:
    terms, questions = analysis.embedding.terms, []
    for sources, target, given in cells:
        lagged = terms(sources, analysis.lags).reshape(len(sources), -1)
        questions.append((analysis.prepared([target]), Query(lagged, terms(target, 0), given)))
    return questions


def _details(
    analysis: Analysis, cells: list[tuple], questions: list, answers: list[Estimates]
) -> dict[str, np.ndarray]:
    """Matrices of each pair's interval, effect and test, with NaN where there is no estimate."""
    bounds = []
    for (prepared, query), answer in zip(questions, answers, strict=True):
        for roles, te, n_samples in zip(query, answer.corrected, answer.n_samples, strict=True):
            error = (np.nan, 1) if np.isnan(te) else prepared.standard_error(*roles)
            bounds.append(Uncertain(te / analysis.per_nat, max(n_samples, 1), *error).interval)
    low, high = np.reshape(bounds, (-1, 2)).T * analysis.per_nat
    columns = {"low": low, "high": high, **tested(analysis, questions, len(bounds))}
    ends = [(source, target) for sources, target, _ in cells for source in sources]
    matrices = {key: np.full((analysis.embedding.n_variables,) * 2, np.nan) for key in columns}
    for key, values in columns.items():
        matrices[key][tuple(np.reshape(ends, (-1, 2)).T.astype(int))] = np.where(
            np.isnan(high), np.nan, values
        )
    return matrices
