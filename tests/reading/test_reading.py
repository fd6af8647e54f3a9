import re

import numpy as np
import pandas as pd
import pytest
from support import ignore_warnings

import tegraph as tg

pytestmark = ignore_warnings

CLEAN = """date,rain,level,wind
2024-01-11,0.5,1200.25,N
2024-01-12,-1.25,980.5,None
2024-01-13,,1010.75,N
2024-01-15,2.5,1500.5,S
"""
SEMICOLONS = CLEAN.replace(",", ";")


def dated(pattern):
    return re.sub(r"(2024)-(01)-(\d\d)", pattern, CLEAN)


@pytest.fixture
def read(tmp_path):
    def read_text(text, saved_as="utf-8", **options):
        (tmp_path / "table.csv").write_bytes(text.encode(saved_as))
        return tg.read(tmp_path / "table.csv", **options)

    return read_text


def test_a_clean_table_is_read_exactly(read):
    series = read(CLEAN)
    assert series.names == ["rain", "level", "wind"]
    np.testing.assert_array_equal(series.values[:, 0], [0.5, -1.25, np.nan, 2.5])
    assert series.to_frame().wind.tolist() == ["N", "None", "N", "S"]
    assert series.age.tolist() == [0, 1, 2, 0]
    assert series.notes[0] == "'date' is taken as the time."


VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "spaces around cells": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": re.sub(r";1(\d{3}),", r";1.\1,", SEMICOLONS.replace(".", ",")),
    "thousands commas": re.sub(r",1(\d{3}\.\d+)", r',"1,\1"', CLEAN),
    "minus sign": CLEAN.replace(",-", ",−"),
    "title": "River survey,,,\n\nExported,2024-02-01\n" + CLEAN,
    "wide preamble": "Site,east,north,datum\nHeight,415\n\n" + CLEAN,
    "comments": "# made by the logger, version 2\n" + CLEAN,
    "empty rows": CLEAN.replace("N\n", "N\n,,,\n  \n") + ",,,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after data only": CLEAN.replace("\n", ",\n").replace("wind,", "wind"),
    "missing mark": CLEAN.replace(",,", ",n/a,"),
    "index column": "".join(f"{n or ''},{row}\n" for n, row in enumerate(CLEAN.split())),
    "row labels from R": CLEAN.replace("\n2", "\nrow,2"),
    "day first": dated(r"\3/\2/\1"),
    "month first": dated(r"\2/\3/\1"),
    "dotted dates": dated(r"\3.\2.\1"),
    "short years": dated(r"\3/\2/24"),
    "month names": dated(r"\3 Jan \1"),
    "compact dates": dated(r"\1\2\3"),
    "year first": dated(r"\1/\2/\3"),
    "month abbreviated": dated(r"\3-Jan-24"),
    "month spelt out": dated(r'"January \3, \1"'),
    "date in parts": dated(r"\1,\2,\3").replace("date", "Year,Month,Day"),
    "month in words": dated(r"\3,Jan,\1").replace("date", "day,month,year"),
    "day of the year": dated(r"\1,\3").replace("date", "year,doy"),
    "units row": CLEAN.replace("wind\n", "wind\n,mm,cm,\n"),
    "dashes for units": CLEAN.replace("wind\n", "wind\n,-,-,\n"),
    "title with commas": "Ash, Elm, Oak, Yew\n" + CLEAN,
    "group titles": "When,Water,,Air\n" + CLEAN,
    "padded preamble": "Site,Ash,,\nHeight,415,,\n,,,\n" + CLEAN,
    "long preamble": "# a remark\n" * 300 + CLEAN,
    "total row": CLEAN + "\nTotal,1.75,4692,\n",
    "comment between rows": CLEAN.replace("\n2024-01-13", "\n# a, b, c, d\n2024-01-13"),
    "commented names": "# " + CLEAN.replace(",,", ",nan,").replace(",", " "),
    "spaces and decimal commas": CLEAN.replace(",,", ",NA,").replace(",", " ").replace(".", ","),
    "quotes after spaces": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "line break in a name": CLEAN.replace("level", '"level\n"'),
    "spreadsheet error": CLEAN.replace(",,", ",#DIV/0!,"),
    "dash for missing": CLEAN.replace(",,", ",-,"),
    "missing in capitals": CLEAN.replace(",,", ",NONE,"),
    "accountant's minus": CLEAN.replace("-1.25", "(1.25)"),
    "sample ids": "".join(f"{n * 7 or 'sample_id'},{r}\n" for n, r in enumerate(CLEAN.split())),
    "newest first": "\n".join([CLEAN.split()[0], *CLEAN.split()[:0:-1]]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_same_table_however_it_was_saved(read, variant):
    expected = read(CLEAN).to_frame()
    pd.testing.assert_frame_equal(
        read(VARIANTS[variant]).to_frame(), expected, check_index_type=False, check_names=False
    )


def test_a_column_of_dates_is_the_time_under_any_name(read):
    assert read(CLEAN.replace("date", "Datum")).names == ["rain", "level", "wind"]
    assert read(CLEAN, time="DATE").time.name == "date"


def test_options_settle_what_the_file_cannot(read):
    assert read("a;b\n1,234;2\n5,678;3\n", decimal=",").values[0, 0] == 1.234
    assert read("a;b\n1,234;2\n5,678;3\n", decimal=".").values[0, 0] == 1234
    assert read("date,a\n01/02/2024,1\n01/03/2024,2\n", date_format="%d/%m/%Y").time[1].month == 3
    assert np.isnan(read("a,b\n-200.0,1\n3.5,2\n", missing=[-200]).values[0, 0])
    assert np.isnan(read("a;b\n-200,0;1\n3,5;2\n", missing=[-200]).values[0, 0])
    assert read("é,b\n1,2\n", "cp1252", encoding="cp1252").names == ["é", "b"]
    assert read("17,4\n1,2\n3,4\n", header=1).names == ["17", "4"]
    assert read("day,a\n1,5\n7,6\n", time=False).names == ["day", "a"]
    assert read(CLEAN, drop=["wind"]).names == ["rain", "level"]


def test_a_table_without_names_keeps_its_first_row(read):
    series = read("0.5,2\n1.5,3\n")
    assert (series.names, len(series)) == ([0, 1], 2)
    assert read("0.5,2\n1.5,3\n", time=0).names == [1]


def test_numbers_can_be_names(read):
    assert read("day,101,205\n1,4,5\n2,6,7\n").names == ["101", "205"]
    assert read("16S_a,5HT\n4,5\n6,7\n").names == ["16S_a", "5HT"]
    assert read(",101,205\n0,4,5\n1,6,7\n").names == ["101", "205"]
    assert len(read("0,1\n1,1\n0,0\n")) == 3
    assert read("0,1,2\n4,5,6\n").names == ["0", "1", "2"]


def test_without_times_an_empty_row_is_a_missing_step(read):
    np.testing.assert_array_equal(read("a,b\n1,2\n,\n3,4\n,\n").values[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("when", ["2024-01-31T23:00:00", "2024-02-01T00:00:00", "2024-02-01T01:00:00"]),
        ("when", ["2024-02-01 00:00+01:00", "2024-02-01 00:00+00:00", "2024-02-01 01:00Z"]),
        ("when", ["31/01/2024 23:00", "01/02/2024", "01/02/2024 1:00"]),
        ("when", ["1/31/24 11:00 PM", "2/1/24 12:00 AM", "2/1/24 1:00 AM"]),
        ("Date,Time", ["31.01.2024,23.00.00", "01.02.2024,00.00.00", "01.02.2024,01.00.00"]),
        ("Time,Date", ["23:00,2024-01-31", "24:00,2024-01-31", "01:00,2024-02-01"]),
        ("date,time", ["20240131,23:00:00", "20240201,00:00:00", "20240201,01:00:00"]),
        ("date,hour", ["2024-01-31,23", "2024-02-01,0", "2024-02-01,1"]),
        ("year,month,day,hour", ["2024,1,31,23", "2024,2,1,0", "2024,2,1,1"]),
    ],
)
def test_times_of_day_however_they_are_written(read, names, times):
    series = read(f"{names},a\n" + "".join(f"{time},0.5\n" for time in times))
    assert series.names == ["a"]
    assert series.time.tolist() == pd.date_range("2024-01-31 23:00", periods=3, freq="h").tolist()


@pytest.mark.parametrize(
    "times",
    [
        ("1960M10", "1961M01"),
        ("1960-10", "1961-01"),
        ("Oct 1960", "Jan 1961"),
        ("1960Q4", "1961Q1"),
    ],
)
def test_months_and_quarters_are_dates(read, times):
    series = read(",a\n{},1\n{},2\n".format(*times))
    assert series.time.tolist() == [pd.Timestamp("1960-10-01"), pd.Timestamp("1961-01-01")]


@pytest.mark.parametrize(
    ("names", "times", "first", "step"),
    [
        ("year,quarter", ["1960.0,3.0", "1960.0,4.0", "1961.0,1.0"], "1960-07-01", "QS"),
        ("Qtr,Year", ["Q3,1960", "Q4,1960", "Q1,1961"], "1960-07-01", "QS"),
        ("year,week", ["2020,52", "2020,53", "2021,1"], "2020-12-21", "7D"),
        ("year,ISO week", ["2024,W51", "2024,W52", "2025,W01"], "2024-12-16", "7D"),
        ("year,quarter,month", ["1960,4,11", "1960,4,12", "1961,1,1"], "1960-11-01", "MS"),
    ],
)
def test_a_year_goes_with_its_quarter_or_week(read, names, times, first, step):
    series = read(f"{names},a\n" + "".join(f"{time},0.5\n" for time in times))
    assert (series.names, series.age.tolist()) == (["a"], [0, 1, 2])
    assert series.time.tolist() == pd.date_range(first, periods=3, freq=step).tolist()


def test_times_of_day_alone_run_on_past_midnight(read):
    series = read("clock,a\n23:00,1\n23:30,2\n0:00,3\n0:30,4\n")
    assert (series.values[:, 0].tolist(), series.age.tolist()) == ([1, 2, 3, 4], [0, 1, 2, 3])


@pytest.mark.parametrize(("pattern", "month"), [("%d/%m/%Y", 2), ("%m/%d/%Y", 1)])
def test_the_date_format_settles_day_or_month_either_way(read, pattern, month):
    text = "date,a\n01/02/2024 06:00,1\n01/03/2024 06:00,2\n"
    for date_format in (pattern, f"{pattern} %H:%M"):
        assert read(text, date_format=date_format).time[0].month == month


@pytest.mark.parametrize("mark", [-200, -999, -99.9, 9999])
def test_a_number_that_looks_like_a_mark_is_asked_about(read, mark):
    text = "a,b\n" + "".join(f"{value},1\n" for value in (2.5, mark, 3, mark, mark, 7))
    with pytest.raises(tg.InputError, match=f"'a' is {mark} in 3 .* missing='{mark}'"):
        read(text)
    marked = read(text, missing=mark)
    assert np.isnan(marked.values[:, 0]).tolist() == [False, True, False, True, True, False]
    assert marked.notes == (f"3 cells of {mark} are taken as missing.",)
    assert read(text, missing="none").values[1, 0] == mark


@pytest.mark.parametrize("values", [(-200, -150, 30, 180), (0, 0, 3, 999), (999, 999, 999, 700, 0)])
def test_an_ordinary_extreme_is_no_mark(read, values):
    series = read("a,b\n" + "".join(f"{value},1\n" for value in values))
    assert series.values[:, 0].tolist() == list(values)


def test_a_mark_for_missing_values_spares_the_times(read):
    assert read("t,a\n0,5\n1,0\n", missing=0).time.tolist() == [0, 1]


def noisy(**columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(size=24), **columns}).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("SampleID", np.arange(24) * 37 % 101),
        ("index", np.arange(24) * 7 % 24),
        ("barcode", [f"ACG{n}T" for n in range(24)]),
        ("Remarks", ["cleaned", *[None] * 23]),
        ("Tag", 20240101 + np.arange(24) * 5 % 24),
        ("visit", np.arange(24, 0, -1)),
        ("elapsed", np.arange(24) * 0.004),
        ("T", np.arange(24) * 2),
    ],
)
def test_what_only_names_or_counts_a_row_is_no_variable(read, name, column):
    series = read(noisy(**{name: column}))
    assert series.names == ["a"]
    assert repr(name) in series.notes[0]
    assert read(noisy(**{name: np.arange(24)}), time=False, columns=["a", name]).names[1] == name


