"""The options that say how to read the input, and the series that they give."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import tegraph as tg
from tegraph.cli.options import Group, for_analysis, variables
from tegraph.errors import InputError

Files = Annotated[
    list[Path], typer.Argument(help="A table, or several to join on time.", show_default=False)
]

READING: Group = {
    "time": (list[str], "The column of times, its parts, or 'none'. [default: recognised]"),
    "trial": (list[str], "The columns of trials, 'file' or 'none'. [default: recognised]"),
    "columns": (list[str], "A column to keep, leaving out the rest; * is any text. Repeatable."),
    "drop": (list[str], "A column to leave out. Repeatable."),
    "groups": (list[str], "Columns to join: 'V1=v1_*', 'gaze=x,y', or an array of labels."),
    "missing": (list[str], "A further mark for a missing value, or 'none'. Repeatable."),
    "repeats": (str, "How rows with the same time merge: auto, mean or first."),
    "names_from": (str, "The column that names each row's variable, or each spike's unit."),
    "metadata": (Path, "A table that gives each sample's time and subject."),
    "time_axis": (str, "Where time runs: rows, columns, or an array's axis from 0."),
    "trial_axis": (int, "An array's axis of trials, from 0."),
    "sheet": (str, "A workbook's sheet, by name or by its place from 1."),
    "variable": (list[str], "The array to take from a NumPy or MATLAB file."),
    "bin_width": (float, "Take the file as spike times, and count them in bins this wide."),
    "header": (int, "The line that holds the names, or 0 for none."),
    "separator": (str, "The character between cells."),
    "decimal": (str, "The decimal mark."),
    "date_format": (str, "How dates are written, such as %d/%m/%Y."),
    "encoding": (str, "The text encoding. [default: UTF-8]"),
}
TAXA: Group = {
    "transform": (str, "Turn counts into relative (shares) or clr (centred log-ratios)."),
    "min_prevalence": (float, "Test only taxa present in at least this share of the rows."),
    "exclude": (list[str], "A column that is no taxon, for the two options above. Repeatable."),
}


def read(files: list[Path], typed: dict[str, Any]) -> Any:
    """The file's series. A mask's column leaves it, and takes the place of its name in `typed`."""
    options = {name: typed[name] for name in READING if typed.get(name) is not None}
    if "groups" in options:
        options["groups"] = _groups(options["groups"])
    series = tg.read(files, **options)
    if typed["mask"] is not None:
        flags = series.select(variables([typed["mask"]], series.names)[:1])
        typed["mask"] = flags.to_frame().to_numpy()
        series = series.select([name for name in series.names if name not in flags])
    if taxa := for_analysis(typed, series.names, TAXA):
        series = tg.compositional(series, **taxa)
    return series


def _groups(texts: Sequence[str]) -> dict[str, list[str]] | str:
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    groups: dict[str, list[str]] = {}
    for name, equals, members in (text.partition("=") for text in texts):
        if not (name and equals):
            raise InputError(
                f"write a group as in 'gaze=x,y', not as in {name + equals + members!r}"
            )
        groups.setdefault(name.strip(), []).extend(part.strip() for part in members.split(","))
    return groups
