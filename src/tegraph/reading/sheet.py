"""The options of `read`, and the table that its steps work on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import left_out
from tegraph.series import names as naming
from tegraph.series.cells import as_values
from tegraph.series.encoding import of_kind
from tegraph.series.overlaps import count_once
from tegraph.series.table import Table, one_trial

#: The `time_axis` of a table in which time runs along each row, and on into the next.
BOTH_AXES = -1


@dataclass(frozen=True)
class Options:
    """The arguments of `read`, checked. Any that may be several is a list."""

    time: list | None = None
    trial: list | None = None
    columns: list = field(default_factory=list)
    drop: list = field(default_factory=list)
    groups: Any = None
    missing: list[str] | None = None
    repeats: str = "auto"
    names_from: Any = None
    metadata: Path | None = None
    time_axis: int | None = None
    trial_axis: int | None = None
    sheet: str | int | None = None
    variable: list = field(default_factory=list)
    bin_width: float | None = None
    header: int | None = None
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    keyed: bool = False  # whether the first column names samples that another file names too

    def asked_for(self, names: Any) -> list:
        """Those of `names` that `columns` picks with more than a bare ``*``."""
        wanted = naming.parted(names, self.columns)
        return naming.matching_any(names, [name for name in wanted if name != "*"])


@dataclass
class Sheet:
    """A file's cells. The index of `frame` says where each row is in the file, for messages."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    decimal: str = "."
    times: pd.Index | None = None
    trials: np.ndarray | pd.Categorical | None = None
    #: From the label of a trial to that of its subject, where that is known.
    subject_of: Callable[[Any], Hashable] | None = None
    groups: dict[Hashable, Hashable] = field(default_factory=dict)
    oriented: bool = False  # whether time is known to run down the rows
    names_given: bool = False  # whether `names_from` has been applied
    aside: list[Hashable] = field(default_factory=list)  # columns that describe the samples
    auxiliary: list[str] = field(default_factory=list)  # channels such as EOG
    removed: list[Hashable] = field(default_factory=list)

    def remove(self, names: list) -> None:
        if names:
            self.frame = self.frame.drop(columns=names)
            self.removed += names

    def leave_out(self, names: list, reason: str) -> None:
        self.notes += left_out(names, reason)
        self.remove(names)

    def parse_text(self) -> None:
        for name in of_kind(self.frame, "O"):
            self.frame[name] = as_values(self.frame[name], self.decimal)

    def subject_codes(self) -> np.ndarray | None:
        if self.subject_of is None:
            return None
        codes, labels = pd.factorize(self.trials)
        return pd.factorize(pd.Series(list(map(self.subject_of, labels))))[0][codes]

    def trial_codes(self) -> np.ndarray:
        return one_trial(len(self.frame)) if self.trials is None else pd.factorize(self.trials)[0]


def recording_sheet(table: Table) -> Sheet:
    """A recording's table, with each of its samples once."""
    count_once(table)
    frame = numbered_rows(table.frame)
    return Sheet(frame, table.notes, times=table.time, trials=table.trial, oriented=True)


def numbered_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
