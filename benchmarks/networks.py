"""Default options on whole networks: speed, accuracy and memory, beside IDTxl and PCMCI.

python benchmarks/networks.py [TASK ...] [--seeds N] [--first-seed N] [--no-peers]
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import peers
from timing import in_fresh_process, timed

import tegraph as tg


class Task(NamedTuple):
    system: str
    size: tuple[int, int]
    # Only the peers are told these two.
    estimator: str
    max_lag: int
    idtxl_targets: int  # none means that PCMCI is the peer

    def simulate(self, seed):
        return getattr(tg.simulate, self.system)(*self.size, seed=seed)


TASKS = {
    "var": Task("var", (100, 10_000), "gaussian", 5, 2),
    "small-var": Task("var", (30, 3000), "gaussian", 5, 0),
    "ising": Task("ising", (100, 10_000), "discrete", 1, 3),
    "taxa": Task("sparse_taxa", (879, 226), "discrete", 1, 10),
}


def measure(task, seeds):
    """Seconds, precision and recall for each seed."""
    warnings.simplefilter("ignore", tg.TegraphWarning)
    tg.discover(task.simulate(0).data, progress=False)  # loads the compiled kernels
    rows = []
    for seed in seeds:
        system = task.simulate(seed)
        # From a bare array, as the peers start.
        seconds, graph = timed(tg.discover, system.data.values, progress=False)
        rows.append((seconds, *system.score(graph)))
    return np.array(rows)


def beside_idtxl(task, seed, own_seconds):
    system = task.simulate(seed)
    varying = np.flatnonzero(np.ptp(system.data.values, axis=0))
    targets = (
        np.random.default_rng(seed).choice(varying, task.idtxl_targets, replace=False).tolist()
    )
    options = {"estimator": task.estimator, "max_lag": task.max_lag}
    each, links = peers.idtxl(system.data.values.copy(), targets, **options)
    true = set(system.graph.in_edges(targets))
    print(
        f"  IDTxl: {each:.3g} s a target, {each * len(varying):.0f} s in all, "
        f"{each * len(varying) / own_seconds:.0f}× tegraph; into {len(targets)} targets "
        f"{len(links & true)} of {len(true)} true links and {len(links - true)} false"
    )


def beside_pcmci(task, seeds, own_seconds):
    systems = [task.simulate(seed) for seed in seeds]
    runs = [peers.pcmci(system.data.values.copy(), max_lag=task.max_lag) for system in systems]
    seconds = np.mean([run[0] for run in runs])
    print(f"  PCMCI: {seconds:.3g} s, {seconds / own_seconds:.0f}× tegraph")
    for correction in runs[0][1]:
        scores = [s.score(run[1][correction]) for s, run in zip(systems, runs, strict=True)]
        print(
            "    {}: precision {:.3f}, recall {:.3f}".format(correction, *np.mean(scores, axis=0))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    own = {name: in_fresh_process(measure, TASKS[name], seeds) for name in arguments.tasks}
    for name, (rows, memory) in own.items():
        task, (seconds, precision, recall) = TASKS[name], rows.mean(axis=0)
        print(f"{name}: {task.size[0]} × {task.size[1]}, {len(seeds)} seeds")
        print(f"  tegraph: {seconds:.3g} s, {memory:.0f} MB, ", end="")
        if task.simulate(seeds[0]).graph.edges:
            print(f"precision {precision:.3f}, recall {recall:.3f}")
        else:
            print(f"{(rows[:, 1] < 1).sum()} networks with a link")
        if not arguments.no_peers and task.idtxl_targets:
            beside_idtxl(task, seeds[0], seconds)
        elif not arguments.no_peers:
            beside_pcmci(task, seeds, seconds)


if __name__ == "__main__":
    main()
