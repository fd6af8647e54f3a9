"""Recordings from MNE, FieldTrip, EEGLAB and Kilosort: their joins, overlaps and channels."""

import struct
import sys

import numpy as np
import pytest
import scipy.io
from files import cell_array, struct_array
from support import ignore_warnings, links

import tegraph as tg

mne = pytest.importorskip("mne")
mne.set_log_level("error")
pytestmark = [ignore_warnings, pytest.mark.usefixtures("in_scratch_folder")]

NOISE = np.random.default_rng(0).normal(size=(3, 1000))
STARTS = np.array([100, 130, 120, 400, 449, 700])
UNIQUE = np.r_[100:180, 400:499, 700:750]


def raw(values=NOISE, kinds="eeg", names=("C3", "C4", "Cz"), **options):
    return mne.io.RawArray(values, mne.create_info(list(names), 100, kinds), **options)


def run_starts(series):
    return np.flatnonzero(series.age == 0).tolist()


@pytest.mark.parametrize("first_samp", [0, 12_345])
def test_no_lag_spans_a_join(first_samp):
    parts = [raw(part, first_samp=first_samp) for part in np.split(NOISE, [333, 700], axis=1)]
    joined = mne.concatenate_raws(parts)
    assert run_starts(tg.TimeSeries(joined)) == [0, 333, 700]
    joined.crop(1).save("joined_raw.fif")
    assert run_starts(tg.read("joined_raw.fif")) == [0, 233, 600]


@pytest.mark.parametrize(
    ("mark", "starts"),
    [(("boundary", 3), [0, 500]), (("BAD_pop", 0), [0, 500]), (("stimulus", 0), [0])],
)
def test_other_marks_of_a_join_count_too(mark, starts):
    recording = raw().set_annotations(mne.Annotations(4.995, mark[1], mark[0]))
    assert run_starts(tg.TimeSeries(recording)) == starts


def test_joined_recordings_with_their_own_offsets_give_no_links():
    rng, n_linked = np.random.default_rng(1), 0
    for _ in range(10):
        parts = [raw(rng.normal(size=(3, 300)) + 9 * rng.normal(size=(3, 1))) for _ in range(4)]
        n_linked += bool(links(tg.discover(mne.concatenate_raws(parts), estimator="gaussian")))
    assert n_linked <= 2  # 3 or more of 10 has a chance of 1% at a true rate of 5%


def test_auxiliary_channels_are_nodes_only_when_asked_for():
    names = ["Cz", "MEG 01", "eye", "VEOG", "REF 1", "SYS201", "CHPI001", "ECG"]
    kinds = ["eeg", "mag", "eog", "eeg", "ref_meg", "syst", "chpi", "ecg"]
    recording = raw(np.random.default_rng(0).normal(size=(8, 300)), kinds, names)
    assert tg.TimeSeries(recording).names == ["Cz", "MEG 01", "ECG"]
    assert tg.TimeSeries(recording, keep="eye").names == ["Cz", "MEG 01", "eye", "ECG"]
    assert "eye" in tg.discover(recording, given="eye").nodes
    assert tg.transfer_entropy(recording, "VEOG", "Cz").source == ["VEOG"]
    assert tg.TimeSeries(recording.copy().pick(["eye", "VEOG"])).names == ["eye", "VEOG"]
    recording.save("all_raw.fif")
    assert tg.read("all_raw.fif", columns=["Cz", "*EOG"]).names == ["Cz", "VEOG"]
    assert tg.read("all_raw.fif", drop="eye").names == ["Cz", "MEG 01", "ECG"]


def epochs(starts=STARTS, values=NOISE, **options):
    events = np.column_stack([np.sort(starts) + 10, 0 * starts, 1 + 0 * starts])
    return mne.Epochs(raw(values), events, tmin=-0.1, tmax=0.39, preload=True, **options)


def test_each_sample_of_overlapping_epochs_counts_once():
    series = tg.TimeSeries(epochs(baseline=None))
    np.testing.assert_array_equal(series.values, NOISE.T[UNIQUE])
    assert series.step[series.age == 0].tolist() == [0, 30, 40, 0, 1, 0]
    assert "each counts once" in series.notes[0]


def test_an_overlap_shows_through_baselines_resampling_files_and_lists():
    assert len(tg.TimeSeries(epochs(detrend=1))) == len(UNIQUE)
    assert len(tg.TimeSeries([epochs()[::2], epochs()[1::2]])) == len(UNIQUE)
    assert len(tg.TimeSeries(epochs(np.array([100, 120, 500])).resample(50))) == 60
    epochs().save("cut-epo.fif")
    assert len(tg.read("cut-epo.fif")) == len(UNIQUE)


