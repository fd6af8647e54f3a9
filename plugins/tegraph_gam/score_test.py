"""The score test: all candidates screened at once, and the leaders tested in full."""

import math

import numpy as np

from tegraph.contracts import IndependenceTest, Level, Prepared, Terms
from tegraph_gam.estimator import GAM, PreparedGAM
from tegraph_gam.events import PreparedEvents

# At least this many leaders are tested in full, since screening reads some kinds of link low.
_LEADERS, _MOST_TESTED = 3, 12
# A model holds some dozens of numbers for each row.
_ROWS_KEPT = 2**18


class ScoreTest(IndependenceTest):
    """Score tests of a source's line, curves, products and effect on the variance."""

    guards_can_wait = autoregressive = True

    def prepare(self, prepared: Prepared) -> Prepared:
        own = isinstance(prepared, PreparedGAM | PreparedEvents)
        return prepared if own else GAM().prepare(prepared.embedding)

    def start(self) -> None:
        n_rows = len(self.embedding.rows)
        self._model = self.prepared.modeller(self.target, max(_ROWS_KEPT // n_rows, 2))
        self._known: dict[tuple, float] = {}
        self.cheap_pairs = self.prepared.cheap_pairs

    def scores(self, terms: np.ndarray, given: Terms) -> np.ndarray:
        """Exact for the strongest of those outside `given`, or the weakest of those inside."""
        sources = terms.reshape(len(terms), -1)
        inside = np.isin(sources[:, 0], given)
        model = self._model(given, ()) if len(sources) > _LEADERS else None
        if model and sources.shape[1] == 1 and inside.all():
            rough = np.array([model.wald(term) for term in terms.ravel().tolist()])
            return self._refined(rough, sources, given, sign=-1, n_first=1)
        if model and sources.shape[1] <= 2 and not inside.any():
            rough = self.prepared.screened(model, sources)
            return self._refined(
                rough, sources, given, sign=1, n_first=_LEADERS // sources.shape[1]
            )
        return np.array([-self._log_pvalue(source, given, serial=False) for source in sources])

    def _refined(
        self, scores: np.ndarray, sources: np.ndarray, given: Terms, *, sign: int, n_first: int
    ) -> np.ndarray:
        """Test the leaders in full, and then any that takes the lead."""
        scores, tested = scores.astype(float), set[int]()
        waiting = np.argsort(-sign * scores, kind="stable")[:n_first].tolist()
        while waiting and len(tested) < _MOST_TESTED:
            for at in waiting:
                scores[at] = -self._log_pvalue(sources[at], given, serial=False)
            tested.update(waiting)
            waiting = list({int((sign * scores).argmax())} - tested)
        return scores

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        return math.exp(self._log_pvalue(source, given, serial=False))

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        return math.exp(self._log_pvalue(source, given, serial=True))

    def _log_pvalue(self, source: Terms, given: Terms, *, serial: bool) -> float:
        given = self.others(given, source)
        key = frozenset(source), frozenset(given), serial
        if key not in self._known:
            model = self._model(given, source)
            self._known[key] = model.evidence(source, serial=serial).log_pvalue if model else 0.0
        return self._known[key]
