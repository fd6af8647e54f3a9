"""Every ordered pair, ranked by the evidence for an arrow."""

from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from tegraph.contracts import Prepared, Query
from tegraph.discovery.analysis import Analysis
from tegraph.discovery.candidates import Candidates
from tegraph.discovery.discover import NAMING, discover_with_analysis
from tegraph.discovery.rows import series_for
from tegraph.errors import check_whole
from tegraph.graph import CausalGraph
from tegraph.limits import check_pairs
from tegraph.measures.drivers import RUNNING, analysis_beside, as_in_graph, options_beside_a_graph
from tegraph.measures.neighbours import Neighbours
from tegraph.measures.pairs import pair_table, tested
from tegraph.running.workers import Workers

_BYTES_PER_PAIR = 200
# A typical target has a few parents, which are no sign of inflation.
_PARENTS_ALLOWED_FOR = 3
# Indirect links show in bivariate TE too, so it may never outweigh a clear conditional one.
_MOST_BIVARIATE = 4


def rank_links(
    data: Any,
    graph: CausalGraph | nx.DiGraph | None = None,
    top: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Rank every ordered pair of variables, likeliest arrow first.

    Parameters
    ----------
    data
        A `TimeSeries`, or anything that it takes.
    graph : CausalGraph or networkx.DiGraph, optional
        Its arrows give each target's parents. By default, `discover` makes one.
    top : int, optional
        Return, and test, only this many rows.
    **options
        As for `discover`.

    Returns
    -------
    DataFrame
        ``source, target, score, te, effect, pvalue, qvalue, in_graph``. `te`, `effect` and
        `pvalue` are given the target's past and its other parents; `qvalue` allows for all pairs.
        `score` is the mean of three normal scores: of that TE, and of the bivariate TE at lag 1
        with and without nuisance terms, which show weak links that conditioning hides. Each is
        divided by its inflation over the target's sources (genomic control).

    Examples
    --------
    >>> from tegraph import simulate
    >>> rank_links(simulate.sr(300).data)[["source", "target", "in_graph"]].to_numpy().tolist()
    [['S', 'R', True], ['R', 'S', False]]
    """
    series = series_for(
        data, *map(options.get, ("mask", "surrogates")), graph, *map(options.get, NAMING)
    )
    size = len(series.names)
    check_pairs(size, size, _BYTES_PER_PAIR, "use fewer, or discover")
    top = size**2 if top is None else check_whole("top", top, 1)
    if graph is None:
        graph, analysis = discover_with_analysis(series, **options)
        shared, nuisance = analysis.options, analysis.embedding.nuisance
        del analysis
    else:
        graph = graph if isinstance(graph, CausalGraph) else CausalGraph.from_networkx(graph)
        shared, nuisance = options_beside_a_graph(options), None
    shared = as_in_graph(series, graph, shared)

    with Workers(*map(options.get, RUNNING)) as workers:
        analysis = analysis_beside(series, graph, shared, workers, nuisance)
        varying, neighbours = analysis.varying(), Neighbours(analysis, graph, prune=True)
        neighbours.review()
        sources = Candidates(series, [v for v in varying if v not in neighbours.given], varying)
        questions = {t: neighbours.beside_parents(t, sources[t]) for t in sources}
        te, scores = _measured(analysis, questions, sources)
        chosen = {series.names[t]: prepared.estimator for t, (prepared, _) in questions.items()}
        brief = replace(shared, estimator=chosen, lags=None, max_lag=1, history=1)
        nuisance = analysis.plan.nuisance
        bivariate = _bivariate_scores(Analysis(series, brief, workers, nuisance=nuisance), sources)
        scores += bivariate
        if nuisance and nuisance.names:
            textbook = Analysis(series, replace(brief, adjust=False), workers)
            bivariate = _bivariate_scores(textbook, sources)
        scores += bivariate
        # Pairs that could not be measured come last.
        ends = np.argwhere(~np.eye(size, dtype=bool))
        ends = ends[np.argsort(-scores[tuple(ends.T)], kind="stable")[:top]]
        columns = _tests(
            analysis,
            neighbours,
            ends[~np.isnan(te[tuple(ends.T)])],
            int((~np.isnan(te)).sum()),
        )
    linked = np.zeros((size, size), dtype=bool)
    for target, parents in neighbours.parents.items():
        linked[list(parents), target] = True
    matrices = {"score": scores / 3, "te": te, **columns, "in_graph": linked}
    table = pair_table(series.names, ends, {key: m[tuple(ends.T)] for key, m in matrices.items()})
    table.attrs = {"settings": analysis.settings(), "notes": analysis.notes(), **analysis.choices()}
    return table


def _measured(
    analysis: Analysis, questions: dict[int, tuple[Prepared, Query]], sources: Candidates
) -> tuple[np.ndarray, np.ndarray]:
    """Matrices of TE and of its normal score, with NaN where there is none."""
    te, scores = np.full((2, *(analysis.embedding.n_variables,) * 2), np.nan)
    for target, answer in zip(questions, analysis.estimate(list(questions.values())), strict=True):
        te[sources[target], target] = answer.corrected
        # 2n times the estimate is χ², so this is about the size of a normal score.
        normal = np.sqrt(2 * answer.n_samples * answer.corrected / analysis.per_nat + 1)
        known = np.sort(normal[answer.enough])
        # The strongest sources may be real, so they are left out of the inflation.
        rest = known[: max(len(known) - _PARENTS_ALLOWED_FOR, 0)]
        inflation = np.sqrt(np.mean(rest**2)) if len(rest) else 1
        scores[sources[target], target] = (normal - 1) / inflation
    return te, scores


def _bivariate_scores(analysis: Analysis, sources: Candidates) -> np.ndarray:
    terms = analysis.embedding.terms
    questions = {
        t: (analysis.prepared([t]), Query(terms(sources[t], 1)[:, None], terms(t, 0), terms(t, 1)))
        for t in sources
    }
    scores = np.nan_to_num(_measured(analysis, questions, sources)[1])
    return _MOST_BIVARIATE * np.tanh(scores / _MOST_BIVARIATE)


def _tests(
    analysis: Analysis, neighbours: Neighbours, ends: np.ndarray, n_tests: int
) -> dict[str, np.ndarray]:
    ends = ends[np.lexsort(ends.T)]
    targets, starts = np.unique(ends[:, 1], return_index=True)
    groups = zip(targets.tolist(), np.split(ends[:, 0], starts[1:]), strict=False)
    found = tested(analysis, [neighbours.beside_parents(*group) for group in groups], n_tests)
    matrices = {key: np.full((analysis.embedding.n_variables,) * 2, np.nan) for key in found}
    for key, values in found.items():
        matrices[key][tuple(ends.T)] = values
    return matrices
