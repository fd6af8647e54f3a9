"""Jobs for other processes. The data travel apart from them, and once to each worker.

A worker prepares each estimator for itself, so it starts its own Java and picks its own GPU.
"""

import io
import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import cloudpickle

from tegraph.contracts import Embedding, Prepared
from tegraph.errors import InputError, PluginError
from tegraph.running.jobs import Job, Outcome
from tegraph.running.threads import beside_others

# What a worker holds of the latest shipment, by its key.
_held: dict[str, dict[Any, Any]] = {}
_unpacking = threading.Lock()


class Shipment(ExitStack):
    """An embedding on its way to workers, and the jobs that refer to it. Close it after use."""

    #: The future under which a Dask scheduler keeps `data`.
    on_cluster: Any = None

    def __init__(self, embedding: Embedding) -> None:
        super().__init__()
        self.embedding, self.key = embedding, uuid.uuid4().hex
        self._estimators: dict[Prepared, tuple[int, bytes]] = {}
        self.callback(release, self.key)  # an executor may unpack it in this very process

    def data(self) -> bytes:
        return _pickled(self.embedding)

    @cached_property
    def file(self) -> Path:
        """For workers that cannot be addressed one by one: each reads it when it first needs it."""
        path = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tegraph-")), "data")
        path.write_bytes(self.data())
        return path

    def pack(self, job: Job) -> bytes:
        return _pickled(job, self._reference)

    def _reference(self, item: Any) -> Any:
        if item is self.embedding or item is self.embedding.series:
            return type(item).__name__
        if isinstance(item, Prepared) and item.embedding is self.embedding:
            if item not in self._estimators:
                self._estimators[item] = len(self._estimators), _pickled(item.method)
            return self._estimators[item]
        return None


def run_packed(key: str, data: bytes | Path, packed: bytes) -> Outcome:
    """What a worker runs."""
    with _unpacking:
        job = _Unpickler(packed, _unpacked(key, data)).load()
    return beside_others(job)


def release(key: str) -> None:
    _held.pop(key, None)


def _unpacked(key: str, data: bytes | Path) -> dict[Any, Any]:
    if key not in _held:
        if isinstance(data, Path) and not data.exists():
            raise InputError(
                f"the executor's workers cannot see {data.parent}; set TMPDIR to a folder that "
                "they share with this machine, or use Dask"
            )
        _held.clear()
        embedding = _Unpickler(data.read_bytes() if isinstance(data, Path) else data, {}).load()
        _held[key] = {type(item).__name__: item for item in (embedding, embedding.series)}
    return _held[key]


class _Unpickler(pickle.Unpickler):
    def __init__(self, packed: bytes, held: dict[Any, Any]) -> None:
        super().__init__(io.BytesIO(packed))
        self._held = held

    def persistent_load(self, reference: Any) -> Any:
        if reference not in self._held:
            method = _Unpickler(reference[1], {}).load()
            self._held[reference] = method.prepare(self._held["Embedding"])
        return self._held[reference]

    def find_class(self, module: str, name: str) -> Any:
        try:
            return super().find_class(module, name)
        except ImportError as error:
            raise PluginError(f"a worker lacks {error.name!r}; install it there too") from None


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, reference: Callable[[Any], Any]) -> None:
        self._reference = reference
        super().__init__(file)

    def persistent_id(self, item: Any) -> Any:
        return self._reference(item)


def _pickled(content: Any, reference: Callable[[Any], Any] = lambda _: None) -> bytes:
    try:
        _Pickler(file := io.BytesIO(), reference).dump(content)
    except (pickle.PicklingError, TypeError) as error:
        raise PluginError(
            f"the estimator, pruner or surrogates cannot be sent to another process ({error}); "
            "open such things in prepare(), or run with n_jobs=1 and no executor"
        ) from None
    return file.getvalue()
