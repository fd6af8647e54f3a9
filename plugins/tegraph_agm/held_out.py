"""The test of held-out log-loss."""

import numpy as np

from tegraph.contracts import IndependenceTest, Level, Prepared, Terms
from tegraph_agm.estimator import AGM
from tegraph_agm.prepared import PreparedAGM


class HeldOutTest(IndependenceTest):
    """A t test of how much the source lowers a forecaster's cross-validated log-loss.

    Candidates are scored by `Prepared.estimate`, and so are trained as one stack.
    """

    prepared: PreparedAGM
    workers = "serial"
    cheap_pairs = 10
    keeps_to_blocks = True

    def prepare(self, prepared: Prepared) -> Prepared:
        return prepared if isinstance(prepared, PreparedAGM) else AGM().prepare(prepared.embedding)

    def pvalue(self, source: Terms, given: Terms, level: Level, rivals: np.ndarray) -> float:
        question = source, self.target, self.others(given, source)
        (gain,) = self.prepared.gains([question], self.prepared.held_out)
        return gain.pvalue if gain else 1.0

    def robust_pvalue(self, source: Terms, given: Terms, level: Level) -> float:
        """Its standard error already comes from blocks of time."""
        return 0.0
