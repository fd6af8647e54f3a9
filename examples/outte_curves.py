"""OutTE and InTE against the length of the series: Figures 2-5 and 7-14 of Lee (2025).

Each is estimated in the SR and ISXR systems with 0, 3 and 6 unrelated bystanders, pruned and
unpruned, by the paper's plug-in formula and with tegraph's corrections.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from helpers import BLUE, COUNTING, GREEN, ORANGE, Report, command_line, panels

import tegraph as tg

SYSTEMS = {"SR": tg.simulate.sr, "ISXR": tg.simulate.isxr}
BYSTANDERS = {0: BLUE, 3: GREEN, 6: ORANGE}
LENGTHS = [5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300]
#: The system, measure and variable of each of the paper's figures.
FIGURES = {
    **dict(enumerate(product(["SR"], ["out_te", "in_te"], "SR"), start=2)),
    **dict(enumerate(product(["ISXR"], ["out_te", "in_te"], "ISXR"), start=7)),
}
PICTURES = {"sr": range(2, 6), "isxr-out": range(7, 11), "isxr-in": range(11, 15)}
ESTIMATES = ["plug-in", "corrected"]


def estimates(name, n_bystanders, lengths, seed):
    """Rows for the first steps of one series, at each length."""
    system = SYSTEMS[name](max(lengths), n_bystanders=n_bystanders, seed=seed)
    for length in lengths:
        data = system.data.to_frame().head(length)
        graph = tg.discover(data, correction="target", seed=seed, **COUNTING)
        for pruning, prune in (("unpruned", False), ("pruned", True)):
            table = tg.key_drivers(data, graph=graph, prune=prune, intervals=False, **COUNTING)
            for figure, (shown, measure, variable) in FIGURES.items():
                if shown == name:
                    truth = getattr(system, measure)[variable] / np.log(2)
                    found = table.loc[variable, [f"{measure}_raw", measure]]
                    yield figure, pruning, n_bystanders, length, truth, *found


def title(figure):
    system, measure, variable = FIGURES[figure]
    return f"Fig. {figure}: {'OutTE' if measure == 'out_te' else 'InTE'}({variable}), {system}"


def draw(means, figures):
    picture, axes = panels(2, len(figures), sharex=True, sharey="col")
    for column, figure in zip(axes.T, figures, strict=True):
        column[0].set_title(title(figure), fontsize="medium")
        column[1].set(xscale="log", xlabel="Steps")
        column[1].set_xticks([10, 30, 100, 300], ["10", "30", "100", "300"])
        for ax, pruning in zip(column, ("unpruned", "pruned"), strict=True):
            for n, colour in BYSTANDERS.items():
                curve = means.loc[figure, pruning, n]
                ax.plot(curve["corrected"], color=colour, label=f"{n} bystanders, corrected")
                ax.plot(curve["plug-in"], "--", color=colour, label=f"{n} bystanders, plug-in")
            ax.axhline(curve.truth.iloc[0], color="black", linestyle=":", label="Truth")
    axes[0, 0].set_ylabel("Unpruned (bits)")
    axes[1, 0].set_ylabel("Pruned (bits)")
    legend = axes[0, 0].get_legend_handles_labels()
    picture.legend(*legend, loc="outside lower center", ncols=4, frameon=False)
    return picture


def settles_at(errors):
    """The length from which an error stays below 0.1 bit."""
    settled = errors[::-1].cummax() < 0.1
    return errors.index.get_level_values("steps")[::-1][settled].min()


def main(argv=None):
    parser = command_line(__doc__, runs=(20, 200))
    parser.add_argument("--lengths", type=int, nargs="+", default=LENGTHS)
    options = parser.parse_args(argv)
    report = Report(options.out, "outte")

    cases = product(SYSTEMS, BYSTANDERS, [options.lengths], range(options.runs))
    keys = ["figure", "pruning", "bystanders", "steps"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tg.TegraphWarning)  # too few samples is the point here
        rows = [row for case in cases for row in estimates(*case)]
    runs = pd.DataFrame(rows, columns=[*keys, "truth", *ESTIMATES]).set_index(keys)
    means = runs.groupby(keys).mean()
    errors = runs[ESTIMATES].sub(runs.truth, axis=0).abs().groupby(keys).mean()
    means.to_csv(report.path("curves.csv"))

    longest = max(options.lengths)
    at_end = errors.xs((6, longest), level=keys[2:]).unstack("pruning").rename(index=title)
    heading = f"Mean absolute error in bits at {longest} steps, 6 bystanders, {options.runs} runs"
    report.table("errors", heading, at_end)
    settled = errors.xs("pruned", level="pruning").groupby(["figure", "bystanders"]).agg(settles_at)
    heading = "Steps from which the pruned estimate's mean absolute error is below 0.1 bit"
    report.table("settling", heading, settled.unstack().rename(index=title), digits=0)
    for name, figures in PICTURES.items():
        report.picture(name, draw(means, figures))


if __name__ == "__main__":
    main()
