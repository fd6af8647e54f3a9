import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import tegraph as tg
from tegraph.numerics.kinds import column_kinds

LONG = 2**18
FORMS = {
    "array": lambda array: array,
    "dict": lambda array: {"x": array[:, 0].copy(), "y": array[:, 1].copy()},
    "frame": lambda array: pd.DataFrame(array, columns=["x", "y"]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["int64", "int32", "bool"])
def test_long_symbols_take_a_byte_each(form, dtype):
    array = np.random.default_rng(0).integers(2, size=(LONG, 2)).astype(dtype)
    data = FORMS[form](array)
    tg.TimeSeries(data)  # loads the compiled loop
    tracemalloc.start()
    series = tg.TimeSeries(data)
    part = series.select(series.names)
    facts = part.kinds, part.largest.tolist(), part.unbroken, part.complete, len(part)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert facts == (["symbol"] * 2, [1, 1], True, True, LONG)
    assert peak < 1.2 * array.size
    assert np.array_equal(part.symbols, array.T)
    assert np.array_equal(part.values, array)


@pytest.mark.parametrize("shape", [(50, 2), (50, 40), (LONG, 2)])
@pytest.mark.parametrize("odd", [-1, 128, 256, 2**40, 0.5, -0.0, np.nan])
def test_one_value_that_is_no_symbol_is_kept_exactly(shape, odd):
    array = np.ones(shape, type(odd))
    array[-1, -1] = odd
    series = tg.TimeSeries(array)
    assert (series.symbols, series.largest, series.complete) == (None, None, not np.isnan(odd))
    assert series.values.tobytes() == array.astype(float).tobytes()
    assert series.select([0]).symbols.tolist() == [[1] * shape[0]]


@pytest.mark.parametrize("n_rows", [30, 300, 20_000])
def test_symbols_have_the_kinds_of_their_values(n_rows):
    rng = np.random.default_rng(0)
    columns = [rng.integers(5, 5 + size, n_rows) for size in (1, 2, 4, 5, 11, 17, 60, 123)]
    columns += [rng.poisson(mean, n_rows) for mean in (0.01, 1, 8, 50)]
    columns += [127 * columns[1] // 6, columns[-1] * (rng.random(n_rows) < 0.5)]
    series = tg.TimeSeries(np.column_stack(columns))
    assert series.symbols is not None
    assert series.kinds == column_kinds(series.values)


def test_a_series_owns_its_symbols_and_times():
    data = {"t": np.arange(6), "x": np.array([0, 1, 2, 0, 1, 2], np.int8)}
    series = tg.TimeSeries(data, time="t")
    data["t"][:] = data["x"][:] = 9
    for kept in (series, pickle.loads(pickle.dumps(series))):
        assert (kept.time.tolist(), kept.symbols.tolist()) == ([*range(6)], [[0, 1, 2] * 2])
    assert not series.symbols.flags.writeable
    assert not series.values.flags.writeable


def test_symbols_follow_the_order_of_time():
    with pytest.warns(tg.TegraphWarning, match="time order"):
        series = tg.TimeSeries({"x": [3, 1, 2, 4], "y": [0, 0, 1, 1]}, time=[2, 0, 1, 7])
    assert series.symbols.tolist() == [[1, 2, 3, 4], [0, 1, 0, 1]]
    assert series.symbols.flags.c_contiguous
    assert not series.unbroken
    assert series.with_values(series.values / 2).symbols is None
