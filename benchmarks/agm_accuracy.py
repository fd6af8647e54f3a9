"""The accuracy checks of Kornai et al. (2025), with the agm estimator's default settings.

python benchmarks/agm_accuracy.py [tasks sizes noise coverage regions]

It resumes from benchmarks/results; delete that folder to start again.
"""

import argparse
import math

import numpy as np
from agm_recipes import recipe_h1
from ledger import measured

import tegraph as tg

TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
SWEEPS = {"LG": np.linspace(0, 1, 9).tolist(), "JP": np.linspace(-3, 3, 9).tolist()}
MIDDLE = {"LG": 0.5, "JP": 0.0}


def simulated(system, strength, n_steps, seed, **stacking):
    if system == "LG":
        return tg.simulate.linear_gaussian(n_steps, coupling=strength, seed=seed, **stacking)
    return tg.simulate.joint_process(n_steps, threshold=strength, seed=seed, **stacking)


def true_model(system, strength, x, y):
    """The TE that the generating equations themselves score on these samples."""
    if system == "JP":
        coupled, variance = y[:-1] >= strength, 1 - 0.9**2
        gain = y[1:] ** 2 - (y[1:] - 0.9 * x[:-1]) ** 2 / variance - math.log(variance)
        return float((coupled * gain).sum(axis=1).mean() / 2)
    from scipy.linalg import solve_discrete_lyapunov

    steps = np.array([[0.4, 0], [strength, 0.8]])
    (var_x, cov), (_, var_y) = solve_discrete_lyapunov(steps, 0.2 * np.eye(2))
    variance = 0.2 + strength**2 * (var_x - cov**2 / var_y)
    without = (y[1:] - (0.8 + strength * cov / var_y) * y[:-1]) ** 2 / variance
    gain = without - (y[1:] - 0.8 * y[:-1] - strength * x[:-1]) ** 2 / 0.2
    return float((gain + math.log(variance / 0.2)).sum(axis=1).mean() / 2)


def both_ways(data):
    matrix = tg.connectivity(data, estimator="agm", **TEXTBOOK)
    return {"causal": matrix.Y["X"], "null": matrix.X["Y"]}


def columns(data):
    return [data.values[:, own] for own in data.columns]


def tasks(first_seed):
    def measure(table, system, strength, n_steps, n_copies, n_noise, seed):
        truth = simulated(system, strength, n_steps, seed, n_copies=n_copies, n_noise=n_noise)
        x, y = (part[:, :n_copies] for part in columns(truth.data))
        known = {"truth": truth.out_te["X"], "true_model": true_model(system, strength, x, y)}
        return both_ways(truth.data) | known

    points = [(1, system, value, 10_000, 1, 0) for system in SWEEPS for value in SWEEPS[system]]
    for system, value in MIDDLE.items():
        points += [(2, system, value, 100_000, 1, n_noise) for n_noise in range(10)]
        points += [(3, system, value, 100_000, n_copies, 0) for n_copies in range(1, 11)]
    keys = ["table", "system", "strength", "n_steps", "n_copies", "n_noise"]
    cases = [
        dict(zip(keys, point, strict=True), seed=first_seed + 5 * at + run)
        for at, point in enumerate(points)
        for run in range(5)
    ]
    means = measured("agm-tasks", cases, measure).groupby(keys).mean()
    errors = means[["causal", "true_model"]].sub(means.truth, axis=0).abs().assign(null=means.null)
    print("Cumulative absolute error", errors.groupby(["system", "table"]).sum().round(4), sep="\n")
    positive = means.truth > 0
    percent = 100 * errors[["causal", "true_model"]][positive].div(means.truth[positive], axis=0)
    print(f"Mean % error on {len(percent)} tasks with positive TE:", percent.mean().to_dict())
    print("The largest", percent.nlargest(4, "causal").round(1), sep="\n")
    zeros = np.r_[means.null, means.causal[~positive]]
    print(f"Mean estimate on {len(zeros)} tasks with zero TE: {zeros.mean():.6f}")


def sizes(first_seed):
    def measure(n_steps, seed):
        errors = {"agm": 0.0, "recipe": 0.0}
        for system, strength in MIDDLE.items():
            truth = simulated(system, strength, n_steps, seed)
            (x, y), ours, te = columns(truth.data), both_ways(truth.data), truth.out_te["X"]
            errors["agm"] += abs(ours["causal"] - te) + ours["null"]
            errors["recipe"] += abs(recipe_h1(x, y, seed) - te) + abs(recipe_h1(y, x, seed))
        return errors

    lengths = 500, 1000, 2000, 5000, 10_000
    cases = [{"n_steps": n, "seed": first_seed + run} for n in lengths for run in range(10)]
    table = measured("agm-sizes", cases, measure).groupby("n_steps")[["agm", "recipe"]].mean()
    print("Total error of the four estimates", table.round(4), sep="\n")


def noise(first_seed):
    def measure(seed):
        data = np.random.default_rng(seed).normal(size=(100, 2))
        estimator = tg.estimator("agm", dynamics="gru")
        return {"te": tg.transfer_entropy(data, 0, 1, estimator=estimator).value}

    cases = [{"seed": first_seed + run} for run in range(200, 400)]
    te = measured("agm-noise", cases, measure).te
    print(f"100 steps of noise, GRU: mean {te.mean():.4f}, largest {te.max():.4f}, ", end="")
    print(f"above 0.05 in {(te > 0.05).sum()} of {len(te)}")


def coverage(first_seed):
    def measure(seed):
        data = tg.simulate.input_driven(seed=seed).data
        model, shares = tg.transfer_entropy(data, "X", "Y", estimator="agm").model, {}
        for name, with_source in (("with", True), ("without", False)):
            table = model.forecast(with_source=with_source)
            inside = (table.low <= table.observed) & (table.observed <= table.high)
            shares |= {f"{name} X, {column}": share for column, share in inside.mean().items()}
        return shares

    table = measured("agm-coverage", [{"seed": first_seed + run} for run in range(5)], measure)
    print("Share inside 95% intervals", table.drop(columns="seed").agg(["min", "max"]).T, sep="\n")


def regions(first_seed):
    def measure(relay, conditional, seed):
        data = tg.simulate.spiking_regions(relay=relay, seed=seed).data
        matrix = tg.connectivity(data, estimator="agm", conditional=conditional, progress=False)
        return {f"{s} -> {t}": te for (s, t), te in matrix.stack().items() if s != t}

    for relay in (False, True):
        graph = tg.simulate.spiking_regions(100, relay=relay).graph
        true = [f"{source} -> {target}" for source, target in graph.edges]
        for conditional in (True, False):
            shared = {"relay": relay, "conditional": conditional}
            cases = [shared | {"seed": first_seed + run} for run in range(8)]
            runs = measured("agm-regions", cases, measure).filter(like="->")
            weakest, spurious = runs[true].min(axis=1), runs.drop(columns=true)
            print(shared, runs.mean().round(5).to_dict())
            print("  weakest true over largest spurious: of the means ", end="")
            print(f"{runs[true].mean().min() / max(spurious.mean().max(), 1e-9):.0f}, ", end="")
            print(f"in the worst run {(weakest / spurious.max(axis=1)).min():.1f}; ", end="")
            print(f"spurious in all {spurious.mean().sum():.5f}")


if __name__ == "__main__":
    checks = {check.__name__: check for check in (tasks, sizes, noise, coverage, regions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--first-seed", type=int, default=10_000)
    arguments = parser.parse_args()
    for name in arguments.checks:
        checks[name](arguments.first_seed)
