"""Does the ranking of saliva drivers survive another binning, seed or subsample?

Every run follows the procedure of Lee (2025). As a control, each taxon is shifted in time by its
own random number of days, which leaves only links of chance.
"""

import warnings

import numpy as np
import pandas as pd
from helpers import COUNTING, Report
from microbiome import called, load, papers_procedure, ranks, taxa_command_line

import tegraph as tg


def pooled(counts, watched):
    """Sums by name, with a watched genus as one variable, as the paper has Fusobacterium."""
    names = {taxon: taxon.rsplit(" [", 1)[0] for taxon in counts}
    names |= {taxon: name for name in watched for taxon in called(name, counts)}
    return counts.T.groupby(names).sum().T


def shifted(counts, seed):
    rng = np.random.default_rng(seed)
    return counts.apply(lambda taxon: np.roll(taxon, rng.integers(len(taxon))))


def variants(counts, watched, n_seeds):
    """Each one's title, data and changes to the options."""
    for seed in range(n_seeds):
        yield f"Default bins, seed {seed}", counts, {"seed": seed}
    for bins in (3, 4):
        yield f"{bins} bins", counts, {"estimator": tg.estimator("discrete", bins=bins)}
    yield "Present or absent", (counts > 0).astype(int), {}
    yield "Shares of the day's reads", tg.compositional(counts, "relative"), {}
    # The paper has 225 transitions in 226 samples, so it steps over missing days.
    yield "Gaps ignored", tg.TimeSeries(counts, time=False), {}
    by_name = pooled(counts, watched)
    yield "Pooled by name", by_name, {}
    yield "Pooled, gaps ignored", tg.TimeSeries(by_name, time=False), {}
    for seed in range(n_seeds):
        yield f"Control: shifted, seed {seed}", shifted(counts, seed), {}


def summary(data, changes, watched):
    graph, drivers = papers_procedure(data, **changes)
    rank = ranks(drivers.out_te_raw)
    return {
        "links": len(graph.edges),
        "ranked": rank.count(),
        **{name: rank[called(name, rank.index)].min() for name in watched},
        "first": rank.idxmin() if rank.count() else None,
        "its OutTE": drivers.out_te_raw.max(),
    }


def main(argv=None):
    options = taxa_command_line(__doc__, seeds=(1, 5), subsamples=(3, 20)).parse_args(argv)
    report = Report(options.out, "stability")
    counts, watched = load(options)

    with warnings.catch_warnings():
        # Each variant would repeat those about constant taxa and thin tables.
        warnings.simplefilter("ignore", tg.TegraphWarning)
        rows = {
            title: summary(data, changes, watched)
            for title, data, changes in variants(counts, watched, options.seeds)
        }
        table = pd.DataFrame.from_dict(rows, orient="index").astype(dict.fromkeys(watched, "Int64"))
        report.table("variants", "Ranks by plug-in OutTE, among taxa that have a child", table)
        found = tg.stability(
            counts, n_subsamples=options.subsamples, top=5, correction="target", **COUNTING
        )

    steadiest = found.drivers.top_share.nlargest(5).index
    shown = [*steadiest, *(taxon for name in watched for taxon in called(name, counts))]
    columns = ["out_te", "rank", "rank_best", "rank_worst", "top_share"]
    title = f"Corrected OutTE, and the share of {options.subsamples} subsamples in the top five"
    report.table("subsamples", title, found.drivers.loc[list(dict.fromkeys(shown)), columns])
    report.table("links", "The links that most subsamples find", found.links.head(5))


if __name__ == "__main__":
    main()
