"""The counting loops. Codes start at 1, and 0 marks a missing value.

A block of `codes` has a row for each sample and a column for each source, and is `gappy` if any
may be missing. `order` lists the samples so that each cell (a value of the conditioning terms and
the target) is a slice of it, between neighbouring `bounds`.
"""

import math

import numpy as np

from tegraph import contracts

kernel = contracts.kernel(error_model="numpy")

#: Blocks this wide, with alphabets this small, are counted many columns at a time.
LANES = 64
MOST_LANE_SYMBOLS = 8

# Cochran's least expected count.
_AMPLE_COUNT = 5.0
# From this mean on, a series in 1 / mean stands in for the exact hypergeometric sum.
_SERIES_MEAN = 10.0


@kernel
def code_by_edges(column: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The code of the last edge that each value reaches."""
    result = np.zeros(len(column), np.int32)
    for row in range(len(column)):
        if not math.isnan(column[row]):
            place, span = 0, len(edges)
            while span > 1:
                half = span // 2
                place += half * (column[row] >= edges[place + half])
                span -= half
            result[row] = codes[place]
    return result


@kernel
def pair(
    first: np.ndarray, first_size: int, second: np.ndarray, second_size: int
) -> tuple[np.ndarray, int]:
    """`symbols.combined`, for alphabets small enough to tabulate every pair."""
    stride = second_size + 1
    numbers = np.zeros((first_size + 1) * stride, np.int32)
    codes = np.empty(len(first), np.int32)
    for row in range(len(first)):
        numbers[np.uint64(first[row] * stride + second[row])] = 1
    size = 0
    for key in range(len(numbers)):
        occurs = numbers[key] > 0 and key >= stride and key % stride > 0
        size += occurs
        numbers[key] = size * occurs
    for row in range(len(first)):
        codes[row] = numbers[np.uint64(first[row] * stride + second[row])]
    return codes, size


@kernel
def group(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort the samples that have a code, giving `order` and `bounds`."""
    ends = np.zeros(size + 2, np.int64)
    for code in codes:
        ends[np.uint32(code + 1)] += 1
    for code in range(1, size + 2):
        ends[code] += ends[code - 1]
    order = np.empty(len(codes), np.uint32)
    for row in range(len(codes)):
        code = np.uint32(codes[row])
        order[np.uint64(ends[code])] = row
        ends[code] += 1
    return order[ends[0] :], ends[: size + 1] - ends[0]


@kernel
def _workspace(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.zeros(
        (min(size, max(len(codes), MOST_LANE_SYMBOLS)) + 1, codes.shape[1]), np.uint32
    )
    return counts, np.zeros(codes.shape[1], np.uint8), np.zeros(size + 1, np.uint32)


@kernel
def _tally(
    codes: np.ndarray,
    size: int,
    gappy: bool,
    rows: np.ndarray,
    counts: np.ndarray,
    lane: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Count each column's codes in `rows`, with the missing in slot 0. Returns the last slot."""
    n_columns = codes.shape[1]
    if size <= MOST_LANE_SYMBOLS:
        for code in range(size + 1):
            for column in range(n_columns):
                counts[code, column] = 0
        if n_columns < LANES:
            for column in range(n_columns):
                for row in rows:
                    counts[np.uint32(codes[row, column]), column] += 1
            return size
        rest = 0 if gappy else size  # is what the others leave, and need not be counted
        for column in range(n_columns):
            counts[rest, column] = len(rows)
        for start in range(0, len(rows), 255):  # what a byte can count to
            for code in range(1, size + gappy):
                wanted = np.uint8(code)
                for row in rows[start : start + 255]:
                    for column in range(n_columns):
                        lane[column] += np.uint8(codes[row, column] == wanted)
                for column in range(n_columns):
                    counts[code, column] += lane[column]
                    counts[rest, column] -= lane[column]
                    lane[column] = 0
        return size

    # A large alphabet gets slots only for the codes that occur, so the cost follows the rows.
    last = min(size, len(rows))
    for column in range(n_columns):
        for slot in range(last + 1):
            counts[slot, column] = 0
        n_used = 0
        for row in rows:
            code = codes[row, column]
            if code > 0 and slots[code] == 0:
                n_used += 1
                slots[code] = n_used
            counts[slots[code], column] += 1
        for row in rows:
            slots[codes[row, column]] = 0
    return last


@kernel
def _add_entropy(
    sums: np.ndarray, sign: float, counts: np.ndarray, last: int, total: int, table: np.ndarray
) -> None:
    """Add each column's entropy in a tally, times its sample count, if `table` is n·log(n)."""
    for column in range(len(sums)):
        sums[column] += sign * table[np.uint32(total - counts[0, column])]
    for slot in range(1, last + 1):
        for column in range(len(sums)):
            sums[column] -= sign * table[counts[slot, column]]


@kernel
def entropy_sums(
    codes: np.ndarray,
    size: int,
    gappy: bool,
    order: np.ndarray,
    bounds: np.ndarray,
    table: np.ndarray,
) -> np.ndarray:
    """Each column's entropy given the cell, times its sample count."""
    counts, lane, slots = _workspace(codes, size)
    sums = np.zeros(codes.shape[1])
    for cell in range(len(bounds) - 1):
        rows = order[bounds[cell] : bounds[cell + 1]]
        if len(rows) > 1:
            last = _tally(codes, size, gappy, rows, counts, lane, slots)
            _add_entropy(sums, 1.0, counts, last, len(rows), table)
    return sums


@kernel
def _excess(drawn: int, marked: int, total: int, nlogn: np.ndarray) -> float:
    """E[N·log(N)] − E[N]·log(E[N]) for the hypergeometric count N of marked among drawn."""
    if drawn == 0 or drawn == total or marked == total:
        return 0.0
    mean = drawn * marked / total
    if mean >= _SERIES_MEAN:
        p, q = drawn / total, marked / total
        spread = (1 - p) * (1 - q) * total / (total - 1)
        return spread / 2 + spread * (1.5 * spread - (1 - 2 * p) * (1 - 2 * q)) / (6 * mean)
    weight, weights, expected = 1.0, 0.0, 0.0
    for count in range(max(0, drawn + marked - total), min(drawn, marked) + 1):
        weights += weight
        expected += weight * nlogn[count]
        weight *= (drawn - count) * (marked - count)
        weight /= (count + 1) * (total - drawn - marked + count + 1)
        if count > mean and weight < 1e-9 * weights:
            break
    return expected / weights - mean * math.log(mean)


@kernel
def informations(
    codes: np.ndarray,
    size: int,
    gappy: bool,
    order: np.ndarray,
    bounds: np.ndarray,
    first_cells: np.ndarray,
    tables: np.ndarray,
    memo: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's n·CMI under each of `tables`, and unless `memo` is empty, `_add_moments`."""
    counts, lane, slots = _workspace(codes, size)
    totals, summed = np.zeros_like(counts), size <= MOST_LANE_SYMBOLS
    sums, moments = np.zeros((len(tables), codes.shape[1])), np.zeros((6, codes.shape[1]))
    for stratum in range(len(first_cells) - 1):
        edges = bounds[first_cells[stratum] : first_cells[stratum + 1] + 1]
        if len(edges) < 3:
            continue
        for cell in range(len(edges) - 1):
            rows = order[edges[cell] : edges[cell + 1]]
            last = _tally(codes, size, gappy, rows, counts, lane, slots)
            for at in range(len(tables) if len(rows) > 1 else 0):
                _add_entropy(sums[at], -1.0, counts, last, len(rows), tables[at])
            for slot in range(size + 1 if summed else 0):
                for column in range(codes.shape[1]):
                    totals[slot, column] = counts[slot, column] + (cell > 0) * totals[slot, column]
        # The slots of a large alphabet differ from cell to cell, and so cannot be summed.
        rows = order[edges[0] : edges[-1]]
        last = size if summed else _tally(codes, size, gappy, rows, totals, lane, slots)
        for at in range(len(tables)):
            _add_entropy(sums[at], 1.0, totals, last, len(rows), tables[at])
        if len(memo):
            _add_moments(moments, totals, last, edges, tables[0], memo[edges[0] + stratum :])
    return sums, moments[:4]


@kernel
def _add_moments(
    moments: np.ndarray,
    counts: np.ndarray,
    last: int,
    edges: np.ndarray,
    nlogn: np.ndarray,
    known: np.ndarray,
) -> None:
    """A stratum's share of: the mean of n·CMI when the target is shuffled within strata; that
    statistic's degrees of freedom; and how many of its table's cells there are, and are thin.

    A column matters only through its counts. `known`, which starts as 0, keeps each count's share
    of the mean, and one more than its thin cells.
    """
    n_cells, total = len(edges) - 1, edges[-1] - edges[0]
    n_levels, n_thin = moments[4], moments[5]
    for column in range(counts.shape[1]):
        counts[0, column] = total - counts[0, column]
        n_levels[column] = n_thin[column] = 0
    for slot in range(last + 1):
        for column in range(counts.shape[1]):
            count = counts[slot, column]
            if known[count, 1] == 0:
                known[count, 1] = 1
                for cell in range(n_cells):
                    marked = edges[cell + 1] - edges[cell]
                    known[count, 0] += _excess(count, marked, total, nlogn)
                    known[count, 1] += 0 < count * marked < _AMPLE_COUNT * total
            if slot:
                moments[0, column] += known[count, 0]
                n_levels[column] += count > 0
                n_thin[column] += known[count, 1] - 1
            else:
                moments[0, column] -= known[count, 0]
    for column in range(counts.shape[1]):
        informative = n_levels[column] > 1
        moments[1, column] += informative * (n_levels[column] - 1) * (n_cells - 1)
        moments[2, column] += informative * n_levels[column] * n_cells
        moments[3, column] += informative * n_thin[column]


@kernel
def evidence(statistic: float, mean: float) -> float:
    """About −log(p): the signed Chernoff exponent of a gamma tail with the null's own mean."""
    if mean < 1e-9:
        return -math.inf
    exponent = statistic - mean - mean * math.log(max(statistic, 1e-9 * mean) / mean)
    return exponent if statistic > mean else -exponent


@kernel
def evidences(statistics: np.ndarray, means: np.ndarray) -> np.ndarray:
    scores = np.empty(len(means))
    for column in range(len(means)):
        scores[column] = evidence(statistics[column], means[column])
    return scores


@kernel
def _best_evidence(statistics: np.ndarray, means: np.ndarray, columns: np.ndarray) -> float:
    best = -math.inf
    for column in columns:
        # The excess over the mean bounds the evidence, and spares most of the logarithms.
        if max(statistics[column] - means[column], 0) > best:
            best = max(best, evidence(statistics[column], means[column]))
    return best


@kernel
def _shuffle(items: np.ndarray, places: np.ndarray, uniforms: np.ndarray) -> None:
    for at in range(len(places) - 1):
        here = places[at]
        there = places[np.uint64(at + (uniforms[at] * (len(places) - at) >> 32))]
        items[here], items[there] = items[there], items[here]


@kernel
def maxima_within_pools(
    uniforms: np.ndarray,
    codes: np.ndarray,
    size: int,
    gappy: bool,
    columns: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    nlogn: np.ndarray,
    unconditioned: np.ndarray,
    means: np.ndarray,
    places: np.ndarray,
    pools: np.ndarray,
) -> np.ndarray:
    """The best evidence among `columns`, for a surrogate from each row of `uniforms`.

    Each shuffles `order`, in place, among the `places` between neighbouring `pools`.
    """
    maxima = np.empty(len(uniforms))
    for draw in range(len(uniforms)):
        for pool in range(len(pools) - 1):
            _shuffle(order, places[pools[pool] : pools[pool + 1]], uniforms[draw, pools[pool] :])
        statistics = unconditioned - entropy_sums(codes, size, gappy, order, bounds, nlogn)
        maxima[draw] = _best_evidence(statistics, means, columns)
    return maxima


@kernel
def maxima_of_excursions(
    uniforms: np.ndarray,
    codes: np.ndarray,
    size: int,
    gappy: bool,
    columns: np.ndarray,
    rows: np.ndarray,
    places: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    first_cells: np.ndarray,
    tables: np.ndarray,
    memo: np.ndarray,
) -> np.ndarray:
    """As `maxima_within_pools`, but stretches of time, between neighbouring `starts`, move whole.

    `rows` are the samples in time order, and `places` their positions when sorted into cells.
    """
    maxima = np.empty(len(uniforms))
    every = np.arange(len(starts) - 1).astype(np.uint32)
    stretches, order = every.copy(), np.empty_like(rows)
    for draw in range(len(uniforms)):
        _shuffle(stretches, every, uniforms[draw])
        now = 0
        for stretch in stretches:
            for then in range(starts[stretch], starts[stretch + 1]):
                order[places[then]] = rows[now]
                now += 1
        found, moments = informations(codes, size, gappy, order, bounds, first_cells, tables, memo)
        maxima[draw] = _best_evidence(found[0], moments[0], columns)
    return maxima
