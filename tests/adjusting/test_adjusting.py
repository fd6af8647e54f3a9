"""Default options on data that share a trend, a season, a stimulus, their volatility or depth."""

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from support import (
    BUNDLED,
    TEXTBOOK,
    OneMethod,
    chain,
    delayed,
    ignore_warnings,
    links,
    pair,
    within_three_errors,
)

import tegraph as tg
from tegraph.numerics.columns import fading_sums

QUICK = {"n_jobs": 1, "progress": False}
FORMS = {"real": {}, "symbols": {"n_symbols": 3}, "counts": {"counts": True}}


@ignore_warnings
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", tg.simulate.NULLS)
def test_few_null_networks_show_a_link(name, form):
    systems = (tg.simulate.null(name, 4, 400, seed=seed, **FORMS[form]) for seed in range(16))
    linked = sum(len(tg.discover(system.data, **QUICK).edges) > 0 for system in systems)
    assert within_three_errors(linked, 16, 0.05)


@pytest.mark.parametrize(
    ("name", "reported"),
    [
        ("shared_trend", "trend"),
        ("shared_season", "season of 24 steps"),
        ("shared_volatility", "volatility"),
        ("evoked", "evoked response"),
    ],
)
def test_what_was_adjusted_for_is_reported_and_can_be_turned_off(name, reported):
    data = tg.simulate.null(name, 8, 2400).data
    adjusted, plain = (tg.discover(data, estimator="gaussian", adjust=a) for a in (True, False))
    assert adjusted.settings["adjusted_for"] == [reported]
    assert f"Adjusted for: {reported}." in adjusted.notes
    assert adjusted.edges.empty
    assert (plain.settings["adjusted_for"], plain.edges.empty) == ([], False)


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
def test_every_estimator_keeps_a_link_and_drops_a_season(estimator):
    steps = np.arange(1200)
    data = {n: v + 2 * np.sin(steps / 5 + at) for at, (n, v) in enumerate(pair(1200).items())}
    assert links(tg.discover(data, estimator=estimator, alpha=0.01, **QUICK)) == {("x", "y")}


@pytest.mark.parametrize("estimator", ["gaussian", "ksg", OneMethod()])
def test_te_is_that_without_the_trend(estimator):
    data = {name: values + np.linspace(0, 6, 3000) for name, values in pair(3000).items()}
    found = tg.transfer_entropy(data, "x", "y", estimator=estimator)
    assert found.value == pytest.approx(np.log(2) / 2, abs=0.06)


def test_clean_data_give_the_textbook_value():
    default, textbook = (tg.transfer_entropy(pair(), "x", "y", **o) for o in ({}, TEXTBOOK))
    assert (default.value, default.settings["adjusted_for"]) == (textbook.value, [])


def test_a_linear_network_survives_trend_and_season():
    system, steps = tg.simulate.var(20, 5000, seed=3), np.arange(5000)[:, None]
    values = system.data.values + steps / 8000 + np.sin(steps / 4 + np.arange(20)) / 4
    assert min(system.score(tg.discover(values))) >= 0.95


@ignore_warnings
def test_a_season_is_followed_across_gaps():
    frame = tg.simulate.null("shared_season", 6, 3000).data.to_frame()
    kept = frame[(np.random.default_rng(0).random(300) < 0.7).repeat(10)]
    graph = tg.discover(tg.TimeSeries(kept.to_numpy(), time=kept.index))
    assert (graph.settings["adjusted_for"], len(graph.edges)) == (["season of 24 steps"], 0)


def test_subjects_with_levels_of_their_own_are_no_link():
    rng = np.random.default_rng(0)
    graph = tg.discover(rng.normal(size=(12, 150, 4)) + 2 * rng.normal(size=(12, 1, 1)))
    assert graph.settings["rescaled"] == ["Subtracted: the level of each trial."]
    assert graph.edges.empty


def test_a_link_from_a_random_walk_is_kept():
    steps, noise = np.random.default_rng(0).normal(size=(2, 1000))
    walk = steps.cumsum()
    assert links(tg.discover({"x": walk[1:], "y": walk[:-1] + noise[1:]})) == {("x", "y")}


def sequenced(seed, coupling=0.0):
    """Taxa 0 and 1 are common, and read at a depth that drifts."""
    rng = np.random.default_rng(seed)
    logs = fading_sums(0.6 * rng.normal(size=(400, 24)), 0.4)
    logs[:, 1] += coupling * delayed(logs[:, 0])
    depth = np.exp(fading_sums(0.2 * rng.normal(size=(400, 1)), 0.97))
    return rng.poisson(20 * np.exp(logs + np.r_[1, 1, rng.normal(size=22)]) * depth)


