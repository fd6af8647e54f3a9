from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from graphs import awkward_graph, mixed_graph, random_graph
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from support import chain, pair

import tegraph as tg
from tegraph.output.plots import canvas

LINEAGES = [f"k__Bacteria;p__Firmicutes;c__Bacilli;g__Streptococcus_{at}" for at in range(10)]


def drawn(plot, *results, inches=(8, 6), **options):
    ax = Figure(inches).add_subplot()
    assert plot(*results, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def labels(ax):
    return [text for text in ax.texts if text.get_visible()]


def arrows(ax):
    return [patch for patch in ax.patches if isinstance(patch, FancyArrowPatch)]


@pytest.mark.parametrize(("names", "n_links"), [(10, 25), (LINEAGES, 14), (900, 2700)])
def test_every_node_is_named_and_no_labels_overlap(names, n_links):
    ax = drawn(random_graph(names, n_links).plot, inches=(11, 8))
    named = [text for text in labels(ax) if "_" in text.get_text()]
    assert len(named) == len(ax.collections[0].get_offsets()) == (40 if names == 900 else 10)
    boxes = [text.get_window_extent() for text in [*labels(ax), ax.get_legend()]]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_a_large_network_shows_its_strongest_part_and_says_so():
    graph = random_graph(900, 2700)
    drivers = pd.DataFrame({"out_te": 0.0}, graph.nodes)
    drivers.loc[leader := graph.edges.source.iloc[-1]] = 1
    ax = drawn(graph.plot, drivers=drivers)
    n_shown = len(ax.collections[0].get_offsets())
    assert 20 < n_shown < 40
    assert f"{len(arrows(ax))} of 2,700 links, {n_shown} of 900 variables" in ax.get_title()
    assert {leader, *graph.edges.iloc[0, :2]} <= {text.get_text() for text in ax.texts}


def test_undirected_pairs_are_dashed_lines_that_can_be_left_out():
    ax = drawn(mixed_graph().plot)
    assert [line.get_linestyle() for line in arrows(ax)] == ["-", "-", "--"]
    assert ax.get_title() == "2 links and 1 undirected pair among 4 variables"
    assert "0" in [text.get_text() for text in labels(ax)]
    assert len(arrows(drawn(mixed_graph().plot, undirected=False))) == 2
    assert len(arrows(drawn(replace(mixed_graph(), edges=mixed_graph().edges[:0]).plot))) == 1


def test_size_follows_out_te_and_width_follows_te():
    graph = tg.discover(chain(), alpha=0.01)
    drivers = tg.key_drivers(chain(), graph=graph)
    ax = drawn(graph.plot, drivers=drivers)
    sizes = ax.collections[0].get_sizes()
    assert np.corrcoef(sizes, drivers.out_te[graph.nodes])[0, 1] == pytest.approx(1)
    assert arrows(ax)[0].get_linewidth() > arrows(ax)[1].get_linewidth()
    assert sorted(text.get_text() for text in labels(ax)) == ["1", "1", "a", "b", "c", "d"]
    assert ax.get_legend().texts[0].get_text().startswith("OutTE")


@pytest.mark.parametrize("seed", range(8))
def test_any_small_graph_is_drawn_whole(seed):
    graph = awkward_graph(seed)
    ax = drawn(graph.plot)
    assert np.isfinite(ax.collections[0].get_offsets()).all(axis=1).sum() == len(graph.nodes)
    assert len(arrows(ax)) == len(graph.edges)


def test_a_bare_networkx_graph_is_drawn():
    ax = drawn(tg.plot.network, nx.DiGraph([(1, 2), (2, 1), (2, 3)]))
    assert [text.get_text() for text in ax.get_legend().texts] == ["Links out 2", "0"]


@pytest.mark.parametrize("kind", ["png", "svg"])
def test_a_picture_is_the_same_every_time_and_leaves_matplotlib_alone(tmp_path, kind):
    before = dict.copy(mpl.rcParams)
    for name in "ab":
        canvas.save(random_graph(6, 7).plot, tmp_path / f"{name}.{kind}")
    assert (tmp_path / f"a.{kind}").read_bytes() == (tmp_path / f"b.{kind}").read_bytes()
    assert dict.copy(mpl.rcParams) == before


def test_names_are_never_typeset():
    names = ["$\\frac{$", "$a_b$"]
    data = pd.DataFrame(pair(400)).set_axis(names, axis=1).rename_axis("$\\t{$")
    for plot, result in [
        (tg.plot.connectivity, tg.connectivity(data)),
        (tg.plot.drivers, tg.key_drivers(data)),
        (tg.plot.stability, tg.stability(data, n_subsamples=2)),
    ]:
        assert [text.get_text() for text in drawn(plot, result).get_yticklabels()] == names
    assert names[0] in drawn(tg.plot.local, tg.transfer_entropy(data, *names)).get_title()


def test_a_large_heat_map_keeps_its_largest_values_with_sources_in_rows():
    matrix = random_graph(300, 500).adjacency()
    matrix.loc["OTU_299", "OTU_0"] = 9
    ax = drawn(tg.plot.connectivity, matrix)
    assert "40 of 300" in ax.get_title()
    assert ax.images[0].get_array()[-1, 0] == 9


def test_the_ranking_has_intervals_and_no_runners_up_at_zero():
    table = tg.key_drivers(chain(), alpha=0.01)
    ax = drawn(tg.plot.drivers, table, top=3)
    assert [text.get_text() for text in ax.get_yticklabels()] == [*table.index[:2], "2 others"]
    bounds = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert bounds == pytest.approx(table[["out_te_low", "out_te_high"]].head(2).to_numpy())


def test_the_delay_profile_names_its_peak():
    profile = tg.delay_profile(pair(600, lag=3), "x", "y", max_lag=5)
    assert [text.get_text() for text in drawn(tg.plot.delay_profile, profile).texts] == ["lag 3"]


@pytest.mark.parametrize(
    "times",
    [
        pd.RangeIndex(400),
        pd.date_range("2024-01-01", periods=400, tz="Europe/Oslo", freq="h"),
        pd.timedelta_range(0, periods=400, freq="s"),
    ],
)
def test_curves_take_any_kind_of_time_and_do_not_bridge_a_gap(times):
    with pytest.warns(tg.TegraphWarning, match="gap"):
        data = tg.TimeSeries(pd.DataFrame(pair(400), times).drop(times[100:150]))
    result = tg.transfer_entropy(data, "x", "y")
    line = drawn(tg.plot.local, result).lines[0].get_ydata()
    assert (np.isnan(line).sum(), np.nanmean(line)) == (1, pytest.approx(result.raw))
    table = tg.time_resolved(data, "x", "y", window=200)
    assert drawn(tg.plot.time_resolved, table).lines[0].get_ydata() == pytest.approx(table.value)


def test_local_values_are_averaged_over_trials():
    trials = np.column_stack(list(pair(1000).values())).reshape(20, 50, 2)
    ax = drawn(tg.plot.local, tg.transfer_entropy(trials, 0, 1, max_lag=1, history=1))
    assert (ax.lines[0].get_label(), len(ax.lines[0].get_ydata())) == ("Mean of 20 trials", 49)


@pytest.mark.parametrize("name", ["connectivity", "drivers", "delay_profile", "time_resolved"])
def test_the_wrong_table_is_refused(name):
    with pytest.raises(tg.InputError, match=r"DataFrame|takes the table"):
        getattr(tg.plot, name)(pd.DataFrame(pair(5)))
