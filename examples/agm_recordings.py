"""Effective connectivity between brain regions: Figure 3 and Appendix I.4 of Kornai et al. (2025).

Each RECORDING is an .npz file with `spikes`, counts shaped (trial, time, neuron), and `region`, a
name for each neuron. The matrices of all recordings and passes are averaged.

The paper's recordings are those of Siegle et al. (2021), from the Allen Brain Observatory. They
were not at hand: docs/papers.md shows how to pass them in. The docs use those of Steinmetz,
Zatka-Haas, Carandini and Harris (2019), Nature 576:266-273, as converted from sessions/ of the
GitHub repository nicolecshum/Predictive-modeling-for-mouse-decision-making-by-neural-activity.
"""

from pathlib import Path

import networkx as nx
import pandas as pd
from helpers import Report, command_line, draw_scaled, panels

import tegraph as tg


def effective_connectivity(recordings, n_passes):
    """Conditional TE for each neuron of the target. A pair counts where both were recorded."""
    matrices = [
        tg.connectivity(recording, estimator="agm", per_column=True, seed=seed)
        for recording in recordings
        for seed in range(n_passes)
    ]
    return pd.concat(matrices).groupby(level=0, sort=False).mean()


def main(argv=None):
    parser = command_line(__doc__, passes=(1, 3))
    parser.add_argument("recordings", nargs="*", type=Path, metavar="RECORDING")
    parser.add_argument("--regions", nargs="+", help="keep only these: every pair trains a model")
    parser.add_argument("--anatomy", type=Path, help="a CSV with sources in rows, to compare with")
    parser.add_argument("--steps", type=int, default=8000, help="in the simulated stand-in")
    options = parser.parse_args(argv)
    report = Report(options.out, "agm")

    anatomy = pd.read_csv(options.anatomy, index_col=0) if options.anatomy else None
    recordings = [tg.read(path, groups="region") for path in options.recordings]
    if not recordings:
        print("No recording given: this is a SIMULATED stand-in, with its wiring as the anatomy.")
        system = tg.simulate.spiking_regions(options.steps)
        recordings, anatomy = [system.data], nx.to_pandas_adjacency(system.graph)
    if options.regions:
        recordings = [recording.select(options.regions) for recording in recordings]

    matrix = effective_connectivity(recordings, options.passes)
    title = "Effective connectivity, in millinats for each bin and target neuron"
    report.table("recordings", title, 1000 * matrix)
    shown = {"Effective connectivity": matrix}
    if anatomy is not None:
        match = tg.compare_connectivity(matrix, anatomy)
        print(f"\nCorrelation with anatomy: {match.correlation:.2f}, p = {match.pvalue:.2g}")
        shown["Anatomy"] = anatomy.loc[matrix.index, matrix.columns]
    figure, axes = panels(1, len(shown), size=(4.8, 3.8), squeeze=False)
    for ax, (title, table) in zip(axes[0], shown.items(), strict=True):
        draw_scaled(table, title, ax)
    report.picture("recordings", figure)


if __name__ == "__main__":
    main()
