"""IDTxl's ``MultivariateTE`` as a pruner."""

import contextlib
import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tegraph.contracts import Pruner, Selection, Task
from tegraph.errors import check_whole
from tegraph_idtxl import peer
from tegraph_idtxl.settings import TESTS


class IDTxl(Pruner):
    """IDTxl chooses each target's terms with the analysis's estimator, and tegraph tests them.

    Parameters
    ----------
    n_perm : int
        The draws in each of IDTxl's tests. It is raised where ``alpha`` needs more.
    """

    # IDTxl prints as it goes, and standard output can only be silenced for a whole process.
    workers = "processes"

    def __init__(self, *, n_perm: int = 500, estimator: Any = None) -> None:
        super().__init__(estimator=estimator)
        self.n_perm = check_whole("n_perm", n_perm, 1)

    def select(self, task: Task) -> Selection:
        embedding, alpha = task.embedding, task.level.alpha
        lags, own_lags = embedding.lag(task.candidates), embedding.lag(task.past)
        depth = int(max(lags.max(), own_lags.max()))
        sources = np.unique(embedding.variable(task.candidates)).tolist()
        variables = [task.target, *sources]
        settings: dict[str, Any] = {
            "cmi_estimator": _Decoder,
            # IDTxl would copy anything but a function.
            "decoding": lambda: (task, variables, depth),
            "min_lag_sources": int(lags.min()),
            "max_lag_sources": int(lags.max()),
            "max_lag_target": int(own_lags.max()),
            "permute_in_time": True,
            "verbose": False,
        }
        # At 10 / alpha draws, about ten surrogates lie beyond the critical value.
        for test in TESTS:
            settings |= {
                f"alpha_{test}": alpha,
                f"n_perm_{test}": max(self.n_perm, math.ceil(10 / alpha)),
            }
        length = depth + len(embedding.rows)
        labels = np.arange(len(variables) * length, dtype=float).reshape(-1, length)
        with peer.global_seed_kept(), contextlib.redirect_stdout(io.StringIO()):
            data = peer.Data(labels, "ps", normalise=False, seed=0)
            results = peer.MultivariateTE().analyse_single_target(settings, data, 0)
        found = results.get_single_target(0, fdr=False)

        def terms(pairs: list[tuple[int, int]]) -> list[int]:
            return [int(embedding.terms(variables[process], lag)[0]) for process, lag in pairs]

        past = sorted({int(task.past[0]), *terms(found.selected_vars_target)})
        chosen = [term for term in terms(found.selected_vars_sources) if term in task.candidates]
        # IDTxl's p-values stop at 1 / n_perm, and allow only for the terms that it chose.
        search = task.search([*past, *chosen])
        links = task.links(task.confirm(search, chosen), alpha * (len(chosen) > 1))
        return Selection(task.target, links, tuple(map(embedding.lag, past)), misses=search.misses)


class _Decoder(peer.Estimator):
    """IDTxl is given labels in place of values, and each column that it asks about names a term.

    So gaps, missing values, vector variables and nuisance terms, which it has no room for, hold.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self._task, self._variables, self._depth = settings["decoding"]()
        self._offered = {*self._task.candidates.tolist(), *self._task.past[1:].tolist()}
        self._rng = np.random.default_rng(self._task.seed)

    def is_parallel(self) -> bool:
        return False

    def is_analytic_null_estimator(self) -> bool:
        return True

    def estimate(self, var1: np.ndarray, var2: np.ndarray, conditional: Any = None) -> float:
        if self._terms(var1) == [self._task.target]:
            return 0.0  # each link's own TE, which the engine measures
        return self._answer(self._task.prepared.cmi, var1, conditional)

    def estimate_surrogates_analytic(
        self, n_perm: int, var1: np.ndarray, var2: np.ndarray, conditional: Any = None
    ) -> np.ndarray:
        null = self._task.prepared.estimator.null
        draws = self._answer(lambda *arrays: null(*arrays, n_perm, self._rng), var1, conditional)
        self._task.prepared.check(draws)
        return np.zeros(n_perm) + draws

    def _answer(self, measure: Callable, source: np.ndarray, conditional: Any) -> Any:
        task, embedding = self._task, self._task.embedding
        terms = [term for term in self._terms(source) if term in self._offered]
        known = [*task.given.tolist(), int(task.past[0]), *self._terms(conditional)]
        roles = terms, [task.target], [term for term in dict.fromkeys(known) if term not in terms]
        rows = embedding.complete_rows(*roles)
        if not terms or len(rows) < task.prepared.fewest_samples(*roles):
            return 0.0
        # Without the share, a source with few complete rows would set the maximum by noise alone.
        return measure(*embedding.arrays(*roles, rows)) * (len(rows) / len(embedding.rows))

    def _terms(self, labels: np.ndarray | None) -> list[int]:
        embedding, terms = self._task.embedding, []
        for first in () if labels is None else labels[0].astype(int).tolist():
            process, place = divmod(first, self._depth + len(embedding.rows))
            terms.append(int(embedding.terms(self._variables[process], self._depth - place)[0]))
        return terms
