"""The table of taxa behind the saliva examples, and the procedure of Lee (2025)."""

import warnings
from pathlib import Path

import pandas as pd
from helpers import COUNTING, command_line

import tegraph as tg

ABOUT_THE_DATA = """
COUNTS is a table with a `day` column and a column for each taxon. A taxonomy.csv beside it, with a
row for each taxon and its ranks up to `genus` and `species`, supplies the names. The saliva of
subject A in David et al. (2014), Genome Biology 15:R89, is in data/david.RData of the GitHub
repository EESI/themetagenomics. It is the paper's study, but not the paper's table.
"""
#: The two with the highest OutTE in the paper.
PUBLISHED_DRIVERS = ["Corynebacterium durum", "Fusobacterium"]


def taxa_command_line(description, **sizes):
    parser = command_line(description + ABOUT_THE_DATA, **sizes)
    parser.add_argument("counts", nargs="?", type=Path, metavar="COUNTS")
    parser.add_argument("--taxa", type=int, default=100, help="in the simulated stand-in")
    return parser


def load(options):
    """Counts by day, with named columns as "name [id]", and the names to look out for."""
    if options.counts is None:
        print("No table given: this is a SIMULATED stand-in, with one planted driver.")
        system = tg.simulate.planted_driver(options.taxa)
        names = {driver: "Planted driver" for driver, _ in system.graph.edges}
        counts, watched = system.data.to_frame(), ["Planted driver"]
    else:
        counts, watched = tg.read(options.counts, time="day").to_frame(), PUBLISHED_DRIVERS
        names = _names(options.counts.with_name("taxonomy.csv"))
        # Reading has told of the gaps, and every analysis of the frame would do so again.
        warnings.filterwarnings("ignore", "The time step is", tg.TegraphWarning)
    counts.columns = [f"{names[key]} [{key}]" if key in names else str(key) for key in counts]
    print(f"{counts.shape[1]} taxa on {len(counts)} days")
    return counts, [name for name in watched if called(name, counts)]


def _names(path):
    """Each taxon's species, or else the lowest rank that is known."""
    if not path.exists():
        return {}
    ranks = pd.read_csv(path, index_col=0, dtype=str)
    ranks["species"] = ranks.genus + " " + ranks.species
    return ranks.ffill(axis=1).species.fillna("Unknown").to_dict()


def called(name, taxa):
    """The taxa of a species or a genus."""
    return [taxon for taxon in taxa if f"{taxon} ".startswith(f"{name} ")]


def papers_procedure(counts, **changes):
    """The graph, with errors controlled for each target alone, and the drivers by plug-in OutTE."""
    options = COUNTING | changes
    graph = tg.discover(counts, correction="target", **options)
    drivers = tg.key_drivers(counts, graph=graph, intervals=False, **options)
    return graph, drivers.sort_values("out_te_raw", ascending=False, kind="stable")


def ranks(values):
    """From 1 for the highest. A taxon that drives nothing has no rank."""
    return values[values > 0].rank(method="min", ascending=False).reindex(values.index)