def test_drifting_depth_draws_no_links_and_hides_none():
    graph = tg.discover(sequenced(0, coupling=1), progress=False)
    assert "sequencing depth" in graph.settings["adjusted_for"]
    assert links(graph) == {(0, 1)}
    assert len(tg.discover(sequenced(0), estimator="discrete", adjust=False).edges) > 3
    assert "sequencing depth" in tg.transfer_entropy(sequenced(0), 2, 3).settings["adjusted_for"]


@ignore_warnings
def test_depth_is_found_where_repeated_days_were_averaged():
    days = np.r_[0, np.arange(399)]
    result = tg.transfer_entropy(tg.TimeSeries(sequenced(0), time=days), 2, 3)
    assert "sequencing depth" in result.settings["adjusted_for"]


def test_a_driver_of_every_taxon_is_not_taken_for_depth():
    rng = np.random.default_rng(0)
    hub = rng.normal(size=(500, 1))
    counts = rng.poisson(np.exp(2.5 + 0.5 * np.hstack([hub, delayed(hub).repeat(24, axis=1)])))
    assert len(tg.discover(counts, progress=False).children(0)) == 24


def test_compositional_transforms():
    counts = pd.DataFrame({"a": [1, 6, 0, 0], "b": [3, 2, 5, 0], "rare": [0, 0, 5, 0], "ph": -1.5})
    shares = tg.compositional(counts, "relative", min_prevalence=0.3, exclude="ph").to_frame()
    assert shares.loc[:2, "b"].tolist() == [0.75, 0.25, 0.5]
    assert shares.loc[3, "b"] != shares.loc[3, "b"]
    assert (shares["rare"].isna().all(), shares["ph"].tolist()) == (True, [-1.5] * 4)
    ratios = tg.compositional(counts.iloc[:3, :2], "clr", pseudocount=1).values
    assert ratios[0] == pytest.approx(np.log([2, 4]) - np.log(8) / 2)
    with pytest.raises(tg.InputError, match="'ph' has negative values"):
        tg.compositional(counts, "clr")


def test_rare_taxa_stay_as_isolated_nodes(cli, tmp_path):
    table = pd.DataFrame(np.exp(pd.DataFrame(chain(600)) / 2) * 20).round().assign(rare=0)
    table.loc[7, "rare"] = 4
    table.to_csv(tmp_path / "taxa.csv", index=False)
    status, output, errors = cli("drivers", tmp_path / "taxa.csv", "--min-prevalence", 0.1)
    assert (status, len(output.splitlines())) == (0, 6)
    assert "linked to nothing: 'rare'" in errors


@pytest.mark.parametrize("seed", range(3))
def test_long_coupled_series_are_given_no_season(seed):
    rng = np.random.default_rng(seed)
    common = fading_sums(rng.normal(size=(100_000, 1)), 0.9)
    values = rng.normal(size=(100_000, 20)) + 0.15 * common
    graph = tg.discover(values, estimator="gaussian", max_lag=1, history=1, targets=0)
    assert graph.settings["adjusted_for"] == ["the past of 1 hidden driver"]


def interrupted(values, way, rng):
    frame, steps = pd.DataFrame(values), np.arange(len(values))
    patchy = (rng.random(len(steps)) < 0.5) & (steps // 200 % 2 == 0)
    if way == "short trials":
        return values.reshape(-1, 10, values.shape[1])
    if way == "missing rows":
        return frame.mask(np.tile(patchy[:, None], values.shape[1]))
    return frame[{"weekends": steps % 7 < 5, "patches": ~patchy}[way]]


GAPS = ["weekends", "patches", "short trials", "missing rows"]


@pytest.mark.filterwarnings("ignore::tegraph.TegraphWarning")
@pytest.mark.parametrize("way", GAPS)
@pytest.mark.parametrize("kept", [0, 0.8])
def test_gaps_are_no_volatility(kept, way):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        noise = scipy.signal.lfilter([1], [1, -kept], rng.normal(size=(2000, 6)), axis=0)
        graph = tg.discover(interrupted(noise, way, rng), estimator="gaussian")
        assert graph.settings["adjusted_for"] == []


@pytest.mark.filterwarnings("ignore::tegraph.TegraphWarning")
@pytest.mark.parametrize("way", GAPS)
def test_a_true_volatility_shows_through_gaps(way):
    values = tg.simulate.null("shared_volatility", 6, 2000).data.values
    graph = tg.discover(interrupted(values, way, np.random.default_rng(0)), estimator="gaussian")
    assert "volatility" in graph.settings["adjusted_for"]
