"""Plugins are laid out as pip would install them, and found through their entry points."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import chain, links, pair

import tegraph as tg
from tegraph import contracts, registry

ROOT = Path(__file__).parents[2]
PLUGIN = """
from support import OneMethod
from tegraph.hooks import EstimatorSpec, hookimpl

@hookimpl
def tegraph_estimators():
    return [EstimatorSpec("mine", "stranger:OneMethod", contract=1)]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install_plugin(source):
        (tmp_path / "stranger.py").write_text(source)
        info = tmp_path / "stranger_te-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: stranger-te\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text("[tegraph]\nstranger = stranger\n")
        monkeypatch.syspath_prepend(tmp_path)
        registry.installed.cache_clear()

    yield install_plugin
    sys.modules.pop("stranger", None)
    registry.installed.cache_clear()


def test_the_bundled_plugins_are_listed():
    table = tg.plugins()
    assert list(table.columns) == ["name", "kind", "provider", "available", "reason"]
    bundled = table[(table.provider == "tegraph") & table.available]
    assert {"discrete", "gaussian", "greedy", "conditional", "pairwise"} <= set(bundled.name)


def test_listing_plugins_imports_no_implementation():
    code = "import sys, tegraph; tegraph.plugins(); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"idtxl", "jpype", "numba", "torch", "tegraph_gaussian.estimator"} & set(
        run.stdout.split()
    )


def test_a_strangers_estimator_works_by_name(install):
    install(PLUGIN)
    graph = tg.discover(chain(300), estimator="mine", alpha=0.01, n_jobs=1)
    assert links(graph) == {("a", "b"), ("b", "c")}
    assert (graph.settings["estimator"], graph.versions["stranger-te"]) == ("mine", "1.0")


def test_auto_takes_the_plugin_that_declares_itself_best(install):
    install(PLUGIN.replace("contract=1", "contract=1, suits={'symbol': 0.9}"))
    assert tg.transfer_entropy(tg.simulate.sr().data, "S", "R").settings["estimator"] == "mine"
    assert tg.transfer_entropy(pair(), "x", "y").settings["estimator"] == "gaussian"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("raise RuntimeError('no licence')", "no licence"),
        (PLUGIN.replace("def tegraph_estimators", "def tegraph_estimator"), "unknown hook"),
        (PLUGIN.replace("@hookimpl", ""), "hookimpl"),
        (
            PLUGIN.replace("[EstimatorSpec(", "[dict(").replace(
                '"mine", "stranger:OneMethod", ', ""
            ),
            "is not a",
        ),
    ],
)
def test_a_broken_plugin_is_reported_and_the_others_work(install, source, reason):
    install(source)
    with pytest.warns(tg.TegraphWarning, match=f"'stranger' from stranger-te.*{reason}"):
        row = tg.plugins().set_index("name").loc["stranger"]
    assert not row.available
    assert links(tg.discover(pair())) == {("x", "y")}
    with pytest.raises(tg.InputError, match=reason):
        tg.estimator("mine")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mine"', '"gaussian"', r"stranger-te \(stranger\) and tegraph \(tegraph_gaussian\)"),
        ("contract=1", "contract=99", "written for contract 99"),
        (
            "contract=1",
            "contract=1, requires=('absent',), install='pip install x'",
            "pip install x",
        ),
        (":OneMethod", ":Absent", "failed to load"),
        (":OneMethod", ":hookimpl", "not a tegraph.Estimator"),
    ],
)
def test_an_unusable_estimator_says_why(install, old, new, message):
    install(PLUGIN.replace(old, new))
    with pytest.raises(tg.PluginError, match=message):
        tg.estimator("gaussian" if "gaussian" in new else "mine")
    assert tg.estimator("discrete").label == "discrete"


def imports(folder):
    """(top package of the file, module imported, name taken from it)."""
    for path in (ROOT / folder).rglob("*.py"):
        package = path.relative_to(ROOT / folder).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                yield from ((package, node.module, alias.name) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((package, alias.name, None) for alias in node.names)


def test_the_engine_imports_no_plugin():
    assert not [module for _, module, _ in imports("src") if module.startswith("tegraph_")]


def test_plugins_import_only_the_public_contracts():
    for package, module, name in imports("plugins"):
        if module.startswith("tegraph") and module.split(".")[0] != package:
            public = module == "tegraph.contracts" and name in contracts.__all__
            helpers = module.startswith("tegraph.numerics.")
            basics = "", ".hooks", ".errors", ".limits", ".resources"
            assert public or helpers or module.removeprefix("tegraph") in basics, (
                package,
                module,
                name,
            )


def test_plugins_touch_nothing_private_but_their_own():
    def attributes(folder):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                    yield path, node
                elif isinstance(node, ast.FunctionDef) and re.match("_[a-z]", node.name):
                    yield path, ast.Attribute(ast.Name("self"), node.name, ast.Store())

    for plugin in (ROOT / "plugins").glob("tegraph_*"):
        used = list(attributes(plugin))
        own = {node.attr for _, node in used if isinstance(node.ctx, ast.Store)}
        engine = {node.attr for _, node in attributes("src")}
        for path, node in used:
            on_self = ast.unparse(node.value) in ("self", "super()")
            assert node.attr not in engine or (on_self and node.attr in own), (path, node.attr)


def test_the_contract_is_small_and_all_in_the_manual():
    manual = (ROOT / "docs" / "plugins.md").read_text("utf-8").partition("## The contract")[2]
    table = "".join(
        line.split("|")[1] for line in manual.split("\n## ")[0].splitlines() if "|" in line
    )
    assert sorted(table.split("`")[1::2]) == sorted(contracts.__all__)
