"""Lags chosen from the data, profiles by delay and by time, masks, and users' surrogates."""

import numpy as np
import pandas as pd
import pytest
from support import BUNDLED, TEXTBOOK, UNTRAINED, chain, delayed, ignore_warnings, links, pair

import tegraph as tg


@pytest.mark.parametrize("lag", [2, 17])
@pytest.mark.parametrize("estimator", ["auto", *UNTRAINED])
def test_a_delayed_link_is_found_at_its_lag(estimator, lag):
    graph = tg.discover(pair(lag=lag), estimator=estimator, alpha=0.01)
    assert (graph.edges.lags.tolist(), graph.settings["max_lag"]) == ([(lag,)], lag)
    result = tg.transfer_entropy(pair(lag=lag), "x", "y", estimator=estimator)
    assert (result.settings["lags"], result.value > 0.2) == ([1, lag], True)


def test_a_delayed_link_that_bends_is_found():
    x, noise = np.random.default_rng(0).normal(size=(2, 1500))
    assert tg.discover({"x": x, "y": delayed(x, 6) ** 2 + noise}).edges.lags.tolist() == [(6,)]


def test_a_chain_does_not_stretch_the_lags():
    assert tg.discover(chain()).settings["max_lag"] == 1


def test_chosen_lags_are_paid_for():
    data = {"x": pair(1000)["x"], "y": pair(1000, lag=4)["y"] + 4 * pair(1000, seed=1)["x"]}
    chosen, stated = (tg.transfer_entropy(data, "x", "y", lags=lags) for lags in (None, [1, 4]))
    # 999 steps allow 39 lags, of which 2 are used.
    assert chosen.pvalue == pytest.approx(stated.pvalue * 39 / 2, rel=1e-3)
    chosen, stated = (tg.discover(data, max_lag=reach).edges.pvalue[0] for reach in ("auto", 4))
    assert chosen == pytest.approx(stated * 39 / 4, rel=1e-3)


def test_a_long_memory_is_conditioned_on():
    y, noise = np.random.default_rng(0).normal(size=(2, 3000))
    for now in range(9, 3000):
        y[now] += 0.7 * y[now - 9]
    data = {"y": y, "echo": delayed(y, 8) + noise}
    assert tg.transfer_entropy(data, "echo", "y", history=1, max_lag=1).value > 0.05
    chosen = tg.transfer_entropy(data, "echo", "y", max_lag=1)
    assert (chosen.settings["history"], chosen.value < 0.002) == (9, True)
    assert links(tg.discover(data, alpha=0.01)) == {("y", "echo")}


@ignore_warnings
def test_chosen_lags_leave_short_trials_most_of_their_samples():
    trials = [{name: v.cumsum() for name, v in pair(4, seed).items()} for seed in range(300)]
    assert tg.transfer_entropy(trials, "x", "y").n_samples == 900


def test_the_delay_profile_peaks_at_the_delay():
    profile = tg.delay_profile(pair(lag=5), "x", "y", max_lag=8)
    assert (list(profile.index), profile.value.idxmax()) == (list(range(1, 9)), 5)
    assert list(profile.index[profile.pvalue < 0.01]) == [5]
    assert profile.low[5] < np.log(2) / 2 < profile.high[5]


def switched(shape, on):
    x, noise = np.random.default_rng(0).normal(size=(2, *shape))
    return np.stack([x, np.roll(x, 1, axis=-1) * on + noise], axis=-1)


def test_windows_show_when_a_link_is_on():
    table = tg.time_resolved(switched([3000], np.arange(3000) >= 2000), 0, 1, window=1000)
    assert list(table.index) == [500, 1000, 1500, 2000, 2500]
    assert (table.pvalue < 0.01).tolist() == [False, False, False, True, True]
    assert table.value.iloc[-1] == pytest.approx(np.log(2) / 2, abs=0.06)


def test_trials_give_a_value_for_each_step():
    table = tg.time_resolved(switched([300, 6], np.arange(6) == 3), 0, 1, window=1)
    assert table.n_samples.tolist() == [0, *[300] * 5]
    assert list(table.index[table.pvalue < 0.01]) == [3]


@pytest.mark.parametrize("estimator", BUNDLED)
def test_a_mask_picks_the_steps(estimator):
    on = np.arange(3000) % 200 < 50
    data, options = switched([3000], on), {"estimator": estimator, "alpha": 0.01}
    assert links(tg.discover(data, mask=on, **options)) == {(0, 1)}
    assert tg.discover(data, mask=~on, **options).edges.empty
    assert tg.transfer_entropy(data, 0, 1, mask=on, estimator=estimator).n_samples == on.sum() - 1


