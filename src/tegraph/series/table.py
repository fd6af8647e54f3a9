"""The one shape that every form of input is brought to."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Table:
    """Rows of all trials, in the order given, and notes on how they were obtained."""

    frame: pd.DataFrame
    trial: np.ndarray
    groups: list[Hashable] | None = None
    time: pd.Index | None = None
    notes: list[str] = field(default_factory=list)
    oriented: bool = False  # whether it is settled where the time is
    starts: np.ndarray | None = None  # each trial's first step in the recording that it is from
    subject: np.ndarray | None = None  # a code for each row, where trials belong to subjects


def one_trial(n_rows: int) -> np.ndarray:
    """A `Table.trial` of zeros that takes no memory."""
    return np.broadcast_to(0, n_rows)


def is_one_trial(trial: np.ndarray) -> bool:
    return not (trial[:1] if trial.strides == (0,) else trial).any()


def stacked_trials(array: np.ndarray, names: Sequence, times: pd.Index | None = None) -> Table:
    """`array` is (trial, time, column)."""
    n_trials, n_steps, _ = array.shape
    columns = pd.Index(names, dtype=object, tupleize_cols=False)
    frame = pd.DataFrame(array.reshape(n_trials * n_steps, len(names)), None, columns, copy=False)
    time = None if times is None else times[np.tile(np.arange(n_steps), n_trials)]
    return Table(frame, np.repeat(np.arange(n_trials), n_steps), time=time)
