"""The `tegraph` command. It imports the engine only once a command runs."""

import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tegraph.cli.cluster import connections
from tegraph.cli.commands import app
from tegraph.cli.options import DISCOVERY, SHARED
from tegraph.cli.reading import READING, TAXA
from tegraph.cli.streams import forgiving_streams
from tegraph.errors import TegraphError, TegraphWarning

_USER_MISTAKE = 2
_OPTION_NAMES = {*READING, *TAXA, *SHARED, *DISCOVERY}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake of the user's gives one sentence and exit status 2."""
    with forgiving_streams(), warnings.catch_warnings(), connections:
        warnings.simplefilter("default", TegraphWarning)
        warnings.showwarning = _show_warning
        try:
            sys.exit(app(arguments, prog_name="tegraph", standalone_mode=False) or 0)
        except TegraphError as error:
            message = _as_flags(str(error))
        except MemoryError:
            message = "there is not enough memory; use fewer variables or lags"
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except Exception as error:
            # Typer does not export the class of its usage errors.
            if not hasattr(error, "format_message"):
                raise
            message = error.format_message()
        sys.stderr.write(f"tegraph: {message}\n")
    sys.exit(_USER_MISTAKE)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    sys.stderr.write(_as_flags(str(message)) + "\n")


def _as_flags(message: str) -> str:
    """Spell the options in a message as they are typed here.

    >>> _as_flags("pass date_format='%d/%m', or lower max_lag")
    "pass --date-format '%d/%m', or lower --max-lag"
    """

    def flag(match: re.Match) -> str:
        name, equals, valued = match.groups()
        if name not in _OPTION_NAMES or not (equals or "_" in name):
            return match[0]
        return f"--{name.replace('_', '-')}{' ' * (valued is not None)}"

    def repeated(match: re.Match) -> str:
        return " ".join(f"{match[1]}={item}" for item in match[2].split(", "))

    message = re.sub(r"\b(missing|time)=\[('.*?')\]", repeated, message)
    return re.sub(r"(?<![\w'/.-])([a-z_]+)(?:(=)((?=['\w]))?|(?![\w'/.]))", flag, message)
