"""The two forecasters behind one estimate: Appendix E, Figures 13-18, of Kornai et al. (2025).

On-off inputs X drive three regions Y. Every forecast is of a step that its model never trained on.
"""

import pandas as pd
from helpers import BLUE, GREEN, ORANGE, Report, command_line, panels

import tegraph as tg

MODELS = {"own past": (False, ORANGE), "with the source": (True, BLUE)}
SHOWN = slice(100, 200)


def forecasts(data, source, target):
    """Print the TE, and give each model's forecasts of the target."""
    # "auto" would take the on-off inputs as labels, which have no mean to compare with.
    estimator = tg.estimator("agm", observation="gaussian")
    result = tg.transfer_entropy(data, source, target, estimator=estimator)
    print(f"{source} -> {target}: {result.value:.4f} nats, p = {result.pvalue:.2g}")
    return {name: result.model.forecast(with_source=sees) for name, (sees, _) in MODELS.items()}


def variance(table):
    """Summed over the columns. A Gaussian's 95% interval is 3.92 deviations wide."""
    return (((table.high - table.low) / 3.92) ** 2).sum(axis=1)


def squared_error(table):
    return ((table.observed - table.forecast) ** 2).sum(axis=1)


def scores(table):
    inside = (table.low <= table.observed) & (table.observed <= table.high)
    return {
        "inside 95% interval": inside.to_numpy().mean(),
        "forecast variance": variance(table).mean(),
        "squared error": squared_error(table).mean(),
    }


def draw(of_x, of_y):
    figure, axes = panels(2, 3, size=(3.5, 2.5))
    (inputs, *bands), (spread, *errors) = axes
    of_first = next(iter(of_y.values())).observed.iloc[SHOWN, 0]
    inputs.plot(next(iter(of_x.values())).observed.iloc[SHOWN, 0], color=GREEN, label="X[0]")
    inputs.plot(of_first, color="black", label="Y[0]")
    inputs.set_title("Fig. 13: an input and its region")
    inputs.legend(frameon=False)
    for number, ax, (name, (_, colour)) in zip((14, 15), bands, MODELS.items(), strict=True):
        shown = of_y[name].iloc[SHOWN].xs("Y[0]", axis=1, level=1)
        ax.fill_between(shown.index, shown.low, shown.high, color=colour, alpha=0.35, linewidth=0)
        ax.plot(shown.observed, ".", color="black", markersize=3)
        ax.sharey(inputs)
        ax.set_title(f"Fig. {number}: Y[0], {name}")
        spread.plot(variance(of_y[name]).iloc[SHOWN], color=colour)
        for total, tables in zip(errors, (of_y, of_x), strict=True):
            style = "--" if colour == BLUE else "-"  # for X the two coincide
            total.plot(squared_error(tables[name]).cumsum(), style, color=colour, label=name)
    spread.set(title="Fig. 16: forecast variance of Y", ylim=0)
    errors[0].set_title("Fig. 17: summed squared error, Y")
    errors[1].set_title("Fig. 18: summed squared error, X")
    errors[1].legend(frameon=False)
    figure.supxlabel("Step", fontsize="medium")
    return figure


def main(argv=None):
    options = command_line(__doc__, steps=(10_000, 10_000)).parse_args(argv)
    report = Report(options.out, "agm")
    data = tg.simulate.input_driven(options.steps).data
    of_y, of_x = forecasts(data, "X", "Y"), forecasts(data, "Y", "X")
    rows = {("Y", name): scores(of_y[name]) for name in MODELS}
    rows |= {("X", name): {"squared error": squared_error(of_x[name]).mean()} for name in MODELS}
    report.table("forecasts", "Held-out forecasts", pd.DataFrame(rows).T)
    report.picture("forecasts", draw(of_x, of_y))


if __name__ == "__main__":
    main()
