"""The options that commands share, each declared once.

None has a default of its own: one that is not given is not passed on, and the library's applies.
"""

import inspect
import json
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import tegraph as tg
from tegraph.errors import InputError

Group = dict[str, tuple[Any, str]]

SHARED: Group = {
    "estimator": (str, "A name from 'tegraph plugins', with any options: discrete:bins=3."),
    "max_lag": (str, "The furthest source lag. [default: auto]"),
    "lags": (list[str], "Exact source lags, such as 2,5."),
    "history": (str, "How far the target's own past reaches. [default: auto]"),
    "adjust": (bool, "Allow for trend, season, evoked response, volatility and depth."),
    "unit": (str, "nats or bits. [default: nats]"),
    "seed": (int, "Fixes the surrogates and any training. [default: 0]"),
    "mask": (str, "A column of 1 and 0 that says which rows to analyse."),
}
PROGRESS: Group = {"progress": (bool, "Show a progress bar. [default: on long runs]")}
SEARCH: Group = {
    "pruner": (list[str], "The graph builder; repeat to run several in turn. [default: greedy]"),
    "n_jobs": (int, "The number of workers. [default: every core]"),
    "scheduler": (str, "A Dask scheduler to run on: its address, or its scheduler file."),
    **PROGRESS,
}
TEST: Group = {"test": (str, "A test from 'tegraph plugins'. [default: the estimator's own]")}
GIVEN: Group = {"given": (list[str], "A variable to condition on. Repeatable.")}
DISCOVERY: Group = {
    "alpha": (float, "The error rate. [default: 0.05]"),
    "correction": (str, "fdr (the whole graph) or target (each target). [default: fdr]"),
    "targets": (list[str], "Find the parents of this variable only. Repeatable."),
    "allowed": (list[str], "Consider only this link, written 'a->b'. Repeatable."),
    "forbidden": (list[str], "Never draw this link, written 'a->b'. Repeatable."),
    "min_te": (float, "Leave out links weaker than this."),
    "same_step": (bool, "Look for links within one step, and hidden drivers. [default: auto]"),
    "checkpoint": (Path, "A file that keeps finished targets. The same command resumes from it."),
    **TEST,
    **GIVEN,
    **SEARCH,
}
GRAPH: Group = {
    "adjacency": (Path, "A .csv to write the graph to as a matrix, with sources in rows."),
    "undirected": (bool, "Add the undirected pairs to a .graphml."),
}
OUT: Group = {"out": (list[Path], "A file to write, in the format of its extension. Repeatable.")}


def taking(*groups: Group) -> Callable[[Callable], Callable]:
    """Show Typer the options of `groups` in place of a command's ``**options``."""

    def declare(command: Callable) -> Callable:
        signature = inspect.signature(command)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, (kind, text) in (option for group in groups for option in group.items()):
            annotation = Annotated[kind | None, typer.Option(help=text, show_default=False)]  # type: ignore[valid-type]
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return declare


def for_analysis(
    typed: dict[str, Any], names: Sequence[Hashable], *groups: Group
) -> dict[str, Any]:
    """The typed options of `groups`, as the library takes them."""
    parsers: dict[str, Callable] = {
        "estimator": lambda text: text if text == "auto" else _plugin(tg.estimator, text),
        "test": lambda text: text if text == "auto" else _plugin(tg.independence_test, text),
        "pruner": lambda texts: [_plugin(tg.pruner, text) for text in texts],
        "max_lag": _literal,
        "history": _literal,
        "lags": lambda texts: [_literal(lag) for text in texts for lag in text.split(",")],
        "given": lambda texts: variables(texts, names),
        "exclude": lambda texts: variables(texts, names),
        "targets": lambda texts: variables(texts, names),
        "allowed": lambda texts: [variables(text.split("->"), names) for text in texts],
        "forbidden": lambda texts: [variables(text.split("->"), names) for text in texts],
    }
    given = {name: typed[name] for group in groups for name in group if typed[name] is not None}
    if "scheduler" in given:
        from tegraph.cli.cluster import connect

        given["executor"] = connect(given.pop("scheduler"))
    return {name: parsers[name](text) if name in parsers else text for name, text in given.items()}


def variables(texts: Sequence[str], names: Sequence[Hashable]) -> list[Hashable]:
    """The variables meant. Commas part several, unless they are in a name."""
    spelt = {str(name): name for name in names}
    parts = [part for text in texts for part in ([text] if text in spelt else text.split(","))]
    return [spelt.get(part.strip(), part) for part in parts]


def _plugin(make: Callable, text: str) -> Any:
    name, _, settings = text.partition(":")
    pairs = [setting.partition("=") for setting in settings.split(",") if setting]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"write a plugin's options as in discrete:bins=3, not as in {text}")
    return make(name, **{key.replace("-", "_"): _literal(value) for key, _, value in pairs})


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
