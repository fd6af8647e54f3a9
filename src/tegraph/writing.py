"""Writing results so that names stay text, and no file is left half written."""

import json
import math
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from tegraph.errors import InputError

# A spreadsheet that expects another separator starts a cell after any of these, quoted or not.
_FORMULA_STARTS = re.compile(
    r"""^(?=[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[\s"\0]*[-=+@\uff0d\uff1d\uff0b\uff20])"""
)
_WRITABLE = 0o222


def check_destination(path: str | PathLike) -> Path:
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist; create it first")
    if not os.access(path.resolve().parent, os.W_OK):
        raise InputError(f"the folder {path.parent} cannot be written to; choose another")
    # The superuser may write to anything, but the owner's wish still shows in the mode.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & _WRITABLE):
        raise InputError(f"{path} is read-only; make it writable, or choose another name")
    return path.resolve()


@contextmanager
def replacing(path: str | PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    real = check_destination(path)
    draft = real.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if real.exists() and not real.is_file():  # a pipe or a device, which has to stay
            with real.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
        draft.replace(real)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def flat_lags(table: pd.DataFrame) -> pd.DataFrame:
    """Lags as text. Spaces part them, since "1,2" is a number to many spreadsheets."""
    if "lags" not in table or not all(isinstance(lags, tuple) for lags in table["lags"]):
        return table
    return table.assign(lags=[" ".join(map(str, lags)) for lags in table["lags"]])


def write_csv(table: pd.DataFrame, path: str | PathLike, *, index: bool) -> None:
    table = flat_lags(table)
    for axis, labels in enumerate(table.axes):
        names = [_inert(label) for label in labels]
        inert = pd.Index(names, object, name=_inert(labels.name), tupleize_cols=False)
        table = table.set_axis(inert, axis=axis)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [_inert(cell) for cell in table.iloc[:, place]]
            table.isetitem(place, pd.Series(cells, table.index, dtype=object))
    with replacing(path) as file:
        file.write(
            table.to_csv(index=index, lineterminator="\r\n").encode(errors="backslashreplace")
        )


def write_json(content: Any, path: str | PathLike) -> None:
    with replacing(path) as file:
        file.write(json.dumps(for_json(content), indent=1, allow_nan=False).encode() + b"\n")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    return _FORMULA_STARTS.sub("'", str(cell)) if isinstance(cell, str | tuple) else cell


def for_json(content: Any) -> Any:
    """JSON has no NaN, infinity or dates: they become null and text."""
    if isinstance(content, dict):
        return {str(key): for_json(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [for_json(value) for value in content]
    if isinstance(content, np.generic):
        return for_json(content.item())
    if isinstance(content, float) and not math.isfinite(content):
        return None if math.isnan(content) else str(content)
    if content is None or isinstance(content, str | int | float):
        return content
    return content.isoformat() if isinstance(content, date) else str(content)
