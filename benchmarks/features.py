"""Seconds for each analysis through Python and the command line, on small and large tables.

python benchmarks/features.py
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from timing import timed

import tegraph as tg

JOBS = {
    "te --source v0 --target v1": lambda data: tg.transfer_entropy(data, "v0", "v1").to_frame(),
    "connectivity": tg.connectivity,
    "connectivity --no-conditional": lambda data: tg.connectivity(data, conditional=False),
    "discover": tg.discover,
    "discover --pruner conditional": lambda data: tg.discover(data, pruner="conditional"),
    "discover --pruner pairwise": lambda data: tg.discover(data, pruner="pairwise"),
    "drivers": tg.key_drivers,
    "drivers --no-prune": lambda data: tg.key_drivers(data, prune=False),
}


def tables():
    gappy = tg.simulate.var(150, 8000, max_lag=1, seed=1).data.to_frame()
    yield "VAR 8 × 500", tg.simulate.var(8, 500, max_lag=1, seed=1).data.to_frame()
    yield "VAR 400 × 8000", tg.simulate.var(400, 8000, max_lag=1, seed=1).data.to_frame()
    yield "VAR 150 × 8000, 1% NaN", gappy.mask(np.random.default_rng(1).random(gappy.shape) < 0.01)
    yield "Ising 8 × 500", tg.simulate.ising(8, 500, seed=1).data.to_frame()
    yield "Ising 200 × 20000", tg.simulate.ising(200, 20_000, seed=1).data.to_frame()
    yield "taxa 600 × 300", tg.simulate.planted_driver(600, 300, seed=1).data.to_frame()


def main():
    warnings.simplefilter("ignore", tg.TegraphWarning)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for title, table in tables():
            table.add_prefix("v").to_csv(path, float_format="%.6g")
            print(f"{title}\n  {'read':32}{timed(tg.read, path)[0]:8.3f}")
            data = tg.read(path)
            for command, job in JOBS.items():
                line = [sys.executable, "-m", "tegraph", *command.split(), path]
                shell = timed(subprocess.run, line, capture_output=True, check=True)[0]
                python = min(timed(job, data)[0] for _ in range(2))
                print(f"  {command:32}{python:8.3f}{shell:8.2f}", flush=True)


if __name__ == "__main__":
    main()
