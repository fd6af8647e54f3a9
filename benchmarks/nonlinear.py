"""Nonlinear networks and ksg: speed and accuracy, beside IDTxl, JIDT and ennemi.

python benchmarks/nonlinear.py [large] [medium] [idtxl] [single] [linear]
"""

import sys

import numpy as np
import peers
from timing import in_fresh_process, median_seconds, timed

import tegraph as tg

FIRST_SEED = 5000


def logistic(size, seeds):
    """Mean seconds, precision and recall."""
    tg.discover(tg.simulate.logistic(3, 1000).data)  # loads the plugins
    rows = []
    for seed in seeds:
        system = tg.simulate.logistic(*size, seed=seed)
        seconds, graph = timed(tg.discover, system.data.values, progress=False)
        rows.append((seconds, *system.score(graph)))
    return np.mean(rows, axis=0)


def with_defaults(size, n_seeds):
    scores, memory = in_fresh_process(logistic, size, range(FIRST_SEED, FIRST_SEED + n_seeds))
    print(size, "{:.1f} s, precision {:.3f}, recall {:.3f},".format(*scores), f"{memory:.0f} MB")


def beside_idtxl(seed=FIRST_SEED, targets=(0, 1)):
    system = tg.simulate.logistic(5, 1000, max_lag=2, seed=seed)
    values, true = system.data.values.copy(), set(system.graph.in_edges(targets))
    options = {"estimator": "ksg", "max_lag": 2}
    seconds = median_seconds(3, tg.discover, values, history=2, progress=False, **options)
    found = set(tg.discover(values, history=2, **options).to_networkx().in_edges(targets))
    runs = {"tegraph's ksg": (seconds / 5, found)}
    seconds = median_seconds(3, tg.discover, values, progress=False)
    runs["tegraph"] = seconds / 5, set(tg.discover(values).to_networkx().in_edges(targets))
    for title, adapted in (("IDTxl on tegraph's ksg", True), ("IDTxl", False)):
        runs[title] = peers.idtxl(values, targets, adapted=adapted, **options)
    for title, (each, links) in runs.items():
        print(f"{title}: {each:.3g} s a target; {len(links & true)} of {len(true)} links,", end=" ")
        print(f"{len(links - true)} false")


def single():
    from ennemi import estimate_mi

    data = tg.simulate.linear_gaussian(100_000, seed=FIRST_SEED).data
    x, y = data.values.T
    arrays = x[:-1, None], y[1:, None], y[:-1, None]
    textbook = {"estimator": "ksg", "max_lag": 1, "history": 1, "adjust": False}
    calls = {
        "tegraph": lambda: tg.transfer_entropy(data.values, 0, 1, **textbook).raw,
        "JIDT": lambda: peers.jidt("ksg", *arrays),
        "ennemi": lambda: estimate_mi(y[1:], x[:-1], k=4, cond=y[:-1]).item(),
    }
    for name, call in calls.items():
        print(f"{name}: {median_seconds(3, call):.2f} s, {call():.10f} nats")


def linear():
    for size in ((8, 500), (30, 3000), (100, 10_000), (5, 200_000)):
        seconds, same = np.zeros(2), 0
        for seed in range(FIRST_SEED, FIRST_SEED + 10):
            values, reach = (
                tg.simulate.var(*size, seed=seed).data.values,
                {"max_lag": 5, "history": 5},
            )
            runs = [
                timed(tg.discover, values, estimator=name, **reach) for name in ("auto", "gaussian")
            ]
            seconds += [run[0] for run in runs]
            same += runs[0][1].edges.equals(runs[1][1].edges)
        print(
            size,
            f"auto takes {seconds[0] / seconds[1]:.1f}× gaussian; {same} of 10 graphs the same",
        )


if __name__ == "__main__":
    PARTS = {
        "large": lambda: with_defaults((100, 10_000), 1),
        "medium": lambda: with_defaults((10, 5000), 10),
        "idtxl": beside_idtxl,
        "single": single,
        "linear": linear,
    }
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
