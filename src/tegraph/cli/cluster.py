"""Reaching the Dask cluster that ``--scheduler`` names."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tegraph.errors import InputError, PluginError

#: The command closes this as it ends.
connections = ExitStack()


def connect(scheduler: str) -> Any:
    """A client that lasts as long as the command."""
    try:
        from distributed import Client
    except ImportError:
        raise PluginError("--scheduler needs Dask; run pip install 'tegraph[dask]'") from None
    in_file = scheduler.endswith(".json")
    if in_file and not Path(scheduler).is_file():
        raise InputError(f"there is no scheduler file {scheduler}; start the scheduler first")
    try:
        client = Client(scheduler_file=scheduler) if in_file else Client(scheduler)
    except (OSError, ValueError, RuntimeError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"no Dask scheduler answers at {scheduler} ({reason})") from None
    # Closing a client that has lost its scheduler logs a traceback, which would bury the message.
    connections.callback(logging.disable, logging.NOTSET)
    connections.enter_context(client)
    connections.callback(logging.disable, logging.ERROR)
    return client
