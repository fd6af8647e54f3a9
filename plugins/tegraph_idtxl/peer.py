"""IDTxl's classes, made to run under NumPy 2 and to leave no trace."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tegraph.contracts import PluginError

try:
    from idtxl.data import Data
    from idtxl.estimator import Estimator
    from idtxl.multivariate_te import MultivariateTE
except ImportError as error:
    raise PluginError(
        f"IDTxl is not installed ({error}); run pip install 'tegraph[jidt]'"
    ) from None

__all__ = ["Data", "Estimator", "MultivariateTE", "global_seed_kept"]

# IDTxl still uses these two names, which NumPy 2 dropped.
vars(np).setdefault("issubclass_", issubclass)
vars(np).setdefault("math", math)


@contextmanager
def global_seed_kept() -> Iterator[None]:
    """Making a `Data` reseeds NumPy's global generator."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002
