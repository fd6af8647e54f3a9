import numpy as np
import pandas as pd
import pytest
from support import ignore_warnings, pair

import tegraph as tg
from tegraph.numerics.kinds import column_kinds

VALUES = np.arange(24.0).reshape(12, 2) ** 1.5


def test_unnamed_columns_are_called_by_ints():
    assert [(name, type(name)) for name in tg.TimeSeries(VALUES).names] == [(0, int), (1, int)]


@pytest.mark.parametrize(
    "form",
    [
        VALUES.reshape(2, 6, 2),
        VALUES.reshape(2, 6, 2).tolist(),
        [VALUES[:6], VALUES[6:]],
        [pd.DataFrame(VALUES[:6]), pd.DataFrame(VALUES[6:])[[1, 0]]],
        [dict(enumerate(VALUES[:6].T)), dict(enumerate(VALUES[6:].T))],
        tg.TimeSeries(VALUES.reshape(2, 6, 2)).to_frame(),
        tg.TimeSeries(VALUES.reshape(2, 6, 2)),
    ],
)
def test_every_form_of_trials_gives_the_same_series(form):
    series = tg.TimeSeries(form)
    np.testing.assert_array_equal(series.values, VALUES)
    assert series.age.tolist() == [*range(6), *range(6)]


def test_the_series_is_a_copy():
    values = VALUES.copy()
    series = tg.TimeSeries(values)
    values[:] = 0
    np.testing.assert_array_equal(series.values, VALUES)


def test_groups_join_columns_into_variables():
    series = tg.TimeSeries(np.ones((30, 3)), groups=np.array(["V1", "LGN", "V1"]))
    assert series.names == ["V1", "LGN"]
    assert [columns.tolist() for columns in series.columns] == [[0, 2], [1]]


def test_masked_and_nullable_values_are_missing():
    masked = tg.TimeSeries(np.ma.masked_equal([[1, 2], [9, 3]], 9))
    nullable = tg.TimeSeries(pd.DataFrame({0: pd.array([1, None], dtype="Int64"), 1: [2, 3]}))
    for series in (masked, nullable):
        np.testing.assert_array_equal(series.values, [[1, 2], [np.nan, 3]])


def test_labels_come_back_as_labels():
    frame = tg.TimeSeries({"wind": ["N", "S", None, "N"], "x": [1, 2, 3, 4]}).to_frame()
    assert frame.wind.astype(object).fillna("").tolist() == ["N", "S", "", "N"]


def test_gaps_break_the_series_and_are_reported():
    with pytest.warns(tg.TegraphWarning, match="step is 1, with 2 gaps"):
        series = tg.TimeSeries(VALUES[:7], time=[1, 2, 3, 5, 6, 9, 10])
    assert series.age.tolist() == [0, 1, 2, 0, 1, 0, 1]


@ignore_warnings
def test_rows_dropped_from_a_frame_leave_a_gap():
    assert tg.TimeSeries(pd.DataFrame(VALUES[:6]).drop(index=[2])).age.tolist() == [0, 1, 0, 1, 2]


@pytest.mark.parametrize(
    "time",
    [
        pd.date_range("2020-01-01", periods=12, freq="MS"),
        pd.period_range("2020", periods=12, freq="Y"),
        pd.date_range("2024-03-25", periods=12, freq="D", tz="Europe/Berlin"),
        np.arange(12) * 0.1,
        np.arange(12) + np.tile([0.05, -0.05], 6),
        1_700_000_000_000_000_000 + np.arange(12),
        [f"2024-01-{day:02}" for day in range(1, 13)],
    ],
)
def test_months_summer_time_and_jitter_are_not_gaps(time):
    assert tg.TimeSeries(VALUES, time=time).age.tolist() == list(range(12))


def test_rows_are_put_in_time_order():
    with pytest.warns(tg.TegraphWarning, match="time order"):
        series = tg.TimeSeries(VALUES[::-1], time=np.arange(12)[::-1])
    np.testing.assert_array_equal(series.values, VALUES)


