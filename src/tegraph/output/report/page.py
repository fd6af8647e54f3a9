"""One web page that holds everything it needs."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from os import PathLike
from typing import Any

import jinja2

from tegraph import __version__
from tegraph.output.report.methods import references
from tegraph.output.report.provenance import Facts
from tegraph.output.report.tables import Table
from tegraph.writing import replacing

_TABLE_SCRIPTS = ("vendor/tablesort-5.6.0/tablesort.min.js", "assets/tables.js")
_NETWORK_SCRIPTS = ("vendor/cytoscape-3.35.1/cytoscape.min.js", "assets/network.js")


@dataclass(frozen=True, kw_only=True)
class Page:
    """What a report says. `network` is from `network_data`, and `picture` is an SVG."""

    title: str
    lead: str
    cautions: Sequence[str] = ()
    network: dict[str, Any] | None = None
    picture: bytes | None = None
    tables: Sequence[Table]
    facts: Facts
    notes: Sequence[str]
    methods: str
    settings: Facts
    versions: Facts = field(default_factory=list)

    def write(self, path: str | PathLike) -> None:
        names = [*_TABLE_SCRIPTS, *(_NETWORK_SCRIPTS if self.network else ())]
        scripts = [_script(name) for name in names]
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
        environment.filters["base64"] = _base64
        text = environment.from_string(_asset("assets/report.html")).render(
            page=self,
            references=references(self.methods),
            version=__version__,
            style=_asset("assets/report.css"),
            scripts=scripts,
            # The browser runs these scripts and no others.
            hashes=[_base64(hashlib.sha256(script.encode()).digest()) for script in scripts],
        )
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))


def _script(name: str) -> str:
    """A library takes its licence along, since every report is a copy of it."""
    folder = name.rpartition("/")[0]
    licence = f"/* {folder}\n{_asset(f'{folder}/LICENSE')}*/\n" if "vendor" in folder else ""
    return licence + _asset(name)


def _asset(name: str) -> str:
    return resources.files("tegraph.output.report").joinpath(name).read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