@pytest.mark.parametrize("name", ["NO", "index", "T", "steps", "acid", "n", "wake_time", "min"])
def test_a_measurement_is_kept_whatever_its_name(read, name):
    counts = np.random.default_rng(1).poisson(40, 24)
    assert read(noisy(**{name: counts})).names == ["a", name]


def test_a_first_column_that_ticks_like_a_clock_is_the_time(read):
    text = "".join(f"{n / 256:.4f} {n % 3}\n" for n in range(30) if n != 20)
    assert (read(text).names, np.count_nonzero(read(text).age == 0)) == ([1], 2)
    assert read(text, time=False).names == [0, 1]
    assert read("".join(f"{n**2} {n % 3}\n" for n in range(30))).names == [0, 1]


def test_dates_outrank_names_and_other_times_are_left_out(read):
    days = pd.date_range("2024-01-01", periods=24)
    series = read(noisy(date=days, day=days.day, checked=days[::-1], steps=days.day % 5))
    assert (series.names, series.time.name) == (["a", "steps"], "date")
    assert "Left out, as times or dates: 'checked', 'day'." in series.notes


def test_columns_are_picked_by_name_or_pattern(read):
    series = read(CLEAN, columns=["LEV*", "rain"])
    assert series.names == ["level", "rain"]
    assert "Left out, as asked: 'wind'." in series.notes
    with pytest.raises(tg.InputError, match="did you mean 'rain'"):
        read(CLEAN, columns=["rian"])


