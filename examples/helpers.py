"""The command-line options and the output that the examples share."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import tegraph as tg

#: Both papers define TE with one step of each past, and allow for nothing else.
TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}
#: Lee (2025) also counts symbols, in bits.
COUNTING = TEXTBOOK | {"estimator": "discrete", "unit": "bits"}
BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#555555"


def command_line(description, **sizes):
    """A parser with `--out`, and an option for each size, given as (usual, with --full)."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--out", type=Path, default=Path("example-output"), help="folder (default: %(default)s)"
    )
    for name, (usual, _) in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=usual, help=f"default: {usual}")
    if longer := {name: full for name, (usual, full) in sizes.items() if full != usual}:
        meaning = " ".join(f"--{name} {size}" for name, size in longer.items())
        parser.add_argument("--full", action=_SetSizes, nargs=0, const=longer, help=meaning)
    return parser


class _SetSizes(argparse.Action):
    def __call__(self, parser, namespace, values, option_string=None):
        vars(namespace).update(self.const)


class Report:
    """Prints tables, and saves them and the pictures as `folder`/`prefix`-name."""

    def __init__(self, folder, prefix):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.prefix = folder, prefix

    def path(self, name):
        return self.folder / f"{self.prefix}-{name}"

    def table(self, name, title, table, digits=3):
        print(f"\n{title}\n{table.to_string(float_format=f'{{:.{digits}f}}'.format, na_rep='-')}")
        table.to_csv(self.path(f"{name}.csv"))

    def picture(self, name, figure):
        path = self.path(f"{name}.png")
        figure.savefig(path, dpi=100)
        # A palette makes the file a third of the size.
        with Image.open(path) as image:
            small = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
        small.save(path, optimize=True)
        print(f"\nWrote {path}")


def panels(n_rows, n_columns, size=(2.7, 2.3), **options):
    """A figure with a grid of axes, each of `size` inches. It needs no display."""
    figure = Figure(figsize=(size[0] * n_columns, size[1] * n_rows), layout="constrained")
    axes = figure.subplots(n_rows, n_columns, **options)
    for ax in np.ravel(axes):
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def draw_scaled(matrix, title, ax):
    """A matrix over its largest cell, as Kornai et al. (2025) show theirs."""
    tg.plot.connectivity(matrix / (matrix.max(axis=None) or 1), ax=ax)
    ax.images[0].colorbar.set_label("Share of the largest")
    ax.set_title(title)
