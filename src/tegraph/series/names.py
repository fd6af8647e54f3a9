"""What a column's name suggests, and which columns an option means."""

import re
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import pandas as pd

from tegraph.errors import InputError, listing, suggestion


def _pattern(text: str) -> re.Pattern:
    return re.compile(text.replace("~", "[ _.-]?"), re.IGNORECASE)


_LABELS_SAMPLED = 50
_UNIT = r"( *[(\[].*)?"
_NUMBERED = "(~(id|no|nr|num|number))?"

# A capital T is as often a temperature.
TIME = _pattern(rf"((?-i:t)|time(~(stamp|step|point))?|date(~time)?|datum|day|week|year){_UNIT}")
# These also name measurements, so they are the time only if they rise or fall from row to row.
PLAIN_TIME = _pattern(
    r"(t|step|frame|month|hour|minute|sec(ond)?|ms|time(~stamp)?|day|week|year|epoch|elapsed)s?"
    rf"([ _.-]([mnuµ]?s|sec|min|h|d|utc|no|nr|num|number|index))?{_UNIT}"
)
# And these may count down, as `days_left` does.
MAYBE_TIME = _pattern(
    rf"{PLAIN_TIME.pattern}|(t|time|days?|weeks?|hours?|elapsed)[ _.-].*"
    r"|.*[ _.-](time|day|date|week|year)"
)
DATE = _pattern(rf"(.*[ _.-])?(date(~time)?|datum){_UNIT}")
CLOCK = _pattern(rf"(time(~of~day)?|hour|clock|(uhr)?zeit|heure|hora){_UNIT}")
DAY_OF_YEAR = _pattern("doy|day~of~year")
CALENDAR = {
    "year": _pattern("year|yr|yyyy"),
    "quarter": _pattern("quarter|qtr"),
    "month": _pattern("month|mon"),
    "week": _pattern("(iso~)?week"),
    "day": _pattern(f"day|{DAY_OF_YEAR.pattern}"),
    "hour": _pattern("hour"),
    "minute": _pattern("minute"),
    "second": _pattern("second"),
}
TRIAL = _pattern(f"(host~)?(trial|subject|epoch|replicate|participant|patient|session){_NUMBERED}")
SUBJECT = _pattern(f"(host~)?(subject|participant|patient|session){_NUMBERED}")
IDENTIFIER = _pattern(r"(.*[ _.-]|sample|record|row|.*(?-i:[a-z](?=I)))?id|unnamed: \d+")
ROW_LABEL = re.compile(f"{TRIAL.pattern}|{IDENTIFIER.pattern}", re.IGNORECASE)
COUNTER = _pattern(f"(index|idx|row|no\\.?|nr\\.?|n|#|sample|record|obs){_NUMBERED}")
REMARKS = _pattern("(remark|comment|note)s?")
TAXON = _pattern("#? ?((otu|asv|feature)(~id)?|taxon|taxa|clade~name)")
# An amplicon's number, sequence or hash, a lineage, or a gene's accession.
_TAXON_LABEL = _pattern(
    r"(asv|[zs]?otu|esv|denovo|taxon|taxa|species|gene|feature|ens[a-z]*g)~\d+.*|(?-i:[ACGTN]{20,})"
    r"|[0-9a-f]{32}|(.*[;|] ?)?[dkpcofgs](_\d)?__.*|(bacteria|archaea|eukaryota|fungi)[;|].*"
)
SAMPLE = _pattern("#? ?sample~(id|name)")
VARIABLE = _pattern(
    "(variable|var|name|key|parameter|measure|metric|series|signal|channel|sensor|indicator"
    "|taxon|otu|asv|species|gene|feature)(~(id|name))?"
)
VALUE = _pattern("value|val|count|abundance|reading|measurement")
SPIKE_TIME = _pattern(rf"(spikes?~)?(t|times?|timestamps?)([ _.-]m?s)?{_UNIT}")
NEURON = _pattern(f"(spikes?~)?(unit|neuron|cluster|template|cell|channel)s?{_NUMBERED}")
COLUMN_LABELS = _pattern(
    r"(.*[_.])?(names?|labels?|columns?|chan(nel)?s?|regions?|areas?|taxa|genes?|variables?)"
)


def called(pattern: re.Pattern, names: Iterable) -> list:
    return [name for name in as_list(names) if pattern.fullmatch(str(name))]


def are_taxa(labels: Iterable) -> bool:
    """Whether most of the first labels are those of taxa or genes."""
    head = list(islice(labels, _LABELS_SAMPLED))
    return len(called(_TAXON_LABEL, head)) > len(head) / 2


def as_list(items: Any) -> list:
    if isinstance(items, pd.DataFrame | pd.Index):
        return (items.columns if isinstance(items, pd.DataFrame) else items).tolist()
    return list(items) if pd.api.types.is_list_like(items) else [items]


def matches(names: Collection, wanted: Any) -> list:
    """The names that `wanted` means. Letter case is ignored, and a * stands for any text."""
    if wanted in names:
        return [wanted]
    parts = map(re.escape, str(wanted).strip().split("*"))
    return called(re.compile(".*".join(parts), re.IGNORECASE), names)


def parted(names: Collection, patterns: list) -> list:
    """Commas separate several names, unless they are in a name."""
    several = [p for p in patterns if isinstance(p, str) and "," in p and not matches(names, p)]
    return [part for p in patterns for part in (p.split(",") if p in several else [p])]


def matching_any(names: Collection, patterns: list) -> list:
    found = (name for wanted in parted(names, patterns) for name in matches(names, wanted))
    return list(dict.fromkeys(found))


def required(names: Collection, wanted: Any, what: str = "column") -> list:
    if found := matches(names, wanted):
        return found
    if "*" in str(wanted):
        raise InputError(f"no {what} matches {wanted!r}; the file has {listing(names)}")
    raise InputError(f"the file has no {what} {wanted!r}; {suggestion(wanted, as_list(names))}")


def one(names: Collection, wanted: Any, what: str = "column") -> Any:
    if len(found := required(names, wanted, what)) > 1:
        raise InputError(f"{wanted!r} could mean {listing(found)}; name one")
    return found[0]


def each(names: Collection, wanted: list) -> list:
    return list(dict.fromkeys(one(names, name) for name in parted(names, wanted)))


def group_labels(names: Collection, groups: Mapping[Hashable, Any]) -> list[Hashable]:
    """For each column, its group, or else its own name."""
    labels: dict[Hashable, Hashable] = {}
    for group, members in groups.items():
        for column in (found for member in as_list(members) for found in required(names, member)):
            if labels.setdefault(column, group) != group:
                raise InputError(f"{column!r} is in both {labels[column]!r} and {group!r}; choose")
    if taken := [group for group in groups if group in names and group not in labels]:
        raise InputError(f"{listing(taken)} is also a column outside the group; rename the group")
    return [labels.get(column, column) for column in names]
