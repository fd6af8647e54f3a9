"""Any tegraph estimator as an IDTxl ``cmi_estimator``."""

import copyreg
from abc import ABCMeta
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import tegraph as tg
from tegraph.contracts import Estimator, InputError, PluginError, spare_cores
from tegraph_idtxl import peer
from tegraph_idtxl.settings import estimator_options

_CELLS_THAT_REPAY_THREADS = 20_000


def cmi_estimator(estimator: str | Estimator, /, **options: Any) -> type:
    """A class for IDTxl's ``settings["cmi_estimator"]``. It gives nats.

    Parameters
    ----------
    estimator : str or Estimator
        With a name, ``kraskov_k``, ``theiler_t`` and the like in IDTxl's settings still apply.
    **options
        The named estimator's own options.
    """
    if isinstance(estimator, str):
        tg.estimator(estimator, **options)
    elif not isinstance(estimator, Estimator) or options:
        raise InputError(
            f"pass an estimator's name with its options, or an object alone, not {estimator!r}"
        )
    return _AdapterClass("TegraphCMI", (Adapter,), {"wanted": estimator, "options": options})


class Adapter(peer.Estimator):
    """IDTxl makes one for each target."""

    wanted: str | Estimator
    options: dict[str, Any]

    def __init__(self, settings: dict[str, Any] | None = None) -> None:
        self.settings = dict(settings or {})
        self.estimator = self.configured(self.settings)
        # Seeded from the global generator, so that the seed of IDTxl's `Data` fixes the result.
        self._rng = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002

    @classmethod
    def configured(cls, settings: dict[str, Any]) -> Estimator:
        if not isinstance(cls.wanted, str):
            return cls.wanted
        return tg.estimator(cls.wanted, **estimator_options(cls.wanted, settings) | cls.options)

    def is_parallel(self) -> bool:
        return False

    def is_analytic_null_estimator(self) -> bool:
        return self.settings.get("perm_type", "random") == "random"

    def estimate(self, var1: Any, var2: Any, conditional: Any = None) -> Any:
        arrays = _as_arrays(var1, var2, conditional)
        if not self.settings.get("local_values"):
            return self._checked(self.estimator.cmi(*arrays))
        try:
            return self._checked(self.estimator.local(*arrays))
        except NotImplementedError:
            raise InputError(
                f"the estimator {self.estimator.label!r} has no local values"
            ) from None

    def estimate_parallel(self, n_chunks: int = 1, re_use: Any = None, **data: Any) -> np.ndarray:
        chunks = {
            name: [part] * n_chunks
            if part is None or name in (re_use or ())
            else np.split(part, n_chunks)
            for name, part in data.items()
        }

        def one(at: int) -> float:
            return self.estimate(**{name: parts[at] for name, parts in chunks.items()})

        if self.estimator.workers != "threads" or data["var1"].size < _CELLS_THAT_REPAY_THREADS:
            return np.array(list(map(one, range(n_chunks))))
        with ThreadPoolExecutor(spare_cores()) as pool:
            return np.array(list(pool.map(one, range(n_chunks))))

    def estimate_surrogates_analytic(
        self, n_perm: int, var1: Any, var2: Any, conditional: Any = None
    ) -> np.ndarray:
        source, target, given = _as_arrays(var1, var2, conditional)
        # When it prunes, IDTxl leaves the source among the conditions, which makes the null 0.
        alike = np.flatnonzero(np.isin(given[0], source[0]))
        twins = [at for at in alike if (given[:, [at]] == source).all(axis=0).any()]
        given = np.delete(given, twins, axis=1) if twins else given
        return self._checked(self.estimator.null(source, target, given, n_perm, self._rng))

    def _checked(self, values: Any) -> Any:
        if np.isnan(values).any():
            # IDTxl would take it for a significant link.
            raise PluginError(f"the estimator {self.estimator.label!r} returned NaN; use another")
        return values


class _AdapterClass(ABCMeta):
    """IDTxl pickles its settings with its results, and pickle cannot find these classes by name."""


def _remake(wanted: str | Estimator, options: dict[str, Any]) -> type:
    return cmi_estimator(wanted, **options)


def _recipe(made: Any) -> tuple:
    return _remake, (made.wanted, made.options)


copyreg.pickle(_AdapterClass, _recipe)


def _as_arrays(source: Any, target: Any, given: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = (np.asarray(role, dtype=float).reshape(len(role), -1) for role in (source, target))
    return x, y, x[:, :0] if given is None else np.asarray(given, dtype=float).reshape(len(x), -1)
