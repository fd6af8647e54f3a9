"""Links within one step and hidden drivers, on simulations, with default options.

python benchmarks/same_step.py [directions] [sharing] [cost]
"""

import sys
import time
from itertools import product

import numpy as np
from calibration import rate, repeated

import tegraph as tg
from tegraph import simulate


def found(data, **options):
    return tg.discover(data, n_jobs=1, progress=False, **options)


def oriented(noise, memory, n_steps, seed):
    system = simulate.structural(10, n_steps, noise=noise, memory=memory, seed=seed)
    graph = found(system.data)
    true = {(s, t) for s, t, lags in system.graph.edges(data="lags") if 0 in lags}
    arrows = {(e.source, e.target) for e in graph.edges.itertuples() if 0 in e.lags}
    pairs = {*arrows, *zip(graph.undirected["a"], graph.undirected["b"], strict=True)}
    right = sum(pair in true or pair[::-1] in true for pair in pairs)
    return len(true), right, len(pairs), len(arrows), len(arrows & true)


def directions():
    print("Noise | Memory | Steps | Pairs found | False | Given an arrow | Arrows right")
    kinds = [("normal", 0), ("normal", 0.4), ("skewed", 0.4), ("heavy", 0), ("uniform", 0)]
    for (noise, memory), n_steps in product(kinds, (200, 2000)):
        true, right, pairs, arrows, good = repeated(oriented, 50, noise, memory, n_steps).sum(0)
        shares = right / true, 1 - right / pairs, arrows / pairs, good / arrows
        print(noise, memory, n_steps, *(f"{share:.0%}" for share in shares), sep=" | ", flush=True)


def false_arrow(kind, seed):
    if kind == "a normal pair":
        data = np.random.default_rng(seed).normal(size=(1000, 2)) @ [[1, 0.6], [0, 1]]
    else:
        data = simulate.sensors(kind[0], kind[1], n_signals=kind[2], seed=seed).data
    return len(found(data).edges) > 0


def beside_a_driver(size, same_step, seed):
    system = simulate.with_hidden_driver(simulate.var(*size, max_lag=1, seed=seed), seed=seed)
    graph = found(system.data, same_step=same_step)
    return *system.score(graph), graph.factors.shape[1] == 1, len(graph.undirected)


def sharing():
    print("% of 100 networks with an arrow; (sensors, steps, signals)")
    for kind in "a normal pair", (3, 1000, 1), (6, 500, 1), (6, 2000, 3), (20, 2000, 2):
        print(kind, rate(repeated(false_arrow, 100, kind)), sep=" | ", flush=True)
    print("VAR with a hidden driver | same_step | Precision | Recall | One factor | Pairs")
    for size, same_step in product([(10, 3000), (30, 3000), (30, 10_000)], (False, True)):
        means = repeated(beside_a_driver, 20, size, same_step).mean(axis=0)
        print(size, same_step, *means.round(2), sep=" | ", flush=True)


def cost():
    print("System | same_step | Precision | Recall | Pairs | Seconds")
    systems = [(simulate.var, 30, 3000, 10), (simulate.var, 100, 10_000, 3)]
    systems += [(simulate.var, 10, 300, 100), (simulate.ising, 30, 3000, 5)]
    systems += [(simulate.logistic, 10, 300, 40), (simulate.logistic, 30, 3000, 5)]
    for make, *size, n_seeds in systems:
        rows = {False: [], True: []}
        found(make(3, 300).data)
        for seed, same_step in product(range(n_seeds), rows):
            system, start = make(*size, seed=seed), time.process_time()
            graph = found(system.data, same_step=same_step)
            seconds = time.process_time() - start
            rows[same_step].append([*system.score(graph), len(graph.undirected), seconds])
        for same_step, own in rows.items():
            means = np.mean(own, axis=0).round(3)
            print(make.__name__, size, same_step, *means, sep=" | ", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("directions", "sharing", "cost"):
        globals()[part]()