def test_trials_that_only_share_their_sample_numbers_stay_whole():
    apart = np.array([100, 400])
    assert len(tg.TimeSeries([epochs(apart), epochs(apart, NOISE[::-1])])) == 200
    assert len(tg.TimeSeries([epochs(apart), epochs(apart + 20, NOISE[::-1])])) == 200
    assert len(tg.TimeSeries(mne.EpochsArray(epochs().get_data(), raw().info))) == 300


def test_overlapping_epochs_of_noise_give_no_links():
    rng = np.random.default_rng(2)
    cut = (epochs(np.arange(20, 900, 12), rng.normal(size=(3, 1000))) for _ in range(20))
    assert sum(bool(links(tg.discover(each))) for each in cut) <= 3  # 4 or more: 2% by chance


def test_fieldtrips_sampleinfo_shows_an_overlap(matlab):
    data = {
        "trial": cell_array([NOISE[:, start : start + 50] for start in STARTS]),
        "time": cell_array([np.arange(50) / 100] * len(STARTS)),
        "label": cell_array(["a", "b", "c"]),
        "sampleinfo": np.column_stack([STARTS + 1.0, STARTS + 50]),
        "elec": {"chanpos": np.eye(3)},
    }
    for path in (lambda: matlab(data=data, layout=np.eye(4)), lambda: matlab(**data)):
        series = tg.read(path())
        assert sorted(series.values[:, 0]) == sorted(NOISE[0, UNIQUE])


@pytest.mark.parametrize("name", ["electricity", "gradient", "elec", "grad", "hdr", "cfg_speed"])
def test_a_matlab_variable_is_kept_whatever_its_name(matlab, name):
    assert sorted(tg.read(matlab(price=NOISE[0], **{name: NOISE[1]})).names) == [name, "price"]


@pytest.mark.parametrize("shape", [(3, 20, 5), (5, 20, 3), (20, 4, 4), (3, 50)])
def test_eeglab_is_channels_by_frames_by_epochs(matlab, shape):
    data = np.random.default_rng(0).normal(size=shape)
    fields = {"data": data, "nbchan": float(shape[0])}
    for path in (lambda: matlab(EEG=fields), lambda: matlab(**fields)):
        series = tg.read(path())
        np.testing.assert_array_equal(series.values, data.T.reshape(-1, shape[0]))
        assert series.age.max() + 1 == shape[1]


def eeglab(data, **more):
    channels = struct_array(labels=["Fz", "Cz", "eye"], type=["EEG", "EEG", "EOG"])
    return {"data": data, "nbchan": 3.0, "srate": 100.0, "xmin": -0.1, "chanlocs": channels, **more}


def test_eeglabs_names_times_and_overlaps_are_read(matlab):
    numbers = np.arange(1.0, len(STARTS) + 1)
    events = struct_array(epoch=numbers, latency=50 * numbers - 39, urevent=numbers)
    data = np.dstack([NOISE[:, start : start + 50] for start in STARTS])
    path = matlab(EEG=eeglab(data, event=events, urevent=struct_array(latency=STARTS + 11.0)))
    series = tg.read(path)
    assert (series.names, series.time[0], len(series)) == (["Fz", "Cz"], -0.1, len(UNIQUE))
    assert tg.read(path, columns=["*", "eye"]).names == ["Fz", "Cz", "eye"]


def test_an_eeglab_set_has_its_samples_beside_it_and_breaks_at_boundaries():
    events = struct_array(type=["go", "boundary"], latency=[10.0, 400.5])
    scipy.io.savemat("one.set", eeglab("one.fdt", pnts=1000.0, event=events), appendmat=False)
    with pytest.raises(tg.InputError, match=r"in one\.fdt; put that file beside it"):
        tg.read("one.set")
    NOISE.T.astype("<f4").tofile("one.fdt")
    series = tg.read("one.set")
    np.testing.assert_allclose(series.values, NOISE[:2].T, rtol=1e-6)
    assert run_starts(series) == [0, 400]


