"""Wide tables, long series and several cores, each beside what it should be compared with.

python benchmarks/scale.py [CHECK ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from timing import in_fresh_process, median_seconds, timed

import tegraph as tg

SEED = int(os.environ.get("SEED", 8100))
TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
QUIET = {"progress": False}
warnings.simplefilter("ignore", tg.TegraphWarning)


def gaussian_network(n_variables, n_steps, max_lag):
    system = tg.simulate.var(n_variables, n_steps, max_lag=max_lag, seed=SEED)
    options = {"estimator": "gaussian", "max_lag": max_lag, **QUIET}
    tg.discover(system.data.values[:300, :5], **options)
    seconds, graph = timed(tg.discover, system.data.values, **options)
    return seconds, *system.score(graph)


def gram():
    """VAR, 1,000 × 10,000, 5 lags."""
    (seconds, precision, recall), memory = in_fresh_process(gaussian_network, 1000, 10_000, 5)
    lagged = np.random.default_rng(0).normal(size=(9995, 6000))
    product = min(timed(np.matmul, lagged.T, lagged)[0] for _ in range(2))
    yield f"{seconds:.2f} s, {seconds / product:.2f}× one Gram product ({product:.2f} s)"
    yield f"precision {precision:.3f}, recall {recall:.3f}, {memory:,.0f} MB"


def wide():
    """VAR, 10,000 × 5,000, 2 lags."""
    (seconds, precision, recall), memory = in_fresh_process(gaussian_network, 10_000, 5000, 2)
    yield f"{seconds:.0f} s, precision {precision:.3f}, recall {recall:.3f}, {memory:,.0f} MB"


def taxa_drivers(n_variables):
    tg.key_drivers(tg.simulate.planted_driver(20).data, **QUIET)
    return timed(tg.key_drivers, tg.simulate.sparse_taxa(n_variables, seed=SEED).data, **QUIET)[0]


def taxa():
    """Sparse taxa over 226 days, through to key drivers."""
    (few, _), (many, memory) = (in_fresh_process(taxa_drivers, size) for size in (879, 8790))
    yield f"879: {few:.1f} s. 8,790: {many:.0f} s, {memory:,.0f} MB"
    yield f"{many / few:.0f}× the time for 100× the pairs"


def cost(system, size, estimator):
    """Seconds, and the most that arrays took at once."""
    values = getattr(tg.simulate, system)(*size, seed=SEED).data.values
    options = {"estimator": estimator, "max_lag": 1 if system == "ising" else 5, **QUIET}
    tg.discover(values[:300], **options)
    seconds = timed(tg.discover, values, **options)[0]
    tracemalloc.start()
    tg.discover(values, **options)
    return seconds, tracemalloc.get_traced_memory()[1] / 1e6


def samples():
    """Ten times the samples."""
    for system, estimator, n_variables, n_steps in (
        ("var", "gaussian", 100, 20_000),
        ("ising", "discrete", 100, 20_000),
        ("logistic", "ksg", 4, 4000),
    ):
        short, long = (
            in_fresh_process(cost, system, (n_variables, length), estimator)[0]
            for length in (n_steps, 10 * n_steps)
        )
        yield (
            f"{estimator}, {n_variables} × {n_steps:,}: {short[0]:.2f} s to {long[0]:.2f} s "
            f"({long[0] / short[0]:.1f}×); {short[1]:.0f} MB to {long[1]:.0f} MB "
            f"({long[1] / short[1]:.1f}×)"
        )


def on_long_table(analysis, size):
    values = np.random.default_rng(SEED).normal(size=size)
    values[1:, 1] += 0.5 * values[:-1, 0]
    values[1:, 2] += 0.4 * values[:-1, 1]
    return timed(getattr(tg, analysis), values, **QUIET)[0]


def long():
    """Long tables with default options. The peak includes the table and the interpreter."""
    for size in ((5_000_000, 5), (1_000_000, 25)):
        for analysis in ("discover", "key_drivers", "connectivity"):
            seconds, memory = in_fresh_process(on_long_table, analysis, size)
            yield (
                f"{analysis}, {size[0]:,} × {size[1]}: {seconds:.1f} s, {memory:,.0f} MB, "
                f"{memory * 1e6 / 8 / size[0] / size[1]:.1f}× the table"
            )


def single():
    """One discrete TE on 1,000,000 samples."""
    import pyinform

    rng = np.random.default_rng(SEED)
    for n_symbols in (2, 8):
        x = rng.integers(n_symbols, size=10**6)
        y = np.where(rng.random(len(x)) < 0.3, np.roll(x, 1), rng.permutation(x))
        options = {"estimator": "discrete", "unit": "bits", **TEXTBOOK}
        peer = median_seconds(31, pyinform.transfer_entropy, x, y, k=1)
        table = {0: x, 1: y}
        for form, data in {
            "dict": table,
            "frame": pd.DataFrame(table),
            "array": np.c_[x, y],
        }.items():
            own = median_seconds(31, tg.transfer_entropy, data, 0, 1, **options)
            gap = tg.transfer_entropy(data, 0, 1, **options).raw - pyinform.transfer_entropy(
                x, y, 1
            )
            yield (
                f"{n_symbols} symbols, {form}: {own * 1e3:.2f} ms, PyInform {peer * 1e3:.2f} ms, "
                f"{peer / own:.1f}×; they differ by {abs(gap):.0e}"
            )


def pairs():
    """All pairs, discrete, 1,000 × 10,000. The loop is timed on 20 of the sources."""
    import pyinform

    values = (tg.simulate.ising(1000, 10_000, seed=SEED).data.values > 0).astype(int)
    options = {"estimator": "discrete", "conditional": False, **TEXTBOOK, **QUIET}
    own = median_seconds(3, tg.connectivity, values, **options)
    rows = np.ascontiguousarray(values.T, dtype=np.int32)
    part = timed(lambda: [pyinform.transfer_entropy(x, y, k=1) for x in rows[:20] for y in rows])[0]
    peer = part / 20 * 999
    yield f"{own:.2f} s, PyInform {peer:.0f} s, {peer / own:.0f}×"


def on_cores(system, size, options):
    values = getattr(tg.simulate, system)(*size, seed=SEED).data.values
    tg.discover(values[:200, :8], **options, **QUIET)
    return timed(tg.discover, values, **options, **QUIET)[0]


def cores():
    """Two cores against one: a fresh process is held to each."""
    every = sorted(os.sched_getaffinity(0))
    for system, size, options in (
        ("var", (1000, 10_000), {"estimator": "gaussian", "max_lag": 5}),
        ("ising", (300, 40_000), {"estimator": "discrete", "max_lag": 1}),
        ("sparse_taxa", (879, 226), {}),
        ("logistic", (10, 5000), {"estimator": "ksg", "max_lag": 5}),
    ):
        seconds = []
        for count in (1, 2):
            os.sched_setaffinity(0, every[:count])
            seconds.append(in_fresh_process(on_cores, system, size, options)[0])
        os.sched_setaffinity(0, every)
        one, two = seconds
        yield f"{system}, {size[0]:,} × {size[1]:,}: {one:.2f} s to {two:.2f} s, {one / two:.2f}×"


def reading():
    """CSV files of about 100 MB."""
    rng = np.random.default_rng(SEED)
    dated = pd.DataFrame(rng.normal(size=(1_000_000, 10)).round(5)).add_prefix("v")
    dated.insert(0, "date", pd.date_range("2020-01-01", periods=len(dated), freq="min"))
    tables = {
        "1,000,000 × 10, dated": dated,
        "50,000 × 100": pd.DataFrame(rng.normal(size=(50_000, 100))).add_prefix("v"),
        "2,500 × 20,000 counts": pd.DataFrame(rng.poisson(2, (2500, 20_000))).add_prefix("v"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for title, table in tables.items():
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            own, peer = (median_seconds(9, read, path) for read in (tg.read, pd.read_csv))
            size = path.stat().st_size / 1e6
            yield f"{title}, {size:.0f} MB: {own:.2f} s, {own / peer:.2f}× pandas.read_csv"


def start():
    """The command's help, and first runs with nothing compiled."""

    def run(*arguments, **environment):
        line = [sys.executable, *arguments]
        subprocess.run(line, capture_output=True, check=True, env=os.environ | environment)

    own, peer = (
        median_seconds(9, run, *line)
        for line in (("-m", "tegraph", "--help"), ("-c", "import numpy"))
    )
    yield f"--help: {own:.3f} s, {own / peer:.2f}× importing NumPy"
    with tempfile.TemporaryDirectory() as folder:
        for system in ("var", "ising", "logistic"):
            table = getattr(tg.simulate, system)(5, 1000, seed=SEED).data.to_frame()
            table.to_csv(path := Path(folder, f"{system}.csv"))
            line, cache = ("-m", "tegraph", "drivers", path), str(Path(folder, system))
            cold, warm = (timed(run, *line, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
            yield f"drivers on {system}, 5 × 1,000: first {cold:.1f} s, then {warm:.1f} s"


CHECKS = {
    check.__name__: check
    for check in (gram, wide, taxa, samples, long, single, pairs, cores, reading, start)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=", ".join(CHECKS))
    for name in parser.parse_args().checks:
        print(CHECKS[name].__doc__)
        for finding in CHECKS[name]():
            print(f"  {finding}", flush=True)
