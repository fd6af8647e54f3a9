"""The heat map of a connectivity matrix."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from tegraph.errors import InputError, check_whole
from tegraph.output.arrangement import finite
from tegraph.output.plots import canvas
from tegraph.output.text import settings_of, short_names
from tegraph.series.timeseries import name_index

_MOST_WITH_NUMBERS = 10


def connectivity(matrix: pd.DataFrame, *, max_variables: int = 40, ax: Axes | None = None) -> Axes:
    """Draw the result of `tegraph.connectivity` or `tegraph.rank_links`, with sources in rows.

    A matrix of more than `max_variables` is cut to the variables at the ends of its largest
    values, and the title says so. The diagonal, and pairs without an estimate, are grey.
    """
    if (
        isinstance(matrix, pd.DataFrame)
        and list(matrix)[:2] == ["source", "target"]
        and "te" in matrix
        and matrix.index.name != "source"
    ):
        matrix = _as_matrix(matrix)
    if not isinstance(matrix, pd.DataFrame) or matrix.empty or set(matrix) != set(matrix.index):
        raise InputError("matrix must be a DataFrame with the same variables in rows and columns")
    values = matrix.to_numpy(float)[:, matrix.columns.get_indexer(matrix.index)]
    np.fill_diagonal(values, np.nan)
    peaks = np.fmax(np.fmax.reduce(values, axis=0), np.fmax.reduce(values, axis=1))
    by_peak = np.argsort(-finite(peaks), kind="stable")
    kept = np.sort(by_peak[: check_whole("max_variables", max_variables, 2)])
    values, names = values[np.ix_(kept, kept)], short_names(matrix.index[kept])

    longest = max(map(len, names))
    side = np.clip(2.4 + 0.3 * len(names), 3.6, 7.5) + longest / 16
    ax = canvas.axes_for(ax, (side + 1.1, side))
    largest = finite(values).max() or 1
    colours = colormaps["Blues"].with_extremes(bad=canvas.PALE_GREY)
    image = ax.imshow(values.clip(max=largest), colours, vmin=0, vmax=largest, interpolation="none")
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.8, label=canvas.with_unit("TE", matrix))
    bar.ax.spines[:].set_visible(False)
    size = 9 if len(names) <= 20 else 7.5
    upright = longest * len(names) > 40
    ax.set_xticks(range(len(names)), names, size=size, rotation=90 * upright, **canvas.VERBATIM)
    ax.set_yticks(range(len(names)), names, size=size, **canvas.VERBATIM)
    ax.set(xlabel="Target", ylabel="Source")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(names) <= _MOST_WITH_NUMBERS:
        _write_values(ax, values, largest)
    canvas.set_title(ax, _title(matrix, len(names)))
    return ax


def _as_matrix(pairs: pd.DataFrame) -> pd.DataFrame:
    """From a row for each pair."""
    places, names = pd.factorize(pairs[["source", "target"]].to_numpy(object).ravel())
    values = np.full((len(names),) * 2, np.nan)
    values[places[::2], places[1::2]] = pairs["te"]
    matrix = pd.DataFrame(values, name_index(list(names)), name_index(list(names)))
    matrix.attrs = pairs.attrs
    return matrix


def _write_values(ax: Axes, values: np.ndarray, largest: float) -> None:
    decimals = int(np.clip(1 - np.floor(np.log10(largest)), 0, 4))
    for row, column in np.argwhere(values.round(decimals) > 0):
        colour = "white" if values[row, column] > 0.55 * largest else canvas.INK
        text = f"{values[row, column]:.{decimals}f}"
        ax.text(column, row, text, ha="center", va="center", size=8, color=colour)


def _title(matrix: pd.DataFrame, n_shown: int) -> str:
    conditional = settings_of(matrix).get("conditional")
    kind = {True: "Conditional TE", False: "Pairwise TE", None: "TE"}[conditional]
    if n_shown == len(matrix):
        return kind
    return f"{kind}: the {n_shown} of {len(matrix):,} variables with the largest values"
