"""Series from spike times, and from the objects of xarray and MNE."""

import numpy as np
import pandas as pd
import pytest
from support import ignore_warnings

import tegraph as tg

pytestmark = ignore_warnings

VALUES = np.random.default_rng(0).normal(size=(3, 20, 2))
TRIALS = VALUES.reshape(60, 2)


@pytest.mark.parametrize("seed", range(3))
def test_spike_counts_match_a_histogram(seed):
    rng = np.random.default_rng(seed)
    trials = [{unit: rng.uniform(-1, 3, rng.integers(30)) for unit in "ab"} for _ in range(3)]
    series = tg.TimeSeries.from_spikes(trials, 0.25, start=-0.5, stop=2)
    edges = np.linspace(-0.5, 2, 11)
    expected = [np.transpose([np.histogram(t[u], edges)[0] for u in "ab"]) for t in trials]
    np.testing.assert_array_equal(series.values, np.concatenate(expected))
    assert series.time[:10].tolist() == edges[:-1].tolist()
    assert "outside start and stop" in series.notes[0]


def test_a_spike_on_an_edge_opens_the_bin_and_a_silent_unit_stays():
    series = tg.TimeSeries.from_spikes([np.arange(10) / 10, []], 0.1)
    assert (series.names, series.values.tolist()) == ([0, 1], [[1, 0]] * 10)


def test_trials_on_one_running_clock_are_not_padded_with_silence():
    series = tg.TimeSeries.from_spikes([{"a": [0.5, 1.5]}, {"a": [100.5, 101.5]}], 1)
    assert (series.values[:, 0].tolist(), series.age.tolist()) == ([1] * 4, [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("spikes", "bin_width", "message"),
    [
        ({"a": [0, 3600]}, 1e-9, "raise bin_width"),
        ({"a": [0, 3600]}, 1e-320, "too small"),
        ({"a": [1]}, 0, "above 0"),
        ({"a": [1]}, "1 ms", "must be a number"),
        ({"a": [1, np.nan]}, 1, "finite numbers"),
        ([0.1, 0.2], 1, "one list"),
        ({"a": []}, 1, "no spikes"),
        ({}, 1, "no units"),
    ],
)
def test_bad_spikes_name_the_cause(spikes, bin_width, message):
    with pytest.raises(tg.InputError, match=message):
        tg.TimeSeries.from_spikes(spikes, bin_width)


def test_an_array_past_the_limits_is_refused_before_it_is_copied():
    with pytest.raises(tg.InputError, match="the limit is"):
        tg.TimeSeries(np.broadcast_to(0.0, (10**5, 10**5, 2)))


@pytest.fixture
def labelled():
    xarray = pytest.importorskip("xarray")
    coordinates = {"site": ["x", "y"], "time": pd.date_range("2024", periods=20)}
    return xarray.DataArray(VALUES, coordinates, ("trial", "time", "site"))


def test_a_data_array_is_read_by_the_names_of_its_dimensions(labelled):
    for form in (labelled.transpose("site", "trial", "time"), list(labelled)):
        series = tg.TimeSeries(form)
        np.testing.assert_array_equal(series.values, TRIALS)
        assert (series.names, series.trial[-1], series.time[21].day) == (["x", "y"], 2, 2)
    with pytest.raises(tg.InputError, match="rename that one to 'time'"):
        tg.TimeSeries(labelled.drop_vars("time").rename(time="k"))


def test_each_variable_of_a_dataset_is_a_variable(labelled):
    dataset = labelled.to_dataset(name="flow")
    dataset["rain"], dataset["height"] = ("time", np.arange(20.0)), ("site", [3, 4])
    series = tg.TimeSeries(dataset)
    assert (series.names, series.column_names) == (["flow", "rain"], ["flow[x]", "flow[y]", "rain"])
    np.testing.assert_array_equal(series.values, np.c_[TRIALS, np.tile(np.arange(20), 3)])
    assert "'height'" in series.notes[0]


def test_mne_recordings_lose_their_triggers_and_bad_stretches():
    mne = pytest.importorskip("mne")
    info = mne.create_info(["Cz", "Pz", "Oz", "STI"], 100, ["eeg", "eeg", "eeg", "stim"])
    info["bads"] = ["Oz"]
    channels = np.tile(VALUES, 2).transpose(0, 2, 1)
    epochs = tg.TimeSeries(mne.EpochsArray(channels, info, tmin=-0.1, verbose=False))
    np.testing.assert_array_equal(epochs.values, TRIALS)
    assert (epochs.names, epochs.trial[-1], epochs.time[0]) == (["Cz", "Pz"], 2, -0.1)
    assert "'Oz', 'STI'" in epochs.notes[0]

    raw = mne.io.RawArray(channels[0], info, verbose=False)
    raw.set_annotations(mne.Annotations(0.05, 0.03, "BAD_blink"))
    assert np.flatnonzero(tg.TimeSeries(raw).missing[0]).tolist() == [5, 6, 7]