def matlab_object(name, kind):
    """A level 5 element of the opaque class, as MATLAB saves a string or a table."""

    def element(tag, content):
        return struct.pack("<II", tag, len(content)) + content + bytes(-len(content) % 8)

    def flags(number):
        return element(6, struct.pack("<II", number, 0))

    numbers = element(6, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    handle = flags(13) + element(5, struct.pack("<ii", 6, 1)) + element(1, b"") + numbers
    texts = b"".join(element(1, text) for text in (name, b"MCOS", kind))
    return element(14, flags(17) + texts + element(14, handle))


def test_a_string_or_table_beside_the_data_is_left_out(tmp_path):
    path, objects = (
        tmp_path / "data.mat",
        matlab_object(b"s", b"string") + matlab_object(b"t", b"table"),
    )
    scipy.io.savemat(path, {"x": NOISE.T, "title": "a run"})
    path.write_bytes(path.read_bytes() + objects)
    series = tg.read(path)
    np.testing.assert_array_equal(series.values, NOISE.T)
    assert "a string or a table" in series.notes[-1]
    path.write_bytes(path.read_bytes()[:128] + objects)
    with pytest.raises(tg.InputError, match="writetable"):
        tg.read(path)


def save_edf(path, channels, onsets=None):
    """Two records of a second, with each channel's whole numbers as microvolts."""
    records = {name: np.asarray(v, "<i2").reshape(2, -1) for name, v in channels.items()}
    if onsets:
        marks = b"".join(f"+{onset}\x14\x14".encode().ljust(16, b"\0") for onset in onsets)
        records["EDF Annotations"] = np.frombuffer(marks, "<i2").reshape(2, -1)
    n = len(records)
    fields = [(0, 8), ("X", 80), ("X", 80), ("01.01.20", 8), ("00.00.00", 8), (256 * (n + 1), 8)]
    fields += [("EDF+D" * bool(onsets), 44), (2, 8), (1, 8), (n, 4), *((k, 16) for k in records)]
    for field in [("", 80), ("uV", 8), *[(-999, 8), (999, 8)] * 2, ("", 80)]:
        fields += [field] * n
    fields += [(own.shape[1], 8) for own in records.values()] + [("", 32)] * n
    header = "".join(str(value).ljust(width) for value, width in fields).encode()
    path.write_bytes(header + np.hstack(list(records.values())).tobytes())
    return path


MICROVOLTS = np.round(100 * NOISE[:, :40])
CHANNELS = {"C3": MICROVOLTS[0], "C4": MICROVOLTS[1], "EOG left": MICROVOLTS[2]}


def test_edf_is_read_without_interpolating_a_slower_channel(tmp_path):
    path = save_edf(tmp_path / "night.edf", CHANNELS | {"breath": MICROVOLTS[2, :8]})
    series = tg.read(path)
    assert (series.names, series.time[1]) == (["C3", "C4"], 0.05)
    np.testing.assert_allclose(series.values * 1e6, MICROVOLTS[:2].T, atol=1e-6)
    np.testing.assert_allclose(
        tg.read(path, columns="breath").values[:, 0] * 1e6, MICROVOLTS[2, :8]
    )
    with pytest.raises(tg.InputError, match="sampling rate"):
        tg.read(path, columns=["C3", "breath"])


def test_a_discontinuous_edf_has_gaps(tmp_path):
    assert run_starts(tg.read(save_edf(tmp_path / "night.edf", CHANNELS, [0, 7.5]))) == [0, 20]


def test_no_advice_on_a_recording_is_about_encoding(tmp_path, monkeypatch):
    path = save_edf(tmp_path / "night.edf", CHANNELS)
    (tmp_path / "night.rec").write_bytes(path.read_bytes() + bytes(2))
    (tmp_path / "cut.edf").write_bytes(path.read_bytes()[:300])
    for name, remedy in [("night.rec", "extension"), ("cut.edf", "whole"), ("night.edf", "pip")]:
        if remedy == "pip":
            monkeypatch.setitem(sys.modules, "mne", None)
        with pytest.raises(tg.InputError, match=remedy) as refusal:
            tg.read(name)
        assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    "given", [".", "spike_times.npy", ["spike_clusters.npy", "spike_times.npy"]]
)
def test_kilosorts_two_files_are_one_list_of_spikes(given):
    np.save("spike_times.npy", np.array([[10], [20], [350], [610]], np.uint64))
    np.save("spike_clusters.npy", np.array([21, 3, 3, 8], np.int32))
    for options in ({}, {"bin_width": 0.01}):
        with pytest.raises(tg.InputError, match="samples: at 30 kHz, bin_width=300"):
            tg.read(given, **options)
    series = tg.read(given, bin_width=300)
    assert (series.names, series.values.tolist()) == ([3, 8, 21], [[1, 0, 1], [1, 0, 0], [0, 1, 0]])
