"""The axes that a plot draws on, and the look that all plots share."""

import textwrap
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from tegraph.errors import InputError
from tegraph.output.text import unit_of
from tegraph.writing import replacing

Draw = Callable[..., Axes]

BLUE, PALE_BLUE, ORANGE = "#1f6699", "#c9deee", "#d9730d"
INK, GREY, PALE_GREY = "#1d2733", "#75808c", "#dde2e7"
# Names go through these options, or "$" and "_" would be typeset.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}

_DOTS_PER_INCH = 200


class _FileFigure(Figure):
    """A figure that pyplot knows nothing of, and whose size the plot may choose."""


def axes_for(ax: Axes | None, inches: tuple[float, float]) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=inches, layout=_layout())[1]
    if is_resizable(ax):
        ax.figure.figure.set_size_inches(inches)
    return ax


def is_resizable(ax: Axes) -> bool:
    return isinstance(ax.figure, _FileFigure) and len(ax.figure.axes) == 1


def _layout() -> ConstrainedLayoutEngine:
    return ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.1)


def size_in_points(ax: Axes) -> tuple[float, float]:
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    return width, height


def set_title(ax: Axes, text: str) -> None:
    letters_in_a_line = max(int(size_in_points(ax)[0] / 5.4), 32)
    ax.set_title(textwrap.fill(text, letters_in_a_line), fontsize=10.5, **VERBATIM)


def lighten(ax: Axes, *, grid: Literal["x", "y"]) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=9)
    ax.grid(axis=grid, color="#edf0f3")
    ax.set_axisbelow(True)


def with_unit(measure: str, table: pd.DataFrame) -> str:
    return f"{measure} ({unit_of(table)})" if unit_of(table) else measure


def check_table(table: Any, columns: list[str], maker: str) -> None:
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise InputError(f"this plot takes the table that {maker} returns; pass that")


def render(draw: Draw, file: BinaryIO, kind: str) -> None:
    """Write what ``draw(ax=...)`` draws, with no display, and the same bytes every time."""
    figure = _FileFigure(layout=_layout())
    draw(ax=figure.add_subplot())
    undated = {"Date": None} if kind == "svg" else None
    with mpl.rc_context({"svg.hashsalt": "tegraph"}):
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH, metadata=undated)


def save(draw: Draw, path: str | PathLike) -> None:
    with replacing(path) as file:
        render(draw, file, Path(path).suffix.lower()[1:])
