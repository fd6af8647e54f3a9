"""Figures 1 and 23-25 and Tables 1-3 of Kornai et al. (2025), from saved results.

The files in agm-results/ are the means of a long benchmark. These commands made them:

    python benchmarks/agm_accuracy.py tasks sizes
    python examples/agm_tables.py --refresh benchmarks/results
"""

import json
from pathlib import Path

import pandas as pd
from helpers import BLUE, GREY, ORANGE, Report, command_line, panels

SAVED = Path(__file__).parent / "agm-results"
#: Cumulative absolute errors in nats as published, in the order of `COLUMNS`.
PUBLISHED = {
    1: {
        "NPEET": [0.0165, 0.0294, 0.0617, 0.0340],
        "C-MI-GAN": [0.0324, 0.0291, 0.0403, 0.0461],
        "NJEE": [0.1095, 0.0654, 0.1439, 0.1203],
        "AGM-TE": [0.0022, 0.0228, 0.0949, 0.0013],
    },
    2: {
        "NPEET": [0.0094, 0.9359, 2.5188, 0.0079],
        "C-MI-GAN": [0.0308, 0.0213, 0.1770, 0.0350],
        "NJEE": [0.0985, 0.0628, 0.3896, 0.1012],
        "AGM-TE": [0.0053, 0.0112, 0.1352, 0.0034],
    },
    3: {
        "NPEET": [0.5428, 4.6885, 16.4389, 0.0139],
        "C-MI-GAN": [0.0283, 0.2725, 8.8677, 0.0301],
        "NJEE": [0.1181, 0.2672, 2.704, 0.1109],
        "AGM-TE": [0.0156, 0.0397, 1.166, 0.0037],
    },
}
COLUMNS = ["LG null", "LG causal", "JP causal", "JP null"]
#: What each table varies: its column in the results, and its label.
SWEEPS = {1: ("strength", "λ"), 2: ("n_noise", "Noise channels"), 3: ("n_copies", "Copies")}


def mean_of_runs(path):
    """A row for each of the benchmark's cases, with its results averaged over the seeds."""
    runs = [json.loads(line) for line in path.read_text().splitlines()]
    keys = [key for key in runs[0]["case"] if key != "seed"]
    table = pd.DataFrame([run["case"] | run["result"] for run in runs])
    return table.drop(columns="seed").groupby(keys).mean()


def beside_the_published(tasks, number):
    rows = tasks[tasks.table == number]
    errors = pd.DataFrame({"causal": rows.causal - rows.truth, "null": rows.null}).abs()
    sums = errors.groupby(rows.system).sum()
    table = {f"{method}, published": row for method, row in PUBLISHED[number].items()}
    table["tegraph"] = [sums.loc[tuple(column.split())] for column in COLUMNS]
    return pd.DataFrame(table, index=COLUMNS).T


def draw_sweep(ax, tasks, number, system):
    column, label = SWEEPS[number]
    rows = tasks[(tasks.table == number) & (tasks.system == system)].set_index(column)
    ax.plot(rows.truth, color="black", linestyle=":", label="Truth")
    ax.plot(rows.causal, "o", color=BLUE, markersize=4, label="Causal")
    ax.plot(rows.null, "x", color=ORANGE, markersize=4, label="Reverse")
    ax.set(xlabel=label, ylabel=f"TE in {system} (nats)")


def figure_1(tasks, sizes):
    figure, (short, noise, copies) = panels(1, 3, size=(3.3, 2.7))
    short.plot(sizes.n_steps, sizes.agm, "o-", color=BLUE, label="tegraph")
    short.plot(sizes.n_steps, sizes.recipe, "s--", color=GREY, label="Recipe H.1, rewritten")
    short.set(xscale="log", xlabel="Steps", ylabel="Total error (nats)", ylim=0, title="A")
    short.legend(frameon=False)
    for ax, number, title in ((noise, 2, "B"), (copies, 3, "C")):
        draw_sweep(ax, tasks, number, "JP")
        ax.set_title(title)
    copies.legend(frameon=False)
    return figure


def figures_23_to_25(tasks):
    figure, axes = panels(2, 3, size=(3.3, 2.4))
    for column, number in zip(axes.T, SWEEPS, strict=True):
        column[0].set_title(f"Fig. {22 + number}")
        for ax, system in zip(column, ("LG", "JP"), strict=True):
            draw_sweep(ax, tasks, number, system)
    axes[0, 0].legend(frameon=False)
    return figure


def main(argv=None):
    parser = command_line(__doc__)
    parser.add_argument("--refresh", type=Path, help="first rewrite agm-results/ from this folder")
    options = parser.parse_args(argv)
    if options.refresh:
        for name in ("tasks", "sizes"):
            means = mean_of_runs(options.refresh / f"agm-{name}.jsonl")
            means.round(7).to_csv(SAVED / f"{name}.csv")
    tasks, sizes = pd.read_csv(SAVED / "tasks.csv"), pd.read_csv(SAVED / "sizes.csv")

    report = Report(options.out, "agm")
    print("The paper does not give the ends of its sweeps of λ: here 0 to 1 (LG), -3 to 3 (JP).")
    for number in PUBLISHED:
        title = f"Table {number}: cumulative absolute error in nats"
        report.table(f"table-{number}", title, beside_the_published(tasks, number), digits=4)
    report.picture("figure-1", figure_1(tasks, sizes))
    report.picture("sweeps", figures_23_to_25(tasks))


if __name__ == "__main__":
    main()
