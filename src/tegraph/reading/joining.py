"""Several files as one sheet: side by side on their times, or one after another."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from tegraph.errors import InputError, listing
from tegraph.limits import check_size
from tegraph.reading.long_tables import row_keys, take_keys
from tegraph.reading.sheet import Options, Sheet, numbered_rows
from tegraph.series.tables import plain_names

_KINDS_OF_TIME = {"M": "dates", "m": "times of day"}


def join(paths: list[Path], sheets: list[Sheet], options: Options, *, as_trials: bool) -> Sheet:
    labels = _labels(paths)
    notes: dict[str, list[str]] = {}
    for path, sheet in zip(paths, sheets, strict=True):
        for note in sheet.notes:
            notes.setdefault(note, []).append(path.name)
    first, timed = sheets[0], sheets[0].times is not None
    joined = Sheet(first.frame, times=first.times, trials=first.trials, groups=first.groups)
    joined.notes = [
        note if len(files) == len(paths) else f"{', '.join(files)}: {note}"
        for note, files in notes.items()
    ]
    _check_alike(paths, sheets)
    keys = [row_keys(sheet) for sheet in sheets]
    same_columns = all(set(sheet.frame) == set(first.frame) for sheet in sheets)
    joined.subject_of = first.subject_of if all(s.subject_of for s in sheets) else None
    if as_trials:
        if not same_columns:
            raise InputError("files that are trials need the same columns; pick them with columns=")
        _stack(joined, sheets, keys)
        own = [sheet.trial_codes() * len(sheets) + at for at, sheet in enumerate(sheets)]
        joined.trials = np.concatenate(own)
        joined.subject_of = None if first.trials is None else lambda code: code % len(sheets)
    elif not timed and (options.time != [] or len({len(s.frame) for s in sheets}) > 1):
        raise InputError(
            "the files have no times to join them on; name the column with time=, pass "
            "trial='file' if each is a trial, or time='none' if their rows match one to one"
        )
    elif same_columns and timed and _follow_one_another(keys, first.trials is not None):
        _stack(joined, sheets, keys)
        joined.notes.append("The files cover different times, and were put one after another.")
    else:
        _align(joined, sheets, keys, labels)
    return joined


def _labels(paths: list[Path]) -> list[str]:
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    for labels in (stems, [path.name for path in paths], [str(path) for path in paths]):
        if len(set(labels)) == len(labels):
            return labels
    raise InputError("a file is named twice; name each once")


def _check_alike(paths: list[Path], sheets: list[Sheet]) -> None:
    def described(sheet: Sheet) -> str:
        kind = "no times"
        if sheet.times is not None:
            kind = _KINDS_OF_TIME.get(sheet.times.dtype.kind, "numbered times")
        return kind + " in trials" * (sheet.trials is not None)

    for path, sheet in zip(paths, sheets, strict=True):
        if described(sheet) != described(sheets[0]):
            raise InputError(
                f"{paths[0]} has {described(sheets[0])} and {path} has {described(sheet)}, so "
                "they cannot be joined; give both the same kind"
            )


def _follow_one_another(keys: list[pd.MultiIndex], in_trials: bool) -> bool:
    if in_trials:
        return keys[0].append(keys[1:]).is_unique
    spans = sorted((key.levels[1].min(), key.levels[1].max()) for key in keys)
    return all(before[1] < after[0] for before, after in pairwise(spans))


def _stack(joined: Sheet, sheets: list[Sheet], keys: list[pd.MultiIndex]) -> None:
    check_size(sum(len(sheet.frame) for sheet in sheets), joined.frame.shape[1])
    joined.frame = numbered_rows(pd.concat([sheet.frame for sheet in sheets]))
    take_keys(joined, keys[0].append(keys[1:]))


def _align(joined: Sheet, sheets: list[Sheet], keys: list, labels: list[str]) -> None:
    rows, union = keys[0].append(keys[1:]).factorize()
    shared = np.count_nonzero(np.bincount(rows) == len(sheets))
    if not shared:
        raise InputError(
            f"{listing(labels)} have no time in common; check their dates and time zones"
        )
    check_size(len(union), sum(sheet.frame.shape[1] for sheet in sheets))

    counts = Counter(name for sheet in sheets for name in sheet.frame)
    frames, joined.groups = [], {}
    places = np.split(rows, np.cumsum([len(key) for key in keys])[:-1])
    for sheet, label, own in zip(sheets, labels, places, strict=True):
        old = sheet.frame.columns.tolist()
        new = [n if counts[n] == 1 else label if len(old) == 1 else f"{label}.{n}" for n in old]
        renamed = dict(zip(old, new, strict=True))
        joined.groups |= {renamed[n]: group for n, group in sheet.groups.items() if n in renamed}
        frames.append(sheet.frame.set_axis(new, axis=1).set_axis(own).reindex(range(len(union))))
    plain_names([name for frame in frames for name in frame])
    joined.frame = numbered_rows(pd.concat(frames, axis=1))
    take_keys(joined, union)
    if shared < len(union):
        joined.notes.append(
            f"{shared:,} of the {len(union):,} times are in every file; at the others, the "
            "variables of a file that lacks them are missing."
        )
