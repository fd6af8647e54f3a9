"""An estimator together with the test that judges its estimates."""

from dataclasses import dataclass
from typing import Any

from tegraph.contracts import Embedding, Estimator, Prepared


@dataclass(frozen=True)
class Method:
    """What a worker needs to prepare a data set for itself. It holds no data."""

    estimator: Estimator
    test: Any = "auto"

    def prepare(self, embedding: Embedding) -> Prepared:
        prepared = self.estimator.prepare(embedding)
        prepared.method = self
        return prepared

    @property
    def test_label(self) -> str:
        """The name of the test, for results to report."""
        return getattr(self.test, "label", self.test)
