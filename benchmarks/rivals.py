"""Each analysis beside the fastest peer that offers it, with the textbook options.

python benchmarks/rivals.py

Prints Markdown. A peer's loop over pairs or targets is timed on a few, and scaled up.
"""

import contextlib
import io
import itertools
import warnings

import ennemi
import numpy as np
import peers
import pyinform
from statsmodels.tsa.api import VAR
from statsmodels.tsa.stattools import grangercausalitytests
from timing import median_seconds, timed

import tegraph as tg

SEED = 8300
TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
SYSTEMS = {"gaussian": "var", "discrete": "ising", "ksg": "logistic"}


def granger(x, y):
    with contextlib.redirect_stdout(io.StringIO()):
        grangercausalitytests(np.c_[y, x], [1])


def through_jidt(estimator):
    return lambda x, y: peers.jidt(estimator, x[:-1, None], y[1:, None], y[:-1, None])


ONE_TE = {
    "gaussian": {"statsmodels": granger, "JIDT": through_jidt("gaussian")},
    "discrete": {
        "PyInform": lambda x, y: pyinform.transfer_entropy(x, y, k=1),
        "JIDT": through_jidt("discrete"),
    },
    "ksg": {
        "ennemi": lambda x, y: ennemi.estimate_mi(y, x, lag=1, k=4, cond=y, cond_lag=1),
        "JIDT": through_jidt("ksg"),
    },
}


def one_te(values, estimator):
    x, y = np.ascontiguousarray(values.T[:2])
    return {name: median_seconds(5, peer, x, y) for name, peer in ONE_TE[estimator].items()}


def every_pair(values, estimator):
    n_pairs = values.shape[1] * (values.shape[1] - 1)
    return {name: seconds * n_pairs for name, seconds in one_te(values, estimator).items()}


def conditional_matrix(values, _):
    fitting, fit = timed(VAR(values).fit, 1)
    pairs = list(itertools.permutations(range(values.shape[1]), 2))
    each = np.mean([timed(fit.test_causality, *pair)[0] for pair in pairs[:3]])
    return {"statsmodels": fitting + each * len(pairs)}


def greedy(values, estimator):
    each = peers.idtxl(values.copy(), [0], estimator=estimator, max_lag=1)[0]
    found = {"IDTxl": each * values.shape[1]}
    return found | ({"PCMCI": peers.pcmci(values, max_lag=1)[0]} if estimator == "gaussian" else {})


def tigramite(method):
    def seconds(values, _):
        from tigramite.data_processing import DataFrame
        from tigramite.independence_tests.parcorr import ParCorr
        from tigramite.pcmci import PCMCI

        run = getattr(PCMCI(DataFrame(values), ParCorr()), method)
        return {"tigramite": timed(run, tau_min=1, tau_max=1)[0]}

    return seconds


JOBS = {
    "One TE": (lambda v, **o: tg.transfer_entropy(v, 0, 1, **o), one_te),
    "All pairs": (lambda v, **o: tg.connectivity(v, conditional=False, **o), every_pair),
    "All pairs, conditional": (tg.connectivity, conditional_matrix),
    "`greedy`": (tg.discover, greedy),
    "`conditional`": (
        lambda v, **o: tg.discover(v, pruner="conditional", **o),
        tigramite("run_fullci"),
    ),
    "`pairwise`": (lambda v, **o: tg.discover(v, pruner="pairwise", **o), tigramite("run_bivci")),
}
ROWS = [
    ("One TE", "gaussian", (2, 1000), (2, 1_000_000)),
    ("One TE", "discrete", (2, 1000), (2, 1_000_000)),
    ("One TE", "ksg", (2, 1000), (2, 50_000)),
    ("All pairs", "gaussian", (8, 500), (300, 10_000)),
    ("All pairs", "discrete", (8, 500), (300, 10_000)),
    ("All pairs", "ksg", (4, 500), (8, 4000)),
    ("All pairs, conditional", "gaussian", (8, 500), (50, 5000)),
    ("`greedy`", "gaussian", (8, 500), (30, 5000)),
    ("`greedy`", "discrete", (8, 500), (30, 5000)),
    ("`greedy`", "ksg", (3, 300), (4, 800)),
    ("`conditional`", "gaussian", (8, 500), (30, 5000)),
    ("`pairwise`", "gaussian", (8, 500), (30, 5000)),
]


def simulated(estimator, size):
    n_variables, n_steps = size
    system = getattr(tg.simulate, SYSTEMS[estimator])
    reach = {} if estimator == "discrete" else {"max_lag": 1}
    values = system(n_variables, min(n_steps, 50_000), seed=SEED, **reach).data.values
    values = np.tile(values, (-(-n_steps // len(values)), 1))  # simulating is slower than timing
    return (values > 0).astype(int) if estimator == "discrete" else values


def main():
    warnings.simplefilter("ignore")
    columns = ["Analysis", "Estimator", *["Table", "tegraph", "Fastest peer", "Ratio"] * 2]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for title, estimator, *sizes in ROWS:
        cells, (own, rivals) = [title, f"`{estimator}`"], JOBS[title]
        for size in sizes:
            values = simulated(estimator, size)
            seconds = median_seconds(5, own, values, estimator=estimator, **TEXTBOOK)
            name, theirs = min(rivals(values, estimator).items(), key=lambda item: item[1])
            ratio = theirs / seconds
            cells += ["{} × {:,}".format(*size), f"{seconds:.2g}", f"{name} {theirs:.2g}"]
            cells.append(f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
