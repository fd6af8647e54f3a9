"""The commands: each reads, calls one analysis, shows the table and writes the files."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import tegraph as tg
from tegraph.cli import options as opt
from tegraph.cli import reading

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

Top = Annotated[int | None, typer.Option(min=1, help="Print only this many rows.")]


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Causal graphs and key drivers from time series, by transfer entropy."""
    if version or context.invoked_subcommand is None:
        typer.echo(f"tegraph {tg.__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
@opt.taking(opt.OUT, opt.GRAPH, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def drivers(
    files: reading.Files,
    graph: Annotated[Path | None, typer.Option(help="A .json from 'tegraph discover'.")] = None,
    prune: Annotated[bool, typer.Option(help="Use only each variable's neighbours.")] = True,
    top: Top = None,
    **typed: Any,
) -> None:
    """Rank the variables by OutTE.

    Writes a report (.html), a picture (.png, .svg), the ranking (.csv, .json) or the graph
    (.graphml).
    """
    from tegraph.cli import output, saving, views
    from tegraph.measures.drivers import discover_and_rank

    out = saving.Destinations(typed, files, has_graph=prune or bool(graph), other_input=graph)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY)
    found = tg.CausalGraph.load(graph) if graph else None
    if prune and found is None:
        found, rank = discover_and_rank(series, **options)
        table = rank()
    else:
        table = tg.key_drivers(series, graph=found, prune=prune, **options)
    view = partial(views.network, found, table) if found else partial(views.ranking, table)
    out.report_table(series, table, view, index=True, top=top, graph=found)
    if prune and (n_idle := (table.out_degree == 0).sum()) > len(table) / 2:
        output.say(f"{n_idle} variables drive no link, so they tie at 0 and keep the file's order.")


@app.command()
@opt.taking(opt.OUT, opt.GRAPH, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def discover(files: reading.Files, top: Top = None, **typed: Any) -> None:
    """List who drives whom.

    Writes a report (.html), a picture (.png, .svg), .csv, .graphml, or .json (the whole graph, to
    load again). With --undirected, the table and the .csv list the undirected pairs instead.
    """
    from tegraph.cli import output, saving, views
    from tegraph.measures.drivers import discover_and_rank
    from tegraph.writing import write_csv

    out = saving.Destinations(typed, files, has_graph=True)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY)
    graph, rank = discover_and_rank(series, **options)
    out.describe(series, vars(graph), graph)

    def view() -> views.View:
        return views.network(graph, rank() if len(graph.edges) else None, ranked=False)

    table, undirected = graph.edges, bool(typed["undirected"])
    writers: saving.Writers = {".csv": graph.write_csv, ".json": graph.save}
    writers[".graphml"] = partial(graph.write_graphml, undirected=undirected)
    if undirected:
        table, writers[".csv"] = graph.undirected, partial(write_csv, graph.undirected, index=False)
    out.write(series, writers, view, graph, partial(output.show, table, index=False, top=top))


@app.command()
@opt.taking(opt.OUT, opt.SHARED, opt.SEARCH, reading.READING, reading.TAXA)
def connectivity(
    files: reading.Files,
    conditional: Annotated[bool, typer.Option(help="Condition on all other variables.")] = True,
    per_column: Annotated[bool, typer.Option(help="Divide by the target's width.")] = False,
    long: Annotated[bool, typer.Option("--long", help="List each pair, with its test.")] = False,
    top: Top = None,
    **typed: Any,
) -> None:
    """Print the TE of every pair, with sources in rows.

    Writes a report (.html), a heat map (.png, .svg), .csv or .json.
    """
    from tegraph.cli import saving, views

    out = saving.Destinations(typed, files)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.SEARCH)
    options |= {"conditional": conditional, "per_column": per_column, "long": long}
    table = tg.connectivity(series, **options)
    view = partial(views.pairs if long else views.matrix, table)
    out.report_table(series, table, view, index=not long, top=top)


@app.command()
@opt.taking(opt.OUT, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def rank_links(
    files: reading.Files,
    graph: Annotated[Path | None, typer.Option(help="A .json from 'tegraph discover'.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Keep only this many rows.")] = None,
    **typed: Any,
) -> None:
    """List every ordered pair, likeliest arrow first.

    Writes a report (.html), a heat map (.png, .svg), .csv or .json.
    """
    from tegraph.cli import saving, views

    out = saving.Destinations(typed, files, other_input=graph)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY)
    table = tg.rank_links(series, tg.CausalGraph.load(graph) if graph else None, top, **options)
    out.report_table(series, table, partial(views.pairs, table), index=False)


