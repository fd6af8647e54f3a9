"""Placing a network's labels where they cover nothing."""

from dataclasses import dataclass

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation

_GAP = 2.0
_POINTS_ON_A_LINE = 80
_DIRECTIONS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_ALONG_A_LINK = np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74])


def arc(start: np.ndarray, end: np.ndarray, curvature: float, shares: np.ndarray) -> np.ndarray:
    """Points on matplotlib's ``arc3`` connection, at `shares` of the way."""
    control = (start + end) / 2 + curvature * (end - start)[::-1] * [1, -1]
    share = shares[:, None]
    return (1 - share) ** 2 * start + 2 * share * (1 - share) * control + share**2 * end


@dataclass(frozen=True)
class Drawing:
    """Nodes at `points` with `radii` in points, and links between `ends` with `curvatures`."""

    points: np.ndarray
    radii: np.ndarray
    ends: np.ndarray
    curvatures: np.ndarray


class LabelPlacer(Artist):
    """Moves the labels just before each drawing, when the size of the axes is final.

    A label with no free spot is hidden. Labels that come first have the first choice.
    """

    def __init__(
        self, ax: Axes, drawing: Drawing, names: dict[int, Annotation], lags: dict[int, Annotation]
    ) -> None:
        super().__init__()
        self._ax, self._drawing, self._names, self._lags = ax, drawing, names, lags
        self.set(zorder=0, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        drawing, ax = self._drawing, self._ax
        to_points = 72 / ax.figure.dpi
        centres = ax.transData.transform(drawing.points) * to_points
        links = list(zip(*centres[drawing.ends.T], drawing.curvatures, strict=True))
        room = _Room(np.array(ax.bbox.extents) * to_points, links)
        room.take(centres, drawing.radii[:, None] * 0.9)
        if (legend := ax.get_legend()) is not None:
            corners = legend.get_window_extent(renderer).get_points() * to_points
            room.take(corners.mean(axis=0), np.ptp(corners, axis=0) / 2)

        def half_size(label: Annotation) -> np.ndarray:
            label.set_visible(True)
            return np.array(label.get_window_extent(renderer).size) * to_points / 2 + 0.75

        def settle(label: Annotation, spots: np.ndarray, half: np.ndarray, link: int = -1) -> None:
            spot = room.best(spots, half, link)
            label.set_visible(spot is not None)
            if spot is not None:
                label.xyann = tuple(spot - ax.transData.transform(label.xy) * to_points)

        for node, label in self._names.items():
            half = half_size(label)
            settle(label, centres[node] + _around(drawing.radii[node], half), half)
        for link, label in self._lags.items():
            start, end, curvature = links[link]
            settle(label, arc(start, end, curvature, _ALONG_A_LINK), half_size(label), link)


def _around(radius: float, half: np.ndarray) -> np.ndarray:
    """Where a label's centre can go about its node, the best first."""
    outward = _DIRECTIONS / np.hypot(*_DIRECTIONS.T)[:, None]
    near = outward * (radius + _GAP) + _DIRECTIONS * half
    slid = [near[:2] + np.array([shift * half[0], 0]) for shift in (0.5, -0.5, 0.9, -0.9)]
    return np.concatenate([near, *slid, near + outward * 3 * _GAP])


class _Room:
    """The boxes that are taken within a frame, and the lines that are better left uncovered."""

    def __init__(self, frame: np.ndarray, links: list[tuple]) -> None:
        self._frame, self._taken = frame, np.empty((0, 4))
        shares = np.linspace(0, 1, _POINTS_ON_A_LINE)
        lines = [arc(start, end, curvature, shares) for start, end, curvature in links]
        self._lines = np.reshape(lines, (-1, 2))
        self._owners = np.arange(len(self._lines)) // _POINTS_ON_A_LINE

    def take(self, centres: np.ndarray, half: np.ndarray) -> None:
        self._taken = np.vstack([self._taken, np.hstack([centres - half, centres + half])])

    def best(self, spots: np.ndarray, half: np.ndarray, own_link: int) -> np.ndarray | None:
        """Take the free spot that covers the least of the other links."""
        lines = self._lines[self._owners != own_link]
        low, high = spots[:, None] - half, spots[:, None] + half
        clash = ((low < self._taken[:, 2:]) & (high > self._taken[:, :2])).all(axis=2).any(axis=1)
        outside = ((low < self._frame[:2]) | (high > self._frame[2:])).any(axis=(1, 2))
        covered = ((low - 1 < lines) & (lines < high + 1)).all(axis=2).sum(axis=1)
        cost = np.where(clash | outside, np.inf, covered + 0.3 * np.arange(len(spots)))
        if np.isinf(cost.min()):
            return None
        self.take(spots[cost.argmin()], half)
        return spots[cost.argmin()]
