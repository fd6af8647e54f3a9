"""The commands: each reads, calls one analysis, shows the table and writes the files."""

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
@opt.taking(opt.OUT, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def drivers(
    files: reading.Files,
    graph: Annotated[Path | None, typer.Option(help="A .json from 'tegraph discover'.")] = None,
    prune: Annotated[bool, typer.Option(help="Use only each variable's neighbours.")] = True,
    top: Top = None,
    **typed: Any,
) -> None:
    """Rank the variables by OutTE. Writes the ranking (.csv, .json) or the graph (.graphml)."""
    from tegraph.cli import output

    formats = output.GRAPH_FORMATS if prune or graph else output.TABLE_FORMATS
    paths = output.checked_outputs(typed["out"], formats, *files, graph)
    series = reading.read(files, typed)
    shared = opt.for_analysis(typed, series.names, opt.SHARED)
    search = opt.for_analysis(typed, series.names, opt.DISCOVERY)
    found = tg.CausalGraph.load(graph) if graph else None
    if prune and found is None:
        found, search = tg.discover(series, **shared, **search), {}
    table = tg.key_drivers(series, graph=found, prune=prune, **shared, **search)
    output.report_table(series, table, paths, index=True, top=top, graph=found)
    if prune and (n_idle := (table.out_degree == 0).sum()) > len(table) / 2:
        output.say(f"{n_idle} variables drive no link, so they tie at 0 and keep the file's order.")


@app.command()
@opt.taking(opt.OUT, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def discover(files: reading.Files, top: Top = None, **typed: Any) -> None:
    """List who drives whom. Writes .csv, .graphml, or .json (the whole graph, to load again)."""
    from tegraph.cli import output

    paths = output.checked_outputs(typed["out"], output.GRAPH_FORMATS, *files)
    series = reading.read(files, typed)
    graph = tg.discover(series, **opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY))
    output.describe(series, graph.settings, graph.notes, graph)
    output.write(
        paths, {".csv": graph.write_csv, ".json": graph.save, ".graphml": graph.write_graphml}
    )
    output.show(graph.edges, index=False, top=top)


@app.command()
@opt.taking(opt.OUT, opt.SHARED, opt.SEARCH, reading.READING, reading.TAXA)
def connectivity(
    files: reading.Files,
    conditional: Annotated[bool, typer.Option(help="Condition on all other variables.")] = True,
    per_column: Annotated[bool, typer.Option(help="Divide by the target's width.")] = False,
    top: Top = None,
    **typed: Any,
) -> None:
    """Print the TE of every pair, with sources in rows. Writes .csv or .json."""
    from tegraph.cli import output

    paths = output.checked_outputs(typed["out"], output.TABLE_FORMATS, *files)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.SEARCH)
    table = tg.connectivity(series, conditional=conditional, per_column=per_column, **options)
    output.report_table(series, table, paths, index=True, top=top)


@app.command()
@opt.taking(opt.OUT, opt.SHARED, opt.DISCOVERY, reading.READING, reading.TAXA)
def stability(
    files: reading.Files,
    n_subsamples: Annotated[int, typer.Option(help="How often to repeat the analysis.")] = 30,
    links: Annotated[bool, typer.Option(help="Report the links, and not the drivers.")] = False,
    top: Top = None,
    **typed: Any,
) -> None:
    """Show how far each driver's rank moves, or how often each link is found, in subsamples."""
    from tegraph.cli import output

    paths = output.checked_outputs(typed["out"], output.TABLE_FORMATS, *files)
    series = reading.read(files, typed)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.DISCOVERY)
    found = tg.stability(series, n_subsamples=n_subsamples, **options)
    table = found.links if links else found.drivers.filter(regex="^out_te(_low|_high)?$|rank|top")
    table.attrs = found.drivers.attrs
    output.report_table(series, table, paths, index=not links, top=top)


@app.command()
@opt.taking(opt.GIVEN, opt.OUT, opt.SHARED, opt.PROGRESS, reading.READING, reading.TAXA)
def te(
    files: reading.Files,
    source: Annotated[list[str], typer.Option(help="The driving variable. Repeatable.")],
    target: Annotated[list[str], typer.Option(help="The driven variable. Repeatable.")],
    by_lag: Annotated[bool, typer.Option("--by-lag", help="Measure each lag alone.")] = False,
    window: Annotated[int | None, typer.Option(help="Measure in windows this long.")] = None,
    step: Annotated[int | None, typer.Option(help="How far a window slides.")] = None,
    **typed: Any,
) -> None:
    """Measure one transfer entropy, with its p-value and interval. Writes .csv or .json."""
    from tegraph.cli import output

    if (by_lag and window is not None) or (step is not None and window is None):
        raise tg.InputError("--step needs --window, and --by-lag does not go with either")
    paths = output.checked_outputs(typed["out"], output.TABLE_FORMATS, *files)
    series = reading.read(files, typed)
    roles = opt.variables(source, series.names), opt.variables(target, series.names)
    options = opt.for_analysis(typed, series.names, opt.SHARED, opt.GIVEN)
    if by_lag:
        table = tg.delay_profile(series, *roles, **options, progress=typed["progress"])
    elif window is not None:
        options |= {"window": window, "step": step, "progress": typed["progress"]}
        table = tg.time_resolved(series, *roles, **options)
    else:
        table = tg.transfer_entropy(series, *roles, **options).to_frame()
    output.report_table(
        series, table.reset_index(drop=table.index.name is None), paths, index=False
    )


@app.command()
def plugins() -> None:
    """List the installed estimators and pruners."""
    from tegraph.cli import output

    table = tg.plugins()
    output.show(table, index=False, top=len(table))


@app.command()
@opt.taking(opt.OUT)
def demo(
    seed: Annotated[int, typer.Option(help="Picks the simulated system.")] = 0, **typed: Any
) -> None:
    """Find the one driver planted among 879 simulated taxa."""
    from tegraph.cli import output

    paths = output.checked_outputs(typed["out"], output.GRAPH_FORMATS)
    system = tg.simulate.planted_driver(seed=seed)
    driver = next(iter(system.graph.edges))[0]
    output.say(
        f"Simulated {len(system.data.names)} taxa over {len(system.data)} days. Taxon {driver} "
        f"drives {list(system.graph[driver])}; all others are independent."
    )
    graph = tg.discover(system.data)
    table = tg.key_drivers(system.data, graph=graph)
    output.report_table(system.data, table, paths, index=True, top=5, graph=graph)
    verdict = "the planted driver" if table.index[0] == driver else "not the planted driver"
    output.say(f"First by OutTE is taxon {table.index[0]}, {verdict}.")
