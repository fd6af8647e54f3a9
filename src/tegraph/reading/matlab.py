"""The variables in a MATLAB file of any version, FieldTrip's structs among them.

Both loaders give a struct as a dict, a cell array as a list, and axes in MATLAB's order. An object,
such as a string or a table, is None.
"""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from tegraph.reading.arrays import Recording, arrays_sheet, check_shape
from tegraph.reading.matlab_structs import as_recording, texts
from tegraph.reading.matlab_tags import check_tags
from tegraph.reading.sheet import Options, Sheet

# As structs, these are FieldTrip's records of provenance, which are large and deep.
_PROVENANCE = re.compile("cfg(_.*)?|hdr")
# Beside `label`, these describe FieldTrip's sensors and trials. Elsewhere they are anyone's names.
_SENSORS, _TRIAL_FACTS = {"elec", "grad", "opto"}, {"sampleinfo", "trialinfo"}
_LEVEL_5 = 1
_NUMERIC = ("double", "single", "logical", "int", "uint")


class _StructArray(dict):
    """Each field as a list over the elements. These are records such as events, and no data."""


def read_matlab(path: Path, options: Options) -> Sheet:
    with path.open("rb") as file:
        version = scipy.io.matlab.matfile_version(file)[0]
    if version == _LEVEL_5:
        check_tags(path)
    struct = _load_hdf5(path) if version > _LEVEL_5 else _load_with_scipy(path, version)
    recording = as_recording(struct, path)
    sheet = arrays_sheet({path.stem: recording} if recording else _flattened(struct, path), options)
    if any(value is None for value in struct.values()):
        sheet.notes.append("Left out, as they are not read: objects such as a string or a table.")
    return sheet


def _load_with_scipy(path: Path, version: int) -> dict[str, Any]:
    # The tags of level 5 are checked already, and whosmat fails on any object there.
    for _, shape, _ in scipy.io.whosmat(path) if version < _LEVEL_5 else ():
        check_shape(shape)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", 'Duplicate variable name "None"')  # SciPy's for objects
        return _converted(scipy.io.loadmat(path), _from_scipy, _is_struct)


def _converted(struct: Any, convert: Callable, is_struct: Callable[[Any], bool]) -> dict[str, Any]:
    """MATLAB's own names start with a letter."""
    return {
        name: convert(value)
        for name, value in struct.items()
        if name[:1].isalpha() and not (_PROVENANCE.fullmatch(name) and is_struct(value))
    }


def _is_struct(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.names is not None


def _from_scipy(value: Any) -> Any:
    if scipy.sparse.issparse(value):
        check_shape(value.shape)
        value = value.tocsc()
        value.check_format()
        return value.toarray()
    if type(value) is not np.ndarray:
        return None
    if fields := value.dtype.names:
        if value.size != 1:
            return _StructArray({field: _from_scipy(value[field]) for field in fields})
        return _converted({field: value[field].item() for field in fields}, _from_scipy, _is_struct)
    if value.dtype.kind == "O":
        return [_from_scipy(cell) for cell in value.ravel(order="F")]
    return np.char.strip(value) if value.dtype.kind == "U" else value


def _load_hdf5(path: Path) -> dict[str, Any]:
    import h5py

    def convert(node: Any) -> Any:
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()
        if isinstance(node, h5py.Group):
            # Other links, like external storage, would read files that the user did not name.
            own = [k for k in node if isinstance(node.get(k, getlink=True), h5py.HardLink)]
            is_struct = kind in ("struct", "") and "MATLAB_sparse" not in node.attrs
            parts = {key: node[key] for key in own}
            if not is_struct:
                return None
            found = _converted(parts, convert, lambda part: isinstance(part, h5py.Group))
            # The fields of a struct array are bare references, with no class of their own.
            several = kind and not any("MATLAB_class" in part.attrs for part in parts.values())
            return _StructArray(found) if several else found
        if node.attrs.get("MATLAB_empty") or node.external or node.is_virtual:
            return np.empty(0)
        check_shape(node.shape)
        if h5py.check_ref_dtype(node.dtype):
            return [convert(node.file[reference]) for reference in node[()].ravel()]
        if kind == "char":
            rows = node[()].T.reshape(node.shape[-1], -1)
            return np.array(["".join(map(chr, row)).strip() for row in rows])
        return node[()].T if kind.startswith(_NUMERIC) else None

    with h5py.File(path, "r") as file:
        return convert(file)


def _flattened(
    struct: dict[str, Any], path: Path, prefix: str = ""
) -> dict[str, np.ndarray | Recording]:
    """Every array under a name such as ``session.rates``."""
    arrays: dict[str, np.ndarray | Recording] = {}
    for field, value in struct.items():
        name = prefix + field
        if "label" in struct and field in (_SENSORS if isinstance(value, dict) else _TRIAL_FACTS):
            continue
        if isinstance(value, dict):
            recording = as_recording(value, path)
            if recording or not isinstance(value, _StructArray):
                arrays |= {name: recording} if recording else _flattened(value, path, f"{name}.")
        elif isinstance(value, list):
            arrays |= _from_cells(name, value)
        elif isinstance(value, np.ndarray) and value.size:
            arrays[name] = value.ravel() if _is_vector(value) else value
    return arrays


def _is_vector(array: np.ndarray) -> bool:
    return array.ndim == 1 or (array.ndim == 2 and min(array.shape) <= 1)


def _from_cells(name: str, cells: list) -> dict[str, np.ndarray | Recording]:
    """Text is labels, vectors are variables, and matrices are trials."""
    cells = [np.empty(0) if cell is None else cell for cell in cells]
    if not cells or not all(isinstance(cell, np.ndarray) for cell in cells):
        return {}
    if any(cell.dtype.kind == "U" for cell in cells):
        return {name: np.array(texts(cells))}
    if all(map(_is_vector, cells)):
        return {f"{name}{{{at}}}": cell.ravel() for at, cell in enumerate(cells, 1)}
    return {name: Recording(cells)}
