"""Seeded graphs stay as stored. After a deliberate change: python tests/test_seeded.py"""

import json
from itertools import product
from pathlib import Path

import pytest
from support import OneMethod, chain, ignore_warnings

import tegraph as tg

STORED = Path(__file__).parent / "stored" / "seeded-graphs.json"
SYSTEMS = {
    "var": lambda: tg.simulate.var(6, 800, max_lag=2, seed=1).data,
    "ising": lambda: tg.simulate.ising(5, 600, seed=2).data,
    "logistic": lambda: tg.simulate.logistic(4, 600, max_lag=2, seed=3).data,
    "chain": lambda: chain(200),
}
PRUNERS = ["greedy", "conditional", "pairwise"]
CASES = [
    *product(["var", "ising", "logistic"], ["auto", "gaussian", "discrete"], PRUNERS),
    *product(["logistic"], ["ksg"], PRUNERS),
    *product(["var", "ising"], ["gam"], PRUNERS),
    *product(["chain"], ["agm", "cmi only", "jidt-gaussian", "jidt-discrete"], PRUNERS),
    *product(["chain"], ["gaussian", "discrete"], ["idtxl"]),
]


def edges(system, estimator, pruner):
    estimator = OneMethod() if estimator == "cmi only" else estimator
    found = tg.discover(SYSTEMS[system](), estimator=estimator, pruner=pruner, n_jobs=1).edges
    return {
        f"{e.source} {e.target} {list(e.lags)}": [float(f"{e.te:.6g}"), float(f"{e.pvalue:.6g}")]
        for e in found.itertuples()
    }


@ignore_warnings
@pytest.mark.parametrize("case", CASES, ids=" ".join)
def test_a_seeded_graph_is_as_stored(case, request):
    if "jidt" in case[1]:
        request.getfixturevalue("java")
    found, stored = edges(*case), json.loads(STORED.read_text())[" ".join(case)]
    assert found.keys() == stored.keys()
    # Single precision rounds differently from one processor to another.
    exact = case[0] != "logistic" and case[1] != "agm"
    for link, (te, pvalue) in stored.items():
        assert found[link][0] == pytest.approx(te, rel=1e-4 if exact else 0.05)
        assert not exact or found[link][1] == pytest.approx(pvalue, rel=1e-4, abs=1e-250)


if __name__ == "__main__":
    lines = (f"{json.dumps(' '.join(case))}: {json.dumps(edges(*case))}" for case in CASES)
    STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
