"""The variables in a MATLAB file of any version, FieldTrip's structs among them.

Both loaders give a struct as a dict, a cell array as a list, and axes in MATLAB's order.
"""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from tegraph.reading.arrays import Recording, arrays_sheet, check_shape
from tegraph.reading.matlab_tags import check_tags
from tegraph.reading.sheet import Options, Sheet

# FieldTrip's records of provenance are large and deep, and hold no measurements.
_BOOKKEEPING = ("cfg", "hdr", "elec", "grad", "sampleinfo", "trialinfo", "__", "#")
_LEVEL_5 = 1
_NUMERIC = ("double", "single", "logical", "int", "uint")


def read_matlab(path: Path, options: Options) -> Sheet:
    with path.open("rb") as file:
        version = scipy.io.matlab.matfile_version(file)[0]
    if version == _LEVEL_5:
        check_tags(path)
    struct = _load_hdf5(path) if version > _LEVEL_5 else _load_with_scipy(path)
    return arrays_sheet(_flattened(struct), options)


def _load_with_scipy(path: Path) -> dict[str, Any]:
    for _, shape, _ in scipy.io.whosmat(path):
        check_shape(shape)
    return {name: _from_scipy(v) for name, v in scipy.io.loadmat(path).items() if _wanted(name)}


def _wanted(name: str) -> bool:
    return not name.startswith(_BOOKKEEPING)


def _from_scipy(value: Any) -> Any:
    if scipy.sparse.issparse(value):
        check_shape(value.shape)
        value = value.tocsc()
        value.check_format()
        return value.toarray()
    if type(value) is not np.ndarray:
        return None
    if fields := value.dtype.names:
        single = value.size == 1
        return {f: _from_scipy(value[f].item()) for f in fields if single and _wanted(f)}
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
            return {key: convert(node[key]) for key in own if is_struct and _wanted(key)}
        if node.attrs.get("MATLAB_empty") or node.external or node.is_virtual:
            return None
        check_shape(node.shape)
        if kind == "cell":
            return [convert(node.file[reference]) for reference in node[()].ravel()]
        if kind == "char":
            return np.array(["".join(map(chr, row)).strip() for row in node[()].T])
        return node[()].T if kind.startswith(_NUMERIC) else None

    with h5py.File(path, "r") as file:
        return convert(file)


def _flattened(struct: dict[str, Any], prefix: str = "") -> dict[str, np.ndarray | Recording]:
    """Every array under a name such as ``session.rates``."""
    arrays: dict[str, np.ndarray | Recording] = {}
    for field, value in struct.items():
        name = prefix + field
        if isinstance(value, dict):
            is_raw = all(isinstance(value.get(key), list) for key in ("trial", "label"))
            arrays |= {name: _fieldtrip(value)} if is_raw else _flattened(value, f"{name}.")
        elif isinstance(value, list):
            arrays |= _from_cells(name, value)
        elif isinstance(value, np.ndarray):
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
        return {name: np.array(_labels(cells))}
    if all(map(_is_vector, cells)):
        return {f"{name}{{{at}}}": cell.ravel() for at, cell in enumerate(cells, 1)}
    return {name: Recording(cells)}


def _labels(cells: list) -> list[str]:
    return ["".join(map(str, cell.ravel())) for cell in cells]


def _fieldtrip(struct: dict[str, Any]) -> Recording:
    times = np.concatenate([time.ravel() for time in struct["time"]]) if "time" in struct else None
    return Recording([trial.T for trial in struct["trial"]], _labels(struct["label"]), times)
