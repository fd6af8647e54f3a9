"""Structure that must neither make links nor hide them."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from support import ignore_warnings, links

import tegraph as tg
from tegraph.adjusting.levels import levelled

pytestmark = ignore_warnings
MODELLED = {
    "bad_rows": "wild at once",
    "level_shift": "1 jump of the baseline",
    "trial_offsets": "level of each trial",
    "two_subjects": "evoked response in 2 groups of trials",
    "summer_time": "season of the day",
    "clock_in_utc": "season of the day in 2 groups of days",
    "slow_waves": "season of",
    "narrow_band": "Prewhitened",
    "twice_summed": "Taken as changes",
    "trading_days": "Lags span",
}


def driven(rng, shape, weight=0.4, lag=1, memory=0.5):
    """Autoregressions along the last axis but one, of which the first drives the second."""
    values = rng.normal(size=(*shape[:-2], shape[-2] + 30, shape[-1]))
    for step in range(lag, values.shape[-2]):
        values[..., step, :] += memory * values[..., step - 1, :]
        values[..., step, 1] += weight * values[..., step - lag, 0]
    return values[..., 30:, :]


def arrows(data, **options):
    return set(links(tg.discover(data, n_jobs=1, **options)))


def said(data, **options):
    return " ".join(tg.discover(data, n_jobs=1, **options).notes)


@pytest.mark.parametrize("name", [*MODELLED, "drifting_totals"])
def test_a_nuisance_makes_no_links(name):
    graphs = [tg.discover(tg.simulate.null(name, 4, 800, seed=seed).data) for seed in range(12)]
    assert sum(len(graph.edges) + len(graph.undirected) > 0 for graph in graphs) <= 3


@pytest.mark.parametrize("name", [*MODELLED, "drifting_totals"])
def test_a_nuisance_hides_no_link_and_is_named(name):
    plain = tg.simulate.system.make_system(driven(np.random.default_rng(0), (2000, 4)), [(0, 1, 1)])
    graph = tg.discover(tg.simulate.with_nuisance(plain, name).data, alpha=0.01)
    assert plain.score(graph) == (1, 1)
    assert MODELLED.get(name, "") in " ".join(graph.notes)


def test_clean_data_are_left_alone():
    rng = np.random.default_rng(1)
    shapes = [(1500, 5), (30, 50, 4)] * 15
    settings = [tg.discover(driven(rng, shape)).settings for shape in shapes]
    assert sum(bool(own["adjusted_for"] or own["rescaled"]) for own in settings) <= 2


def test_short_panels_give_no_link_against_a_true_one():
    rng = np.random.default_rng(2)
    data = [driven(rng, (600, 20, 3), 0.6) + 2 * rng.normal(size=(600, 1, 3)) for _ in range(6)]
    demeaned = [own - own.mean(axis=1, keepdims=True) for own in data]

    def reverse(own, **options):
        return tg.transfer_entropy(own, 1, 0, max_lag=1, history=1, **options).pvalue

    assert max(reverse(own, adjust=False) for own in demeaned) < 0.001
    assert np.median([reverse(own) for own in data]) > 0.05


def test_levels_come_off_beside_missing_values_and_uneven_trials():
    rng = np.random.default_rng(3)
    trials = [driven(rng, (int(n), 3)) + 50 * rng.normal(size=3) for n in rng.integers(20, 60, 30)]
    for trial in trials:
        trial[rng.random(trial.shape) < 0.05] = np.nan
    series = tg.TimeSeries(trials)
    values = levelled(series).values
    assert (np.isnan(values) == np.isnan(series.values)).all()
    assert np.nanstd(values, axis=0) == pytest.approx([1.15, 1.33, 1.15], abs=0.15)


def test_a_slope_for_each_of_many_trials():
    rng = np.random.default_rng(4)
    tilts = 3 * rng.normal(size=(30, 1, 1)) * np.linspace(-1, 1, 60)[:, None]
    graph = tg.discover(driven(rng, (30, 60, 4)) + tilts, alpha=0.01)
    assert set(links(graph)) == {(0, 1)}
    assert "level and slope of each trial" in " ".join(graph.notes)


def test_interleaved_conditions_get_a_response_each():
    rng = np.random.default_rng(5)
    bumps = 3 * np.exp(-(((np.arange(40)[:, None] - rng.uniform(8, 30, (2, 1, 4))) / 4) ** 2))
    data = driven(rng, (80, 40, 4)) + bumps[rng.integers(2, size=80)]
    assert "in 2 groups of trials" in said(data)


def test_labelled_subjects_get_a_response_each():
    rng = np.random.default_rng(6)
    bumps = np.exp(-(((np.arange(40)[:, None] - rng.uniform(8, 30, (4, 1, 4))) / 4) ** 2))
    subjects = np.tile(np.arange(4), 20)
    data = tg.TimeSeries(driven(rng, (80, 40, 4)) + 1.5 * bumps[subjects], subjects=subjects)
    assert "in 4 groups of trials" in said(data)


def test_a_stimulus_that_is_measured_keeps_its_link():
    """Its blocks, pulses and trials look like jumps, wild rows and groups in what it drives."""
    rng = np.random.default_rng(7)
    blocks, pulses = np.arange(2000) // 400 % 2, rng.random(2000) < 0.01
    by_trial = (rng.random((60, 1)) < 0.5) * (abs(np.arange(40) - 15) < 3)
    for stimulus, gain in (blocks, 5), (pulses, 12), (by_trial, 4):
        effects = gain * np.roll(stimulus, 1, -1)[..., None] + rng.normal(size=(*stimulus.shape, 3))
        data = np.concatenate([stimulus[..., None], effects], axis=-1)
        assert {(0, 1), (0, 2), (0, 3)} <= arrows(data)


def test_several_jumps_in_single_columns_are_found():
    rng = np.random.default_rng(8)
    values = driven(rng, (3000, 4))
    for column, row in (0, 700), (1, 1500), (3, 2200):
        values[row:, column] += 8
    assert "3 jumps of the baseline" in said(values)


def test_a_stretch_of_bad_rows_is_left_out():
    values = driven(np.random.default_rng(9), (1000, 6))
    values[400:420] = -999
    graph = tg.discover(values, alpha=0.01)
    assert (set(links(graph)), len(graph.undirected)) == ({(0, 1)}, 0)
    assert "Left out: 20 rows" in " ".join(graph.notes)


def test_a_table_appended_to_itself_counts_once():
    values = driven(np.random.default_rng(10), (600, 4))
    once, twice = tg.discover(values), tg.discover(np.vstack([values, values]))
    assert twice.n_samples == once.n_samples
    assert twice.edges.te.tolist() == pytest.approx(once.edges.te.tolist())
    assert "600 rows in exact copies" in " ".join(twice.notes)


def test_a_zero_phase_filter_is_undone():
    band = signal.butter(4, [1, 40], "band", fs=250, output="sos")
    values = signal.sosfiltfilt(band, driven(np.random.default_rng(11), (4000, 3), lag=5), axis=0)
    graph = tg.discover(values, alpha=0.01)
    assert set(links(graph)) == {(0, 1)}
    assert 5 in graph.edges.lags[0]
    assert tg.key_drivers(values, graph=graph).out_te.idxmax() == 0
    assert tg.transfer_entropy(values, 0, 1).pvalue < 1e-6


def test_whitening_does_not_spread_missing_values():
    values = tg.simulate.null("narrow_band", 3, 4000, seed=18).data.values.copy()
    values[2:, 1] += 0.5 * values[:-2, 0]
    values[np.random.default_rng(18).random(values.shape) < 0.01] = np.nan
    assert tg.discover(values).n_samples[1] > 2000


def test_a_curved_link_between_rhythms_is_not_whitened_away():
    values = tg.simulate.null("narrow_band", 3, 3000, seed=12).data.values.copy()
    values[2:, 1] += 0.2 * values[:-2, 0] ** 2
    graph = tg.discover(values)
    assert (0, 1) in set(links(graph))
    assert "Prewhitened" not in " ".join(graph.notes)


def test_growing_series_are_tested_in_their_changes_and_their_levels():
    rng = np.random.default_rng(13)
    totals = [np.cumsum(1 + driven(rng, (300, 3), memory=0), axis=0) for _ in range(8)]
    assert all((0, 1) in arrows(own) for own in totals)
    tied = np.cumsum(0.3 + rng.normal(size=(400, 3)), axis=0)
    tied[:, 1] = signal.lfilter([0, 0.2], [1, -0.8], tied[:, 0]) + rng.normal(size=400)
    assert (0, 1) in arrows(tied)


def test_weekends_are_bridged_only_where_the_process_stands_still():
    values = driven(np.random.default_rng(14), (1400, 3), memory=0.8)
    running = pd.DataFrame(values, pd.date_range("2020-01-01", periods=1400))
    assert "Lags span" not in said(running[running.index.day_of_week < 5])
    standing = pd.DataFrame(values, pd.bdate_range("2020-01-01", periods=1400))
    assert tg.discover(standing).n_samples[1] >= 1395
    assert tg.discover(standing, adjust=False).n_samples[1] < 1130


def test_nights_are_bridged_across_summer_time():
    hours = pd.date_range("2021-01-04", periods=24 * 200, freq="h", tz="Europe/Berlin")
    hours = hours[(hours.hour >= 9) & (hours.hour < 17) & (hours.day_of_week < 5)]
    data = pd.DataFrame(driven(np.random.default_rng(15), (len(hours), 3)), hours)
    assert tg.discover(data).n_samples[1] >= len(hours) - 5


def test_gaps_at_random_stay_gaps():
    rng = np.random.default_rng(16)
    days = pd.date_range("2020-01-01", periods=1000)
    regular = [
        tg.TimeSeries(
            pd.DataFrame(np.ones((800, 1)), days.delete(rng.choice(1000, 200, False)))
        ).regular_gaps.any()
        for _ in range(20)
    ]
    assert not any(regular)


def test_missing_a_season_of_few_cycles_or_finding_one_in_a_rhythm_is_rare():
    def seasons(name, seed):
        names = tg.discover(tg.simulate.null(name, 3, 1500, seed=seed).data).settings[
            "adjusted_for"
        ]
        return sum(own.startswith("season") for own in names)

    assert [seasons("slow_waves", seed) for seed in range(6)] == [1] * 6
    assert sum(seasons("narrow_band", seed) for seed in range(6)) <= 3


def test_a_relaxation_from_a_perturbation_is_no_level():
    rng = np.random.default_rng(17)
    decay = 0.75 ** np.arange(20)[:, None]
    data = 6 * rng.normal(size=(80, 1, 3)) * decay + rng.normal(size=(80, 20, 3))
    assert "each trial" not in said(data)
