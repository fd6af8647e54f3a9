"""One transfer entropy, by lag or over time."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from tegraph.errors import counted
from tegraph.output.plots import canvas
from tegraph.output.text import printable, settings_of, transfer_name

if TYPE_CHECKING:
    from tegraph.measures.transfer import TransferEntropy

_INCHES = (6.8, 3.6)
_COLUMNS = ["value", "low", "high", "pvalue"]
_STRETCHES_IN_A_TREND = 25


def delay_profile(profile: pd.DataFrame, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Draw the result of `tegraph.delay_profile`. Lags with p ≤ `alpha` are filled."""
    canvas.check_table(profile, _COLUMNS, "delay_profile")
    ax, lags = canvas.axes_for(ax, _INCHES), profile.index.to_numpy()
    width = np.clip(150 / len(lags), 1, 5)
    ax.vlines(
        lags, profile.low, profile.high, color=canvas.PALE_BLUE, lw=width, label="95% interval"
    )
    _mark_significance(ax, lags, profile, alpha)
    if (profile["pvalue"] <= alpha).any():
        peak = profile["value"].idxmax(), profile["value"].max()
        ax.annotate(f"lag {peak[0]}", peak, (7, -3), textcoords="offset points", size=9)
    ax.set(xlabel="Lag (steps)", xlim=(lags.min() - 0.6, lags.max() + 0.6))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    _finish(ax, canvas.with_unit("TE", profile), "Transfer entropy by lag")
    return ax


def time_resolved(table: pd.DataFrame, *, alpha: float = 0.05, ax: Axes | None = None) -> Axes:
    """Draw the result of `tegraph.time_resolved`. Windows with p ≤ `alpha` are filled."""
    canvas.check_table(table, _COLUMNS, "time_resolved")
    ax = canvas.axes_for(ax, _INCHES)
    times = _time_axis(ax, table.index)
    ax.fill_between(
        times, table.low, table.high, color=canvas.PALE_BLUE, lw=0, label="95% interval"
    )
    ax.plot(times, table["value"].to_numpy(), color=canvas.BLUE, lw=1.2)
    _mark_significance(ax, times, table, alpha)
    window = settings_of(table).get("window")
    span = f"in windows of {counted(window, 'step')}" if window else "over time"
    _finish(ax, canvas.with_unit("TE", table), f"Transfer entropy {span}")
    return ax


def local(result: "TransferEntropy", *, ax: Axes | None = None) -> Axes:
    """Draw the local TE of a `transfer_entropy` result. Several trials are averaged by time."""
    values, label = result.local, "Each step"
    if values.index.nlevels > 1:
        label = f"Mean of {counted(values.index.get_level_values(0).nunique(), 'trial')}"
        values = values.groupby(level=-1).mean()
    ax = canvas.axes_for(ax, _INCHES)
    times = _time_axis(ax, values.index)
    span = len(values) // _STRETCHES_IN_A_TREND
    smoothed = span >= 5
    colour, marker = "#a9c8e0" if smoothed else canvas.BLUE, "." * (len(values) < 500)
    ax.plot(*_broken(times, values, 1), color=colour, lw=0.7, marker=marker, ms=2, label=label)
    if smoothed:
        trend = _broken(times, values.rolling(span, center=True).mean(), span)
        ax.plot(*trend, color=canvas.BLUE, lw=1.5, label=f"Running mean of {span:,}")
    ax.axhline(result.raw, color=canvas.ORANGE, lw=1, ls="--", label=f"Mean, {result.raw:.2g}")
    name = transfer_name(result.source, result.target, result.given)
    _finish(ax, f"Local TE ({result.unit})", f"Local transfer entropy: {name}")
    return ax


def _broken(times: np.ndarray, values: pd.Series, n_steps: int) -> tuple[np.ndarray, np.ndarray]:
    """A line that does not bridge gaps of more than `n_steps`."""
    if not len(spacing := np.diff(times)):
        return times, values.to_numpy()
    gaps = np.flatnonzero(spacing > (n_steps + 0.5) * np.median(spacing)) + 1
    return np.insert(times, gaps, times[gaps]), np.insert(values.to_numpy(), gaps, np.nan)


def _time_axis(ax: Axes, index: pd.Index) -> np.ndarray:
    """Name the axis after `index`, and give its times as matplotlib takes them."""
    label = "Time" if index.name in (None, "time") else printable(index.name)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.TimedeltaIndex):
        index, label = index.total_seconds(), f"{label} (s)"
    if isinstance(index, pd.DatetimeIndex):
        index = index if index.tz is None else index.tz_convert(None)
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.set_xlabel(label, **canvas.VERBATIM)
    return index.to_numpy()


def _mark_significance(ax: Axes, places: np.ndarray, table: pd.DataFrame, alpha: float) -> None:
    values, size = table["value"].to_numpy(), np.clip(250 / len(table), 2, 6)
    for chosen, face, label in (
        (table["pvalue"].to_numpy() <= alpha, canvas.BLUE, f"p ≤ {alpha:g}"),
        (table["pvalue"].to_numpy() > alpha, "white", f"p > {alpha:g}"),
    ):
        if chosen.any():
            points = places[chosen], values[chosen]
            ax.plot(*points, "o", ms=size, color=canvas.BLUE, mfc=face, label=label)


def _finish(ax: Axes, measure: str, title: str) -> None:
    canvas.lighten(ax, grid="y")
    # The legend gets a band of its own above the data.
    low, high = ax.get_ylim()
    low = min(low, -0.03 * high)
    ax.set(ylabel=measure, ylim=(low, high + 0.12 * (high - low)))
    ax.legend(loc="upper right", ncols=3, fontsize=8, frameon=False, borderaxespad=0)
    canvas.set_title(ax, title)
