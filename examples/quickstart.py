"""From a table to a causal graph and its key drivers.

    python examples/quickstart.py [TABLE.csv]

Without a table it runs on a simulated network, and compares the result with the truth.
"""

import sys

import tegraph as tg

system = None if sys.argv[1:] else tg.simulate.var(20, 5000, max_lag=3)
data = system.data if system else tg.read(sys.argv[1])

graph = tg.discover(data, max_lag=3)
print(graph.edges.head())
print(tg.key_drivers(data, graph=graph)[["out_te", "in_te", "out_degree"]].head())
if system:
    print("Simulated data: precision {:.2f}, recall {:.2f}".format(*system.score(graph)))
