"""Default options on public data, beside PCMCI and JIDT. docs/real-data.md names the sources.

python benchmarks/real_data.py FOLDER [danube3] [danube31] [lorenz] [saliva] [santafe] [neurons]
"""

import sys
import warnings
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import peers
from scipy.io import loadmat
from timing import in_fresh_process, timed

import tegraph as tg


def discover(title, data, **options):
    seconds, graph = timed(tg.discover, data, progress=False, **options)
    shown = {
        key: graph.settings[key] for key in ("estimator", "max_lag", "history", "adjusted_for")
    }
    print(f"{title}: {seconds:.1f} s, {shown}\n{graph}", flush=True)
    return graph


def pcmci(values, names, max_lag):
    seconds, links = peers.pcmci(values, max_lag=max_lag)
    named = {(names[source], names[target]) for source, target in links["FDR"]}
    print(
        f"PCMCI to lag {max_lag}: {seconds:.0f} s, {len(named)} links",
        *sorted(named)[:6],
        flush=True,
    )
    return named


def danube3(folder):
    saved = {"sep": ";", "decimal": ",", "skiprows": 10}
    names = ["kempten", "dillingen", "lenggries"]
    table = pd.DataFrame(
        {n: pd.read_csv(folder / f"danube3/data_{n}.csv", **saved).Mittelwert for n in names}
    )
    for title, data in (("discharge", table), ("its logarithm", np.log(table))):
        discover(title, data)
        pcmci(data.to_numpy(copy=True), names, 2)


def danube31(folder):
    series = tg.read(folder / "danube31/discharge.csv")
    river = nx.from_pandas_edgelist(
        pd.read_csv(folder / "danube31/links.csv"), create_using=nx.DiGraph
    )
    downstream = set(nx.transitive_closure(river).edges)
    graph = discover("31 gauges", series)
    summers = series.values.reshape(-1, 92, len(series.names)).copy()
    for links in (set(graph.to_networkx().edges), pcmci(summers, series.names, 2)):
        upstream = sum(link[::-1] in downstream for link in links)
        print(
            f"{len(links)} links: {len(links & set(river.edges))} of the river's 30, "
            f"{len(links & downstream)} downstream in all, {upstream} upstream"
        )


def lorenz(folder):
    trials = loadmat(folder / "as_saved/lorenz_1-2_45ms.mat", simplify_cells=True)["data"]["trial"]
    series = tg.TimeSeries([trial.T for trial in trials], names=["A1", "A2"])
    discover("Lorenz", series)
    discover("Lorenz, gaussian", series, estimator="gaussian")
    profile = tg.delay_profile(series, "A1", "A2", estimator="gaussian", progress=False)
    print("The gaussian delay profile peaks at", profile.value.idxmax())
    pcmci(series.values.reshape(len(trials), -1, 2)[:30].copy(), series.names, 50)


def saliva(folder):
    series = tg.read(folder / "saliva/counts.csv", time="day")
    discover("saliva", series)
    discover("saliva, by target", series, correction="target")
    common = np.argsort(-series.values.sum(axis=0))[:30]
    part = series.select([series.names[at] for at in common])
    discover("the 30 commonest taxa", part)
    # PCMCI has no room for gaps of varying length, so its rows count as consecutive days.
    pcmci(part.values.copy(), part.names, 1)


def santafe(folder):
    table = np.loadtxt(
        folder / "santafe_b/SFI-heartRate_breathVol_bloodOx.txt", comments="%", encoding="utf-8"
    )
    data = {"heart": table[2349:3550, 0], "breath": table[2349:3550, 1]}
    for ends in (("breath", "heart"), ("heart", "breath")):
        for options in (
            {"estimator": "ksg", "max_lag": 1, "history": 1, "adjust": False},
            {"estimator": "jidt-ksg", "max_lag": 1, "history": 1, "adjust": False},
            {},
        ):
            found = tg.transfer_entropy(data, *ends, **options)
            chosen = [
                found.settings[key] for key in ("estimator", "lags", "history", "adjusted_for")
            ]
            print(*ends, *chosen, f"{found.raw:.4f} nats, p = {found.pvalue:.2g}", flush=True)


def _recording(folder, estimator, summed):
    warnings.simplefilter("ignore")
    with np.load(folder / "steinmetz/session12.npz") as file:
        spikes, region = file["spikes"], file["region"]
    if summed:
        spikes = np.stack(
            [spikes[..., region == name].sum(axis=2) for name in np.unique(region)], axis=2
        )
    seconds, graph = timed(tg.discover, list(spikes), estimator=estimator, progress=False)
    found = len(graph.edges), len(graph.undirected), graph.factors.shape[1]
    return spikes.shape, round(seconds, 1), *found, graph.settings["estimator"]


def neurons(folder):
    for summed in (True, False):
        for estimator in ("auto", "gaussian"):
            found, memory = in_fresh_process(_recording, folder, estimator, summed)
            print(
                "{}: {} s, {} links, {} pairs, {} factors by {},".format(*found),
                f"{memory:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    PARTS = {part.__name__: part for part in (danube3, danube31, lorenz, saliva, santafe, neurons)}
    for name in sys.argv[2:] or PARTS:
        PARTS[name](Path(sys.argv[1]))
