"""Where the models run, and how much that device can hold."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from tegraph.errors import InputError
from tegraph.numerics.cores import is_forked
from tegraph.resources import usable_cores

#: A CPU gains nothing from more at once, and loses the use of its caches.
_CPU_BYTES = 2**27
_CELLS_WORTH_A_GPU = 10**6
_EAGER_CALLS = 2


def pick(name: str) -> torch.device:
    """The device called `name`; "auto" is CUDA or Apple's GPU where there is one."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    present = [kind for kind, count in counts.items() if count] + ["cpu"]
    kind, _, index = (present[0] if name == "auto" else str(name)).partition(":")
    if kind not in present or (index and index not in map(str, range(counts.get(kind, 1)))):
        raise InputError(f"there is no device {name!r} here; use 'auto' or {' or '.join(present)}")
    return torch.device(kind, int(index)) if index else torch.device(kind)


@contextmanager
def isolated() -> Iterator[None]:
    """Shut out the caller's inference mode and mixed precision, and keep to the cores allowed."""
    with ExitStack() as stack:
        if is_forked():
            torch.set_num_threads(1)  # OpenMP would wait for the parent's threads for ever
        elif (n_threads := torch.get_num_threads()) > usable_cores():
            torch.set_num_threads(usable_cores())
            stack.callback(torch.set_num_threads, n_threads)
        stack.enter_context(torch.inference_mode(False))
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


def room(device: torch.device) -> int:
    """How many bytes one stack of models should take."""
    if device.type == "cuda":
        unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return (torch.cuda.mem_get_info(device)[0] + unused) // 3
    return torch.mps.recommended_max_memory() // 4 if device.type == "mps" else _CPU_BYTES


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def for_algebra(device: torch.device, n_cells: int) -> torch.device:
    """Where to solve a regression in float64. A small one is quicker on the CPU."""
    worth_it = n_cells > _CELLS_WORTH_A_GPU and widest_float(device) == torch.float64
    return device if worth_it else torch.device("cpu")


def out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class of error for it."""
    phrases = "out of memory", "can't allocate memory", "not enough memory", "alloc_failed"
    return isinstance(error, MemoryError) or any(said in str(error).lower() for said in phrases)


class Replayed:
    """Calls a function that works in place. CUDA records its kernels once, and replays them.

    Small models spend their time launching kernels, not running them.
    """

    def __init__(self, device: torch.device, allowed: bool) -> None:
        self._device = device
        self._stream = _side_stream(device) if allowed and device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._n_calls = 0

    def __call__(self, function: Callable[[], None]) -> None:
        """`function` is not kept, since a cycle with its owner would hold on to GPU memory."""
        if self._stream is None:
            function()
        elif self._graph is not None:
            self._graph.replay()
        else:
            # Libraries have to set up their workspaces on the stream before it is recorded.
            current = torch.cuda.current_stream(self._device)
            self._stream.wait_stream(current)
            with torch.cuda.stream(self._stream):
                function()
                self._n_calls += 1
                if self._n_calls == _EAGER_CALLS:
                    self._graph = self._record(function)
            current.wait_stream(self._stream)

    def _record(self, function: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            function()
        return graph


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Only one, because cuBLAS keeps a workspace for every stream that it meets."""
    return torch.cuda.Stream(device)
