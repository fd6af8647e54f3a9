"""The Java machine, which starts once in a process, and JIDT's classes in it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import jpype

from tegraph.contracts import Embedding, Estimator, InputError, PluginError, Prepared
from tegraph.numerics.cores import is_forked

_STARTING = threading.Lock()
_started_in: set[int] = set()  # the process that started Java, if this module did
_INSTALL_JAVA = "install Java (on Debian, apt install default-jre-headless), or set JAVA_HOME to it"


@dataclass(frozen=True, kw_only=True)
class JidtEstimator(Estimator):
    """Makes a new calculator for each estimate, since JIDT's cannot be shared or pickled."""

    jar: str | PathLike | None = None
    workers = "threads"

    def prepare(self, embedding: Embedding) -> Prepared:
        self.start()
        return super().prepare(embedding)

    def start(self) -> None:
        if is_forked() and jpype.isJVMStarted() and os.getpid() not in _started_in:
            raise PluginError(
                "Java hangs in a worker that was forked after it started; make the executor with "
                "mp_context=multiprocessing.get_context('spawn'), or use threads"
            )
        _start(None if self.jar is None else str(self.jar))

    @contextmanager
    def calculator(self, name: str) -> Iterator[Any]:
        self.start()
        try:
            yield jpype.JClass(f"infodynamics.measures.{name}")()
        except jpype.JClass("java.lang.OutOfMemoryError"):
            raise too_large() from None
        except jpype.JException as error:
            reason = " ".join(str(error).split())
            raise PluginError(
                f"JIDT failed on these data ({reason}); use another estimator"
            ) from None


def too_large() -> InputError:
    return InputError(
        "the table is too large for JIDT's memory; use fewer variables, lags or bins, or the "
        "estimator of the same name without 'jidt-'"
    )


def heap_bytes() -> int:
    return int(jpype.JClass("java.lang.Runtime").getRuntime().maxMemory())


@cache
def _start(jar: str | None) -> None:
    path = _checked(Path(jar).expanduser() if jar else _jar_of_idtxl())
    with _STARTING:
        jpype.addClassPath(path)
        if not jpype.isJVMStarted():
            _started_in.add(os.getpid())
            try:
                # Java cuts the main thread's stack to this size, and by default too small for BLAS.
                # Its own handler of SIGTERM would crash the interpreter, so it gets no signals.
                jpype.startJVM("-Xss16m", "-Xrs", interrupt=False)
            except (jpype.JVMNotFoundException, jpype.JVMNotSupportedException, OSError):
                raise PluginError(f"JIDT needs Java, and none was found; {_INSTALL_JAVA}") from None


def _jar_of_idtxl() -> Path:
    if (spec := find_spec("idtxl")) is None or spec.origin is None:
        raise PluginError(
            "JIDT's jar was not found; run pip install 'tegraph[jidt]', or name your own with the "
            "estimator's option jar"
        )
    return Path(spec.origin).with_name("infodynamics.jar")


def _checked(jar: Path) -> Path:
    try:
        with ZipFile(jar) as archive:
            if any(name.startswith("infodynamics/measures/") for name in archive.namelist()):
                return jar.resolve()
    except (OSError, BadZipFile):
        pass
    raise PluginError(
        f"{jar} is not JIDT's infodynamics.jar; name that with the estimator's option jar"
    )
