"""The data that every analysis takes."""

import copy
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from tegraph.errors import InputError, check_choice, listing, suggestion, warn
from tegraph.limits import check_size
from tegraph.numerics.kinds import Kind, column_kinds, holds_counts, symbol_kinds
from tegraph.series import timeline
from tegraph.series.encoding import encode
from tegraph.series.frame_times import take_subjects, take_time
from tegraph.series.names import are_taxa, as_list
from tegraph.series.overlaps import count_once
from tegraph.series.spikes import spike_table
from tegraph.series.symbols import as_symbols
from tegraph.series.table import Table
from tegraph.series.tables import as_table, plain_names

_TOO_SHORT_TO_BE_WIDE = 16
_OWN_OPTIONS = re.compile(r"\b(time|repeats|date_format)=")


class TimeSeries:
    """Variables observed together over time, in one trial or several.

    Parameters
    ----------
    values
        An array ``(time, column)`` or ``(trial, time, column)``, a DataFrame, a dict of name to
        array (a 2-D entry is one vector-valued variable), an xarray DataArray or Dataset, MNE's Raw
        or Epochs, or a list of these, one for each trial. NaN marks a missing value.
    names : sequence, optional
        A name for each column. Unnamed columns are called ``0, 1, ...``.
    time : name or array, optional
        The column that holds the times, a list of its parts, or the times themselves. By default,
        a DataFrame's index, or a column that is recognised by its dates or its name. ``False``
        takes the rows as consecutive steps.
    groups : sequence, optional
        A label for each column. Columns that share a label form one variable.
    subjects : sequence, optional
        A label for each trial. Each subject may have a response of its own. By default, from a
        column or index level such as ``subject``, or each item of a list whose items have trials.
    repeats : {"auto", "mean", "first"}
        How rows with the same time merge. ``"auto"`` is ``"mean"``, but refuses a table in
        which most times repeat, since that is usually several subjects.
    keep : list of names
        Variables to keep that would be left out: a recording's EOG or bad channels, or a column
        of numbers that is also the time. An analysis keeps any that its options name.
    date_format : str, optional
        For dates in text that do not make it clear, such as ``"%d/%m/%Y"``.

    Attributes
    ----------
    names : list
        The variables.
    columns : list of ndarray
        For each variable, its columns of `values`.
    time : Index
        Each row's time. The trials lie one after another.
    trial, subject : ndarray
        Each row's, from 0.
    unbroken : bool
        Whether the rows are one trial with no gap.
    notes : tuple of str
        What was inferred, left out, or done to the rows.
    moved : bool
        Whether they were sorted or merged.

    Examples
    --------
    >>> TimeSeries({"pupil": [0.1, 0.4, 0.2], "gaze": [[1, 2], [3, 4], [5, 6]]})
    <TimeSeries: 2 variables ('pupil', 'gaze'), 3 rows, 1 trial>
    """

    def __init__(
        self,
        values: Any,
        *,
        names: Sequence[Hashable] | None = None,
        time: Any = None,
        groups: Sequence[Hashable] | None = None,
        subjects: Sequence[Hashable] | None = None,
        repeats: str = "auto",
        keep: Any = (),
        date_format: str | None = None,
    ) -> None:
        check_choice("repeats", repeats, timeline.REPEAT_RULES)
        keep = as_list(keep)
        if isinstance(values, TimeSeries):
            table = as_table(values.to_frame())
            table.groups, table.oriented, table.subject = values._groups, True, values.subject
        else:
            table = as_table(values, keep)
        if names is not None:
            table.frame = table.frame.set_axis(_per_column("names", names, table), axis=1)
        plain_names(table.frame.columns.tolist())
        if groups is not None and len(groups) == table.frame.shape[1]:  # also for the time
            table.groups, groups = _per_column("groups", groups, table), None
        if subjects is not None and table.trial.any():
            table.subject, subjects = _by_trial(subjects, table), None  # before any is dropped
        take_time(table, time, date_format, keep)
        count_once(table)
        if groups is not None:
            table.groups = _per_column("groups", groups, table)
        if repeats == "auto":
            take_subjects(table, keep)
        if subjects is not None:
            table.subject = _by_trial(subjects, table)
        _check_shape(table, named=names is not None)

        cells, self.labels = encode(table.frame)
        if table.time is None:
            rows = timeline.untimed(cells, table.trial)
        else:
            rows = timeline.timed(cells, table.trial, table.time, repeats, self.labels)
        self.time, self.unbroken = rows.time, True
        if rows.places is not None:
            self.trial, self.step, self.age = rows.places
            self.unbroken = bool(self.age[-1] == len(self) - 1)
        if table.subject is not None and table.subject.any():
            of_trial = np.zeros(table.trial.max() + 1, dtype=int)
            of_trial[table.trial] = table.subject
            self.subject = pd.factorize(of_trial[self.trial])[0]
        self._set_columns(rows.values, plain_names(table.frame.columns.tolist()), table.groups)
        self.notes, self.moved = (*table.notes, *rows.notes), rows.moved
        if self.notes:
            warn(" ".join(self.notes))

    @classmethod
    def from_spikes(
        cls,
        spikes: Any,
        bin_width: float,
        *,
        start: float | None = None,
        stop: float | None = None,
        groups: Sequence[Hashable] | None = None,
    ) -> "TimeSeries":
        """Count spikes in bins.

        Parameters
        ----------
        spikes
            A dict or a list of each unit's spike times, or a list of dicts, one for each trial.
        bin_width : float
            In the unit of the times. A bin includes its start, which is its time.
        start, stop : float, optional
            The span to count. By default, that of the spikes.
        groups : sequence, optional
            A label for each unit, such as its brain region.

        Examples
        --------
        >>> TimeSeries.from_spikes({"a": [0.01, 0.02, 0.25], "b": [0.1]}, 0.1).values.tolist()
        [[2.0, 0.0], [0.0, 1.0], [1.0, 0.0]]
        """
        return cls(spike_table(spikes, bin_width, start, stop), groups=groups)

    def _set_columns(
        self, values: np.ndarray, column_names: list[Hashable], groups: list[Hashable] | None
    ) -> "TimeSeries":
        """Hold `values` (row, column) as floats or as symbols. The other is made on demand."""
        for cached in ("values", "symbols", "largest", "kinds", "counted", "complete", "missing"):
            self.__dict__.pop(cached, None)
        if values.dtype == np.int8:
            self.symbols = _read_only(np.ascontiguousarray(values.T))
        else:
            self.values = _read_only(values)
        self.column_names, self._groups = column_names, groups
        members: dict[Hashable, list[int]] = {}
        for column, name in enumerate(plain_names(groups or column_names, distinct=False)):
            members.setdefault(name, []).append(column)
        self.names = list(members)
        self.columns = [np.array(columns) for columns in members.values()]
        self._positions = {name: position for position, name in enumerate(members)}
        return self

    @cached_property
    def values(self) -> np.ndarray:
        """Read-only floats, shape (n_rows, n_columns). Labels are coded as in `labels`."""
        return _read_only(cast(np.ndarray, self.symbols).T.astype(float, order="C"))

    @cached_property
    def symbols(self) -> np.ndarray | None:
        """`values` as read-only int8, shape (n_columns, n_rows), if all are whole and 0 to 127."""
        return as_symbols([self.values.T])

    @cached_property
    def largest(self) -> np.ndarray | None:
        """Each column's maximum, where there are `symbols`."""
        return None if self.symbols is None else self.symbols.max(axis=1).astype(np.intp)

    @cached_property
    def trial(self) -> np.ndarray:
        """Each row's trial, from 0."""
        return np.zeros(len(self), dtype=int)

    @cached_property
    def subject(self) -> np.ndarray:
        """Each row's subject, from 0."""
        return np.broadcast_to(0, len(self))

    @cached_property
    def regular_gaps(self) -> np.ndarray:
        """Whether each row follows an absence that recurs, such as a night or a weekend."""
        return timeline.regular_gaps(self.time, self.trial, self.step)

    @cached_property
    def step(self) -> np.ndarray:
        """Each row's place in its trial."""
        return self.age

    @cached_property
    def age(self) -> np.ndarray:
        """How many rows precede each with no gap."""
        return np.arange(len(self))

    @cached_property
    def kinds(self) -> list[Kind]:
        """What each column holds: constant, category, symbol, sparse or real."""
        if self.symbols is None or self.largest is None:
            return column_kinds(self.values, self.labels)
        return symbol_kinds(self.symbols, self.largest, self.labels)

    @cached_property
    def counted(self) -> np.ndarray:
        """Whether each column holds counts of events."""
        columns = self.values.T if self.symbols is None else self.symbols
        return np.array([holds_counts(*pair) for pair in zip(columns, self.kinds, strict=True)])

    @cached_property
    def complete(self) -> bool:
        """Whether no value is missing."""
        return self.symbols is not None or not np.isnan(self.values).any()

    @cached_property
    def missing(self) -> np.ndarray:
        """Whether a variable lacks a value in a row, shape (n_variables, n_rows)."""
        missing = np.zeros((len(self.names), len(self)), dtype=bool)
        if not self.complete:
            absent = np.isnan(self.values)
            # A dead channel would otherwise empty the whole variable that it belongs to.
            dead = absent.all(axis=0)
            for variable, columns in enumerate(self.columns):
                live = columns[~dead[columns]]
                missing[variable] = absent[:, live].any(axis=1) if len(live) else True
        return missing

    def index(self, name: Hashable) -> int:
        """The position of a variable in `names`."""
        if name not in self:
            raise InputError(f"there is no variable {name!r}; {suggestion(name, self.names)}")
        return self._positions[name]

    def indices(self, names: Any) -> list[int]:
        """The positions of one name or of several, without repeats."""
        one = isinstance(names, str) or not isinstance(names, Iterable) or names in self
        return list(dict.fromkeys(self.index(name) for name in ([names] if one else names)))

    def select(self, names: Any) -> "TimeSeries":
        """The same rows, with only the variables named."""
        variables = self.indices(names)
        kept = np.concatenate([self.columns[variable] for variable in variables]).tolist()
        if variables == list(range(len(self.names))) and kept == sorted(kept):
            return copy.copy(self)
        part = copy.copy(self)._set_columns(
            self.values.take(kept, axis=1) if self.symbols is None else self.symbols[kept].T,
            [self.column_names[column] for column in kept],
            self._groups and [self._groups[column] for column in kept],
        )
        part.labels = {new: self.labels[old] for new, old in enumerate(kept) if old in self.labels}
        return part

    def with_values(self, values: np.ndarray, notes: Iterable[str] = ()) -> "TimeSeries":
        """The same rows and columns, with other `values`, and `notes` on how they were made."""
        changed = copy.copy(self)
        changed.notes = (*self.notes, *notes)
        return changed._set_columns(np.asarray(values, float), self.column_names, self._groups)

    def with_ages(self, age: np.ndarray, notes: Iterable[str] = ()) -> "TimeSeries":
        """The same rows in other runs, with `notes` on why."""
        changed = copy.copy(self)
        changed.step, changed.age, changed.notes = self.step, age, (*self.notes, *notes)
        changed.unbroken = bool(age[-1] == len(age) - 1)
        return changed

    def cut_at(self, rows: Any, notes: Iterable[str] = ()) -> "TimeSeries":
        """The same, with a gap before each of `rows`."""
        return self.with_ages(timeline.cut(self.age, np.asarray(rows)), notes)

    def with_added(self, added: Mapping[Hashable, np.ndarray]) -> "TimeSeries":
        """The same rows, with further variables after these, each of shape (n_rows, width)."""
        plain_names([*self.names, *added])
        columns, groups = list(self.column_names), list(self._groups or self.column_names)
        for name, part in added.items():
            width = part.shape[1]
            columns += [name] if width == 1 else [f"{name}[{at}]" for at in range(width)]
            groups += [name] * width
        values = np.hstack([self.values, *added.values()])
        return copy.copy(self)._set_columns(values, columns, None if groups == columns else groups)

    def row_index(self) -> pd.Index:
        """The rows' times, or their (trial, time) where there are several trials."""
        if self.unbroken or not self.trial.any():
            return self.time
        return pd.MultiIndex.from_arrays([self.trial, self.time], names=["trial", self.time.name])

    def to_frame(self) -> pd.DataFrame:
        """The series as a table, indexed by `row_index`."""
        frame = pd.DataFrame(self.values.copy(), self.row_index(), name_index(self.column_names))
        for column, labels in self.labels.items():
            codes = np.nan_to_num(self.values[:, column], nan=-1).astype(int)
            frame.isetitem(column, pd.Categorical.from_codes(codes, labels))
        return frame

    def __contains__(self, name: object) -> bool:
        return pd.api.types.is_hashable(name) and name in self._positions

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        n_trials = 1 if self.unbroken else len(np.unique(self.trial))
        return (
            f"<TimeSeries: {len(self.names)} variables ({listing(self.names, most=4)}), "
            f"{len(self)} rows, {n_trials} trial{'s' * (n_trials > 1)}>"
        )


