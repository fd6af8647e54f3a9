"""The discrete estimator's small p-values, against brute-force permutations.

    python benchmarks/tails.py

Prints how often a null statistic gets p ≤ 0.0002, as a multiple of 0.0002: at most 1 is right.
"""

from functools import partial

import numpy as np

import tegraph as tg
from tegraph.contracts import Embedding, Level, sequential_pvalue
from tegraph_discrete.kernels import evidence
from tegraph_discrete.scan import Scan

LEVEL = Level(0.05, 2e-4)
DRAWS = 2**17
# Title: system, further conditioning variables, sources, targets.
CASES = {
    "sparse taxa, best of 100": (tg.simulate.sparse_taxa(101), 0, 100, 20),
    "sparse taxa, one source": (tg.simulate.sparse_taxa(60), 0, 1, 40),
    "sparse taxa, 2000 steps": (tg.simulate.sparse_taxa(60, 2000), 0, 1, 15),
    "2 symbols, 60 steps": (tg.simulate.null("white", 30, 60, n_symbols=2), 0, 1, 20),
    "4 symbols, 400 steps": (tg.simulate.null("white", 30, 400, n_symbols=4), 0, 1, 20),
    "4 symbols, 400 steps, one given": (tg.simulate.null("white", 30, 400, n_symbols=4), 1, 1, 10),
}


def scans(series, n_given, n_sources, n_targets, rng):
    embedding = Embedding(series, [1])
    prepared = tg.estimator("discrete").prepare(embedding)
    varying = np.flatnonzero(np.ptp(series.values[1:-1], axis=0))
    for _ in range(n_targets):
        given, sources = np.split(rng.permutation(varying), [1 + n_given])
        crosstab = prepared.coded.crosstab(embedding.terms(given[0], 0), embedding.terms(given, 1))
        block, columns = prepared.coded.block(embedding.terms(sources[:n_sources], 1)[:, None])
        yield Scan(crosstab, block, prepared.tables), columns


def fitted_rate(null, rng):
    resample = partial(rng.choice, null)
    largest = np.sort(null)[-400:]
    pvalues = [sequential_pvalue(score, resample, LEVEL, least_scale=1) for score in largest]
    return np.sum(np.array(pvalues) <= LEVEL.floor) / DRAWS


def analytic_rate(scan, null):
    scan.statistics[0] = scan.means[0]
    while scan.analytic_pvalue(0) > LEVEL.floor:
        scan.statistics[0] += 0.01
    return np.mean(null >= evidence(scan.statistics[0], scan.means[0]))


def main():
    rng = np.random.default_rng(0)
    for title, (system, *sizes) in CASES.items():
        rates = {"fitted": [], "analytic": []}
        for scan, columns in scans(system.data, *sizes, rng):
            for draw in scan.nulls(columns, None, rng):
                if len(columns) == 1 and scan.ample[0]:
                    rates["analytic"].append(analytic_rate(scan, draw(DRAWS)))
                else:
                    rates["fitted"].append(fitted_rate(draw(DRAWS), rng))
        means = (
            f"{way} {np.mean(found) / LEVEL.floor:.2f}" for way, found in rates.items() if found
        )
        print(f"{title}: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    main()
