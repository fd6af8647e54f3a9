"""MNE's recordings, and what they share with those of FieldTrip and EEGLAB."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out
from tegraph.limits import check_size
from tegraph.series.table import Table, stacked_trials

AUXILIARY = "EOG, reference, trigger or system channels"

_AUXILIARY_TYPES = {"eog", "ref_meg", "stim", "syst", "chpi", "ias", "exci"}
_EOG = re.compile(r"(.*[ _.-])?[hvlr]?eog.*", re.IGNORECASE)
# As MNE, EEGLAB and BrainVision mark the place where two stretches were joined.
_JOIN = re.compile(r"edge|(bad.)?boundary|new segment", re.IGNORECASE)


def auxiliary_channels(names: Sequence[str], kinds: Sequence[str]) -> list[str]:
    """Those that record no signal of interest, unless there are no others."""
    found = [
        name
        for name, kind in zip(names, kinds, strict=True)
        if kind.lower() in _AUXILIARY_TYPES or _EOG.fullmatch(name)
    ]
    triggers = [name for name, kind in zip(names, kinds, strict=True) if kind == "stim"]
    return found if len(found) < len(names) else triggers


def unbroken_parts(joins: list[float], n_steps: int) -> np.ndarray:
    """A number for each step that rises at each of `joins`, which count in steps from 0."""
    # A join lies on the first step after it, or half a step before that.
    firsts = np.unique(np.floor(np.asarray(joins, dtype=float) + 0.75))
    return np.searchsorted(firsts[firsts > 0], np.arange(n_steps), side="right")


def from_mne(recording: Any, keep: Collection = ()) -> Table:
    if not hasattr(recording, "get_data") or not hasattr(recording, "ch_names"):
        raise InputError(f"{type(recording).__name__} is no recording; pass Raw, Epochs or Evoked")
    channels, bad = recording.ch_names, recording.info["bads"]
    auxiliary = auxiliary_channels(channels, recording.get_channel_types())
    unused = [name for name in channels if name in (*bad, *auxiliary) and name not in keep]
    if not (names := [name for name in channels if name not in unused]):
        raise InputError("every channel is bad or a trigger; pass a recording with others")
    continuous = hasattr(recording, "n_times")
    check_size(len(recording.times) * len(getattr(recording, "events", [0])), len(names))
    options = {"reject_by_annotation": "NaN", "verbose": False} if continuous else {}
    array = recording.get_data(picks=[channels.index(name) for name in names], **options)
    if array.ndim > 3 or hasattr(recording, "freqs"):
        raise InputError("a time-frequency result has too many axes; pass one band as an array")
    array = array if array.ndim == 3 else array[np.newaxis]
    table = stacked_trials(array.transpose(0, 2, 1), names, pd.Index(recording.times, name="time"))
    table.notes += left_out(unused, f"as bad or {AUXILIARY}")
    if continuous:
        _split_at_joins(table, recording)
    elif hasattr(recording, "events"):
        table.starts = _epoch_starts(recording)
    return table


def _split_at_joins(table: Table, raw: Any) -> None:
    """A stretch marked bad is already missing, but a mark with no length hides nothing."""
    marks, rate = raw.annotations, raw.info["sfreq"]
    joins = [
        (onset - raw.first_time) * rate
        for onset, length, text in zip(marks.onset, marks.duration, marks.description, strict=True)
        if _JOIN.match(text) or (text.lower().startswith("bad") and length * rate < 1)
    ]
    table.trial = unbroken_parts(joins, len(table.frame))
    if n_joins := table.trial[-1]:
        table.notes.append(f"The recording is joined from {n_joins + 1} parts, each now a trial.")


def _epoch_starts(epochs: Any) -> np.ndarray | None:
    samples = epochs.events[:, 0]
    if (np.diff(samples) == 1).all():
        return None  # made from an array, and merely numbered
    # Events keep the recording's own rate when epochs are resampled.
    rate = epochs.info["sfreq"]
    original = float(np.ravel(getattr(epochs, "_raw_sfreq", rate))[0])
    return (samples / original + epochs.times[0]) * rate
