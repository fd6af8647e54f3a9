"""The structs in which FieldTrip and EEGLAB keep a recording."""

from pathlib import Path
from typing import Any

import numpy as np

from tegraph.errors import InputError
from tegraph.reading.arrays import Recording, check_shape
from tegraph.series.recordings import auxiliary_channels, unbroken_parts


def as_recording(struct: dict[str, Any], path: Path) -> Recording | None:
    if all(isinstance(struct.get(key), list) for key in ("trial", "label")):
        return _fieldtrip(struct)
    if all(isinstance(struct.get(key), np.ndarray) for key in ("data", "nbchan")):
        return _eeglab(struct, path)
    return None


def texts(cells: list) -> list[str]:
    return ["".join(map(str, np.ravel(cell))) if cell is not None else "" for cell in cells]


def _fieldtrip(struct: dict[str, Any]) -> Recording:
    trials, labels = [trial.T for trial in struct["trial"]], texts(struct["label"])
    times = np.concatenate([time.ravel() for time in struct["time"]]) if "time" in struct else None
    starts = None
    if np.shape(spans := struct.get("sampleinfo", ())) == (len(trials), 2):
        first, last = np.asarray(spans, dtype=float).T
        starts = first * np.array(list(map(len, trials))) / (last - first + 1)
    return Recording(trials, labels, times, starts)


def _eeglab(struct: dict[str, Any], path: Path) -> Recording:
    """`data` is channels × frames × epochs, or names the file beside this one that holds that."""
    data, n_channels = struct["data"], int(struct["nbchan"].item())
    if data.dtype.kind == "U":
        beside = path.with_name(Path(data.item()).name)
        beside = beside if beside.exists() else path.with_suffix(".fdt")
        if not beside.is_file() or beside.suffix.lower() != ".fdt":
            raise InputError(f"the samples of {path} are in {data.item()}; put that file beside it")
        check_shape((beside.stat().st_size // 4 // n_channels, n_channels))
        data = np.fromfile(beside, "<f4").reshape(-1, n_channels).T
    elif len(data) != n_channels:
        raise InputError(f"nbchan is {n_channels}, but data is shaped {data.shape}; correct either")
    n_frames = int(struct["pnts"].item()) if "pnts" in struct else data.shape[1]
    trials = list(data.reshape(n_channels, n_frames, -1, order="F").T)

    channels = struct.get("chanlocs")
    labels: list[Any] = texts(_field(channels, "labels"))
    kinds = texts(_field(channels, "type")) or [""] * len(labels)
    named = len(set(labels)) == n_channels
    times = None
    if "srate" in struct:
        first = np.ravel(struct.get("xmin", 0))[0]
        times = np.tile(first + np.arange(n_frames) / struct["srate"].item(), len(trials))
    starts = _epoch_starts(struct, len(trials), n_frames) if len(trials) > 1 else None
    if len(trials) == 1:
        events = struct.get("event")
        marks = zip(texts(_field(events, "type")), _numbers(events, "latency"), strict=False)
        parts = unbroken_parts([at - 1 for kind, at in marks if kind == "boundary"], n_frames)
        trials = np.split(trials[0], np.flatnonzero(np.diff(parts)) + 1)
    if not named:
        return Recording(trials, list(range(n_channels)), times, starts)
    return Recording(trials, labels, times, starts, auxiliary_channels(labels, kinds))


def _epoch_starts(struct: dict[str, Any], n_epochs: int, n_frames: int) -> np.ndarray | None:
    """An event's latency counts through the epochs, and its `urevent`'s through the recording."""
    original, starts = _numbers(struct.get("urevent"), "latency"), np.full(n_epochs, np.nan)
    fields = (_numbers(struct.get("event"), name) for name in ("epoch", "latency", "urevent"))
    for epoch, latency, source in zip(*fields, strict=False):
        if 1 <= epoch <= n_epochs and 1 <= source <= len(original):
            starts[int(epoch) - 1] = original[int(source) - 1] - latency + (epoch - 1) * n_frames
    return None if np.isnan(starts).any() else starts


def _field(records: Any, name: str) -> list:
    """One field of each element of a struct array."""
    values = records.get(name, []) if isinstance(records, dict) else []
    return values if isinstance(values, list) else [values]


def _numbers(records: Any, name: str) -> list[float]:
    cells = (np.ravel([] if cell is None else cell) for cell in _field(records, name))
    return [float(c[0]) if c.size and c.dtype.kind in "iuf" else np.nan for c in cells]
