"""Which reader opens a file, and one message for a file that its reader cannot make out."""

from importlib import import_module
from pathlib import Path

from tegraph.errors import InputError
from tegraph.reading.sheet import Options, Sheet

# A reader is imported when it is needed, and its library with it.
_WORKBOOK = ("a workbook", "workbook:read_workbook")
_RECORDING = ("a recording", "recordings:read_recording")
_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _WORKBOOK),
    **dict.fromkeys((".parquet", ".pq"), ("Parquet", "columnar:read_parquet")),
    **dict.fromkeys((".npy", ".npz"), ("NumPy arrays", "numpy_files:read_numpy")),
    **dict.fromkeys((".mat", ".set"), ("a MATLAB file", "matlab:read_matlab")),
    **dict.fromkeys((".edf", ".bdf", ".gdf", ".fif", ".vhdr"), _RECORDING),
    ".nc": ("NetCDF", "recordings:read_netcdf"),
}
_TEXT = ("a text table", "delimited:read_text")
_NOT_READ = {
    **dict.fromkeys(
        (".pkl", ".pickle"), "a pickle could run code; save the table as CSV or Parquet"
    ),
    **dict.fromkeys((".biom", ".qza"), "export it and run 'biom convert --to-tsv' first"),
}


def open_sheet(path: Path, options: Options) -> Sheet:
    path.open("rb").close()  # an absent or forbidden file is the system's to describe
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"{path} is not read: {_NOT_READ[suffix]}")
    description, reader = _FORMATS.get(suffix, _TEXT)
    module, function = reader.split(":")
    read = getattr(import_module(f"tegraph.reading.{module}"), function)
    try:
        return read(path, options)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except MemoryError:
        raise InputError(f"{path} is damaged or too large for memory; use a part of it") from None
    except BaseException as error:
        # Parsers raise nearly any class for damage, and a panic in Rust is not even an Exception.
        cause = " ".join(str(error).split())[:100] or type(error).__name__
        raise InputError(
            f"{path} cannot be read as {description} ({cause}); check that it was saved whole, "
            "and that its extension is right"
        ) from error
