import html
import json
import os
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from graphs import AWKWARD, awkward_graph, mixed_graph, random_graph
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait
from support import chain

import tegraph as tg
from tegraph import hooks, registry
from tegraph.output.text import printable

OFFLINE_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1280,1000"
)


def start_browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver = shutil.which("chromedriver")
    if not (program and driver):
        stop = pytest.fail if os.environ.get("TEGRAPH_REQUIRE_BROWSER") else pytest.skip
        stop("chromium and chromedriver are not both on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*OFFLINE_FLAGS.split(), *["--no-sandbox"] * as_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # With the driver's path given, Selenium does not go looking for one online.
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


class Reader:
    """Someone who has the report open."""

    def __init__(self, browser):
        self.browser = browser

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def value(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def search(self, text):
        self.find("#search").clear()
        self.find("#search").send_keys(text, Keys.ENTER)

    def pointer_at(self, x, y):
        """At a place counted from the top left of the network."""
        canvas = self.find("#drawing")
        offset = x - canvas.size["width"] / 2, y - canvas.size["height"] / 2
        return ActionChains(self.browser, 0).move_to_element_with_offset(canvas, *offset)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a graph's report. Afterwards, it must have logged nothing and fetched nothing."""
    path = tmp_path / "report.html"

    def open_report(graph, **options):
        graph.write_html(path, **options)
        browser.get_log("performance")
        browser.get(path.as_uri())
        return Reader(browser)

    yield open_report
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [event for event in events if event["method"] == "Network.requestWillBeSent"]
    fetched = {event["params"]["request"]["url"] for event in requests}
    assert {url for url in fetched if not url.startswith("data:")} == {path.as_uri()}


def text_of(graph, tmp_path, **options):
    graph.write_html(tmp_path / "report.html", **options)
    page = (tmp_path / "report.html").read_text("utf-8")
    return html.unescape(page[page.index("<body>") : page.index("</footer>")])


def test_a_reader_can_search_select_pan_and_zoom(opened):
    graph = tg.discover(chain(), alpha=0.01)
    reader = opened(graph, data=chain(), drivers=tg.key_drivers(chain(), graph=graph))
    assert sorted(reader.value("drawing.nodes().map(node => node.style('label'))")) == list("abcd")

    reader.search("B")
    assert reader.texts("#details h3, #details button") == ["b", "c", "a"]
    assert reader.value("drawing.$('.faded').map(node => node.style('label'))") == [""]
    reader.find("#details button").click()
    assert reader.texts("#details h3") == ["c"]
    reader.search("nothing")
    assert reader.texts("#details h3") == ["No matches"]

    reader.find("#reset").click()
    reader.pointer_at(**reader.value("drawing.$('#n0').renderedPosition()")).click().perform()
    assert reader.texts("#details h3") == ["a"]

    pan, zoom = reader.value("[drawing.pan(), drawing.zoom()]")
    drag = reader.pointer_at(15, 15).click_and_hold().move_by_offset(30, 20).move_by_offset(30, 20)
    drag.release().perform()
    assert reader.value("drawing.pan().x") > pan["x"] + 20
    reader.find("#zoom-in").click()
    closer = reader.value("drawing.zoom()")
    assert closer > zoom
    over_network = ScrollOrigin.from_element(reader.find("#drawing"))
    ActionChains(reader.browser).scroll_from_origin(over_network, 0, 120).perform()
    WebDriverWait(reader.browser, 5, 0.05).until(lambda _: reader.value("drawing.zoom()") < closer)

    reader.find("#links tbody tr:last-child button").click()
    assert reader.texts("#details h3") == [graph.edges.source.iloc[-1]]


def test_thousands_of_links_can_be_searched_sorted_and_filtered(opened):
    graph = random_graph(2000, 2000)
    reader = opened(graph)
    assert "of 2,000 links, 40 of 2,000 variables" in reader.find("#view-caption").text
    weakest = graph.edges.iloc[-1]
    reader.search(weakest.source)
    assert weakest.target in reader.value("drawing.nodes().map(node => node.style('label'))")

    for pick in (graph.edges.pvalue.idxmin, graph.edges.pvalue.idxmax):
        reader.find("#links th:nth-child(5)").click()
        assert reader.texts("#links tr:first-child button") == graph.edges.iloc[pick(), :2].tolist()
    reader.find("#links input").send_keys(weakest.source[2:].lower())
    n_rows = (graph.edges.source + graph.edges.target).str.contains(weakest.source).sum()
    assert len(reader.texts("#links tbody tr:not([hidden])")) == n_rows > 0

    reader.find("#next-view").click()
    assert reader.value("drawing.nodes().length") == 1000


def test_names_stay_text_in_the_browser(opened):
    graph = random_graph(AWKWARD, 60, odd_values=True)
    reader = opened(graph, files="<b>.csv")
    assert reader.texts("#links td:first-child") == list(map(printable, graph.edges.source))
    for name in (AWKWARD[0], "__proto__", AWKWARD[5]):
        reader.search(name[:5])
        assert reader.texts("#details h3") == [name]
    reader.find("#links th:nth-child(4)").click()
    assert reader.texts("#links td:nth-child(4)")[::59] == ["–", "inf"]
    assert reader.value("[window.injected, document.images.length]") == [None, 0]
    assert reader.texts("h1") == ["Who drives whom in <b>.csv"]


def test_undirected_pairs_are_drawn_and_listed(opened):
    reader = opened(mixed_graph())
    styles = reader.value("drawing.edges().map(edge => edge.style('line-style'))")
    assert styles == ["solid", "solid", "dashed"]
    assert reader.texts("#undirected tbody button") == ["z", "w"]
    reader.search("z")
    assert reader.texts("#details h4") == ["Drives (0)", "Driven by (1)", "Undirected with (1)"]
    assert reader.texts("#details button") == ["y", "w"]


def test_a_graph_with_only_undirected_pairs_is_not_called_empty(tmp_path):
    page = text_of(replace(mixed_graph(), edges=mixed_graph().edges[:0]), tmp_path)
    assert "0 links and 1 undirected pair among 4 variables" in page
    assert "no proof of independence" not in page


def test_an_empty_graph_explains_itself(opened):
    graph = tg.discover({name: chain(300)[name] for name in "ad"})
    reader = opened(graph)
    assert "usable samples" in reader.find(".caution").text
    assert reader.texts("#misses td:first-child") == graph.near_misses.source.tolist() != []


@pytest.mark.parametrize("seed", range(8))
def test_any_graph_gives_a_report_whose_data_are_strict_json(tmp_path, seed):
    graph = awkward_graph(seed)
    graph.write_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    embedded = re.findall(r'type="application/json">(.*?)</script>', page)
    assert len(embedded) == (len(graph.edges) > 0)
    for text in embedded:
        data = json.loads(text, parse_constant=pytest.fail)
        assert [node["name"] for node in data["nodes"]] == list(map(printable, graph.nodes))
        assert len(data["links"]) == len(graph.edges)


def test_the_methods_follow_the_settings(tmp_path):
    usual = text_of(tg.discover(chain(500)), tmp_path)
    for phrase in ("Barnett et al. 2009", "Network Neuroscience 3, 827", "controlled at 0.05"):
        assert phrase in usual
    options = {"estimator": "discrete", "pruner": "pairwise", "correction": "target", "given": "d"}
    graph = tg.discover(chain(500), max_lag=3, unit="bits", adjust=False, **options)
    other = text_of(graph, tmp_path, drivers=tg.key_drivers(chain(500), graph=graph))
    for phrase in ("in bits", "lags 1–3", "No adjustment", "conditioned on d", "Chance alone"):
        assert phrase in other
    assert "For these: Transfer entropy (TE; Schreiber 2000) was estimated in nats" in other
    assert "Novelli" not in other
    assert "Benjamini" not in other


@pytest.mark.parametrize(
    ("kind", "lead"), [("estimator", "using"), ("test", "assessed by"), ("pruner", "chosen by")]
)
def test_any_plugin_describes_itself_in_the_methods(tmp_path, monkeypatch, kind, lead):
    graph, work = tg.discover(chain(500)), "J. Doe (2020). A method."
    spec = hooks.Spec(
        "mine", "a:B", contract=2, description="my way (Doe 2020)", references=(work,)
    )
    entries = (*registry.installed(), registry.Entry("mine", kind, "stranger", "a", spec))
    monkeypatch.setattr(registry, "installed", lambda: entries)
    assert work not in text_of(graph, tmp_path)
    page = text_of(replace(graph, settings=graph.settings | {kind: "mine"}), tmp_path)
    assert f"{lead} my way (Doe 2020)" in page
    assert work in page
    page = text_of(replace(graph, settings=graph.settings | {kind: "gone"}), tmp_path)
    assert f"{lead} the {kind} gone" in page


def test_a_report_names_its_files_but_not_their_folders(tmp_path):
    path = tmp_path / "table.csv"
    pd.DataFrame(chain(500)).to_csv(path, index=False)
    series = tg.read(path)
    series = series.with_values(series.values, [f"Two rows of {path} were left out."])
    page = text_of(tg.discover(series), tmp_path, data=series, files=path)
    assert "4 variables × 500 rows" in page
    assert page.count("Two rows of table.csv were left out.") == 1
    assert tmp_path.name not in page