@ignore_warnings
def test_a_mask_may_be_by_trial_by_step_or_by_time():
    data, by_step = switched([40, 10], 1), np.arange(10) > 6
    forms = by_step, np.tile(by_step, (40, 1)), [by_step] * 40
    assert {tg.transfer_entropy(data, 0, 1, mask=mask).n_samples for mask in forms} == {120}
    frame = pd.DataFrame(pair(300), index=pd.date_range("2020", periods=300))[::-1]
    late = tg.transfer_entropy(frame, "x", "y", mask=pd.Series(frame.index.month > 8, frame.index))
    assert late.local.index.min() == pd.Timestamp("2020-09-01")
    with pytest.raises(tg.InputError, match="no longer lines up"):
        tg.discover(frame, mask=frame.index.month > 8)


@pytest.mark.parametrize("estimator", UNTRAINED)
def test_users_surrogates_decide_the_test(estimator):
    def pvalue(surrogates):
        options = {"estimator": estimator, "surrogates": surrogates, **TEXTBOOK}
        return tg.transfer_entropy(pair(200), "x", "y", **options).pvalue

    assert pvalue(lambda values, rng: values + rng.normal(0, 0.1, values.shape)) > 0.05
    assert pvalue(lambda values, rng: np.roll(values, rng.integers(5, 195), axis=0)) < 0.02
    assert pvalue(np.arange(200) // 20) < 0.02


@pytest.mark.parametrize("analysis", [tg.discover, tg.key_drivers, tg.connectivity])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"surrogates": np.arange(2000)}, "nothing to swap"),
        ({"surrogates": np.r_[0, 0, 0, 0, 4:2000]}, "nothing to swap"),
        ({"surrogates": np.arange(2000) % 1000, "mask": np.arange(2000) < 1000}, "nothing to swap"),
        ({"surrogates": lambda values, rng: values}, "unchanged"),
    ],
)
def test_surrogates_that_equal_the_data_are_refused(analysis, options, message):
    with pytest.raises(tg.InputError, match=message):
        analysis(pair(), **options)


def test_labels_that_fix_the_source_are_refused():
    bits = np.random.default_rng(0).integers(2, size=500)
    result = tg.transfer_entropy(
        {"x": bits, "y": delayed(bits)}, "x", "y", surrogates=delayed(bits)
    )
    with pytest.raises(tg.InputError, match="'x' is constant within each label"):
        result.to_frame()


@pytest.mark.parametrize("estimator", BUNDLED)
def test_swapping_across_trials_finds_a_link_beside_an_evoked_response(estimator):
    x, noise = np.random.default_rng(0).normal(size=(2, 30, 40))
    data = np.stack([x, np.roll(x, 1, axis=1) + noise], -1) + np.sin(np.arange(40) / 5)[:, None]
    result = tg.transfer_entropy(data, 0, 1, estimator=estimator, surrogates=np.arange(40))
    assert "evoked response" in result.settings["adjusted_for"]
    assert result.pvalue < 0.001


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": [True] * 7}, "7 values for 2000 rows"),
        ({"mask": np.arange(2000)}, "only True"),
        ({"mask": np.arange(2000) < 3}, "leaves 2 usable"),
        ({"surrogates": lambda values, rng: values[1:]}, "same shape"),
    ],
)
def test_bad_options_name_the_remedy(options, message):
    with pytest.raises(tg.InputError, match=message):
        tg.discover(pair(), **options)


def test_the_command_line_gives_profiles_and_takes_a_mask(cli, tmp_path):
    path, ends = tmp_path / "pair.csv", ["--source=x", "--target=y"]
    pd.DataFrame(pair(600, lag=2)).assign(use=np.arange(600) // 300).to_csv(path, index=False)

    def column(name, *options):
        status, _, _ = cli("te", path, *ends, *options, "--out", tmp_path / "out.csv")
        assert status == 0
        return pd.read_csv(tmp_path / "out.csv")[name].tolist()

    assert np.argmax(column("value", "--by-lag", "--max-lag=3")) == 1
    assert column("time", "--window=300", "--step=300") == [150, 450]
    assert column("n_samples", "--mask=use") == [300]
    assert cli("te", path, *ends, "--step=3")[0] == 2


@pytest.mark.parametrize(("pruner", "width"), [("greedy", 3), ("greedy", 20), ("conditional", 3)])
@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_may_act_through_its_change(pruner, width, seed):
    steps = np.random.default_rng(seed).normal(size=(800, width))
    steps[1:, 1] += 0.5 * steps[:-1, 0]
    graph = tg.discover(steps.cumsum(axis=0), pruner=pruner, estimator="gaussian", alpha=0.01)
    assert graph.edges[["source", "target", "lags"]].to_numpy().tolist() == [[0, 1, (1, 2)]]


def test_a_random_walk_that_acts_through_its_level_needs_one_lag():
    steps, noise = np.random.default_rng(0).normal(size=(2, 800))
    walk = steps.cumsum()
    graph = tg.discover({"x": walk, "y": np.r_[0, walk[:-1]] + noise})
    assert (graph.parents("y"), graph.settings["max_lag"]) == (["x"], 1)
