"""The tables of a report, as cells that the template lays out."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tegraph.errors import counted
from tegraph.output.arrangement import finite
from tegraph.output.text import cell_text, lag_text, printable, unit_of

MOST_ROWS = 10_000

_HEADINGS = {
    "te": "TE",
    "value": "TE",
    "raw": "Uncorrected",
    "pvalue": "p",
    "qvalue": "q",
    "low": "95% low",
    "high": "95% high",
    "n_samples": "Samples",
    "out_te": "OutTE",
    "in_te": "InTE",
    "out_degree": "Children",
    "in_degree": "Parents",
    "rank_best": "Best rank",
    "rank_worst": "Worst rank",
    "top_share": "In the top",
    "frequency": "Found in",
}
_NAMES = ("variable", "source", "target", "given", "a", "b")
_SHARES = ("top_share", "frequency")


@dataclass(frozen=True)
class Cell:
    """Text, with the number that it sorts by, and the node or the bar that it stands for.

    A bar is the low end, the value and the high end, in percent of the cell's width.
    """

    text: str
    number: str = ""
    node: int | None = None
    bar: tuple[float, ...] = ()


@dataclass(frozen=True)
class Table:
    """`columns` are headings with their kinds: ``name``, ``number`` or ``bar``."""

    key: str
    title: str
    caption: str
    columns: list[tuple[str, str]]
    rows: list[tuple[Cell, ...]]


def table(
    key: str, title: str, caption: str, frame: pd.DataFrame, nodes: Mapping[Hashable, int]
) -> Table:
    """`frame` without its index. A column with ``_low`` and ``_high`` beside it gets a bar."""
    if len(frame) > MOST_ROWS:
        caption += f" These are the first {MOST_ROWS:,} of {len(frame):,} rows; a CSV holds all."
        frame = frame.head(MOST_ROWS)
    columns, cells = [], []
    for name in frame.columns:
        if not str(name).endswith(("_low", "_high")):
            heading = _HEADINGS.get(name, cell_text(name).replace("_", " ").capitalize())
            columns.append((heading, "name" if name in _NAMES else "number"))
            cells.append([_cell(name, value, nodes) for value in frame[name]])
        elif name.endswith("_low") and frame[name].notna().any():
            measure = name.removesuffix("_low")
            columns.append(("95% interval", "bar"))
            cells.append(_bars(frame[[name, measure, f"{measure}_high"]].to_numpy(float)))
    return Table(key, title, caption, columns, list(zip(*cells, strict=True)))


def _cell(column: str, value: Any, nodes: Mapping[Hashable, int]) -> Cell:
    if column in _NAMES:
        return Cell(printable(value), node=nodes.get(value))
    if column == "lags":
        return Cell(lag_text(value) or "–", str(min(value, default=0)))
    if column == "sign":
        return Cell({1: "+", -1: "−"}.get(value, "none"), str(value))
    if not isinstance(value, Real):
        return Cell(cell_text(value))
    text = f"{value:.0%}" if column in _SHARES and not math.isnan(value) else cell_text(value)
    return Cell(text, f"{value:.9g}" if math.isfinite(value) else _beyond(value))


def _beyond(value: Real) -> str:
    """How JavaScript spells a number that is not finite. No value sorts as the least."""
    return "Infinity" if float(value) > 0 else "-Infinity"


def _bars(intervals: np.ndarray) -> list[Cell]:
    sizes = finite(intervals)
    percents = (100 * sizes / (sizes.max() or 1)).round(1).tolist()
    return [
        Cell(f"{low:.2g} to {high:.2g}", bar=tuple(bar)) if high > 0 else Cell("")
        for (low, _, high), bar in zip(intervals, percents, strict=True)
    ]


def drivers_table(drivers: pd.DataFrame, nodes: Mapping[Hashable, int]) -> Table:
    """A table of `key_drivers` or `stability`, less the variables that have nothing to show."""
    active = drivers.filter(["out_te", "in_te", "out_degree", "in_degree"]).ne(0).any(axis=1)
    stable = "rank" in drivers
    frame = drivers[active].filter(
        ["out_te", "out_te_low", "out_te_high", "in_te"]
        + ["rank_best", "rank_worst", "top_share"] * stable
        + ["in_te_low", "in_te_high", "out_degree", "in_degree"] * (not stable)
    )
    caption = (
        "OutTE is the information that a variable passes to the rest of the system, and InTE what "
        "it receives" + f", in {unit_of(drivers)}" * bool(unit_of(drivers)) + "."
    )
    caption += " The best and worst ranks hold 90% of the subsamples." * stable
    if n_idle := len(drivers) - len(frame):
        caption += f" Not listed: {counted(n_idle, 'variable')} at 0 on both."
    return table("drivers", "Drivers", caption, frame.rename_axis("variable").reset_index(), nodes)
