"""How the agm estimate nears the truth: Figures 6, 19 and 22 of Kornai et al. (2025).

Figures 6 and 22 vary the number of samples. Figure 19 follows repeated trainings on one data set.
"""

from itertools import product

import pandas as pd
from helpers import BLUE, ORANGE, TEXTBOOK, Report, command_line, panels

import tegraph as tg

SYSTEMS = {"LG": tg.simulate.linear_gaussian, "JP": tg.simulate.joint_process}
DIRECTIONS = {"causal": ("X", "Y"), "reverse": ("Y", "X")}
COLOURS = {"causal": BLUE, "reverse": ORANGE}


def both_ways(system, seed):
    """Each direction, with its true TE and its estimate."""
    for direction, (source, target) in DIRECTIONS.items():
        result = tg.transfer_entropy(
            system.data, source, target, estimator="agm", seed=seed, **TEXTBOOK
        )
        yield direction, system.out_te[source], result


def by_length(lengths, n_runs):
    rows = [
        (name, direction, length, truth, result.value)
        for name, length, seed in product(SYSTEMS, lengths, range(n_runs))
        for direction, truth, result in both_ways(SYSTEMS[name](length, seed=seed), seed)
    ]
    keys = ["system", "direction", "steps"]
    runs = pd.DataFrame(rows, columns=[*keys, "truth", "te"]).groupby(keys)
    return runs.agg(truth=("truth", "first"), mean=("te", "mean"), deviation=("te", "std"))


def during_training(result):
    """The difference in held-out loss by epoch. A model that has stopped keeps its last loss."""
    losses = result.model.curves.pivot(index="epoch", columns="with_source", values="held_out")
    losses = losses.ffill()
    return losses[False] - losses[True]


def draw_lengths(ax, estimates):
    for direction, colour in COLOURS.items():
        rows = estimates.loc[direction]
        ax.errorbar(rows.index, rows["mean"], rows.deviation, fmt="o-", color=colour)
        ax.axhline(rows.truth.iloc[0], color="black", linestyle=":")
    ax.set(xscale="log", xlabel="Steps")


def main(argv=None):
    parser = command_line(__doc__, runs=(5, 20), trainings=(10, 50), steps=(20_000, 20_000))
    parser.add_argument("--lengths", type=int, nargs="+", default=[500, 1000, 2000, 5000, 10_000])
    options = parser.parse_args(argv)
    report = Report(options.out, "agm")

    estimates = by_length(options.lengths, options.runs)
    report.table("lengths", f"TE in nats, over {options.runs} runs", estimates, digits=4)

    figure, axes = panels(2, 2, size=(4, 2.5))
    ends = []
    for (upper, lower), name in zip(axes.T, SYSTEMS, strict=True):
        draw_lengths(upper, estimates.loc[name])
        system = SYSTEMS[name](options.steps)
        for seed in range(options.trainings):
            for direction, truth, result in both_ways(system, seed):
                lower.plot(during_training(result), color=COLOURS[direction], alpha=0.4)
                ends.append((name, direction, truth, result.value))
        lower.axhline(system.out_te["X"], color="black", linestyle=":")
        upper.set(title=f"{name}, by samples", ylabel="TE (nats)")
        lower.set(title=f"{name}, in training", ylabel="Held-out gain (nats)", xlabel="Epoch")
    handles = [*lower.lines[:2], lower.lines[-1]]
    labels = ["Causal", "Reverse", "Truth"]
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)

    keys = ["system", "direction", "truth"]
    spread = pd.DataFrame(ends, columns=[*keys, "te"]).groupby(keys).te.agg(["min", "max"])
    title = f"TE after {options.trainings} trainings on the same {options.steps} steps"
    report.table("trainings", title, spread.reset_index("truth"), digits=4)
    report.picture("convergence", figure)


if __name__ == "__main__":
    main()
