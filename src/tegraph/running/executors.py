"""Jobs on the user's own executor: a Dask client, or any of `concurrent.futures`."""

import sys
from collections.abc import Sequence
from concurrent import futures
from typing import Any

from tegraph.errors import InputError, TegraphError
from tegraph.running.jobs import Job, Outcomes
from tegraph.running.shipping import Shipment, release, run_packed
from tegraph.running.threads import submitted

_LOST = "workers kept dying, perhaps for lack of memory; run again, with checkpoint= to resume"


def for_executor(executor: Any, shipment: Shipment) -> "Pool | Cluster":
    # Dask's adapter to concurrent.futures hides the client that can place the data.
    client = getattr(executor, "_client", executor)
    return Cluster(client, shipment) if is_client(client) else Pool(executor, shipment)


def check_executor(executor: Any) -> None:
    if not (executor is None or isinstance(executor, futures.Executor) or is_client(executor)):
        raise InputError(
            "executor must be a dask.distributed.Client or a concurrent.futures.Executor, not "
            f"{executor!r}"
        )


def is_client(executor: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)


class Pool:
    def __init__(self, executor: futures.Executor, shipment: Shipment) -> None:
        self._executor, self._shipment = executor, shipment

    def outcomes(self, jobs: Sequence[Job]) -> Outcomes:
        shipment = self._shipment
        calls = ((shipment.key, shipment.as_file(), shipment.pack(job)) for job in jobs)
        try:
            yield from submitted(self._executor, run_packed, calls)
        except futures.BrokenExecutor as error:
            raise TegraphError(_LOST) from error

    def close(self) -> None:
        release(self._shipment.key)  # the pool may have unpacked it in this very process


class Cluster:
    def __init__(self, client: Any, shipment: Shipment) -> None:
        import dask

        self._client, self._shipment = client, shipment
        # Scattered data would be lost with the last worker that held them. These the scheduler
        # keeps, and workers that join later fetch them from the others.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            self._data = client.submit(bytes, shipment.as_bytes(), key=f"data-{shipment.key}")

    def outcomes(self, jobs: Sequence[Job]) -> Outcomes:
        import distributed

        key, client = self._shipment.key, self._client
        packed = (self._shipment.pack(job) for job in jobs)
        places = {
            client.submit(run_packed, key, self._data, job, pure=False): at
            for at, job in enumerate(packed)
        }
        try:
            for future in distributed.as_completed(list(places), loop=client.loop):
                yield places.pop(future), future.result()
        except distributed.KilledWorker as error:
            raise TegraphError(_LOST) from error
        finally:
            client.cancel(list(places))

    def close(self) -> None:
        if self._client.status == "running":
            self._data.cancel()
            self._client.run(release, self._shipment.key, on_error="ignore")
