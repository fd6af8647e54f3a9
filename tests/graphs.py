"""Graphs made without a discovery, for the tests of plots, reports and exports."""

import networkx as nx
import numpy as np

import tegraph as tg
from tegraph.graph import edge_table, undirected_table

AWKWARD = [
    "</script><script>window.injected=1</script>",
    "<img src=x onerror=window.injected=1>",
    "<!--",
    "__proto__",
    "constructor",
    'say "a,b"; it\'s',
    "R&D é",
    "=1+1",
    "@sum",
    "$a_b$",
    "$\\frac{$",
    "{{ 7 * 7 }}",
    " padded ",
    "two\nlines",
    "NaN",
    "lags",
    "source",
    7,
    -2.5,
    ("left", 2),
]


def random_graph(names, n_links, seed=0, odd_values=False):
    """With `odd_values`, some of the measures are NaN, infinite or 0, and some lags unknown."""
    names = [f"OTU_{at}" for at in range(names)] if isinstance(names, int) else names
    rng = np.random.default_rng(seed)
    rows = []
    for source, target in nx.gnm_random_graph(len(names), n_links, seed, directed=True).edges:
        lags = tuple(np.unique(rng.integers(1, 6, rng.integers(not odd_values, 3))).tolist())
        measures = np.array([rng.exponential(0.05), *10 ** -rng.uniform(2, 30, 2)])
        if odd_values:
            measures = np.where(rng.random(3) < 0.4, rng.choice([np.nan, np.inf, 0], 3), measures)
        rows.append((names[source], names[target], lags, *measures))
    edges = edge_table(sorted(rows, key=lambda row: -row[3]))
    return tg.CausalGraph(nodes=list(names), edges=edges, settings={"unit": "nats"})


def awkward_graph(seed):
    """From one node and no link to many of each."""
    rng = np.random.default_rng(seed)
    names = [AWKWARD[at] for at in rng.permutation(len(AWKWARD))[: 1 + seed * 3 % len(AWKWARD)]]
    return random_graph(names, seed % 4 * len(names) // 2, seed, odd_values=True)


def mixed_graph():
    """For `within_a_step`: x → y at lag 0, y → z at lag 1, and z and w with no direction."""
    edges = edge_table([("x", "y", (0,), 0.35, 1e-9, 2e-9), ("y", "z", (1,), 0.3, 1e-8, 1e-8)])
    pairs = undirected_table([("z", "w", 0.2, -0.5, 1e-6, 3e-6)])
    settings = {"unit": "nats"}
    return tg.CausalGraph(nodes=list("xyzw"), edges=edges, undirected=pairs, settings=settings)


def within_a_step(n_steps=2000):
    """x tells log(2) / 2 nats about y in the same step, and y as much about z a step later."""
    x, *noise = np.random.default_rng(0).normal(size=(4, n_steps))
    y = x + noise[0]
    return {"x": x, "y": y, "z": np.roll(y, 1) / 2**0.5 + noise[1], "w": noise[2] - noise[1]}
