"""Each option that a refusal offers is tried as written, in Python and on the command line."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support import ignore_warnings

import tegraph as tg

pytestmark = ignore_warnings

N = 48
STEPS = np.arange(N)
A, B = np.random.default_rng(0).normal(size=(2, N)).round(4)
HOURS = pd.date_range("2024-01-01", periods=N, freq="6h")
YEARS = "".join(f"{2000 + n} {' '.join(map(str, np.roll(A, n)[:12]))}\n" for n in range(12))
VALUE = r"\[.*?\]|'[^']*'|\d+"


def table(**columns):
    return pd.DataFrame({**columns, "a": columns.get("a", A)}).to_csv(index=False)


# With the shape that the first remedy gives.
CASES = {
    "one mark": (table(a=np.where(STEPS % 9, A, -999)), (N, 1)),
    "a mark in each": (
        table(a=np.where(STEPS % 9, A, -999), b=np.where(STEPS % 9, B, 9999)),
        (N, 2),
    ),
    "two marks in one": (table(a=np.r_[-999, -99.9, A[2:]]), (N, 1)),
    "day or month": (table(date=HOURS.strftime("%d/%m/%Y %H:%M")), (N, 1)),
    "a coarser time first": (table(day=STEPS // 4, time=STEPS), (N, 1)),
    "no single time": (table(day=STEPS // 4, time=STEPS % 4), (N, 3)),
    "parts of a time": (table(year=2020 + STEPS // 24, day=1 + STEPS % 24), (N, 1)),
    "two dates": (table(start=HOURS, end=HOURS + pd.Timedelta("1h")), (N, 1)),
    "sites": (table(day=STEPS % 16, site=np.repeat([*"pqr"], 16)), (N, 1)),
    "doses": (table(day=STEPS % 16, dose=np.repeat([0.1, 0.5, 2.5], 16)), (N, 1)),
    "sites in merged cells": (
        table(day=STEPS % 24, site=["p", *[None] * 23, "q", *[None] * 23]),
        (N, 1),
    ),
    "sites and depths": (
        table(day=STEPS % 12, site=np.repeat([*"pq"], 24), depth=np.repeat([*"tdtd"], 12)),
        (N, 1),
    ),
    "a countdown": (table(n_left=STEPS[::-1]), (N, 1)),
    "thousands": ("a;b\n" + "".join(f"1.{200 + n * 37 % 101};{n % 5}\n" for n in STEPS), (N, 2)),
    "wide": (pd.DataFrame([A, B]).to_csv(index=False, header=False), (2, N)),
    "named rows": (pd.DataFrame([A, B], ["Blautia", "Dorea"]).add_prefix("S").to_csv(), (N, 2)),
    "twelve columns": (YEARS, (144, 1)),
    "a mark among months": ("2000 2012\n" + YEARS + "2012" + " -99.99" * 12, (156, 1)),
    "western text": ((table() + "\n").replace("a", "é").encode("cp1252"), (N, 1)),
    "unicode text": (table().encode("utf-16"), (N, 1)),
}


def refused(name, folder):
    content, path = CASES[name][0], folder / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("name", CASES)
def test_every_remedy_opens_the_file(name, tmp_path):
    with pytest.raises(tg.InputError) as refusal:
        tg.read(path := refused(name, tmp_path))
    remedies = re.findall(rf"(\w+)=({VALUE})", str(refusal.value))
    found = [tg.read(path, **{option: ast.literal_eval(value)}) for option, value in remedies]
    assert found[0].values.shape == CASES[name][1]


@pytest.mark.parametrize("name", [name for name in CASES if name != "wide"])
def test_the_first_remedy_can_be_typed_as_it_is_shown(name, tmp_path, cli):
    command = "connectivity", refused(name, tmp_path), "--estimator", "gaussian"
    status, _, message = cli(*command)
    remedy = re.search(rf"(--[a-z-]+ ({VALUE}) ?)+", message)[0]
    assert (status, cli(*command, *shlex.split(remedy))[0]) == (2, 0)


def test_marks_that_are_already_named_stay_in_the_remedy(tmp_path):
    with pytest.raises(tg.InputError, match=re.escape("missing=['-999', '9999'] if")):
        tg.read(refused("a mark in each", tmp_path), missing=-999)


def test_a_growth_curve_is_no_list_of_spikes(saved):
    counts = pd.DataFrame({"time": STEPS, "cells": np.random.default_rng(0).poisson(9, N)})
    assert tg.read(saved(counts.to_csv(index=False))).names == ["cells"]


def test_a_second_column_of_dates_in_a_frame_is_no_second_refusal():
    frame = pd.DataFrame({"start": HOURS, "end": HOURS + pd.Timedelta("1h"), "a": A})
    with pytest.raises(tg.InputError, match="time='start'"):
        tg.TimeSeries(frame)
    assert tg.TimeSeries(frame, time="start").names == ["a"]


def test_years_and_months_in_an_index_are_no_trials():
    index = pd.MultiIndex.from_product([range(2020, 2024), range(1, 13)], names=["year", "month"])
    assert tg.TimeSeries(pd.DataFrame({"a": A}, index)[::-1]).values[:, 0].tolist() == A.tolist()


@pytest.mark.parametrize("top", ["2000 2015", "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"])
def test_a_year_that_is_not_over_needs_no_mending(top, saved):
    series = tg.read(saved(f"{top}\n{YEARS}2012 0.5 0.25\n"))
    assert series.values[144:147, 0].tolist() == pytest.approx([0.5, 0.25, np.nan], nan_ok=True)


def test_looking_for_a_remedy_changes_no_value(saved):
    days = np.sort(np.r_[0:32, 0:32:2])
    events = ["fed", *[None] * 29, "moved", *[None] * 17]
    series = tg.read(saved(table(day=days, event=events)))
    assert series.to_frame().event.count() == 2


def test_a_short_wide_frame_of_taxa_is_not_told_to_transpose():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(9, (12, 300))).add_prefix("ASV")
    for frame in (counts, counts.T):
        assert tg.TimeSeries(frame).values.shape == (12, 300)
