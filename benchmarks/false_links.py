"""The share of networks of independent variables that show any link, with default options.

python benchmarks/false_links.py [NULL ...] [--size VARIABLES STEPS] [--networks N]
"""

import argparse
import warnings

from scipy.stats import binomtest

import tegraph as tg


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nulls", nargs="*", default=tg.simulate.NULLS)
    parser.add_argument("--size", type=int, nargs=2, default=(20, 1000))
    parser.add_argument("--symbols", type=int)
    parser.add_argument("--estimator", default="auto")
    parser.add_argument("--networks", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=5000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", tg.TegraphWarning)
    for name in arguments.nulls:
        linked = 0
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.networks):
            system = tg.simulate.null(name, *arguments.size, n_symbols=arguments.symbols, seed=seed)
            linked += not tg.discover(
                system.data, estimator=arguments.estimator, progress=False
            ).edges.empty
        test = binomtest(linked, arguments.networks)
        low, high = test.proportion_ci()
        print(f"{name}: {linked} of {test.n}, {test.statistic:.1%} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    main()
