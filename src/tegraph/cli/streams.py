"""Standard streams that are closed, or that nobody reads any more."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO


@contextmanager
def forgiving_streams() -> Iterator[None]:
    """Losing the notes must not lose the work. Without an output, the files are the result."""
    with ExitStack() as stack:
        # Each also fills its free descriptor, which a library would take for the stream's.
        output, errors = (
            stream or stack.enter_context(Path(os.devnull).open("w"))
            for stream in (sys.stdout, sys.stderr)
        )
        if reconfigure := getattr(output, "reconfigure", None):
            reconfigure(errors="backslashreplace")
        with redirect_stdout(output), redirect_stderr(_Quiet(errors)):
            yield


def silence(stream: TextIO) -> None:
    """Send a broken stream nowhere, or the interpreter would fail on it again as it ends."""
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _Quiet:
    """A stream that falls silent at its first failure."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if not self._stream.closed:
            try:
                self._stream.write(text)
                self._stream.flush()
            except OSError:
                silence(self._stream)
        return len(text)

    def flush(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
