"""A finished result is never lost to a file or a stream that fails."""

import csv
import errno
import io
import os
import subprocess
import sys

import networkx as nx
import pandas as pd
import pytest
from support import chain, ignore_warnings

import tegraph as tg

pytestmark = [ignore_warnings, pytest.mark.usefixtures("in_scratch_folder", "table")]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")


@pytest.fixture
def table(tmp_path):
    pd.DataFrame(chain(300)).to_csv(tmp_path / "table.csv")


def fail_to_replace(monkeypatch, name):
    replace = os.replace

    def failing(draft, path):
        if os.fspath(path).endswith(name):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(draft, path)

    monkeypatch.setattr(os, "replace", failing)


@pytest.mark.parametrize("command", ["discover", "drivers", "connectivity"])
def test_a_failed_save_is_named_and_costs_nothing_else(command, cli, monkeypatch, tmp_path):
    _, expected, _ = cli(command, "table.csv")
    fail_to_replace(monkeypatch, "first.json")
    status, output, errors = cli(command, "table.csv", "--out=first.json", "--out=b.csv", "--top=1")
    assert (status, output) == (2, expected)
    assert errors.endswith("tegraph: first.json was not written (No space left on device)\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "table.csv"]


def test_a_picture_that_cannot_be_made_costs_nothing_else(cli, monkeypatch):
    monkeypatch.setattr("tegraph.measures.drivers._ranking", lambda *_, **__: 1 / 0)
    status, output, errors = cli("discover", "table.csv", "--out=a.png", "--out=b.json")
    assert (status, "a.png was not written" in errors, "source" in output) == (2, True, True)
    assert len(tg.CausalGraph.load("b.json").edges) == 2


def test_in_python_the_error_names_the_file(monkeypatch):
    fail_to_replace(monkeypatch, "graph.json")
    with pytest.raises(OSError, match=r"No space left on device: 'graph\.json'"):
        tg.discover(chain(300)).save("graph.json")


def test_a_read_only_file_is_not_replaced(cli, tmp_path):
    (kept := tmp_path / "kept.csv").write_text("precious")
    kept.chmod(0o444)
    status, _, errors = cli("discover", "table.csv", "--out", kept)
    assert (status, errors.count("\n"), "is read-only" in errors) == (2, 1, True)
    with pytest.raises(tg.InputError, match="read-only"):
        tg.discover(chain(300)).write_csv(kept)
    assert kept.read_text() == "precious"


@posix
def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    tg.discover(chain(300)).write_csv(pipe)
    assert (os.read(reader, 13), pipe.is_fifo()) == (b"source,target", True)
    os.close(reader)


@posix
@pytest.mark.parametrize("closing", ["2>&-", "2>&0", ">&-", ">&0"])
def test_a_closed_or_broken_stream_is_no_crash(closing):
    unread, broken = os.pipe()
    os.close(unread)
    command = f'"$0" -m tegraph discover table.csv --progress --out graph.json {closing}'
    ended = subprocess.run(
        ["sh", "-c", command, sys.executable], stdin=broken, capture_output=True, check=False
    )
    os.close(broken)
    assert (ended.returncode, b"source" in ended.stdout) == (0, closing.startswith("2"))
    assert b"Traceback" not in ended.stderr
    assert len(tg.CausalGraph.load("graph.json").edges) == 2


@pytest.mark.parametrize(
    "name",
    [
        "k__B;=1+1",
        "\n=1+1",
        "a\t@b",
        "a\r\n-2",
        "a; +b",
        'a;"=b',
        "\u00a0=1",
        ("a;=1", 2),
        "\uff1d1",
    ],
)
def test_no_part_of_a_name_becomes_a_formula(name, tmp_path):
    graph = tg.CausalGraph.from_networkx(nx.DiGraph([(name, "b"), ("k__B;p__C-1", name)]))
    for write in (graph.write_csv, graph.write_adjacency):
        write(path := tmp_path / "graph.csv")
        text = path.read_bytes().decode()
        assert "k__B;p__C-1" in text
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            cells = [cell.replace('"', "").strip() for row in rows for cell in row]
            assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\uff1d"))]
