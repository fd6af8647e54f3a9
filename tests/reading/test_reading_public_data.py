"""Public data sets as they were published, against the shapes that their sources state."""

from pathlib import Path

import numpy as np
import pytest
from support import ignore_warnings

import tegraph as tg

DATA = Path(__file__).parents[3] / "shared" / "data"
SAVED = DATA / "as_saved"
GAUGES = [DATA / "danube3" / f"data_{name}.csv" for name in ("kempten", "dillingen", "lenggries")]
SAMPLES = {"metadata": SAVED / "sample-metadata.tsv", "trial": ["subject", "body-site"]}

pytestmark = [
    ignore_warnings,
    pytest.mark.skipif(not DATA.exists(), reason="the public data are not in ../shared/data"),
]


@pytest.mark.parametrize(
    ("path", "options", "shape", "n_runs", "n_missing"),
    [
        ("saliva/counts.csv", {}, (251, 630), 50, 0),
        ("danube3/data_kempten.csv", {}, (1095, 4), 1, 0),
        ("danube31/discharge.csv", {}, (4692, 31), 51, 0),
        ("steinmetz/session4.npz", {}, (249 * 40, 1769), 249, 0),
        ("steinmetz/session12.npz", {}, (340 * 40, 698), 340, 0),
        ("santafe_b/SFI-heartRate_breathVol_bloodOx.txt", {}, (34_000, 3), 1, 0),
        ("tennessee_eastman/d00_te.dat", {}, (960, 52), 1, 0),
        ("tennessee_eastman/d04_te.dat", {}, (960, 52), 1, 0),
        ("as_saved/AirQualityUCI.csv", {"missing": -200}, (9357, 13), 1, 16_701),
        ("as_saved/pollution.csv", {}, (43_824, 8), 1, 2067),
        ("as_saved/otu_table.txt", {}, (297, 77), 1, 0),
        ("as_saved/CMO-Historical-Data-Monthly.xlsx", {"sheet": 2}, (753, 71), 1, 6153 + 204),
        ("as_saved/lorenz_1-2_45ms.mat", {}, (150 * 500, 2), 150, 0),
        ("as_saved/epoched_v73.mat", {}, (3 * 8, 125), 3, 0),
    ],
)
def test_each_table_has_its_published_shape(path, options, shape, n_runs, n_missing):
    series = tg.read(DATA / path, **options)
    assert series.values.shape == shape
    assert (np.count_nonzero(series.age == 0), np.isnan(series.values).sum()) == (n_runs, n_missing)


@pytest.mark.parametrize(
    ("name", "options", "remedy"),
    [
        ("AirQualityUCI.csv", {}, "missing='-200'"),
        ("CMO-Historical-Data-Monthly.xlsx", {}, "sheet='Monthly Prices'"),
        ("feature-table.tsv", {"metadata": SAMPLES["metadata"]}, "trial='subject,body-site'"),
    ],
)
def test_what_a_file_cannot_say_is_asked(name, options, remedy):
    with pytest.raises(tg.InputError, match=remedy):
        tg.read(SAVED / name, **options)


def test_three_gauges_are_named_after_their_files():
    series = tg.read(GAUGES, columns="Mittelwert")
    assert series.names == [path.stem for path in GAUGES]
    assert (len(series), series.values[0, 0]) == (1095, 12.2)


def test_moving_pictures_is_two_subjects_at_four_sites():
    series = tg.read(SAVED / "feature-table.tsv", **SAMPLES)
    assert (series.values.shape, series.trial.max()) == ((34, 770), 7)
    assert set(np.bincount(series.trial)) == {4, 5}


def test_neurons_are_grouped_by_region():
    series = tg.read(DATA / "steinmetz" / "session12.npz", groups="region")
    assert len(series.names) == 12
    assert [len(series.columns[series.index(name)]) for name in ("LGd", "VISp")] == [11, 66]


@pytest.mark.parametrize(
    ("name", "options", "names", "n_rows"),
    [
        ("dada2_counts.tsv", {}, [f"ASV_{n}" for n in range(1, 31)], 12),
        ("noaa_index.data", {}, ["noaa_index"], 252),
        ("noaa_no_footer.data", {}, ["noaa_no_footer"], 240),
        ("yfinance.csv", {}, ["Close.AAA", "Close.BBB", "Volume.AAA", "Volume.BBB"], 8),
        ("spike_times.npy", {"bin_width": 30_000}, [3, 8, 21], 10),
        ("recording.edf", {}, ["C3", "C4"], 100),
        ("rois.1D", {}, ["101", "102", "201"], 10),
    ],
)
def test_files_shaped_like_those_of_other_programs(name, options, names, n_rows):
    series = tg.read(DATA / "made_up" / name, **options)
    assert (series.names, len(series)) == (names, n_rows)
