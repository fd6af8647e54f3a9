"""Every feature through Python and through the command line, on a small and a large table.

python benchmarks/features.py [TEXT]

Prints Markdown. With TEXT, only the rows whose title holds it. An interrupted run resumes; delete
results/features.jsonl to measure afresh.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from ledger import measured
from scipy.io import savemat
from timing import in_fresh_process, timed

import tegraph as tg

SEED = 8200
WORTH_REPEATING = 8  # seconds

# An estimator's system, and what counts as small and as large for it.
TABLES = {
    "auto": ("var", (8, 500), (300, 10_000)),
    "gaussian": ("var", (8, 500), (300, 10_000)),
    "discrete": ("ising", (8, 500), (150, 20_000)),
    "gam": ("logistic", (4, 500), (8, 4000)),
    "ksg": ("logistic", (4, 500), (8, 4000)),
    "agm": ("var", (3, 500), (5, 3000)),
    "jidt-gaussian": ("var", (3, 300), (5, 2000)),
    "jidt-discrete": ("ising", (3, 300), (5, 2000)),
    "jidt-ksg": ("logistic", (2, 200), (3, 500)),
}
IDTXL_SIZES = {"gaussian": (20, 5000), "discrete": (20, 5000), "gam": (4, 500), "ksg": (4, 1000)}
PAIR = "--source v0 --target v1"
ANALYSES = {
    f"te {PAIR}": lambda d, **o: tg.transfer_entropy(d, "v0", "v1", **o).to_frame(),
    "connectivity": lambda d, **o: tg.connectivity(d, **o),
    **{
        f"discover --pruner {name}": lambda d, name=name, **o: tg.discover(d, pruner=name, **o)
        for name in ("greedy", "conditional", "pairwise", "idtxl")
    },
    "drivers": lambda d, **o: tg.key_drivers(d, **o),
}
FURTHER_ANALYSES = {
    "connectivity --no-conditional": lambda d, **o: tg.connectivity(d, conditional=False, **o),
    "drivers --no-prune": lambda d, **o: tg.key_drivers(d, prune=False, **o),
    f"te {PAIR} --by-lag": lambda d, **o: tg.delay_profile(d, "v0", "v1", **o),
    f"te {PAIR} --window 250": lambda d, **o: tg.time_resolved(d, "v0", "v1", window=250, **o),
    "stability --n-subsamples 5": lambda d, **o: tg.stability(d, n_subsamples=5, **o),
}
FORMATS = {
    "csv": lambda frame, path: frame.to_csv(path, float_format="%.6g"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "npz": lambda frame, path: np.savez(path, values=frame.to_numpy(), names=list(frame)),
    "mat": lambda frame, path: savemat(path, {name: frame[name].to_numpy() for name in frame}),
}
OUTPUTS = {
    "graphml": lambda graph, drivers, path: graph.write_graphml(path, nodes=drivers),
    "json": lambda graph, drivers, path: graph.save(path),
    "png": lambda graph, drivers, path: graph.plot(drivers=drivers).figure.savefig(path),
    "html": lambda graph, drivers, path: graph.write_html(path, drivers=drivers),
}


def rows():
    """Each row's title, and what to measure."""
    for estimator in TABLES:
        native = estimator in ("gaussian", "discrete", "ksg")
        for command in ANALYSES | (FURTHER_ANALYSES if native else {}):
            shown = command.replace(f" {PAIR}", "")
            yield f"`{estimator}` | {shown}", estimator, command, "csv", ""
    for suffix in FORMATS:
        yield f"`gaussian` | read .{suffix}", "gaussian", "read", suffix, ""
    for suffix in OUTPUTS:
        yield f"`gaussian` | write .{suffix}", "gaussian", "drivers", "csv", suffix


def in_python(path, estimator, command, output):
    """The first call in a process, which imports and loads, and the second."""
    warnings.simplefilter("ignore", tg.TegraphWarning)
    if command == "read":
        call = partial(tg.read, path)
    elif output:
        graph = tg.discover(data := tg.read(path), estimator=estimator)
        drivers = tg.key_drivers(data, graph=graph, estimator=estimator)
        call = partial(OUTPUTS[output], graph, drivers, path.with_name(f"out.{output}"))
    else:
        data = tg.read(path)
        call = partial((ANALYSES | FURTHER_ANALYSES)[command], data, estimator=estimator)
    first = timed(call)[0]
    return first, timed(call)[0] if first < WORTH_REPEATING else None


def in_shell(path, estimator, command, output):
    words = (f"te {PAIR}" if command == "read" else command).split()
    words += ["--out", path.with_name(f"out.{output}")] * bool(output)
    line = [sys.executable, "-m", "tegraph", *words, path, "--estimator", estimator]
    return timed(subprocess.run, line, capture_output=True, check=True)[0]


def measure(estimator, command, suffix, output, size):
    system = getattr(tg.simulate, TABLES[estimator][0])
    reach = {} if system is tg.simulate.ising else {"max_lag": 2}
    frame = system(*size, seed=SEED, **reach).data.to_frame().add_prefix("v")
    with tempfile.TemporaryDirectory() as folder:
        FORMATS[suffix](frame, path := Path(folder, f"table.{suffix}"))
        (first, warm), memory = in_fresh_process(in_python, path, estimator, command, output)
        shell = in_shell(path, estimator, command, output)
    return {"first": first, "warm": warm, "shell": shell, "memory": memory}


def main():
    os.environ["MPLBACKEND"] = "agg"
    columns = ["Estimator", "Feature", *["Table", "First", "Warm", "Shell", "MB"] * 2]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for title, estimator, command, suffix, output in rows():
        if "".join(sys.argv[1:]) not in title:
            continue
        _, small, large = TABLES[estimator]
        if "idtxl" in command:
            large = IDTXL_SIZES.get(estimator.replace("auto", "gaussian"), large)
        large = (large[0], 2000) if suffix == "xlsx" else large
        case = {"estimator": estimator, "command": command, "suffix": suffix, "output": output}
        found = measured("features", [case | {"size": size} for size in (small, large)], measure)
        cells = [title]
        for row in found.itertuples():
            seconds = (
                "–" if pd.isna(s) else f"{float(f'{s:.2g}'):g}"
                for s in (row.first, row.warm, row.shell)
            )
            cells += ["{} × {:,}".format(*row.size), *seconds, f"{row.memory:,.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
