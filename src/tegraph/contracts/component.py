"""What estimators, tests and pruners have in common."""

import inspect
from functools import cache
from typing import Any, Literal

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
        options = (f"{name}={value!r}" for name, value in option_values(self).items())
        return f"{type(self).__name__}({', '.join(options)})"


def option_values(component: Component) -> dict[str, Any]:
    """The constructor's options, or all attributes if it keeps them under other names."""
    maker: type = type(component)
    names = _option_names(maker)
    if not all(hasattr(component, name) for name in names):
        names = [name for name in vars(component) if name != "name"]
    return {name: getattr(component, name) for name in names}


@cache
def _option_names(maker: type) -> list[str]:
    parameters = inspect.signature(maker).parameters.values()
    return [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
