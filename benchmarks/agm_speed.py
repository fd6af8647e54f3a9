"""The agm estimator on the CPU, beside the paper's recipes in the same run.

python benchmarks/agm_speed.py
"""

import resource
import time

import numpy as np
from agm_recipes import recipe_h1, recipe_i2_seconds
from cortex import LINKS, cortex

import tegraph as tg

TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
ON_CPU = tg.estimator("agm", device="cpu")


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def one_pair(simulate):
    times = []
    for seed in range(10_000, 10_011):
        data = simulate(seed=seed).data
        ours = seconds(tg.transfer_entropy, data, "X", "Y", estimator=ON_CPU, **TEXTBOOK)
        times.append((ours, seconds(recipe_h1, data.values[:, :1], data.values[:, 1:], seed)))
    # The first run of each pays for what PyTorch loads on first use.
    ours, recipe = np.mean(times[1:], axis=0)
    print(f"{simulate.__name__}: {ours:.3f} s, recipe H.1 {recipe:.2f} s, {recipe / ours:.1f}×")


def six_regions():
    data, start = cortex(seed=10_000), time.perf_counter()
    matrix = tg.connectivity(data, estimator=ON_CPU, progress=False)
    ours, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    recipe = recipe_i2_seconds(data.values.reshape(16, 1000, -1), data.columns)
    print(f"Six regions: {ours:.0f} s and {peak / 1e6:.2f} GB, ", end="")
    print(f"recipe I.2 {recipe / 3600:.1f} hours, {recipe / ours:.0f}×")
    cells = matrix.stack()
    print(f"Weakest link {cells[LINKS].min():.4f}, largest other {cells.drop(LINKS).max():.4f}")


if __name__ == "__main__":
    one_pair(tg.simulate.linear_gaussian)
    one_pair(tg.simulate.joint_process)
    six_regions()
