import pytest
from graphs import mixed_graph, random_graph
from support import chain

import tegraph as tg
from tegraph.output.text import short_names

NAMES = ["<script>a", "\x1b[2Jb", "c\u202e", "d"]


@pytest.mark.parametrize(
    "analyse",
    [
        tg.discover,
        lambda data: tg.transfer_entropy(data, NAMES[0], NAMES[1], given=NAMES[2]),
        lambda data: tg.stability(data, n_subsamples=2),
    ],
)
def test_names_stay_text_in_a_terminal_and_a_notebook(analyse):
    result = analyse(dict(zip(NAMES, chain(500).values(), strict=True)))
    assert "<script>a" in repr(result)
    assert "&lt;script&gt;a" in result._repr_html_()
    assert "<script>" not in result._repr_html_()
    for shown in (repr(result), result._repr_html_()):
        assert r"\x1b[2Jb" in shown
        assert shown.replace("\n", "").isprintable()


def test_a_large_graph_prints_its_first_links_and_counts_the_rest():
    lines = repr(random_graph(900, 2700)).splitlines()
    assert lines[0] == "CausalGraph: 900 variables, 2,700 links"
    assert lines[12:] == ["... and 2,690 more"]


def test_a_graph_prints_its_undirected_pairs():
    lines = repr(mixed_graph()).splitlines()
    assert lines[0] == "CausalGraph: 4 variables, 2 links and 1 undirected pair"
    assert lines[2].split()[:3] == ["x", "y", "0"]
    assert lines[-1].split() == ["z", "w", "0.2", "-0.5", "1e-06", "3e-06"]


def test_showing_an_estimate_starts_no_test():
    result = tg.transfer_entropy(chain(500), "a", "b")
    assert "p =" not in repr(result)
    assert f"p = {result.pvalue:.2g}" in repr(result)


def test_shortened_names_still_differ():
    names = [f"{'x' * 40}{middle}{'y' * 40}" for middle in ("one", "two", "two" + "y" * 30)]
    labels = short_names([*names, 1, "1"])
    assert len(set(labels)) == 5
    assert "one" in labels[0]
    assert max(map(len, labels)) <= 30
