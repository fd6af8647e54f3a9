"""Names, numbers and tables as a person reads them, in a terminal, a notebook or a picture."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import pandas as pd

from tegraph.errors import counted
from tegraph.writing import flat_lags

# These reorder the text around them, so a name could disguise its neighbours.
_OVERRIDES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(value: Any) -> str:
    r"""`value` as text, with control characters spelt out.

    >>> print(printable("red\x1b[31m"))
    red\x1b[31m
    """
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _is_control(char) else char for char in text)


def _is_control(char: str) -> bool:
    return (
        unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(char) in _OVERRIDES
        or char in "\ufffe\uffff"
    )


def short_names(names: Iterable[Hashable], width: int = 26) -> list[str]:
    """Printable names of about `width` characters at most, which still tell the names apart.

    >>> short_names(["k__Bacteria;p__Firmicutes;g__Veillonella"], 20)
    ['k__Bac…__Veillonella']
    """
    texts = [printable(name) for name in names]
    alike = defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[_abridged(text, width)].append(text)
    short = {}
    for abridged, group in alike.items():
        agreed = takewhile(lambda chars: len(set(chars)) == 1, zip(*group, strict=False))
        differ_at = max(len(list(agreed)) - width // 3, 0)
        for text in group:
            telling = "…" * bool(differ_at) + text[differ_at:]
            telling = telling if len(telling) <= width else telling[: width - 1] + "…"
            short[text] = abridged if len(group) == 1 else telling
    seen: Counter = Counter()
    labels = []
    for label in map(short.__getitem__, texts):
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return labels


def _abridged(text: str, width: int) -> str:
    """The end gets the most room, since a lineage or a path is most specific there."""
    head = width // 3
    return text if len(text) <= width else f"{text[:head]}…{text[head + 1 - width :]}"


def hidden_drivers(count: int) -> str:
    """Follows a count of links."""
    return f", beside {counted(count, 'hidden driver')}" if count else ""


def counted_links(n_arrows: int, n_undirected: int) -> str:
    """Such as ``3 links and 1 undirected pair``."""
    pairs = f" and {counted(n_undirected, 'undirected pair')}" if n_undirected else ""
    return counted(n_arrows, "link") + pairs


def joined(names: Iterable[Any], most: int = 4) -> str:
    """The first few names, unquoted."""
    names = list(names)
    shown = ", ".join(map(printable, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def untested_lines(untested: Mapping[Hashable, str]) -> list[str]:
    """A sentence for each reason in `CausalGraph.untested`."""
    by_reason = defaultdict(list)
    for name, reason in untested.items():
        by_reason[reason].append(name)
    return [
        f"Not tested ({printable(reason)}): {joined(short_names(names, 40))}."
        for reason, names in by_reason.items()
    ]


def transfer_name(source: Iterable[Any], target: Iterable[Any], given: Iterable[Any]) -> str:
    """Such as ``x → y, given z``."""
    sources, targets, others = (joined(short_names(role, 40)) for role in (source, target, given))
    return f"{sources} → {targets}" + f", given {others}" * bool(others)


def settings_of(table: pd.DataFrame) -> dict[str, Any]:
    """A result's settings. Some operations on a DataFrame lose them."""
    return table.attrs.get("settings", {})


def unit_of(table: pd.DataFrame) -> str:
    return settings_of(table).get("unit", "")


def lag_text(lags: Sequence[int]) -> str:
    """Lags, with runs shortened.

    >>> lag_text([1, 2, 3, 7])
    '1–3, 7'
    """
    runs: list[list[int]] = []
    for lag in lags:
        if runs and runs[-1][-1] == lag - 1:
            runs[-1].append(lag)
        else:
            runs.append([lag])
    return ", ".join(
        f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs
    )


def cell_text(value: Any) -> str:
    """A table's cell: three significant digits, and a dash where there is no value."""
    if isinstance(value, float):
        return "–" if math.isnan(value) else f"{value:.3g}"
    return printable(value)


def printable_table(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with every name as printable text."""
    table = flat_lags(table)
    for axis, labels in enumerate(table.axes):
        table = table.set_axis(pd.Index(list(map(printable, labels)), name=labels.name), axis=axis)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            table.isetitem(place, [printable(cell) for cell in table.iloc[:, place]])
    return table


def table_text(table: pd.DataFrame, *, index: bool) -> str:
    shown = printable_table(table)
    if shown.empty:
        return " ".join(shown.columns)
    if index:
        shown = shown.rename_axis(index=None, columns=shown.index.name)
    return shown.to_string(index=index, float_format="{:.4g}".format)
