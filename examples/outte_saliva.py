"""The key drivers of a saliva microbiome: Figures 15-19 and Tables I-IV of Lee (2025).

It runs the paper's procedure, and then tegraph's defaults.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from helpers import BLUE, COUNTING, ORANGE, Report, panels
from microbiome import called, load, papers_procedure, ranks, taxa_command_line
from scipy.stats import linregress

import tegraph as tg

#: In the order of the paper's Table II.
CENTRALITIES = ["out_te", "out_te_sum", "out_degree", "in_te", "in_te_sum", "in_degree"]
CENTRALITIES += ["betweenness"]
TOP_FIVES = {
    "I": ["out_te", "in_te"],
    "III": ["out_degree", "in_degree", "betweenness"],
    "IV": ["out_te_sum", "in_te_sum"],
}
TITLES = {"out_te": "OutTE", "in_te": "InTE"}


def plug_in(drivers):
    return drivers.assign(out_te=drivers.out_te_raw, in_te=drivers.in_te_raw)


def plug_in_sums(counts, graph):
    """The paper's sums of bivariate TE. Those of `key_drivers` are corrected."""
    links = graph.edges[["source", "target"]]
    te = [tg.transfer_entropy(counts[list(ends)], *ends, **COUNTING).raw for ends in links.values]
    te = pd.Series(te, dtype=float)
    sums = {"out_te_sum": links.source, "in_te_sum": links.target}
    return {
        column: te.groupby(end).sum().reindex(counts.columns, fill_value=0)
        for column, end in sums.items()
    }


def top_five(drivers, measures):
    tops = {measure: drivers[measure][drivers[measure] > 0].nlargest(5) for measure in measures}
    return pd.concat(tops, names=["measure"]).map("{:.3g}".format).to_frame("value")


def histogram(values):
    """The occupied ones of 50 bins, by their centres."""
    counts, edges = np.histogram(values, bins=50, range=(0, values.max()))
    return pd.Series(counts, (edges[:-1] + edges[1:]) / 2)[counts > 0]


def power_law(counts):
    """A least-squares line on log scales. The paper does not say how it fits its own."""
    if len(counts) < 3:
        return dict.fromkeys(["exponent", "factor", "r squared"], np.nan)
    line = linregress(np.log(counts.index), np.log(counts))
    return {"exponent": line.slope, "factor": np.exp(line.intercept), "r squared": line.rvalue**2}


def draw_distributions(drivers, unpruned):
    figure, axes = panels(2, 2, size=(4, 2.6))
    for at, (measure, title) in enumerate(TITLES.items()):
        ranked, spread = axes[:, at]
        top = drivers[measure].nlargest(100)
        places = np.arange(len(top)) + 1
        ranked.plot(places, unpruned[measure][top.index], color=BLUE, label="Unpruned")
        ranked.plot(places, top, color="black", label="Pruned")
        ranked.set(title=f"Fig. {15 + at}", xlabel="Rank when pruned", ylabel=f"{title} (bits)")

        counts = histogram(drivers[measure])
        law = power_law(counts)
        fitted = law["factor"] * counts.index ** law["exponent"]
        spread.loglog(counts, "o", color="black", markersize=4)
        label = "Too few to fit" if np.isnan(law["exponent"]) else f"Power {law['exponent']:.2f}"
        spread.plot(counts.index, fitted, "--", color=ORANGE, label=label)
        spread.set(title=f"Fig. {17 + at}", xlabel=f"{title} (bits)", ylabel="Taxa")
        spread.legend(frameon=False)
    axes[0, 0].legend(frameon=False)
    return figure


def draw_network(graph, drivers, watched):
    """The links of the three strongest drivers and of the watched taxa."""
    centres = [*drivers.out_te.nlargest(3).index, *watched]
    near = graph.edges.source.isin(centres) | graph.edges.target.isin(centres)
    figure, ax = panels(1, 1, size=(10, 6))
    tg.plot.network(replace(graph, edges=graph.edges[near]), drivers=drivers, ax=ax)
    ax.set_title("Fig. 19: links of the top three drivers, and of the taxa looked for")
    return figure


def describe(report, graph, drivers, unpruned, watched):
    for number, measures in TOP_FIVES.items():
        report.table(f"table-{number}", f"Table {number}", top_five(drivers, measures))
    correlations = drivers[CENTRALITIES].corr("spearman")
    report.table("table-II", "Table II: Spearman's correlations", correlations)

    laws = {
        (title, taxa): power_law(histogram(values))
        for measure, title in TITLES.items()
        for taxa, values in (
            ("all", drivers[measure]),
            ("above 0", drivers[measure][drivers[measure] > 0]),
        )
    }
    report.table("power-laws", "Power laws through the histograms", pd.DataFrame(laws).T)
    largest = {"pruned": drivers[list(TITLES)].max(), "unpruned": unpruned[list(TITLES)].max()}
    report.table("largest", "The largest values, in bits", pd.DataFrame(largest))

    rank = ranks(drivers.out_te).astype("Int64")
    found = drivers[["out_te", "out_degree"]].assign(rank=rank).loc[watched]
    report.table("watched", f"Ranks among the {rank.count()} taxa with OutTE above 0", found)
    report.picture("distributions", draw_distributions(drivers, unpruned))
    report.picture("network", draw_network(graph, drivers, watched))


def main(argv=None):
    options = taxa_command_line(__doc__).parse_args(argv)
    counts, names = load(options)
    watched = [taxon for name in names for taxon in called(name, counts)]

    print("\n== The paper's procedure: plug-in estimates, errors controlled for each target ==")
    graph, drivers = papers_procedure(counts)
    n_robust = (graph.edges.qvalue <= 0.05).sum()
    print(f"{len(graph.edges)} links, {n_robust} of them with a q-value of 0.05 or less")
    if len(graph.edges):
        drivers = plug_in(drivers).assign(**plug_in_sums(counts, graph))
        unpruned = plug_in(tg.key_drivers(counts, prune=False, **COUNTING))
        describe(Report(options.out, "saliva-paper"), graph, drivers, unpruned, watched)

    print("\n== tegraph's defaults: adjusted, corrected, errors controlled over the network ==")
    graph = tg.discover(counts, unit="bits")
    print(graph)
    if len(graph.edges):
        drivers = tg.key_drivers(counts, graph=graph, unit="bits")
        unpruned = tg.key_drivers(counts, graph=graph, prune=False, unit="bits")
        describe(Report(options.out, "saliva-defaults"), graph, drivers, unpruned, watched)


if __name__ == "__main__":
    main()
