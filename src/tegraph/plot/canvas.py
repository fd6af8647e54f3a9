"""The axes that a plot draws on, and the look that all plots share."""

import textwrap
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tegraph.files.writing import replacing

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

        return pyplot.subplots(figsize=inches, layout="constrained")[1]
    if isinstance(ax.figure, _FileFigure):
        ax.figure.set_size_inches(inches)
    return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return width, height


def set_title(ax: Axes, text: str) -> None:
    letters_in_a_line = max(int(size_in_points(ax)[0] / 6), 20)
    ax.set_title(textwrap.fill(text, letters_in_a_line), fontsize=10.5, **VERBATIM)


def render(draw: Draw, file: BinaryIO, kind: str) -> None:
    """Write what ``draw(ax=...)`` draws, with no display, and the same bytes every time."""
    figure = _FileFigure(layout="constrained")
    draw(ax=figure.add_subplot())
    undated = {"Date": None} if kind == "svg" else None
    with mpl.rc_context({"svg.hashsalt": "tegraph"}):
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH, metadata=undated)


def save(draw: Draw, path: str | PathLike) -> None:
    with replacing(path) as file:
        render(draw, file, Path(path).suffix.lower()[1:])
