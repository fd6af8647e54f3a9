"""A k-d tree under the maximum norm, whose searches can skip points that are close in time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tegraph.contracts import kernel, spare_cores

_LEAF_SIZE = 48
_POINTS_THAT_REPAY_A_THREAD = 2000
_DEEPEST = 64


class Tree:
    """Every point is asked about all the others whose `times` differ by more than `window`.

    Parameters
    ----------
    points : ndarray, shape (column, sample)
    times : ndarray of int
        Rising.
    """

    def __init__(self, points: np.ndarray, times: np.ndarray, window: int) -> None:
        self.order, self._points, self._boxes = _build(points, _LEAF_SIZE)
        self._original, self._times, self._window = points, times, window

    def nearest(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and indices of each point's `k` neighbours, nearest first."""
        distances = np.full((len(self.order), k), np.inf)
        indices = np.repeat(np.arange(len(self.order)), k).reshape(-1, k)
        self._run(_nearest, self._times[self.order], self._window, distances, indices)
        return distances, indices

    def count(self, radii: np.ndarray) -> np.ndarray:
        """How many points lie within each one's radius, inclusive."""
        counts = np.zeros(len(radii), dtype=np.int64)
        self._run(_count, radii, counts)
        _uncount_window(self._original, self._times, self._window, radii, counts)
        return counts

    def _run(self, search: Callable, *arguments: object) -> None:
        def part(start: int, stop: int) -> None:
            search(self.order, self._points, self._boxes, start, stop, *arguments)

        size = len(self.order)
        n_threads = min(spare_cores(), size // _POINTS_THAT_REPAY_A_THREAD)
        if n_threads < 2:
            return part(0, size)
        ends = np.linspace(0, size, 4 * n_threads + 1).astype(int).tolist()
        with ThreadPoolExecutor(n_threads) as pool:
            list(pool.map(part, ends[:-1], ends[1:]))
        return None


def neighbourly_order(points: np.ndarray) -> np.ndarray:
    """An order of the points in which those that follow one another lie close together."""
    return _build(points, 4)[0]


@kernel
def _build(points: np.ndarray, leaf_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve each node along the column that varies most. Node i has the children 2i and 2i + 1."""
    width, size = points.shape
    n_leaves = 1
    while n_leaves * leaf_size < size:
        n_leaves *= 2
    order, points = np.arange(size), points.copy()
    boxes = np.zeros((2 * n_leaves, 2, width))
    first = 1
    while first <= n_leaves:
        for node in range(first, 2 * first):
            start, stop = _span(node, first, size)
            widest, most = 0, 0.0
            for column in range(width):
                low = high = origin = points[column, start]
                total = squares = 0.0
                for at in range(start, stop):
                    value = points[column, at]
                    low, high = min(low, value), max(high, value)
                    total, squares = total + (value - origin), squares + (value - origin) ** 2
                boxes[node, 0, column], boxes[node, 1, column] = low, high
                if squares - total**2 / (stop - start) > most:
                    widest, most = column, squares - total**2 / (stop - start)
            if first < n_leaves and most > 0:
                _select(points, order, widest, start, stop, _span(2 * node, 2 * first, size)[1])
        first *= 2
    return order, points, boxes


@kernel(inline="always")
def _span(node: int, first: int, size: int) -> tuple[int, int]:
    """The points of a node on the level whose first node is `first`."""
    return (node - first) * size // first, (node - first + 1) * size // first


@kernel
def _select(
    points: np.ndarray, order: np.ndarray, column: int, start: int, stop: int, middle: int
) -> None:
    """Hoare's selection: no point before `middle` is left larger than any from there on."""
    keys, last = points[column], stop - 1
    while start < last:
        a, b, c = keys[start], keys[(start + last) // 2], keys[last]
        pivot, left, right = max(min(a, b), min(max(a, b), c)), start, last
        while left <= right:
            while keys[left] < pivot:
                left += 1
            while keys[right] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                for row in range(len(points)):
                    points[row, left], points[row, right] = points[row, right], points[row, left]
                left, right = left + 1, right - 1
        if right < middle:
            start = left
        if middle < left:
            last = right


@kernel(fastmath=True, inline="always")
def _reach(boxes: np.ndarray, node: int, points: np.ndarray, at: int) -> tuple[float, float]:
    """The least and the greatest distance from a point to a node's box."""
    least = greatest = 0.0
    for column in range(len(points)):
        below = boxes[node, 0, column] - points[column, at]
        above = points[column, at] - boxes[node, 1, column]
        least, greatest = max(least, max(below, above)), max(greatest, -min(below, above))
    return least, greatest


@kernel(fastmath=True, inline="always")
def _measure(points: np.ndarray, at: int, start: int, stop: int, distances: np.ndarray) -> None:
    # Unsigned indices spare the check for negative ones, which would stop vectorising.
    offset, count = np.uint64(start), np.uint64(stop - start)
    own = points[0, at]
    for other in range(count):
        distances[other] = abs(points[0, offset + other] - own)
    for column in range(1, len(points)):
        own = points[column, at]
        for other in range(count):
            distances[other] = max(distances[other], abs(points[column, offset + other] - own))


@kernel(fastmath={"nnan", "nsz"})
def _nearest(
    order: np.ndarray,
    points: np.ndarray,
    boxes: np.ndarray,
    first_point: int,
    end_point: int,
    times: np.ndarray,
    window: int,
    best: np.ndarray,
    indices: np.ndarray,
) -> None:
    n_leaves, last = len(boxes) // 2, best.shape[1] - 1
    nodes, gaps = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST)
    distances = np.empty(_LEAF_SIZE)
    for at in range(first_point, end_point):
        own, bound = order[at], np.inf
        nodes[0], gaps[0], depth = 1, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if gaps[depth] >= bound:
                continue
            if node < n_leaves:
                left = _reach(boxes, 2 * node, points, at)[0]
                right = _reach(boxes, 2 * node + 1, points, at)[0]
                nodes[depth], gaps[depth] = 2 * node + (left <= right), max(left, right)
                nodes[depth + 1], gaps[depth + 1] = 2 * node + (left > right), min(left, right)
                depth += 2
                continue
            start, stop = _span(node, n_leaves, len(order))
            _measure(points, at, start, stop, distances)
            for other in range(start, stop):
                distance = distances[other - start]
                if distance < bound and abs(times[other] - times[at]) > window:
                    place = last
                    while place and best[own, place - 1] > distance:
                        best[own, place] = best[own, place - 1]
                        indices[own, place] = indices[own, place - 1]
                        place -= 1
                    best[own, place], indices[own, place] = distance, order[other]
                    bound = best[own, last]


@kernel(fastmath={"nnan", "nsz"})
def _count(
    order: np.ndarray,
    points: np.ndarray,
    boxes: np.ndarray,
    first_point: int,
    end_point: int,
    radii: np.ndarray,
    counts: np.ndarray,
) -> None:
    n_leaves, size = len(boxes) // 2, len(order)
    nodes, levels = np.empty(_DEEPEST, np.int64), np.empty(_DEEPEST, np.int64)
    distances = np.empty(_LEAF_SIZE)
    for at in range(first_point, end_point):
        radius, count = radii[order[at]], 0
        nodes[0], levels[0], depth = 1, 1, 1
        while depth:
            depth -= 1
            node, first = nodes[depth], levels[depth]
            least, greatest = _reach(boxes, node, points, at)
            if least > radius:
                continue
            if greatest > radius and node < n_leaves:
                nodes[depth], nodes[depth + 1] = 2 * node, 2 * node + 1
                levels[depth] = levels[depth + 1] = 2 * first
                depth += 2
                continue
            start, stop = _span(node, first, size)
            if greatest <= radius:
                count += stop - start
                continue
            _measure(points, at, start, stop, distances)
            for other in range(stop - start):
                count += distances[other] <= radius
        counts[order[at]] = count


@kernel
def _uncount_window(
    points: np.ndarray, times: np.ndarray, window: int, radii: np.ndarray, counts: np.ndarray
) -> None:
    """Take out of the counts each point itself, and those close to it in time."""
    for at in range(len(times)):
        for other in range(max(at - window, 0), min(at + window + 1, len(times))):
            distance = 0.0
            for column in range(len(points)):
                distance = max(distance, abs(points[column, other] - points[column, at]))
            counts[at] -= distance <= radii[at] and abs(times[other] - times[at]) <= window
