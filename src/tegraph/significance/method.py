"""An estimator together with the test that judges its estimates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tegraph import registry
from tegraph.contracts import Embedding, Estimator, IndependenceTest, Prepared, Search, Terms
from tegraph.errors import InputError
from tegraph.significance.permutation import Permutation
from tegraph.significance.search import GuardedSearch


@dataclass(frozen=True)
class Method:
    """What a worker needs to prepare a data set for itself. It holds no data.

    `test` is ``"auto"``, a name or an object; in ``prepared.method`` it is always an object.
    """

    estimator: Estimator
    test: Any = "auto"

    def prepare(self, embedding: Embedding) -> Prepared:
        prepared = self.estimator.prepare(embedding)
        test = self._settled(prepared)
        prepared.method = Method(self.estimator, test)
        prepared.quick = prepared.quick and test.name == prepared.estimator.default_test
        # Referring to itself would keep a large stage alive until the next garbage collection.
        prepared.tested = None if (tested := test.prepare(prepared)) is prepared else tested
        return prepared

    def search(
        self, prepared: Prepared, target: Terms, given: Terms, rng: np.random.Generator
    ) -> Search:
        return GuardedSearch(prepared, target, given, rng)

    @property
    def test_label(self) -> str:
        return self.test.label

    def _settled(self, prepared: Prepared) -> IndependenceTest:
        named = not (isinstance(self.test, str) and self.test == "auto")
        test = self.test if named else prepared.estimator.default_test
        if isinstance(test, str):
            test = registry.independence_test(test)
        if not isinstance(test, IndependenceTest):
            raise InputError(
                f"test must be a name or a tegraph.IndependenceTest object, not {test!r}"
            )
        surrogates = prepared.embedding.surrogates
        follows = not surrogates.make and (surrogates.blocks is None or test.keeps_to_blocks)
        if follows or isinstance(test, Permutation):
            return test
        if named:
            raise InputError(
                f"the test {test.label!r} cannot use these surrogates; leave out test=, or "
                "pass test='permutation'"
            )
        return Permutation()
