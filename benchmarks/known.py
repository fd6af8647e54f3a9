"""Default options on other people's series with a known graph, beside three peers.

python benchmarks/known.py FOLDER [--suites NAME ...] [--methods NAME ...] [--again]

FOLDER holds known/ and danube31/, as docs/real-data.md describes. Results are kept in
benchmarks/results, so a run resumes. The peers' are kept for good, and tegraph's until its source
changes, or --again.
"""

import argparse
import hashlib
import signal
import time
import warnings
from functools import partial
from pathlib import Path

import ledger
import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits
from timing import in_fresh_process

import tegraph as tg

# The furthest lag, which only the peers are told.
SUITES = {
    "danube31": 2,
    "servers": 3,
    "netsim": 2,
    "netsim_group": 2,
    "feedback": 2,
    "finance": 3,
    "finance_null": 3,
    "lorenz96": 2,
    "dream3": 1,
    "food_webs": 2,
    "spikes": None,
}
MOST_SECONDS = 400
SPIKE_BIN = 0.001


def cases(folder, suite):
    return (
        ["discharge"]
        if suite == "danube31"
        else sorted(p.stem for p in (folder / "known" / suite).glob("*.npz"))
    )


def load(folder, suite, case):
    """A list of trials, or a TimeSeries of spikes; and the true links."""
    if suite == "danube31":
        table = pd.read_csv(folder / suite / "discharge.csv", index_col=0, parse_dates=True)
        links = pd.read_csv(folder / suite / "links.csv").map(table.columns.get_loc)
        trials = [year.to_numpy(float) for _, year in table.groupby(table.index.year)]
        return trials, set(links.itertuples(index=False, name=None))
    stored = np.load(folder / "known" / suite / f"{case}.npz")
    links = set(map(tuple, stored["links"].tolist()))
    if suite == "spikes":
        units = stored["neurons"]
        trains = {unit: stored["times"][units == unit] for unit in range(units.max() + 1)}
        return tg.TimeSeries.from_spikes(trains, SPIKE_BIN), links
    return np.split(stored["data"].astype(float), np.cumsum(stored["lengths"])[:-1]), links


# Each method gives a matrix of the links drawn, with 0.5 each way for an undirected pair, and a
# function that makes a matrix of scores, outside the time.


def with_tegraph(trials, _):
    data = trials[0] if isinstance(trials, list) and len(trials) == 1 else trials
    graph = tg.discover(data, n_jobs=1, progress=False)
    drawn = np.zeros((len(graph.nodes),) * 2)
    pairs = graph.link_ends(undirected=True)[len(graph.edges) :].T
    drawn[tuple(pairs)] = drawn[tuple(pairs[::-1])] = 0.5
    drawn[tuple(graph.link_ends().T)] = 1

    def scores():
        ranked, matrix = tg.rank_links(data, graph, n_jobs=1, progress=False), np.zeros_like(drawn)
        matrix[ranked["source"].to_numpy(int), ranked["target"].to_numpy(int)] = -ranked.index
        return matrix

    return drawn, scores


def with_granger(trials, max_lag):
    """F tests in a full vector autoregression, with a false discovery rate of 0.05."""
    size, lags = trials[0].shape[1], range(1, max_lag + 1)
    now = np.vstack([trial[max_lag:] for trial in trials])
    past = np.vstack([np.hstack([trial[max_lag - k : -k] for k in lags]) for trial in trials])
    now, past = now - now.mean(axis=0), (past - past.mean(axis=0)) / (past.std(axis=0) + 1e-300)
    inverse = np.linalg.pinv(past.T @ past, hermitian=True)
    slopes, dof = inverse @ past.T @ now, len(now) - past.shape[1] - 1
    noise = ((now - past @ slopes) ** 2).sum(axis=0) / dof + 1e-300
    ratios = np.empty((size, size))
    for source in range(size):
        own = slopes[source::size]
        gain = (own * (np.linalg.pinv(inverse[source::size, source::size]) @ own)).sum(axis=0)
        ratios[source] = gain / max_lag / noise
    apart, drawn = ~np.eye(size, dtype=bool), np.zeros((size, size))
    drawn[apart] = stats.false_discovery_control(stats.f.sf(ratios[apart], max_lag, dof)) <= 0.05
    return drawn, lambda: ratios


