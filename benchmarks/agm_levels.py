"""How often the agm estimator's test rejects a true null, and how often its interval covers.

python benchmarks/agm_levels.py [null ...]

It resumes from benchmarks/results; delete that folder to start again.
"""

import argparse

import numpy as np
from ledger import measured
from scipy import stats

import tegraph as tg

TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}


def driven_back(rng, n_steps):
    """The target drives the source, so the source is a proxy for the target's own past."""
    data = tg.simulate.linear_gaussian(n_steps, coupling=1, seed=int(rng.integers(2**31))).data
    return {"x": data.values[:, 1], "y": data.values[:, 0]}


def chaotic(rng, n_steps):
    y = rng.normal(scale=0.1, size=n_steps)
    for step in range(1, n_steps):
        y[step] += np.sin(4 * y[step - 1])
    return {"x": rng.normal(size=n_steps), "y": y}


def chaotic_proxy(rng, n_steps):
    """The source shows, through noise, the very function that the target has to learn."""
    data = chaotic(rng, n_steps)
    return {"x": np.sin(4 * data["y"]) + 0.3 * data["x"], "y": data["y"]}


def counts(rng, n_steps):
    return dict(zip("xy", rng.poisson(0.5, (2, n_steps, 5)), strict=True))


def named(name, **options):
    def make(rng, n_steps):
        data = tg.simulate.null(name, 2, n_steps, seed=int(rng.integers(2**31)), **options).data
        return dict(zip("xy", data.values.T, strict=True))

    return make


NULLS = {
    "white, 100": (named("white"), 100, "mlp"),
    "white": (named("white"), 2000, "mlp"),
    "4 symbols": (named("white", n_symbols=4), 2000, "mlp"),
    "heavy tails": (named("heavy_tails"), 2000, "mlp"),
    "counts, 5 columns": (counts, 2000, "mlp"),
    "driven back": (driven_back, 2000, "mlp"),
    "chaotic": (chaotic, 2000, "mlp"),
    "chaotic, with a proxy": (chaotic_proxy, 2000, "mlp"),
    "driven back, GRU": (driven_back, 1000, "gru"),
    "smoothed, GRU": (named("smoothed"), 1000, "gru"),
    "chaotic, GRU": (chaotic, 1000, "gru"),
}


def null_result(null, seed):
    make, n_steps, dynamics = NULLS[null]
    data = make(np.random.default_rng(seed), n_steps)
    estimator = tg.estimator("agm", dynamics=dynamics)
    result = tg.transfer_entropy(data, "x", "y", estimator=estimator, **TEXTBOOK)
    local = result.local
    naive = stats.ttest_1samp(local, 0, alternative="greater").pvalue if local.std() else 1
    return {"value": result.value, "pvalue": result.pvalue, "naive": float(naive)}


def covered(system, seed):
    truth = getattr(tg.simulate, system)(2000, seed=seed)
    low, high = tg.transfer_entropy(truth.data, "X", "Y", estimator="agm", **TEXTBOOK).interval
    return {"covered": bool(low <= truth.out_te["X"] <= high)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nulls", nargs="*", default=list(NULLS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    print("| Null | p ≤ 0.05 | p ≤ 0.01 | Naive t test, p ≤ 0.05 | Mean estimate |")
    for null in arguments.nulls:
        table = measured("agm-levels", [{"null": null, "seed": s} for s in seeds], null_result)
        shares = (table.pvalue <= 0.05), (table.pvalue <= 0.01), (table.naive <= 0.05)
        cells = " | ".join(f"{share.mean():.1%}" for share in shares)
        print(f"| {null} | {cells} | {table.value.mean():.4f} |", flush=True)
    for system in ("linear_gaussian", "joint_process"):
        table = measured("agm-intervals", [{"system": system, "seed": s} for s in seeds], covered)
        print(f"The 95% interval covers the true TE of {system}: {table.covered.mean():.1%}")
