"""Files as a `TimeSeries`."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from tegraph.errors import InputError, check_choice, check_whole
from tegraph.reading.joining import join
from tegraph.reading.numpy_files import spike_sorter_files
from tegraph.reading.sheet import BOTH_AXES, Options, Sheet
from tegraph.reading.tidying import tidy_sheet
from tegraph.series import names
from tegraph.series.table import Table
from tegraph.series.timeline import REPEAT_RULES
from tegraph.series.timeseries import TimeSeries

_AXES = {"rows": 0, "columns": 1, "0": 0, "1": 1, "2": 2, "both": BOTH_AXES}


def read(
    path: str | PathLike | Sequence[str | PathLike],
    *,
    time: Any = None,
    trial: Any = None,
    columns: Sequence[Hashable] = (),
    drop: Sequence[Hashable] = (),
    groups: Mapping[Hashable, Any] | str | None = None,
    missing: Sequence[str | float] | str | float | None = None,
    repeats: str = "auto",
    names_from: Hashable | None = None,
    metadata: str | PathLike | None = None,
    time_axis: int | str | None = None,
    trial_axis: int | None = None,
    sheet: str | int | None = None,
    variable: str | Sequence[str] = (),
    bin_width: float | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
) -> TimeSeries:
    """Read a text table, a workbook, a recording, or a Parquet, NumPy or MATLAB file.

    Most files need no option. One that could be read in two ways is refused, with the option that
    settles it. The result's ``notes`` say what was inferred and what was left out.

    Parameters
    ----------
    path : path or list of paths
        The extension gives the format. Several files are joined on their times.
    time : name, list of names or False, optional
        The column of times, or its parts, such as ``["Date", "Time"]``. By default it is
        recognised by its name or its dates. ``False`` takes the rows as consecutive steps.
    trial : name, list of names or False, optional
        The columns that say which trial or subject a row belongs to. By default they are
        recognised by name. ``"file"`` makes a trial of each of several files.
    columns, drop : list of names
        The only columns to keep, or those to leave out. A ``*`` stands for any text. A column
        named in full in `columns` is kept even if it looks like an ID.
    groups : dict or str, optional
        Variables of several columns, such as ``{"V1": "v1_*", "gaze": ["x", "y"]}``, or the name
        of an array in the file with a label for each column.
    missing : list, optional
        Further marks for a missing value. ``"none"`` says that a number such as -999 was measured.
    repeats : {"auto", "mean", "first"}
        As for `TimeSeries`.
    names_from : name, optional
        The column that names each row's variable or each spike's unit, or the array that names
        the columns.
    metadata : path, optional
        A table with a row for each sample, which gives its time and trial.
    time_axis, trial_axis : int, optional
        The axes of time and of trials, from 0. For a table, ``"rows"`` or ``"columns"`` will do,
        and ``"both"`` is one series with a row for each year.
    sheet : str or int, optional
        A workbook's sheet, by name or by its place from 1.
    variable : str or list of str
        The array, or the vectors, to take from a NumPy or MATLAB file.
    bin_width : float, optional
        Take the file as spike times, and count them in bins this wide.
    header : int, optional
        The line that holds the names, counting from 1, or 0 for none.
    separator, decimal, date_format : str, optional
        For a file that does not make them clear, such as ``";"``, ``","`` and ``"%d/%m/%Y"``.
    encoding : str
        The file's text encoding.
    """
    paths = [_as_path(item) for item in (path if isinstance(path, list | tuple) else [path])]
    if not paths:
        raise InputError("there is no file to read; name at least one")
    check_choice("repeats", repeats, REPEAT_RULES)
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    as_trials = len(paths) > 1 and names.as_list(trial) == ["file"]
    options = Options(
        time=_role(time),
        trial=None if as_trials else _role(trial),
        columns=names.as_list(columns),
        drop=names.as_list(drop),
        groups=groups,
        missing=None if missing is None else [str(mark) for mark in names.as_list(missing)],
        repeats=repeats,
        names_from=names_from,
        metadata=None if metadata is None else _as_path(metadata),
        time_axis=_axis("time_axis", time_axis),
        trial_axis=_axis("trial_axis", trial_axis),
        sheet=sheet,
        variable=names.as_list(variable),
        bin_width=bin_width,
        header=None if header is None else check_whole("header", header, 0),
        separator=_separator(separator),
        decimal=decimal,
        date_format=date_format,
        encoding=encoding,
        keyed=metadata is not None,
    )
    paths = spike_sorter_files(paths)
    sheets = [_tidied(path, options, one_of_several=len(paths) > 1) for path in paths]
    if wanted := [*options.columns, *options.drop]:
        known = dict.fromkeys(name for part in sheets for name in (*part.frame, *part.removed))
        for name in names.parted(known, wanted):
            names.required(known, name)
    whole = sheets[0] if len(sheets) == 1 else join(paths, sheets, options, as_trials=as_trials)
    if whole.frame.columns.empty:
        raise InputError(f"no column of measurements is left. {' '.join(whole.notes)}".strip())
    labels, trials = _groups(whole, groups), whole.trial_codes()
    table = Table(whole.frame, trials, labels, whole.times, whole.notes, oriented=True)
    table.subject = whole.subject_codes()
    return TimeSeries(table, repeats=repeats)


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | PathLike):
        raise InputError(
            f"a file is named by a path, not by a {type(path).__name__}; for data in memory, use "
            "tegraph.TimeSeries"
        )
    return Path(path).expanduser()


def _role(given: Any) -> list | None:
    listed = None if given is None else names.as_list(given)
    return [] if given is False or listed == ["none"] else listed


def _axis(option: str, axis: int | str | None) -> int | None:
    if axis is not None:
        check_choice(option, str(axis), _AXES)
    return _AXES.get(str(axis))


def _separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    separator = str(separator).replace(r"\t", "\t")
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise InputError(f"separator must be one character, such as ';', not {separator!r}")
    return separator


def _tidied(path: Path, options: Options, *, one_of_several: bool) -> Sheet:
    try:
        return tidy_sheet(path, options)
    except (pd.errors.OutOfBoundsDatetime, pd.errors.OutOfBoundsTimedelta, OverflowError):
        raise InputError(f"{path} has a time far beyond the calendar; correct it") from None
    except InputError as error:
        if one_of_several and str(path) not in str(error):
            raise InputError(f"in {path}, {error}") from None
        raise


def _groups(sheet: Sheet, groups: Any) -> list[Hashable] | None:
    if groups is None:
        return None
    if isinstance(groups, Mapping):
        return names.group_labels(sheet.frame.columns, groups)
    if not sheet.groups:
        raise InputError(
            "groups must be a dict from each variable's name to its columns (on the command line, "
            "'gaze=x,y'), or name an array of labels in a NumPy or MATLAB file"
        )
    return [sheet.groups.get(name, name) for name in sheet.frame]
