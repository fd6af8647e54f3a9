"""The arrays in a .npy or .npz file. Nothing is ever unpickled."""

import math
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from tegraph.errors import InputError, left_out, listing
from tegraph.limits import check_memory
from tegraph.reading.arrays import arrays_sheet, check_shape
from tegraph.reading.sheet import Options, Sheet

# Kilosort's files, then those of the IBL's format: a time for each spike, and its unit.
_UNITS_BESIDE = {
    "spike_times.npy": ("spike_clusters.npy", "spike_templates.npy"),
    "spikes.times.npy": ("spikes.clusters.npy",),
}


def spike_sorter_files(paths: list[Path]) -> list[Path]:
    """A sorter's folder, or its files of times and of units, all stand for the file of times."""
    found = []
    for path in paths:
        inside = [path / name for name in _UNITS_BESIDE if (path / name).is_file()]
        found.append(inside[0] if inside else path)
    units = {units.resolve() for path in found if (units := _units_beside(path))}
    return [path for path in found if path.resolve() not in units]


def _units_beside(path: Path) -> Path | None:
    beside = (path.with_name(name) for name in _UNITS_BESIDE.get(path.name, ()))
    return next(filter(Path.is_file, beside), None)


def read_numpy(path: Path, options: Options) -> Sheet:
    with path.open("rb") as file:
        if units := _units_beside(path):
            with units.open("rb") as other:
                pair = {path.stem: _array(file), units.stem: _array(other)}
            found = {name: a if a is None else a.ravel() for name, a in pair.items()}
            if len({np.size(array) for array in found.values()}) > 1:  # type: ignore[arg-type]
                raise InputError(f"{path} and {units} differ in length; take both from one sorting")
        elif file.read(2) != b"PK":
            found = {path.stem: _array(file)}
        else:
            with zipfile.ZipFile(file) as archive:
                found = {}
                for member in archive.namelist():
                    with archive.open(member) as content:
                        found[member.removesuffix(".npy")] = _array(content)
    arrays = {name: array for name, array in found.items() if array is not None}
    pickled = [name for name in found if name not in arrays]
    if pickled and (not arrays or set(pickled) & set(options.variable)):
        raise InputError(
            f"{listing(pickled)} holds pickled Python objects, which could run code and are never "
            "loaded; save arrays of numbers or of text"
        )
    sheet = arrays_sheet(arrays, options)
    sheet.notes += left_out(pickled, "as pickled objects are never loaded")
    return sheet


def _array(file: IO[bytes]) -> np.ndarray | None:
    """None for an array of objects. The header is checked before any room is made."""
    npy = np.lib.format
    file.seek(0)
    short = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if short else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        return None
    check_shape(shape)
    check_memory(dtype.itemsize * math.prod(shape), "an array", "save a part of it")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)
