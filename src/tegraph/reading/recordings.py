"""Files that MNE or xarray opens, where that library is installed."""

import re
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import InputError, left_out, listing
from tegraph.reading.sheet import Options, Sheet, recording_sheet
from tegraph.series import names
from tegraph.series.labelled_arrays import from_xarray
from tegraph.series.recordings import from_mne
from tegraph.series.table import Table

_EDF_KIND = slice(192, 197)
# In EDF+, each record's annotations open with its onset in seconds, and no text.
_RECORD_ONSET = re.compile(rb"(\+\d+(?:\.\d+)?)\x14\x14")


def read_recording(path: Path, options: Options) -> Sheet:
    mne, notes = _library("mne", path), list[str]()
    with mne.use_log_level("error"):
        if path.suffix.lower() == ".fif" and mne.what(path) == "epochs":
            recording = mne.read_epochs(path)
        else:
            recording = mne.io.read_raw(path)
        channels = recording.ch_names
        if is_edf := path.suffix.lower() in (".edf", ".bdf"):
            others = _at_other_rates(path, channels, options, notes)
            recording = mne.io.read_raw(path, exclude=others, exclude_after_unique=True)
        table = from_mne(recording, options.asked_for(channels))
    if is_edf:
        _place_records(table, path, recording.info["sfreq"])
    table.notes += notes
    return _as_sheet(table, channels)


def read_netcdf(path: Path, options: Options) -> Sheet:
    with _library("xarray", path).open_dataset(path) as dataset:
        wanted = [n for name in options.variable for n in names.required(list(dataset), name)]
        return _as_sheet(from_xarray(dataset[wanted] if wanted else dataset), list(dataset))


def _library(name: str, path: Path) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f"{path} is read through {name}; run pip install {name}") from None


def _at_other_rates(
    path: Path, channels: list[str], options: Options, notes: list[str]
) -> list[str]:
    """MNE would interpolate slower channels, which puts their future into their past."""
    import mne

    rates = {
        name: mne.io.read_raw(path, include=[name], exclude_after_unique=True).info["sfreq"]
        for name in channels
    }
    picked = names.matching_any(rates, options.columns) or list(rates)
    counts = Counter(rates[name] for name in picked)
    rate = max(counts, key=lambda rate: (counts[rate], rate))
    odd = [name for name in picked if rates[name] != rate]
    if options.asked_for(odd):
        raise InputError(
            f"{listing(odd)} and the other channels differ in their sampling rate; name only "
            "channels of one rate in columns="
        )
    notes += left_out(odd, f"as not sampled at {rate:g} Hz")
    return [name for name in rates if rates[name] != rate]


def _place_records(table: Table, path: Path, rate: float) -> None:
    """MNE takes the records of a discontinuous file as if each followed the last."""
    with path.open("rb") as file:
        if not file.read(_EDF_KIND.stop)[_EDF_KIND].endswith(b"+D"):
            return
        onsets = np.array([float(onset) for onset in _RECORD_ONSET.findall(file.read())])
    steps = np.arange(len(table.frame) // len(onsets)) / rate
    table.time = pd.Index((onsets[:, None] + steps).reshape(len(table.frame)), name="time")


def _as_sheet(table: Table, known: list) -> Sheet:
    sheet = recording_sheet(table)
    sheet.trials = table.trial if table.trial.any() else None
    sheet.removed = [name for name in known if name not in table.frame]
    return sheet