def as_series(data: Any, *named: Any) -> TimeSeries:
    """`named` are options that name variables, each of which is then kept as one."""
    if isinstance(data, TimeSeries):
        return data
    try:
        return TimeSeries(data, keep=list(_mentioned(named)))
    except InputError as error:
        if not _OWN_OPTIONS.search(str(error)):
            raise
        raise InputError(
            f"{error}. Such options belong to tegraph.TimeSeries(data, ...), whose result every "
            "analysis takes"
        ) from None


def _mentioned(option: Any) -> Iterator[Hashable]:
    """The names in a name, a list, a dict by name, a table of links or a graph."""
    option = getattr(option, "nodes", option)
    if isinstance(option, pd.DataFrame):
        option = option.filter(["source", "target"]).to_numpy()
    if isinstance(option, Collection) and not isinstance(option, str) and np.iterable(option):
        for part in option:
            yield from _mentioned(part)
    elif option is not None:
        yield option


def name_index(names: Sequence[Hashable], label: str | None = None) -> pd.Index:
    """An index that keeps each name's type: pandas would make 1 and 2.5 both floats."""
    mixed = len({type(name) for name in names}) != 1
    return pd.Index(names, dtype=object if mixed else None, name=label, tupleize_cols=False)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _per_column(option: str, labels: Sequence[Hashable], table: Table) -> list[Hashable]:
    n_columns = table.frame.shape[1]
    if isinstance(labels, str) or len(labels) != n_columns:
        raise InputError(
            f"{option} needs a list with one entry for each of the {n_columns} columns; "
            "check it, and that time runs down the rows"
        )
    return list(labels)


def _by_trial(labels: Sequence[Hashable], table: Table) -> np.ndarray:
    n_trials = table.trial.max(initial=0) + 1
    if isinstance(labels, str) or len(labels) != n_trials:
        raise InputError(f"subjects needs a list with one label for each of the {n_trials} trials")
    return pd.factorize(pd.Series(list(labels)), use_na_sentinel=False)[0][table.trial]


def _check_shape(table: Table, *, named: bool) -> None:
    n_rows, n_columns = table.frame.shape
    if not n_rows or not n_columns:
        raise InputError(f"the data have {n_rows} rows and {n_columns} variables; both are needed")
    check_size(n_rows, n_columns)
    unlabelled = not (named or table.oriented) and table.time is None and table.groups is None
    wide = n_rows <= _TOO_SHORT_TO_BE_WIDE and n_columns >= 10 * n_rows
    if unlabelled and wide and not are_taxa(table.frame.columns):
        raise InputError(
            f"the data have {n_rows} time steps and {n_columns} variables; the order of axes is "
            "(time, column), so transpose them"
        )