def test_repeated_times_merge_by_the_stated_rule():
    table = {
        "day": [1, 2, 2, 3, 4, 5],
        "mass": [0.5, 1.0, 2.0, 3.5, 4.5, 5.5],
        "seen": [0, 0, 1, 0, 0, 0],
        "site": list("abcaab"),
    }
    with pytest.warns(tg.TegraphWarning, match=r"'day' repeats \(2\)"):
        merged = tg.TimeSeries(table, time="day").to_frame()
    assert merged.loc[2].tolist() == [1.5, 1, "b"]
    with pytest.warns(tg.TegraphWarning, match="first value"):
        assert tg.TimeSeries(table, time="day", repeats="first").to_frame().mass[2] == 1.0


def test_subjects_on_the_same_days_are_not_averaged_unasked():
    with pytest.raises(tg.InputError, match="subjects"):
        tg.TimeSeries(VALUES, time=np.tile(np.arange(6), 2))


def test_a_wide_table_is_accepted():
    assert len(tg.TimeSeries(np.zeros((226, 879))).names) == 879


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.array(list(pair().values())), {}, "order of axes"),
        ({"a": [1.0, np.inf]}, {}, "'a' is infinite in row 1"),
        ({"a": [1, 2], "b": [1]}, {}, "'b' has 1 steps"),
        ({"a": [1, "low", 3]}, {}, "'a' holds numbers, but also 'low'"),
        ({"a": [1j, 2]}, {}, "'a' is complex"),
        ({"id": [f"s{n}" for n in range(50)]}, {}, "'id' has different text"),
        ([VALUES, VALUES[:, :1]], {}, "trials 0 and 1 differ"),
        ([VALUES[:, 0], VALUES[:, 1]], {}, "variables or trials"),
        ("counts.csv", {}, "tegraph.read"),
        (np.empty((0, 3)), {}, "0 rows"),
        (VALUES, {"names": ["a", "a"]}, "more than one column is called 'a'"),
        (VALUES, {"names": ["a"]}, "each of the 2 columns"),
        (VALUES, {"time": [1, 2]}, "2 values for 12 rows"),
        ({"Day": [1, 2], "a": [1, 2]}, {"time": "dai"}, "did you mean 'Day'"),
        ({"day": [1, np.nan], "a": [1, 2]}, {"time": "day"}, "'day' has no time in row 1"),
    ],
)
def test_bad_input_names_the_cause(values, options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.TimeSeries(values, **options)


def test_kinds_tell_alphabets_from_measurements():
    rng = np.random.default_rng(0)
    columns = [
        ("constant", np.full(2000, np.nan)),
        ("symbol", rng.choice([0.25, 7.5], 2000)),
        ("symbol", rng.integers(26, size=2000)),
        ("real", rng.poisson(50, 2000)),
        ("real", rng.normal(size=2000)),
        ("sparse", rng.poisson(500, 2000) * (rng.random(2000) < 0.3)),
        ("sparse", rng.random(2000) * (rng.random(2000) < 0.3)),
    ]
    kinds, values = zip(*columns, strict=True)
    assert column_kinds(np.column_stack(values)) == list(kinds)


def test_added_variables_follow_the_others():
    series = tg.TimeSeries({"a": [1, 2, 3], "b": ["u", "v", "u"]})
    wider = series.with_added({"c": np.full((3, 1), np.nan), "d": np.ones((3, 2))})
    assert (series.names, series.complete) == (["a", "b"], True)
    assert (wider.names, wider.complete, list(wider.labels)) == (["a", "b", "c", "d"], False, [1])
    assert wider.column_names[2:] == ["c", "d[0]", "d[1]"]
    assert wider.values[:, wider.columns[3]].tolist() == [[1, 1]] * 3
    with pytest.raises(tg.InputError, match="called 'a'"):
        series.with_added({"a": np.ones((3, 1))})