@app.command()
@opt.taking(opt.OUT, opt.GRAPH, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def stability(
    files: reading.Files,
    n_subsamples: Annotated[int, typer.Option(help="How often to repeat the analysis.")] = 30,
    links: Annotated[bool, typer.Option(help="Report the links, and not the drivers.")] = False,
    top: Top = None,
    **typed: Any,
) -> None:
    """Show how far each driver's rank moves, or how often each link is found, in subsamples.

    Writes a report (.html), a picture (.png, .svg), the table (.csv, .json) or the graph
    (.graphml).
    """
    from tegraph.cli import saving, views

    out = saving.Destinations(typed, files, has_graph=True)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY)
    found = tg.stability(series, n_subsamples=n_subsamples, **options)
    table = found.links if links else found.drivers.filter(regex="^out_te(_low|_high)?$|rank|top")
    table.attrs = found.drivers.attrs
    view = partial(views.subsamples, found, links)
    out.report_table(series, table, view, index=not links, top=top, graph=found.graph)


@app.command()
@opt.taking(opt.GIVEN, opt.OUT, opt.SHARED, opt.TEST, opt.PROGRESS, reading.READING, reading.TAXA)
def te(
    files: reading.Files,
    source: Annotated[list[str], typer.Option(help="The driving variable. Repeatable.")],
    target: Annotated[list[str], typer.Option(help="The driven variable. Repeatable.")],
    by_lag: Annotated[bool, typer.Option("--by-lag", help="Measure each lag alone.")] = False,
    window: Annotated[int | None, typer.Option(help="Measure in windows this long.")] = None,
    step: Annotated[int | None, typer.Option(help="How far a window slides.")] = None,
    **typed: Any,
) -> None:
    """Measure one transfer entropy, with its p-value and interval.

    Writes a report (.html), a picture (.png, .svg), .csv or .json.
    """
    from tegraph.cli import saving, views
    from tegraph.output.text import transfer_name

    if (by_lag and window is not None) or (step is not None and window is None):
        raise tg.InputError("--step needs --window, and --by-lag does not go with either")
    out = saving.Destinations(typed, files)
    series = reading.read(files, typed)
    roles = opt.variables(source, series.names), opt.variables(target, series.names)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.TEST, opt.GIVEN)
    if by_lag or window is not None:
        options |= {"progress": typed["progress"]}
        if window is None:
            table = tg.delay_profile(series, *roles, **options)
        else:
            table = tg.time_resolved(series, *roles, window=window, step=step, **options)
        view = partial(views.profile, table, transfer_name(*roles, options.get("given", ())))
    else:
        result = tg.transfer_entropy(series, *roles, **options)
        table, view = result.to_frame(), partial(views.estimate, result)
    out.report_table(series, table.reset_index(drop=table.index.name is None), view, index=False)


@app.command()
def plugins() -> None:
    """List the installed estimators, tests and pruners."""
    from tegraph.cli import output

    output.show_list(tg.plugins())


@app.command()
@opt.taking(opt.OUT, opt.GRAPH)
def demo(
    seed: Annotated[int, typer.Option(help="Picks the simulated system.")] = 0, **typed: Any
) -> None:
    """Find the one driver planted among 879 simulated taxa. Writes what 'drivers' does."""
    from tegraph.cli import output, saving, views
    from tegraph.measures.drivers import discover_and_rank

    out = saving.Destinations(typed, has_graph=True)
    system = tg.simulate.planted_driver(seed=seed)
    driver = next(iter(system.graph.edges))[0]
    out.remark(
        f"Simulated {len(system.data.names)} taxa over {len(system.data)} days. Taxon {driver} "
        f"drives {list(system.graph[driver])}; all others are independent."
    )
    graph, rank = discover_and_rank(system.data)
    table = rank()
    view = partial(views.network, graph, table)
    out.report_table(system.data, table, view, index=True, top=5, graph=graph)
    verdict = "the planted driver" if table.index[0] == driver else "not the planted driver"
    output.say(f"First by OutTE is taxon {table.index[0]}, {verdict}.")
    if not out.for_people():
        output.say("For a picture and a report, run: tegraph demo --out demo.png --out demo.html")