def with_pcmci_plus(trials, max_lag):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    several = len(trials) > 1
    frame = (
        DataFrame(dict(enumerate(trials)), analysis_mode="multiple")
        if several
        else DataFrame(trials[0])
    )
    found = PCMCI(frame, ParCorr()).run_pcmciplus(tau_min=0, tau_max=max_lag, pc_alpha=0.01)
    marks = found["graph"]
    undecided = np.isin(marks[:, :, 0], ("o-o", "x-x"))
    drawn = np.maximum((marks == "-->").any(axis=2), undecided / 2)
    return drawn, lambda: np.where(marks == "<--", -1, -found["p_matrix"]).max(axis=2)


def with_varlingam(trials, max_lag):
    from lingam import VARLiNGAM

    joined = np.vstack(trials)
    joined = (joined - joined.mean(axis=0)) / (joined.std(axis=0) + 1e-300)
    sizes = np.abs(VARLiNGAM(lags=max_lag).fit(joined).adjacency_matrices_).max(axis=0).T
    return 1.0 * (sizes > 0), lambda: sizes


METHODS = {
    "tegraph": with_tegraph,
    "granger": with_granger,
    "pcmci+": with_pcmci_plus,
    "varlingam": with_varlingam,
}


class OutOfTime(BaseException):
    """No peer can catch this as an error of its own."""


def _stop(*_):
    raise OutOfTime


def _scored(folder, method, suite, case):
    warnings.simplefilter("ignore")
    run, (trials, links) = METHODS[method], load(folder, suite, case)
    with threadpool_limits(1):
        for warm_up in (tg.simulate.logistic(3, 300), tg.simulate.sparse_taxa(3, 300)):
            if method == "tegraph" or warm_up.data.kinds[0] == "real":
                run([warm_up.data.values.copy()], 1)  # loads libraries and compiled loops
        signal.signal(signal.SIGPROF, _stop)
        signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
        start = time.process_time()
        try:
            drawn, scores = run(trials, SUITES[suite])
        except OutOfTime:
            return {"seconds": MOST_SECONDS, "outcome": "unfinished"}
        except (ValueError, np.linalg.LinAlgError) as error:
            if method == "tegraph":
                raise
            return {"seconds": time.process_time() - start, "outcome": f"failed: {error}"}
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        seconds, apart = time.process_time() - start, ~np.eye(len(drawn), dtype=bool)
        true = np.zeros_like(apart)
        true[tuple(np.reshape(sorted(links), (-1, 2)).T.astype(int))] = True
        hits, n_drawn = drawn[true].sum(), drawn[apart].sum()
        result = {"seconds": seconds, "outcome": "finished", "links": n_drawn}
        if links:
            ranks = stats.rankdata(np.nan_to_num(scores()[apart]))[true[apart]]
            result["f1"], result["precision"] = (
                2 * hits / (n_drawn + len(links)),
                hits / max(n_drawn, 1),
            )
            result["auroc"] = (ranks.mean() - (len(links) + 1) / 2) / (apart.sum() - len(links))
    return result


def measure(folder, method, suite, case):
    result, memory = in_fresh_process(_scored, folder, method, suite, case)
    return result | {"MB": memory}


def source_digest():
    root = Path(tg.__file__).parents[2]
    files = sorted([*(root / "src").rglob("*.py"), *(root / "plugins").rglob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--suites", nargs="+", default=list(SUITES), choices=SUITES)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--again", action="store_true")
    arguments, tables = parser.parse_args(), []
    for method in arguments.methods:
        name = f"known-{method}" + f"-{source_digest()}" * (method == "tegraph")
        if arguments.again and method == "tegraph":
            (ledger.FOLDER / f"{name}.jsonl").unlink(missing_ok=True)
        wanted = [
            {"method": method, "suite": suite, "case": case}
            for suite in arguments.suites
            if SUITES[suite] or method == "tegraph"
            for case in cases(arguments.folder, suite)
        ]
        tables.append(ledger.measured(name, wanted, partial(measure, arguments.folder)))
    table = pd.concat(tables).reindex(
        columns=["suite", "method", "outcome", "f1", "precision", "auroc", "links", "seconds", "MB"]
    )
    table["finished"] = table.pop("outcome") == "finished"
    means = dict.fromkeys(["finished", "f1", "precision", "auroc", "links"], "mean")
    summary = table.groupby(["suite", "method"], sort=False).agg(
        means | {"seconds": "sum", "MB": "max"}
    )
    print(summary.reindex(arguments.suites, level=0).round(3).to_string())
    print(table[table["suite"] != "spikes"].groupby("method")["seconds"].sum().round(1).to_string())


if __name__ == "__main__":
    main()
