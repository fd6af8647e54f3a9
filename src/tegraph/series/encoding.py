"""A table's cells as numbers: numbers as they are, labels as codes, NaN where missing."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from tegraph.errors import InputError
from tegraph.series.symbols import as_symbols

#: Up to this many columns are handled one by one, which saves joining them into one array.
FEW_COLUMNS = 16

_ALWAYS_ENOUGH_LABELS = 20


def encode(frame: pd.DataFrame) -> tuple[np.ndarray, dict[int, pd.Index]]:
    """Return the values (row, column), as int8 if all fit, and the labels behind any codes."""
    labels: dict[int, pd.Index] = {}
    if all(dtype.kind in "biuf" for dtype in frame.dtypes.tolist()):
        if frame.shape[1] <= FEW_COLUMNS:
            blocks = [numbers_of(column)[None] for _, column in frame.items()]
        else:
            blocks = [numbers_of(frame).T]
        if (symbols := as_symbols(blocks)) is not None:
            return symbols.T, labels
        whole = blocks[0].T if len(blocks) == 1 else numbers_of(frame)
        values = np.array(whole, dtype=float, order="C")
    else:
        values = np.empty(frame.shape)
        plain = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
        values[:, plain] = numbers_of(frame.loc[:, plain])
        for index in np.flatnonzero(~plain).tolist():
            column = frame.iloc[:, index]
            values[:, index], found = _encode_column(column.name, column)
            if found is not None:
                labels[index] = found
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"{frame.columns.tolist()[index]!r} is infinite in row {row} (counting from 0); "
            "replace the value, or mark it as missing"
        )
    return values, labels


def numbers_of(frame: pd.DataFrame | pd.Series) -> np.ndarray:
    """A numeric frame as an array, with NaN where missing, and with no copy if none is needed."""
    dtypes = {frame.dtype} if isinstance(frame, pd.Series) else set(frame.dtypes)
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan)
    return frame.to_numpy(dtype=None if len(dtypes) == 1 else float)


def has_too_many_labels(n_labels: int, n_cells: int) -> bool:
    return n_labels > max(_ALWAYS_ENOUGH_LABELS, n_cells / 2)


def _encode_column(name: Hashable, column: pd.Series) -> tuple[np.ndarray, pd.Index | None]:
    if column.dtype.kind == "c":
        raise InputError(f"{name!r} is complex; split it into real and imaginary columns")
    if column.dtype.kind in "Mm":
        raise InputError(f"{name!r} holds times or durations; convert it to numbers, or drop it")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _as_codes(column)

    numbers = pd.to_numeric(column, errors="coerce")
    text = (numbers.isna() & column.notna()).to_numpy()
    if not text.any():
        return numbers.to_numpy(dtype=float, na_value=np.nan), None
    if numbers.notna().any():
        row = int(text.argmax())
        raise InputError(
            f"{name!r} holds numbers, but also {column.iloc[row]!r} in row {row} (counting "
            "from 0); correct it or mark it as missing, or make the column categorical"
        )
    if has_too_many_labels(column.nunique(), text.sum()):
        raise InputError(
            f"{name!r} has different text in most rows, such as {column[text].iloc[0]!r}; "
            f"drop the column, or pass time={name!r} if it holds times"
        )
    return _as_codes(column)


def _as_codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, labels = pd.factorize(column, sort=True)
    return np.where(codes < 0, np.nan, codes), pd.Index(labels)


def of_kind(frame: pd.DataFrame, kinds: str) -> list:
    """The columns with one of NumPy's dtype `kinds`, found without touching their cells."""
    wanted = [dtype.kind in kinds for dtype in frame.dtypes.tolist()]
    return frame.columns[wanted].tolist() if any(wanted) else []
