"""Three ways to mix estimators, on a system with one linear link and one that is not."""

import numpy as np

import tegraph as tg

cause, *noise = np.random.default_rng(0).normal(size=(4, 1500))
data = {
    "cause": cause,
    "linear": np.roll(cause, 1) + noise[0],
    "squared": np.roll(cause, 1) ** 2 + noise[1],
    "bystander": noise[2],
}


def show(title, graph):
    print(f"\n{title}\n{graph.edges[['source', 'target', 'te']].to_string(index=False)}")


linear = tg.discover(data, estimator="gaussian", max_lag=1)
show("A linear estimator alone misses the square", linear)

by_target = dict.fromkeys(data, "gaussian") | {"squared": "ksg"}
mixed = tg.discover(data, estimator=by_target, max_lag=1)
show("1. An estimator for each target", mixed)

stages = [tg.pruner("greedy", estimator="discrete"), tg.pruner("conditional", estimator="ksg")]
staged = tg.discover(data, pruner=stages, max_lag=1)
show("2. A cheap estimator screens, and a finer one confirms and measures", staged)

drivers = tg.key_drivers(data, graph=mixed, estimator=tg.estimator("discrete", bins=4))
print(f"\n3. One estimator's graph, and another's OutTE\n{drivers[['out_te', 'in_te']]}")
