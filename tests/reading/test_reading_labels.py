"""What labels say: taxa, subjects, calendars and headers of several rows."""

import datetime
import hashlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import ignore_warnings

import tegraph as tg

pytestmark = [ignore_warnings, pytest.mark.usefixtures("in_scratch_folder")]

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(30, (6, 5))
SAMPLES = [f"F3D{n}" for n in range(5)]
TAXA = {
    "numbers": [f"ASV_{n}" for n in range(6)],
    "mothur": [f"Otu{n:04}" for n in range(6)],
    "sequences": ["".join(RNG.choice(list("ACGT"), 60)) for _ in range(6)],
    "hashes": [hashlib.md5(bytes(n)).hexdigest() for n in range(6)],
    "lineages": [f"k__Bacteria;p__{name}" for name in "abcdef"],
}


@pytest.mark.parametrize("corner", ["", "id", "#OTU ID", "name"])
@pytest.mark.parametrize("kind", TAXA)
def test_taxa_are_variables_whichever_way_the_table_lies(kind, corner, saved):
    by_taxon = pd.DataFrame(COUNTS, TAXA[kind], SAMPLES)
    for frame in (by_taxon, by_taxon.T):
        path = saved(frame.rename_axis(corner).to_csv(sep="\t"), "counts.tsv")
        for series in (tg.read(path), tg.TimeSeries(frame)):
            assert series.names == TAXA[kind]
            np.testing.assert_array_equal(series.values, COUNTS.T)


def test_an_empty_corner_alone_turns_nothing(saved):
    frame = pd.DataFrame(COUNTS.T, SAMPLES, ["Blautia", "Dorea", "Rothia", "pH", "B12", "mass"])
    assert tg.read(saved(frame.to_csv())).names == list(frame)


@pytest.mark.parametrize("name", ["id", "ID", "sample-id", "#SampleID", "sample_name"])
def test_any_of_qiimes_headers_names_the_samples(name, saved):
    table = saved("id\t1.10\t1.1\t02\nASV1\t5\t6\t9\nASV2\t7\t8\t4\n", "table.tsv")
    rows = "#q2:types\tnumeric\tcategorical\n02\t3\tgut\n1.1\t1\tgut\n1.10\t2\tgut\n"
    metadata = saved(f"{name}\tday\tsite\n{rows}", "metadata.tsv")
    assert tg.read(table, metadata=metadata).values.tolist() == [[6, 8], [5, 7], [9, 4]]


def panel(subjects):
    days = np.tile(np.arange(1, 6), len(subjects))
    values = np.random.default_rng(0).normal(size=len(days)).round(3)
    return pd.DataFrame({"subject": np.repeat(subjects, 5), "day": days, "x": values})


