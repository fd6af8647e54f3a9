"""A table's cells as floats: numbers as they are, labels as codes, NaN where missing."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from tegraph.errors import InputError

_ALWAYS_ENOUGH_LABELS = 20


def encode(frame: pd.DataFrame) -> tuple[np.ndarray, dict[int, pd.Index]]:
    """Return the values, and the labels behind each column of codes."""
    labels: dict[int, pd.Index] = {}
    if all(dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        values = np.array(frame.to_numpy(dtype=float, na_value=np.nan), order="C")
    else:
        values = np.empty(frame.shape)
        for index, (name, column) in enumerate(frame.items()):
            values[:, index], found = _encode_column(name, column)
            if found is not None:
                labels[index] = found
    if np.isinf(values).any():
        row, index = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"{frame.columns.tolist()[index]!r} is infinite in row {row} (counting from 0); "
            "replace the value, or mark it as missing"
        )
    return values, labels


def _encode_column(name: Hashable, column: pd.Series) -> tuple[np.ndarray, pd.Index | None]:
    if column.dtype.kind == "c":
        raise InputError(f"{name!r} is complex; split it into real and imaginary columns")
    if column.dtype.kind in "Mm":
        raise InputError(f"{name!r} holds times; pass time={name!r}, or drop the column")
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
    if column.nunique() > max(_ALWAYS_ENOUGH_LABELS, text.sum() / 2):
        raise InputError(
            f"{name!r} has different text in most rows, such as {column[text].iloc[0]!r}; "
            f"drop the column, or pass time={name!r} if it holds times"
        )
    return _as_codes(column)


def _as_codes(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, labels = pd.factorize(column, sort=True)
    return np.where(codes < 0, np.nan, codes), pd.Index(labels)
