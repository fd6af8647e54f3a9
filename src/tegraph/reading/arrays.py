"""Named arrays as a sheet: which one is the data, and which of its axes is time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.limits import check_size
from tegraph.reading.columnar import typed_sheet
from tegraph.reading.orientation import check_not_wide
from tegraph.reading.sheet import Options, Sheet, numbered_rows, recording_sheet
from tegraph.series import names
from tegraph.series.table import Table
from tegraph.series.tables import plain_names

Vectors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Recording:
    """A matrix for each trial. With `labels`, each is known to be (time, column).

    `starts` are the trials' first steps in the recording, and `auxiliary` channels such as EOG.
    """

    trials: list[np.ndarray]
    labels: list | None = None
    times: np.ndarray | None = None
    starts: np.ndarray | None = None
    auxiliary: Sequence[str] = ()


def check_shape(shape: tuple[int, ...]) -> None:
    """Any axis may be time, so only the number of values can be judged yet."""
    check_size(longest := max(shape, default=1), 1)
    check_size(math.prod(shape) // (width := max(1, min(4, longest))), width)


def arrays_sheet(arrays: Mapping[str, np.ndarray | Recording], options: Options) -> Sheet:
    vectors = {
        name: array.astype(str) if array.dtype.kind == "S" else array
        for name, array in arrays.items()
        if isinstance(array, np.ndarray) and array.ndim == 1 and not array.dtype.names
    }
    chosen = _choose(arrays, vectors, options)
    unused = {name: vector for name, vector in vectors.items() if name not in chosen}
    if chosen[0] in vectors:
        sheet = _from_vectors({name: vectors[name] for name in chosen}, options)
    elif isinstance(data := arrays[chosen[0]], Recording):
        sheet = _from_recording(data, unused, options)
    elif data.dtype.names:
        sheet = _from_vectors({field: data[field] for field in data.dtype.names}, options)
    else:
        sheet = _from_matrix(data, unused, options)
    if others := [n for n in arrays if n not in chosen and (n in unused or n not in vectors)]:
        sheet.notes.insert(0, f"Read {listing(chosen)}, and not {listing(others)}.")
    sheet.oriented = True
    return sheet


def _choose(arrays: Mapping[str, Any], vectors: Vectors, options: Options) -> list[str]:
    """One matrix, or any number of vectors."""
    if options.variable:
        chosen = [n for wanted in options.variable for n in names.required(arrays, wanted, "array")]
        if len(chosen) > 1 and not vectors.keys() >= set(chosen):
            raise InputError(f"{listing(chosen)} are not all vectors; name only one in variable=")
        return chosen
    recordings = [name for name, array in arrays.items() if isinstance(array, Recording)]
    matrices = [
        name
        for name, array in arrays.items()
        if name not in (*vectors, *recordings) and array.ndim and array.dtype.kind not in "US"
    ]
    labelled = [name for name in recordings if arrays[name].labels is not None]
    if len(tables := labelled or recordings + matrices) > 1:
        raise InputError(
            f"the arrays {listing(tables)} could each be the data; name one, as in "
            f"variable={tables[0]!r}"
        )
    lengths = {name: len(v) for name, v in vectors.items() if v.dtype.kind != "U" or len(v) > 1}
    longest, ragged = max(lengths.values(), default=0), options.bin_width is not None
    chosen = tables or [name for name, length in lengths.items() if ragged or length == longest]
    if not chosen:
        raise InputError(
            "the file holds no plain array of numbers; save a matrix or some vectors in it, or a "
            "table as CSV (in MATLAB, with writetable)"
        )
    return chosen


def _from_vectors(vectors: Vectors, options: Options) -> Sheet:
    if options.bin_width is None and len({len(vector) for vector in vectors.values()}) > 1:
        raise InputError(f"{listing(vectors)} differ in length; name others in variable=")
    check_size(max(map(len, vectors.values())), len(vectors))
    frame = pd.DataFrame({name: pd.Series(_native(vector)) for name, vector in vectors.items()})
    return typed_sheet(numbered_rows(frame), [], options.decimal, options)


def _native(array: np.ndarray) -> np.ndarray:
    kind = array.dtype.kind
    return array.astype(str if kind == "S" else array.dtype.newbyteorder("="), copy=False)


def _from_matrix(array: np.ndarray, vectors: Vectors, options: Options) -> Sheet:
    if array.ndim not in (2, 3):
        raise InputError(f"an array shaped {array.shape} is no table; save one of 2 or 3 axes")
    order = _axes(array.shape, vectors, options)
    array = array.transpose(order)
    lengths = [array.shape[1]] * len(array) if array.ndim == 3 else None
    n_rows, n_columns = math.prod(array.shape[:-1]), array.shape[-1]
    check_size(n_rows, n_columns)
    sheet = _labelled(array.reshape(n_rows, n_columns), lengths, vectors, options)
    if options.time_axis is None and order != sorted(order):
        sheet.notes.append(f"Time is taken to run along axis {order[-2]}, counting from 0.")
    return sheet


def _from_recording(recording: Recording, vectors: Vectors, options: Options) -> Sheet:
    trials = recording.trials
    if recording.labels is None:
        # Only time can differ in length from trial to trial.
        ragged = [len({trial.shape[axis] for trial in trials}) > 1 for axis in (0, 1)]
        if ragged[1] if any(ragged) else _axes(trials[0].shape, vectors, options)[0]:
            trials = [trial.T for trial in trials]
    if len({trial.shape[1:] for trial in trials}) != 1:
        raise InputError("the trials differ in their columns; give every trial the same ones")
    lengths = [len(trial) for trial in trials]
    check_size(sum(lengths), trials[0].shape[1])
    if recording.labels is None:
        return _labelled(np.concatenate(trials), lengths, vectors, options)
    frame = pd.DataFrame(_native(np.concatenate(trials)), columns=plain_names(recording.labels))
    table = Table(frame, np.repeat(np.arange(len(trials)), lengths), starts=recording.starts)
    if recording.times is not None:
        table.time = pd.Series(recording.times, frame.index).pipe(pd.Index, name="time")
    sheet = recording_sheet(table)
    sheet.auxiliary, sheet.names_given = list(recording.auxiliary), True
    return sheet


def _axes(shape: tuple[int, ...], vectors: Vectors, options: Options) -> list[int]:
    """The axes of (trial,) time and column. Vectors of times or labels show them by length."""
    free = list(range(len(shape)))

    def take(option: str, axis: int | None) -> int | None:
        if axis is not None and axis not in free:
            raise InputError(f"{option}={axis} does not fit the shape {shape}; choose from {free}")
        return None if axis is None else free.pop(free.index(axis))

    def shown_by(candidates: list[str]) -> int | None:
        lengths = {len(vectors[name]) for name in candidates}
        fitting = [axis for axis in free if shape[axis] in lengths]
        return free.pop(free.index(fitting[0])) if len(fitting) == 1 else None

    time = take("time_axis", options.time_axis)
    trial = take("trial_axis", options.trial_axis if len(shape) == 3 else None)
    if time is None:
        time = shown_by(_time_vectors(vectors, options))
    labels = [name for name in (options.names_from, options.groups) if isinstance(name, str)]
    given = names.matching_any(vectors, labels)
    column = shown_by(given or names.called(names.COLUMN_LABELS, vectors))
    if column is None and time is None and len(free) > 1:
        check_not_wide(shape, free[-2], free[-1])
    column = free.pop() if column is None else column
    if time is None:
        # MATLAB's habit is (channel, time, trial), so time is in the middle either way.
        time = free.pop(free.index(1) if 1 in free else -1)
    return [*(free if trial is None else [trial]), time, column]


def _time_vectors(vectors: Vectors, options: Options) -> list[str]:
    if options.time is not None:
        return names.matching_any(vectors, options.time)
    named = [n for n in vectors if names.SPIKE_TIME.fullmatch(n.rpartition(".")[2])]
    return named or names.called(names.TIME, vectors)


def _labelled(
    values: np.ndarray, lengths: list[int] | None, vectors: Vectors, options: Options
) -> Sheet:
    """Rows of all trials, with what the file's vectors say of them. Those used leave `vectors`."""
    frame = numbered_rows(pd.DataFrame(_native(values), copy=False))
    fitting = [name for name, vector in vectors.items() if len(vector) == values.shape[1]]
    texts = [name for name in fitting if vectors[name].dtype.kind == "U"]
    grouping = names.matching_any(texts, [options.groups] * isinstance(options.groups, str))
    distinct = [n for n in texts if n not in grouping and len(set(vectors[n])) == values.shape[1]]
    source = next(iter(names.called(names.COLUMN_LABELS, distinct)), None)
    if options.names_from is not None:
        source = _vector(fitting, options.names_from)
    if source is not None:
        frame.columns = plain_names(vectors.pop(source).tolist())
    sheet = typed_sheet(frame, [], options.decimal, options)
    sheet.names_given = True

    if isinstance(options.groups, str):
        labels = vectors.pop(_vector([n for n in fitting if n in vectors], options.groups))
        sheet.groups = dict(zip(frame.columns.tolist(), labels.tolist(), strict=True))
    elif spare := [name for name in texts if name != source]:
        option = "names_from" if spare[0] in distinct else "groups"
        sheet.notes += [f"{spare[0]!r} labels the columns; pass {option}={spare[0]!r} to use it."]
    if lengths is not None:
        sheet.trials = np.repeat(np.arange(len(lengths)), lengths)

    by_row = names.called(names.TRIAL, vectors) if options.trial is None else options.trial
    for name in [*_time_vectors(vectors, options), *names.matching_any(vectors, by_row)]:
        vector = _native(vectors[name])
        if lengths and set(lengths) == {len(vector)}:
            vector = np.tile(vector, len(lengths))
        if len(vector) == len(frame):
            sheet.frame[name] = vector
            del vectors[name]
    return sheet


def _vector(fitting: list[str], wanted: Any) -> str:
    if not fitting:
        raise InputError(f"the file has no array {wanted!r} with a label for each column")
    return names.one(fitting, wanted, "array of labels")
