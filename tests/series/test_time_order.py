"""A table that is newest first gives the same series and arrows, from a file or from memory."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import TEXTBOOK, ignore_warnings, links, pair

import tegraph as tg

pytestmark = ignore_warnings

N = 120
VALUES = pd.DataFrame(pair(N))
DAYS = pd.date_range("2024-01-01", periods=N)
CLOCKS = {
    "year": {"year": np.arange(1900, 1900 + N)},
    "time": {"time": np.arange(N) / 4},
    "with a unit": {"time_s": np.arange(N) * 0.004},
    "frame": {"frame": np.arange(N)},
    "years under any name": {"Jahr": np.arange(1900, 1900 + N)},
    "dates": {"when": DAYS},
    "dates as text": {"when": DAYS.strftime("%d.%m.%Y")},
    "date objects": {"when": DAYS.date},
    "compact dates": {"date": DAYS.strftime("%Y%m%d").astype(int)},
    "periods": {"when": pd.period_range("2001-01", periods=N, freq="M")},
    "year and month": {"year": 2000 + np.arange(N) // 12, "month": np.arange(N) % 12 + 1},
    "numbered labels": {"visit": [f"day{n}" for n in range(N)]},
    "through midnight": {"clock": pd.date_range("2024-01-01 23:00", periods=N, freq="min").time},
}


def table(clock):
    return pd.concat([pd.DataFrame(CLOCKS[clock]), VALUES], axis=1)


def newest_first(frame):
    return frame[::-1].reset_index(drop=True)


def assert_in_order(series):
    assert (series.names, series.age.tolist()) == (["x", "y"], list(range(N)))
    np.testing.assert_allclose(series.values, VALUES)


@pytest.mark.parametrize("order", [lambda frame: frame, newest_first])
@pytest.mark.parametrize("clock", CLOCKS)
def test_a_column_of_times_orders_a_frame_as_it_does_a_file(clock, order, saved):
    frame = order(table(clock))
    assert_in_order(tg.TimeSeries(frame))
    assert_in_order(tg.TimeSeries(dict(frame.items())))
    assert_in_order(tg.read(saved(frame.to_csv(index=False))))
    assert_in_order(tg.read(saved(frame.to_csv())))


@pytest.mark.parametrize("clock", [name for name in CLOCKS if len(CLOCKS[name]) == 1])
def test_so_does_an_index(clock):
    frame = newest_first(table(clock))
    assert_in_order(tg.TimeSeries(frame.set_index(frame.columns[0])))
    assert_in_order(tg.TimeSeries(pd.read_csv(io.StringIO(frame.to_csv(index=False)), index_col=0)))


def test_unnamed_years_are_times_and_other_falling_labels_are_not(saved):
    frame = newest_first(VALUES).set_axis(pd.RangeIndex(2020, 2020 - N, -1))
    assert_in_order(tg.TimeSeries(frame))
    assert_in_order(tg.read(saved(frame.to_csv())))
    assert_in_order(tg.TimeSeries(newest_first(VALUES)[::-1]))


def test_a_time_column_outranks_an_index_with_holes():
    series = tg.TimeSeries(newest_first(table("year")).drop(index=[3]))
    assert (series.time[0], np.count_nonzero(series.age == 0)) == (1900, 2)


def test_the_arrows_point_forward_in_time():
    frame = newest_first(table("year"))
    for data in (frame, frame.set_index("year"), [frame, frame]):
        assert links(tg.discover(data)) == {("x", "y")}


@pytest.mark.parametrize("form", [lambda f: f, lambda f: f.set_index("t"), lambda f: dict(f)])
def test_one_estimate_on_long_symbols_is_in_order_too(form):
    bits = np.random.default_rng(0).integers(2, size=6000)
    frame = newest_first(pd.DataFrame({"t": range(6000), "x": bits, "y": np.roll(bits, 1)}))
    data = form(frame)
    data = {name: own.to_numpy() for name, own in data.items()} if isinstance(data, dict) else data
    assert tg.transfer_entropy(data, "x", "y", unit="bits", **TEXTBOOK).value > 0.99


@pytest.mark.parametrize("clock", ["year", "dates as text", "compact dates"])
def test_a_mask_follows_its_rows(clock):
    frame = newest_first(table(clock))
    frame = frame.set_index(frame.columns[0])
    found = tg.transfer_entropy(frame, "x", "y", mask=frame.x > 0, **TEXTBOOK)
    assert found.raw == tg.transfer_entropy(VALUES, "x", "y", mask=VALUES.x > 0, **TEXTBOOK).raw


def test_subjects_that_share_their_years_are_trials():
    frame = pd.concat([newest_first(table("year")).assign(subject=s) for s in "AB"])
    series = tg.TimeSeries(frame.reset_index(drop=True))
    np.testing.assert_array_equal(series.values, np.tile(VALUES, (2, 1)))
    assert series.age.tolist() == list(range(N)) * 2
    for given in (tg.TimeSeries(frame, time="year"), tg.TimeSeries(frame.set_index("year"))):
        np.testing.assert_array_equal(given.values, series.values)
    assert len(tg.TimeSeries(frame, time="year", repeats="mean")) == N
    nested = tg.TimeSeries(frame.assign(session=1).set_index(["subject", "session", "year"]))
    np.testing.assert_array_equal(nested.values, series.values)


@pytest.mark.parametrize(
    "column",
    [
        {"time": np.random.default_rng(0).gamma(2, size=N)},
        {"day": np.arange(N) % 7},
        {"year": 2000 + np.arange(N) // 12},
        {"wake_time": np.random.default_rng(0).exponential(size=N).cumsum()},
        {"ramp": np.arange(N)},
        {"dilution": ["1:10", "1:20", "1:40"] * (N // 3)},
    ],
)
def test_a_measurement_or_covariate_in_a_frame_stays_a_variable(column):
    series = tg.TimeSeries(pd.DataFrame(column).assign(**VALUES))
    assert (series.names, series.notes) == ([*column, "x", "y"], ())


def test_a_time_that_an_option_names_is_a_variable_too():
    frame = newest_first(table("time"))
    assert tg.transfer_entropy(frame, "x", "y", given="time").pvalue < 1e-6
    graph = tg.discover(frame, given="time")
    assert (graph.nodes, links(graph)) == (["time", "x", "y"], {("x", "y")})
    assert tg.key_drivers(frame, graph=graph).index[0] == "x"
    assert tg.TimeSeries(frame, time=False).values[0, 0] == frame.time[0]
    assert tg.TimeSeries(frame, groups=["time", "both", "both"]).names == ["both"]


def test_a_countdown_is_asked_about(saved):
    frame = VALUES.assign(days_left=np.arange(N)[::-1])
    for make in (partial(tg.TimeSeries, frame), partial(tg.read, saved(frame.to_csv(index=False)))):
        with pytest.raises(tg.InputError, match=r"time='days_left' .* time='none'"):
            make()
        assert make(time="days_left").values[0, 0] == VALUES.x.iloc[-1]
        assert make(time="none").values[0, 0] == VALUES.x[0]
    with pytest.raises(tg.InputError, match=r"belong to tegraph\.TimeSeries"):
        tg.discover(frame)


def test_dates_in_a_frame_that_could_be_read_two_ways_are_asked_about():
    frame = VALUES[:3].set_axis(["01/04/2024", "01/03/2024", "01/02/2024"])
    with pytest.raises(tg.InputError, match="date_format="):
        tg.TimeSeries(frame)
    assert tg.TimeSeries(frame, date_format="%d/%m/%Y").time.month.tolist() == [2, 3, 4]


def test_a_coordinate_along_another_dimension_is_the_time():
    xarray = pytest.importorskip("xarray")
    coordinates = {"time": ("sample", np.arange(N)[::-1]), "site": ["x", "y"]}
    assert_in_order(
        tg.TimeSeries(xarray.DataArray(VALUES[::-1].values, coordinates, ("sample", "site")))
    )
