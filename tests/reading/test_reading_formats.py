"""Workbooks, Parquet, NumPy and MATLAB files."""

import datetime
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from files import cell_array, workbook
from support import ignore_warnings

import tegraph as tg

pytestmark = [ignore_warnings, pytest.mark.usefixtures("in_scratch_folder")]

VALUES = np.random.default_rng(0).normal(size=(3, 20, 2))
TRIALS = VALUES.reshape(60, 2)


PRICES = [["Prices"], [], [None, None, "oil", "tea"], [None, None, "$/bbl", "$/kg"]]
PRICES += [[None, "1960M01", 1.63, "…"], [None, "1960M02", "1.7", 0.5], [None, "1960M03", 2, 0.6]]


def test_a_worksheet_is_found_among_hidden_sheets_and_notes():
    notes = [["Read me"], ["Version", 2]]
    series = tg.read(workbook(["old"], notes=notes, old=PRICES, empty=[], prices=PRICES))
    assert (series.names, series.time.month.tolist()) == (["oil", "tea"], [1, 2, 3])
    np.testing.assert_array_equal(series.values, [[1.63, np.nan], [1.7, 0.5], [2, 0.6]])
    assert series.notes[0] == "Read the sheet 'prices', and not 'notes', 'old', 'empty'."


def test_the_sheet_option_settles_which_table():
    path = workbook(first=PRICES, second=[["x", "y"], [1, 2], [3, 5]], third=[])
    with pytest.raises(tg.InputError, match=r"'first', 'second' could each .* sheet="):
        tg.read(path)
    assert tg.read(path, sheet="First").names == ["oil", "tea"]
    assert tg.read(path, sheet=2).names == ["x", "y"]
    with pytest.raises(tg.InputError, match="is empty"):
        tg.read(path, sheet="third")
    with pytest.raises(tg.InputError, match="did you mean 'second'"):
        tg.read(path, sheet="secnd")


def test_cells_of_dates_and_times_of_day_combine():
    rows = [[datetime.date(2024, 1, 2), datetime.time(hour), hour / 7] for hour in (0, 6)]
    series = tg.read(workbook(log=[["Date", "Time", "a"], *rows]))
    assert series.time.tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-02 06:00")]


def test_a_stray_cell_is_named_by_its_row_in_the_worksheet():
    with pytest.raises(tg.InputError, match="'oil' has 'low' in row 8"):
        tg.read(workbook(prices=[*PRICES, [None, "1960M04", "low", 1]]))


def test_an_opendocument_sheet_is_read():
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'  # noqa: E501
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = [["a", "b"], [1.5, 2], [3, 4]]
    xml = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{xml}</table:table>')
    assert tg.read("book.ods").values.tolist() == rows[1:]


def test_a_cell_in_the_far_corner_is_refused_before_room_is_made():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 2
    book.save("far.xlsx")
    with pytest.raises(tg.InputError, match="stray cells"):
        tg.read("far.xlsx")


def test_parquet_keeps_trials_times_and_types():
    series = tg.TimeSeries(
        VALUES, time=pd.date_range("2024", periods=20, tz="UTC"), names=["a", "b"]
    )
    frame = series.to_frame().assign(on=TRIALS[:, 0] > 0, n=pd.array([1, None] * 30, "Int64"))
    frame.to_parquet("table.parquet")
    again = tg.read("table.parquet")
    np.testing.assert_array_equal(again.values, tg.TimeSeries(frame).values)
    assert (again.age.tolist(), again.time[1].day) == (series.age.tolist(), 2)


def test_an_array_of_trials_is_read_with_its_labels_and_times():
    labels = {"channels": np.array(["x", "y"]), "region": np.array(["V1", "V1"])}
    np.savez("rates.npz", rates=VALUES, time=np.arange(20) / 10, **labels)
    series = tg.read("rates.npz")
    assert (series.names, series.time[21], series.trial[-1]) == (["x", "y"], 0.1, 2)
    np.testing.assert_array_equal(series.values, TRIALS)
    assert "pass groups='region'" in series.notes[1]
    assert tg.read("rates.npz", groups="region").names == ["V1"]


def test_the_variable_option_settles_which_array():
    np.savez("two.npz", raw=VALUES[0], smooth=VALUES[1], code=np.array(["p", "q"]))
    with pytest.raises(tg.InputError, match=r"'raw', 'smooth' could each .* variable="):
        tg.read("two.npz")
    series = tg.read("two.npz", variable="smooth", names_from="code")
    assert (series.names, series.values.tolist()) == (["p", "q"], VALUES[1].tolist())


def test_vectors_and_records_are_columns():
    frame = pd.DataFrame({"t": np.arange(20), "x": VALUES[0, :, 0], "y": VALUES[0, :, 1]})
    np.savez("vectors.npz", rate=250, **frame)
    np.save("records.npy", frame.to_records(index=False))
    for path in ("vectors.npz", "records.npy"):
        assert tg.read(path).to_frame().equals(frame.set_index("t"))


