"""Recall at each peer's rate of false links, from a sweep of alpha.

python benchmarks/power.py [var] [ising] [logistic] [nuisance] [handing-over]
"""

import sys
import warnings

import numpy as np
import peers
from joblib import Parallel, delayed

import tegraph as tg

FIRST_SEED = 5000
OWN_ALPHAS = (0.003, 0.02, 0.1, 0.3, 0.6, 0.9)
IDTXL_ALPHAS = (0.05, 0.2)
PCMCI_ALPHAS = (0.001, 0.01)
# Variables, lags, IDTxl's estimator, and the number of networks.
SYSTEMS = {
    "var": (10, 5, "gaussian", 16),
    "ising": (10, 1, "discrete", 10),
    "logistic": (5, 2, "ksg", 2),
}


def tallies(name, n_steps, seed):
    """True and false links for each method and alpha, and last how many of each there could be."""
    warnings.simplefilter("ignore")
    n_variables, max_lag, estimator, _ = SYSTEMS[name]
    lags = {} if name == "ising" else {"max_lag": max_lag}
    system = getattr(tg.simulate, name)(n_variables, n_steps, seed=seed, **lags)
    values, true = system.data.values.copy(), set(system.graph.edges)
    own = {"max_lag": max_lag, "correction": "target", "n_jobs": 1, "progress": False}
    found = [
        set(tg.discover(values, alpha=alpha, **own).to_networkx().edges) for alpha in OWN_ALPHAS
    ]
    theirs = {"estimator": estimator, "max_lag": max_lag, "adapted": True, "fdr_correction": False}
    found += [peers.idtxl_network(values, alpha=alpha, **theirs) for alpha in IDTXL_ALPHAS]
    pvalues = peers.pcmci_pvalues(values, max_lag=max_lag)[1]["uncorrected"]
    found += [peers.links_at(pvalues, alpha) for alpha in PCMCI_ALPHAS]
    possible = len(true), n_variables * (n_variables - 1) - len(true)
    return [*((len(links & true), len(links - true)) for links in found), possible]


def sweep(name):
    labels = [f"IDTxl {a}" for a in IDTXL_ALPHAS] + [f"PCMCI {a}" for a in PCMCI_ALPHAS]
    for n_steps in (300, 1000, 3000):
        seeds = range(FIRST_SEED, FIRST_SEED + SYSTEMS[name][3])
        sums = np.sum(Parallel(-1)(delayed(tallies)(name, n_steps, seed) for seed in seeds), axis=0)
        (recalls, rates), theirs = (
            (sums[: len(OWN_ALPHAS)] / sums[-1]).T,
            sums[len(OWN_ALPHAS) : -1] / sums[-1],
        )
        curve = np.maximum.accumulate(np.r_[0, rates]), np.maximum.accumulate(np.r_[0, recalls])
        cells = (
            f"{label}: {rate:.1%} false, {recall:.2f} against {np.interp(rate, *curve):.2f}"
            for label, (recall, rate) in zip(labels, theirs, strict=True)
        )
        print(name, n_steps, *cells, sep=" | ", flush=True)


def nuisance():
    scores, steps = [], np.arange(5000)[:, None]
    for seed in range(FIRST_SEED, FIRST_SEED + 20):
        system, phases = (
            tg.simulate.var(20, 5000, seed=seed),
            np.random.default_rng(seed).random(20),
        )
        added = 5 * steps / 5000 + 2 * np.sin(2 * np.pi * (steps / 24 + phases))
        values = system.data.values + added * system.data.values.std(axis=0)
        scores.append(system.score(tg.discover(values, progress=False)))
    print(
        "VAR with trend and season: precision {:.3f}, recall {:.3f}".format(
            *np.mean(scores, axis=0)
        )
    )


def handing_over():
    """What "auto" loses on linear networks if every target were to go to gam."""
    for size in ((10, 300), (10, 1000), (20, 3000)):
        recalls = dict.fromkeys(("gaussian", "auto", "gam"), 0.0)
        for seed in range(FIRST_SEED, FIRST_SEED + 20):
            system = tg.simulate.var(*size, seed=seed)
            for name in recalls:
                graph = tg.discover(system.data, estimator=name, progress=False)
                recalls[name] += system.score(graph)[1] / 20
        print(size, *(f"{name} {recall:.3f}" for name, recall in recalls.items()), sep=" | ")


if __name__ == "__main__":
    OTHERS = {"nuisance": nuisance, "handing-over": handing_over}
    for part in sys.argv[1:] or [*SYSTEMS, *OTHERS]:
        OTHERS[part]() if part in OTHERS else sweep(part)