def test_a_decimal_comma_far_down_is_found(read):
    assert read("a;b\n" + "1;2\n" * 300 + "1,5;2\n").values[-1, 0] == 1.5


def test_a_row_counter_is_no_variable(read):
    assert read("No,a\n" + "".join(f"{n},{n % 3}\n" for n in range(20))).names == ["a"]


@pytest.mark.parametrize(("column", "options"), [("subject", {}), ("mouse", {"trial": "mouse"})])
def test_subjects_become_trials(read, column, options):
    series = read(f"day,{column},a\n1,A,1\n1,B,5\n2,A,2\n2,B,6\n", **options)
    assert (series.values[:, 0].tolist(), series.age.tolist()) == ([1, 2, 5, 6], [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("day,a\n", "no rows of data"),
        (CLEAN.replace("980.5", "ca. 980"), "'level' has 'ca. 980' on line 3"),
        (CLEAN.replace("980.5", "980.5¹"), "'level' has '980.5¹' on line 3"),
        (CLEAN.replace("980.5", "\uff19\uff18"), "'level' has '\uff19\uff18' on line 3"),
        (CLEAN.replace("980.5", "inf"), "'level' has 'inf' on line 3"),
        (CLEAN.replace("0.5,1200", "ca. 1,1200"), "'rain' has 'ca. 1' on line 2"),
        (CLEAN + "Checked,1.75,4692,\n", "'date' has 'Checked' on line 6"),
        (CLEAN.replace("None", '"a\nb"').replace("2.5,", "x,"), "'rain' has 'x' on line 6"),
        (CLEAN.replace("\n2024-01-13,", "\n# moved\n\n2024-01-13,x"), "'x' on line 6"),
        ("flow\n1,5\n2,25\n", "could be decimal or separate two cells"),
        ("a,b\n" + "".join(f"{n}.5 mm,{n % 2}\n" for n in range(6)), "a number with a unit"),
        ("year,month,day,a\n2023,2,28,1\n2023,2,30,2\n", "'day' has '30' on line 3"),
        ("year,week,a\n2014,52,1\n2014,53,2\n", "'53' on line 3, which is no ISO week"),
        ("year,quarter,a\n2014,4,1\n2014,5,2\n", "'quarter' has '5' on line 3"),
        ("year,week,a\n2014,17,1\n2015,15,2\n", "could each be the time"),
        ("time,a\n" + "".join(f"{1.7 ** (n * 7 % 12)},1\n" for n in range(12)), "neither in order"),
        ("id\n4\n9\n", "no column of measurements"),
        (CLEAN.replace("2024-01-12", ""), "'date' has nothing on line 3"),
        (CLEAN.replace("-1.25,", ""), "line 3 has 3 cells"),
        (CLEAN.replace("-1.25", "-1,25"), "line 3 has 5 cells"),
        (CLEAN.replace("level", "rain"), "more than one column is called 'rain'"),
        ("date,a\n01/02/2024,1\n01/03/2024,2\n", "day or month first"),
        ("a;b\n1.234;2\n567;3\n", "decimal or for thousands"),
        ("year,day,a\n2020,1,1\n2020,2,2\n", "'year', 'day' could each be the time"),
    ],
)
def test_a_doubtful_file_names_the_cause(read, text, message):
    with pytest.raises(tg.InputError, match=message):
        read(text)


def test_another_encoding_names_the_option(read):
    with pytest.raises(tg.InputError, match="encoding="):
        read("é,b\n1,2\n", "cp1252")


def test_the_saliva_table_has_its_gaps_and_repeats_handled(saliva):
    series = tg.read(saliva, time="day")
    assert (len(series), len(series.names), np.count_nonzero(series.age)) == (251, 630, 201)
    assert (series.values > 0).any(axis=0).all()
    assert "(79, 102, 127, 128, 231, 275, 277)" in series.notes[0]
    assert "49 gaps" in series.notes[1]


WIDE = "t,v1_a,V1_b,x,y,pupil\n1,1,2,3,4,5\n2,3,1,2,7,4\n"


def test_groups_join_columns_by_name_or_pattern(read):
    series = read(WIDE, groups={"V1": "v1_*", "gaze": ["x", "Y"]})
    assert series.names == ["V1", "gaze", "pupil"]
    assert [columns.tolist() for columns in series.columns] == [[0, 1], [2, 3], [4]]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"V2": "v2_*"}, "no column matches 'v2_"),
        ({"gaze": ["x", "z"]}, "no column 'z'"),
        ({"a": "x", "b": ["x", "y"]}, "in both 'a' and 'b'"),
        ({"pupil": ["x", "y"]}, "rename the group"),
        (["x", "y"], "must be a dict"),
    ],
)
def test_unclear_groups_are_refused(read, groups, message):
    with pytest.raises(tg.InputError, match=message):
        read(WIDE, groups=groups)
