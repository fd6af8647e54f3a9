"""Three simulated spiking regions: Appendix I.3, Figures 27-29, of Kornai et al. (2025).

The paper is unclear on whether the primary region excites the secondary (the relay), so both are
run. It gives no values for its model, so those are tegraph's own.
"""

import networkx as nx
import pandas as pd
from helpers import BLUE, Report, command_line, draw_scaled, panels

import tegraph as tg

ESTIMATES = {"Conditional": True, "Pairwise": False}


def matrices(systems, estimator):
    """The true links, and each kind of TE as a mean over the systems."""
    found = {"Truth": nx.to_pandas_adjacency(systems[0].graph)}
    for title, conditional in ESTIMATES.items():
        runs = [
            tg.connectivity(s.data, estimator=estimator, conditional=conditional) for s in systems
        ]
        found[title] = sum(runs) / len(runs)
    return found


def contrast(matrix, truth):
    linked = truth.to_numpy() > 0
    te = matrix.to_numpy()
    return {"weakest true link": te[linked].min(), "all absent links": te[~linked].sum()}


def draw_spikes(data):
    counts = data.select(["driver"]).to_frame().head(150)
    figure, axes = panels(counts.shape[1], 1, size=(7, 0.7), sharex=True, sharey=True)
    for ax, neuron in zip(axes, counts, strict=True):
        ax.bar(counts.index, counts[neuron], color=BLUE)
    axes[0].set_title("Fig. 28: the driver region's neurons")
    axes[-1].set(xlabel="Step", yticks=[0, counts.max(axis=None)])
    figure.supylabel("Spikes", fontsize="medium")
    return figure


def main(argv=None):
    parser = command_line(__doc__, steps=(8000, 16_000), runs=(1, 8))
    parser.add_argument("--estimator", default="agm", help="default: %(default)s")
    options = parser.parse_args(argv)
    report = Report(options.out, "agm")
    figure, axes = panels(2, 3, size=(3.8, 2.6))
    rows = {}
    for row, (wiring, relay) in zip(axes, {"no relay": False, "relay": True}.items(), strict=True):
        systems = [
            tg.simulate.spiking_regions(options.steps, relay=relay, seed=seed)
            for seed in range(options.runs)
        ]
        found = matrices(systems, options.estimator)
        for ax, (title, matrix) in zip(row, found.items(), strict=True):
            draw_scaled(matrix, f"{title}, {wiring}", ax)
        rows |= {(wiring, title): contrast(found[title], found["Truth"]) for title in ESTIMATES}
    title = f"TE in nats; steps: {options.steps}, runs: {options.runs}"
    report.table("regions", title, pd.DataFrame(rows).T, digits=4)
    report.picture("regions", figure)
    report.picture("spikes", draw_spikes(systems[0].data))


if __name__ == "__main__":
    main()
