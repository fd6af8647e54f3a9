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
    "time": (str, "The column of times, or 'none' for consecutive rows. [default: recognised]"),
    "trial": (str, "The column of trials or subjects, or 'none'. [default: recognised]"),
    "drop": (list[str], "A column to leave out. Repeatable."),
    "groups": (list[str], "A variable of several columns: 'V1=v1_*' or 'gaze=x,y'. Repeatable."),
    "missing": (list[str], "A further mark for a missing value. Repeatable."),
    "repeats": (str, "How rows with the same time merge: auto, mean or first."),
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
    options |= {name: False for name in ("time", "trial") if options.get(name) == "none"}
    series = tg.read(files[0] if len(files) == 1 else files, **options)
    if typed["mask"] is not None:
        flags = series.select(variables([typed["mask"]], series.names)[:1])
        typed["mask"] = flags.to_frame().to_numpy()
        series = series.select([name for name in series.names if name not in flags])
    if taxa := for_analysis(typed, series.names, TAXA):
        series = tg.compositional(series, **taxa)
    return series


def _groups(texts: Sequence[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, equals, members in (text.partition("=") for text in texts):
        if not (name and equals):
            raise InputError(
                f"write a group as in 'gaze=x,y', not as in {name + equals + members!r}"
            )
        groups.setdefault(name.strip(), []).extend(part.strip() for part in members.split(","))
    return groups