def assert_apart(series, frame):
    assert (series.names, series.age.tolist()) == (["x"], [*range(5)] * (len(frame) // 5))
    np.testing.assert_array_equal(series.values[:, 0], frame.x)


@pytest.mark.parametrize("name", ["subject", "animal_id", "mouse"])
@pytest.mark.parametrize(
    "twins", [("1.1", "1.10"), ("01", "1"), ("1e3", "1000"), ("9" * 19 + "1", "9" * 20)]
)
def test_labels_that_are_equal_only_as_numbers_are_separate_subjects(twins, name, saved):
    frame = panel([*twins, *"2345678"])
    path = saved(frame.rename(columns={"subject": name}).to_csv(index=False))
    assert_apart(tg.read(path, trial="mouse" if name == "mouse" else None), frame)


def test_they_are_separate_across_files_too(saved):
    frame = panel(["1.1", "1.10"])
    paths = [saved(part.to_csv(index=False), f"{s}.csv") for s, part in frame.groupby("subject")]
    assert_apart(tg.read(paths), frame)


def test_two_subjects_under_one_label_are_not_averaged():
    frame = panel([1.1, 1.10, 2, 3, 4, 5, 6, 7, 8])
    frame = pd.concat([frame, panel([2]).assign(day=range(6, 11))], ignore_index=True)
    with pytest.raises(tg.InputError, match="with another within one trial"):
        tg.TimeSeries(frame)


@pytest.mark.parametrize("columns", [["subject", "day", "x"], ["subject", "x"]])
@pytest.mark.parametrize("subjects", [["ann", "bob", "cy"], [11, 12, 13]])
def test_a_subject_in_merged_cells_holds_for_all_their_rows(subjects, columns, saved):
    frame = panel(subjects)
    frame.assign(n=range(15)).set_index(["subject", "n"])[columns[1:]].to_excel("merged.xlsx")
    assert openpyxl.load_workbook("merged.xlsx").active.merged_cells.ranges
    assert_apart(tg.read("merged.xlsx", drop="n"), frame)
    as_text = frame.assign(subject=frame.subject.astype(str).where(frame.day == 1))[columns]
    assert_apart(tg.read(saved(as_text.to_csv(index=False))), frame)


def test_a_year_in_merged_cells_does_too():
    index = pd.MultiIndex.from_product([[2020, 2021], range(1, 13)], names=["year", "month"])
    pd.DataFrame({"x": RNG.normal(size=24)}, index).to_excel("merged.xlsx")
    assert tg.read("merged.xlsx").age.tolist() == list(range(24))


def test_every_dimension_of_subjects_and_trials_makes_trials():
    xarray = pytest.importorskip("xarray")
    values = RNG.normal(size=(2, 3, 7, 2))
    array = xarray.DataArray(values, {"site": ["x", "y"]}, ("subject", "trial", "time", "site"))
    turned = array.transpose("site", "subject", "time", "trial")
    for form in (turned, array.to_dataset("site"), array.stack(both=["subject", "trial"])):
        series = tg.TimeSeries(form)
        assert (series.names, series.age.tolist()) == (["x", "y"], [*range(7)] * 6)
        np.testing.assert_array_equal(series.values, values.reshape(-1, 2))
    along = array[0, 0].assign_coords(session=("time", [*"aaabbbb"]))
    assert tg.TimeSeries(along).age.tolist() == [0, 1, 2, 0, 1, 2, 3]


@pytest.mark.parametrize("name", ["time_bnds", "ends"])
def test_the_bounds_of_the_time_steps_are_no_variable(name):
    xarray = pytest.importorskip("xarray")
    edges = pd.date_range("2000", periods=13, freq="MS")
    variables = {
        "tas": ("time", RNG.normal(size=12)),
        name: (("time", "nv"), np.c_[edges[:-1], edges[1:]]),
    }
    dataset = xarray.Dataset(variables, {"time": ("time", edges[:-1], {"bounds": name})})
    dataset.time.encoding["units"] = "days since 2000-01-01"
    dataset.to_netcdf("model.nc", engine="scipy")
    for series in (tg.TimeSeries(dataset), tg.read("model.nc")):
        assert (series.names, series.time.tolist()) == (["tas"], edges[:-1].tolist())


INDEX = RNG.normal(size=(5, 12)).round(2)
MONTHS = pd.date_range("2001", periods=60, freq="MS")
YEAR_ROWS = "".join(f" {2001 + n} {' '.join(map(str, row))}\n" for n, row in enumerate(INDEX))
BY_YEAR = pd.DataFrame(INDEX, pd.Index(range(2001, 2006), name="Year"), MONTHS[:12].strftime("%b"))


@pytest.mark.parametrize(
    "text",
    [
        " 2001 2005\n" + YEAR_ROWS,
        " 2001 2005\n" + YEAR_ROWS + "  -99.9\n An index, from 1 to 12\n https://example.org\n",
        " ".join(BY_YEAR) + "\n" + YEAR_ROWS,
        BY_YEAR.to_csv(),
        BY_YEAR[::-1].assign(Annual=0.5).to_csv(),
        BY_YEAR.sort_index(axis=1).to_csv(),
        BY_YEAR.set_axis(MONTHS[:12].strftime("%B"), axis=1).rename_axis(None).to_csv(),
    ],
)
def test_years_by_months_are_one_series(text, saved):
    series = tg.read(saved(text, "enso.data"))
    assert (series.names, series.time.tolist()) == (["enso"], MONTHS.tolist())
    np.testing.assert_array_equal(series.values.ravel(), INDEX.ravel())


def test_noaas_footer_gives_the_mark_for_missing_values(saved):
    rows = YEAR_ROWS + " 2006 0.5" + " -9.90" * 11
    series = tg.read(saved(f"2001 2006\n{rows}\n-9.9\nAn index\n"))
    assert np.isnan(series.values[:, 0]).tolist() == [False] * 61 + [True] * 11


def test_water_years_quarters_and_stations_unfold_too(saved):
    water = BY_YEAR.set_axis(np.roll(BY_YEAR.columns, 3), axis=1)
    series = tg.read(saved(water.to_csv()))
    assert (series.time[0], series.age[-1]) == (pd.Timestamp("2000-10-01"), 59)
    quarters = BY_YEAR.iloc[:, :4].set_axis(["Q1", "Q2", "Q3", "Q4"], axis=1)
    assert tg.read(saved(quarters.to_csv())).time.month[:5].tolist() == [1, 4, 7, 10, 1]
    stations = pd.concat({"east": BY_YEAR, "west": -BY_YEAR}, names=["station"])
    assert tg.read(saved(stations.to_csv()), names_from="station").names == ["east", "west"]


PRICES = pd.DataFrame(
    RNG.normal(50, 9, (8, 30)).round(2),
    pd.date_range("2024-01-02", periods=8, name="Date"),
    pd.MultiIndex.from_product(
        [["Close", "High", "Low"], list("ABCDEFGHIJ")], names=["Price", "Ticker"]
    ),
)


@pytest.mark.parametrize("tickers", ["AB", "ABCDEFGHIJ"])
@pytest.mark.parametrize("name", ["prices.csv", "prices.xlsx", "plain.csv"])
def test_several_header_rows_make_one_name(name, tickers):
    frame = PRICES.loc[:, (slice(None), list(tickers))].sort_index(axis=1)
    frame = frame.rename_axis(index=None, columns=[None, None]) if name == "plain.csv" else frame
    (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(name)
    series = tg.read(name)
    assert series.names == [f"{price}.{ticker}" for price, ticker in frame.columns]
    assert series.time.tolist() == frame.index.tolist()
    np.testing.assert_array_equal(series.values, frame)


def test_titles_over_groups_reach_each_of_their_columns(saved):
    text = "time,east,,west\n,flow,level,flow\n1,0.5,2,3\n2,1.5,4,2\n"
    assert tg.read(saved(text)).names == ["east.flow", "east.level", "west.flow"]
    text = "Price,Close,Close\nTicker,A,B\n\nDate,,\n2024-01-02,5.5,7\n2024-01-03,5,8\n"
    assert tg.read(saved(text)).names == ["A", "B"]


@pytest.mark.parametrize("separator", ["\t", " "])
def test_a_mark_on_every_name_is_no_part_of_it(separator, saved):
    text = "#101 #102 #201\n5000.1 4999.8 5000.6\n5000.3 4999.4 5000.2\n".replace(" ", separator)
    series = tg.read(saved(text, "rois.1D"))
    assert (series.names, len(series)) == (["101", "102", "201"], 2)


@pytest.mark.parametrize("first", [0, 30])
@pytest.mark.parametrize("style", ["h:mm:ss", "[h]:mm:ss"])
def test_excel_times_run_past_24_hours(style, first):
    book, hours = openpyxl.Workbook(), range(first, first + 60, 6)
    book.active.append(["Time", "OD"])
    for hour in hours:
        book.active.append([hour / 24, float(RNG.normal())])
        book.active.cell(book.active.max_row, 1).number_format = style
    book.save("growth.xlsx")
    series = tg.read("growth.xlsx")
    assert series.names == ["OD"]
    assert np.diff(series.time).tolist() == [np.timedelta64(datetime.timedelta(hours=6))] * 9


def test_an_id_in_the_preamble_is_no_header(saved):
    series = tg.read(saved("ID,0451\nday,flow\n1,2.5\n2,3.5\n3,1.5\n"))
    assert (series.names, series.time.name) == (["flow"], "day")
