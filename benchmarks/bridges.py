"""Agreement with IDTxl, its speed on tegraph's estimators, and the cost of the bridge to JIDT.

python benchmarks/bridges.py [parents] [adapter] [overhead]
"""

import sys

import numpy as np
import peers
from joblib import Parallel, delayed
from timing import median_seconds

import tegraph as tg
import tegraph_idtxl as bridge
from tegraph_idtxl.peer import Data

FIRST_SEED = 5000


def same_parents(name, seed):
    if name == "MuTE":
        data = Data(seed=seed)
        data.generate_mute_data(n_samples=3000, n_replications=1)
        series = bridge.from_data(data)
    else:
        series = tg.simulate.var(6, 5000, max_lag=3, seed=seed).data
    options = {"estimator": "gaussian", "max_lag": 3, "alpha": 0.01}
    theirs = peers.idtxl_network(series.values.copy(), fdr_correction=False, **options)
    ours = tg.discover(series, history=3, correction="target", adjust=False, **options)
    return [
        set(ours.parents(t)) == {s for s, target in theirs if target == t} for t in series.names
    ]


def parents():
    for name, count in (("VAR", 10), ("MuTE", 10)):
        seeds = range(FIRST_SEED, FIRST_SEED + count)
        same = np.ravel(Parallel(-1)(delayed(same_parents)(name, seed) for seed in seeds))
        print(f"{name}: the same parents for {same.sum()} of {len(same)} targets", flush=True)


def adapter():
    scripts = {
        "gaussian": (tg.simulate.var(10, 10_000, seed=FIRST_SEED), 5, range(2)),
        "discrete": (tg.simulate.ising(10, 10_000, seed=FIRST_SEED), 2, range(2)),
    }
    for estimator, (system, max_lag, targets) in scripts.items():
        (before, theirs), (after, ours) = (
            peers.idtxl(
                system.data.values.copy(),
                targets,
                estimator=estimator,
                max_lag=max_lag,
                adapted=adapted,
            )
            for adapted in (False, True)
        )
        true = set(system.graph.in_edges(targets))
        print(
            f"{estimator}: {before:.3g} s a target, {after:.3g} s adapted, {before / after:.1f}×;"
            f" of {len(true)} links {len(theirs & true)} and {len(ours & true)} found, with "
            f"{len(theirs - true)} and {len(ours - true)} false",
            flush=True,
        )


def overhead():
    normal = tg.simulate.linear_gaussian(100_001, seed=FIRST_SEED).data.values
    for name, count in (("discrete", 200), ("gaussian", 40), ("ksg", 3)):
        values = np.digitize(normal, [-0.4, 0, 0.4]) if name == "discrete" else normal
        arrays = [np.array(part) for part in (values[:-1, :1], values[1:, 1:], values[:-1, 1:])]
        estimator, textbook = (
            tg.estimator(f"jidt-{name}"),
            {"max_lag": 1, "history": 1, "adjust": False},
        )
        median_seconds(count, peers.jidt, name, *arrays)  # lets Java compile
        seconds = [
            median_seconds(count, peers.jidt, name, *arrays),
            median_seconds(count, estimator.cmi, *arrays),
            median_seconds(
                count, tg.transfer_entropy, values, 0, 1, estimator=estimator, **textbook
            ),
        ]
        print(name, "direct {:.4f} s, cmi {:.4f} s, transfer_entropy {:.4f} s".format(*seconds))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["parents", "adapter", "overhead"]:
        {"parents": parents, "adapter": adapter, "overhead": overhead}[part]()
