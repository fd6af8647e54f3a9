"""Reports on the results that have no graph: each is a picture and a table."""

import io
from functools import partial

import numpy as np
import pandas as pd

from tegraph.errors import counted
from tegraph.output.plots import canvas, matrices, rankings
from tegraph.output.report import methods, tables
from tegraph.output.report.page import Page
from tegraph.output.report.provenance import Source, setting_facts
from tegraph.output.text import unit_of


def ranking_page(drivers: pd.DataFrame, source: Source) -> Page:
    return _page(
        drivers,
        source,
        subject="Key drivers",
        lead=f"{counted(len(drivers), 'variable')}, each measured against all the others.",
        draw=partial(rankings.drivers, drivers),
        table=tables.drivers_table(drivers, {}),
        paragraph=methods.ranking(drivers.attrs["settings"], {}),
    )


def matrix_page(matrix: pd.DataFrame, source: Source) -> Page:
    values = matrix.to_numpy()
    rows, columns = np.nonzero(values > 0)
    order = np.argsort(-values[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    pairs = {"source": matrix.index[rows], "target": matrix.columns[columns]}
    caption = f"Every pair with a TE above 0, in {unit_of(matrix)}."
    frame = pd.DataFrame(pairs | {"te": values[rows, columns]})
    return _page(
        matrix,
        source,
        subject="Connectivity",
        lead=f"Transfer entropy between each pair of {counted(len(matrix), 'variable')}.",
        draw=partial(matrices.connectivity, matrix),
        table=tables.table("pairs", "Pairs", caption, frame, {}),
        paragraph=methods.matrix(matrix.attrs["settings"]),
    )


def pairs_page(pairs: pd.DataFrame, source: Source) -> Page:
    """Of `rank_links`, or of `connectivity` with a row for each pair."""
    ranked = "score" in pairs
    caption = (
        f"TE is in {unit_of(pairs)}, effect is the partial correlation, and q allows for all pairs."
    )
    shown = pairs if ranked else pairs.sort_values("te", ascending=False, kind="stable")
    if ranked:
        shown = shown.assign(in_graph=shown["in_graph"].map({True: "yes", False: "no"}))
    return _page(
        pairs,
        source,
        subject="Likeliest links" if ranked else "Connectivity",
        lead=f"Transfer entropy for {counted(len(pairs), 'ordered pair')} of variables.",
        draw=partial(matrices.connectivity, pairs),
        table=tables.table("pairs", "Pairs", caption, shown, {}),
        paragraph=methods.pairs(pairs.attrs["settings"], ranked),
    )


def transfer_page(
    estimates: pd.DataFrame, source: Source, name: str, draw: canvas.Draw | None
) -> Page:
    """`estimates` is one TE, or one for each lag or window, of the transfer called `name`."""
    caption = f"TE is corrected for bias, and in {unit_of(estimates)}."
    frame = estimates.drop(columns=["source", "target", "given", "unit"], errors="ignore")
    return _page(
        estimates,
        source,
        subject="Transfer entropy",
        lead=f"{name}.",
        draw=draw,
        table=tables.table("estimates", "Estimates", caption, frame, {}),
        paragraph=methods.transfer(estimates.attrs["settings"], "lag" in estimates),
    )


def _page(
    result: pd.DataFrame,
    source: Source,
    *,
    subject: str,
    lead: str,
    draw: canvas.Draw | None,
    table: tables.Table,
    paragraph: str,
) -> Page:
    picture = io.BytesIO()
    if draw is not None:
        canvas.render(draw, picture, "svg")
    return Page(
        title=source.title(subject),
        lead=lead,
        picture=picture.getvalue(),
        tables=[table] if table.rows else [],
        facts=source.facts(),
        notes=source.notes(result.attrs["notes"]),
        methods=paragraph,
        settings=setting_facts(result.attrs["settings"]),
    )
