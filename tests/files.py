"""Writers of the files that several test files read."""

import h5py
import numpy as np
import openpyxl


def workbook(hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return "book.xlsx"


def cell_array(items):
    cells = np.empty(len(items), dtype=object)
    for at, item in enumerate(items):
        cells[at] = item
    return cells


def struct_array(**fields):
    return np.array(list(zip(*fields.values(), strict=True)), [(name, object) for name in fields])


def save_v73(path, variables):
    """HDF5 as MATLAB writes it: axes reversed, text as codes, and cells as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for field, item in value.items():
                put(node, field, item)
        elif isinstance(value, np.ndarray) and value.dtype.names:
            node, kind = group.create_group(name), "struct"
            for field in value.dtype.names:
                del put(node, field, value[field]).attrs["MATLAB_class"]
        elif isinstance(value, str):
            codes = np.array([[ord(letter)] for letter in value], np.uint16)
            node, kind = group.create_dataset(name, data=codes), "char"
        elif np.asarray(value).dtype == object:
            links = [[put(store, str(len(store)), item).ref] for item in value]
            node, kind = group.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
        else:
            node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        store = file.create_group("#refs#")
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