def test_the_axis_options_settle_which_is_time():
    np.save("wide.npy", VALUES[0].T.astype(">f8"))
    with pytest.raises(tg.InputError, match="time_axis=0 for 2 steps, or time_axis=1 for 20"):
        tg.read("wide.npy")
    np.testing.assert_array_equal(tg.read("wide.npy", time_axis=1).values, VALUES[0])
    assert tg.read("wide.npy", time_axis=0).values.shape == (2, 20)

    np.save("epochs.npy", VALUES.transpose(0, 2, 1))
    with pytest.raises(tg.InputError, match="time_axis=2 for 20"):
        tg.read("epochs.npy")
    np.testing.assert_array_equal(tg.read("epochs.npy", time_axis=2).values, TRIALS)
    np.save("last.npy", VALUES.T)
    np.testing.assert_array_equal(tg.read("last.npy", time_axis=1, trial_axis=2).values, TRIALS)
    with pytest.raises(tg.InputError, match="does not fit"):
        tg.read("last.npy", time_axis=1, trial_axis=1)


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_is_unpickled(tmp_path):
    np.save("objects.npy", np.array([Trap()]))
    np.savez("mixed.npz", data=VALUES, extra=np.array([Trap()]))
    for name in ("bare.npy", "bare.pkl"):
        (tmp_path / name).write_bytes(pickle.dumps(Trap()))
    for path in ("objects.npy", "bare.npy", "bare.pkl"):
        with pytest.raises(tg.InputError, match=r"pickle|cannot be read"):
            tg.read(path)
    assert "never loaded: 'extra'" in tg.read("mixed.npz").notes[0]
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("shape", [(10**12, 3), (10**6, 10**6), (2000, 2000, 2000)])
def test_a_huge_shape_in_a_header_is_refused(shape, tmp_path):
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(tg.InputError, match="the limit is"):
        tg.read("huge.npy")


def test_a_compressed_file_is_refused_once_it_outgrows_memory(monkeypatch):
    pd.DataFrame(np.zeros((3000, 2))).to_csv("zeros.csv.gz")
    monkeypatch.setattr("tegraph.reading.text._CHUNK", 1000)
    monkeypatch.setattr("tegraph.limits._ALWAYS_FITS", 0)
    monkeypatch.setattr("tegraph.limits.free_memory", lambda: 40_000)
    with pytest.raises(tg.InputError, match=r"reading zeros\.csv\.gz needs"):
        tg.read("zeros.csv.gz")


def test_a_matlab_matrix_is_oriented_by_its_labels(matlab):
    series = tg.read(matlab(eeg={"data": VALUES.T, "labels": cell_array(["Cz", "Pz"])}))
    assert series.names == ["Cz", "Pz"]
    np.testing.assert_array_equal(series.values, TRIALS)
    np.testing.assert_array_equal(tg.read(matlab(x=VALUES[0])).values, VALUES[0])


def test_matlab_cells_are_trials(matlab):
    series = tg.read(matlab(runs=cell_array([TRIALS[:25].T, TRIALS[25:].T])))
    np.testing.assert_array_equal(series.values, TRIALS)
    assert np.bincount(series.trial).tolist() == [25, 35]


@pytest.mark.parametrize(("lengths", "labels"), [([20, 15], ["A1", "A2"]), ([20], ["A1"])])
def test_a_fieldtrip_struct_is_read(matlab, lengths, labels):
    trials = [VALUES[at, :length, : len(labels)] for at, length in enumerate(lengths)]
    struct = {
        "trial": cell_array([trial.T for trial in trials]),
        "time": cell_array([np.arange(length) / 100 - 0.1 for length in lengths]),
        "label": cell_array(labels),
        "cfg": {"trl": np.ones((2, 3))},
    }
    series = tg.read(matlab(data=struct))
    assert (series.names, series.time[0]) == (labels, -0.1)
    assert np.bincount(series.trial).tolist() == lengths
    np.testing.assert_array_equal(series.values, np.concatenate(trials))


@pytest.mark.parametrize("tag", ["shape", "type"])
def test_a_damaged_matlab_tag_is_refused_before_it_is_trusted(tag, tmp_path):
    path = tmp_path / "data.mat"
    scipy.io.savemat(path, {"c": cell_array([VALUES[0]])})
    content = bytearray(path.read_bytes())
    places = {"shape": 167, "type": content.index(VALUES[0, 0, 0].tobytes()) - 8}
    content[places[tag]] = 0x22
    path.write_bytes(content)
    with pytest.raises(tg.InputError, match=r"has only|no known type"):
        tg.read(path)


def test_matlab_cells_of_spike_times_are_binned(matlab):
    path = matlab(units=cell_array([np.array([0.1, 0.2, 1.5]), np.array([1.2])]))
    assert tg.read(path, bin_width=1).values.tolist() == [[2, 0], [1, 1]]


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".parquet", ".npy", ".npz", ".mat", ".csv.gz"])
def test_a_mislabelled_file_gets_one_sentence(suffix, tmp_path, cli):
    (tmp_path / f"table{suffix}").write_text("a,b\n1,2\n" * 30)
    status, _, message = cli("discover", f"table{suffix}")
    assert (status, message.count("\n")) == (2, 1)
    assert "its extension is right" in message


def test_a_workbook_called_csv_is_refused(tmp_path):
    (tmp_path / workbook(prices=PRICES)).rename("table.csv")
    with pytest.raises(tg.InputError, match="extension of its format"):
        tg.read("table.csv")


def test_a_library_is_imported_only_for_its_own_format(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    code = "import sys, tegraph; tegraph.read('table.csv'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert {b"h5py", b"scipy.io", b"python_calamine", b"xarray", b"mne"}.isdisjoint(loaded.split())
