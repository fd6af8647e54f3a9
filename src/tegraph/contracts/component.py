"""What estimators and pruners have in common."""

import inspect
from functools import cache
from typing import Literal

Workers = Literal["threads", "processes", "serial"]


class Component:
    """An object that is configured by its constructor's options, and holds no data."""

    #: The name that it is installed under; without one, results show the name of its class.
    name: str = ""
    #: How targets may run side by side. Processes are spawned and get a pickled copy.
    workers: Workers = "processes"

    @property
    def label(self) -> str:
        return self.name or type(self).__name__

    def __repr__(self) -> str:
        maker: type = type(self)
        options = (f"{name}={getattr(self, name, ...)!r}" for name in _option_names(maker))
        return f"{maker.__name__}({', '.join(options)})"


@cache
def _option_names(maker: type) -> list[str]:
    parameters = inspect.signature(maker).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
