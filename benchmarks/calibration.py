"""How often default options draw a link that is not there, and whether intervals cover the truth.

python benchmarks/calibration.py [networks] [estimators] [nuisances] [peers] [taxa] [single]
"""

import sys
import warnings

import numpy as np
import pandas as pd
import peers
from joblib import Parallel, delayed
from scipy.stats import binomtest

import tegraph as tg

FIRST_SEED = 5000
FORMS = {"real": {}, "3 symbols": {"n_symbols": 3}, "counts": {"counts": True}}


def repeated(function, count, *arguments):
    def quietly(seed):
        warnings.simplefilter("ignore")
        return function(*arguments, seed)

    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return np.array(Parallel(-1)(map(delayed(quietly), seeds)))


def rate(flags):
    test = binomtest(int(np.sum(flags)), len(flags))
    return "{:.1f} ({:.1f}–{:.1f})".format(
        100 * test.statistic, *np.multiply(100, test.proportion_ci())
    )


def linked(estimator, name, size, form, seed):
    strength = size[2] if len(size) > 2 else 1
    data = tg.simulate.null(name, *size[:2], **FORMS[form], strength=strength, seed=seed).data
    graph = tg.discover(data, estimator=estimator, n_jobs=1, progress=False)
    return len(graph.edges) + len(graph.undirected) > 0


def networks():
    print("% of 200 networks of 10 × 1,000 with any link:", *FORMS, sep=" | ")
    for name in tg.simulate.NULLS:
        cells = (rate(repeated(linked, 200, "auto", name, (10, 1000), form)) for form in FORMS)
        print(name, *cells, sep=" | ", flush=True)


def estimators():
    names = ["gaussian", "gam", "discrete", "ksg"]
    print("% of 200 networks of 5 × 500 with any link:", *names, sep=" | ")
    for name in tg.simulate.NULLS:
        cells = (rate(repeated(linked, 200, each, name, (5, 500), "real")) for each in names)
        print(name, *cells, sep=" | ", flush=True)


def recovered(name, seed):
    system = tg.simulate.with_nuisance(tg.simulate.var(20, 5000, seed=seed), name, seed=seed)
    return system.score(tg.discover(system.data, n_jobs=1, progress=False))


def nuisances(*names):
    sizes = [(5, 1000, 1), (3, 400, 3), (10, 2000, 0.4)]
    print("Of 100 networks (variables, steps, strength), with any link:", *sizes, sep=" | ", end="")
    print(" | precision and recall on 6 VAR networks of 20 × 5,000")
    for name in names or tg.simulate.NUISANCES:
        counts = (repeated(linked, 100, "auto", name, size, "real").sum() for size in sizes)
        scores = "{:.2f}, {:.2f}".format(*repeated(recovered, 6, name).mean(axis=0))
        print(name, *counts, scores, sep=" | ", flush=True)


def peers_linked(name, seed):
    series = tg.simulate.null(name, 5, 500, seed=seed).data
    values = series.values.reshape(series.trial.max() + 1, -1, 5).copy()
    estimator = "discrete" if name == "sparse_taxa" else "gaussian"
    found = peers.idtxl_network(values, estimator=estimator, max_lag=1)
    return len(found) > 0, len(peers.pcmci(values, max_lag=1)[1]["FDR"]) > 0


def beside_peers():
    print("% of 20 networks of 5 × 500 with any link: IDTxl | PCMCI")
    for name in tg.simulate.NULLS:
        print(name, *map(rate, repeated(peers_linked, 20, name).T), sep=" | ", flush=True)


def taxa():
    print(
        "879 × 226 sparse taxa:",
        rate(repeated(linked, 40, "auto", "sparse_taxa", (879, 226), "real")),
    )


def null_pvalue(estimator, name, seed):
    data = tg.simulate.null(name, 2, 400, seed=seed).data
    return tg.transfer_entropy(data, 0, 1, estimator=estimator).pvalue


def covered(estimator, strength, seed):
    if not estimator.endswith("discrete"):
        system = tg.simulate.linear_gaussian(1000, coupling=strength, seed=seed)
        data, truth = system.data, system.out_te["X"]
    else:
        rng, share = np.random.default_rng(seed), strength / 2
        x, other = rng.integers(4, size=(2, 1000))
        data = {"X": x, "Y": np.where(rng.random(1000) < share, np.roll(x, 1), other)}
        chances = np.r_[share, 0, 0, 0] + (1 - share) / 4
        truth = chances @ np.log(4 * chances)
    low, high = tg.transfer_entropy(data, "X", "Y", estimator=estimator, history=1).interval
    return low - 1e-12 <= truth <= high


def single(*names):
    rows = {}
    for name in names or tg.plugins().query("kind == 'estimator' and available").name:
        each = 8 if name in ("agm", "jidt-ksg") else 20 if name.startswith("jidt") else 60
        pvalues = np.array([repeated(null_pvalue, each, name, null) for null in tg.simulate.NULLS])
        worst = (pvalues <= 0.05).mean(axis=1).argmax()
        rows[name] = {"tests": pvalues.size} | {
            f"p ≤ {a}": rate(pvalues.ravel() <= a) for a in (0.01, 0.05)
        }
        rows[name]["worst null"] = f"{tg.simulate.NULLS[worst]} {rate(pvalues[worst] <= 0.05)}"
        count = 40 if name in ("agm", "jidt-ksg") else 200
        rows[name] |= {
            f"covered at {s}": 100 * repeated(covered, count, name, s).mean()
            for s in (0, 0.2, 0.5, 1)
        }
        print(pd.Series(rows[name], name=name).to_frame().T.to_csv(sep="|"), flush=True)


if __name__ == "__main__":
    PARTS = {
        "networks": networks,
        "estimators": estimators,
        "nuisances": nuisances,
        "peers": beside_peers,
        "taxa": taxa,
        "single": single,
    }
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
