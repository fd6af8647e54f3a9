import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from support import chain, ignore_warnings

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(block):
    """Its lines that run tegraph on a table. The demo has a test of its own."""
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["tegraph"] and "demo" not in words]


def runnable(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [(kind, block) for kind, block in blocks if kind == "python" or commands(block)]


def write_the_files_that_the_docs_name():
    counts = np.round(100 + 10 * pd.DataFrame(chain(300)).rename_axis("day"))
    counts.to_csv("counts.csv")
    counts.set_axis(["v1_a", "v1_b", "lm_a", "lm_b"], axis=1)[:100].to_csv("rates.csv")
    for gauge, name in zip(("kempten", "dillingen", "lenggries"), counts, strict=False):
        counts[name].rename("Mittelwert").to_csv(f"{gauge}.csv")
    samples = pd.Index([f"S{day}" for day in counts.index], name="sample-id")
    counts.set_axis(samples).T.rename_axis("#OTU ID").to_csv("feature-table.tsv", sep="\t")
    facts = {"day": counts.index, "subject": "A", "body-site": "gut"}
    pd.DataFrame(facts, samples).to_csv("sample-metadata.tsv", sep="\t")
    times = np.random.default_rng(0).uniform(0, 3, 200)
    pd.DataFrame({"time": times, "unit": np.arange(200) % 2}).to_csv("spikes.csv", index=False)


@ignore_warnings
@pytest.mark.filterwarnings("ignore:::idtxl")
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_the_code_in_the_docs_runs(page, tmp_path, monkeypatch, capsys, cli):
    monkeypatch.chdir(tmp_path)
    write_the_files_that_the_docs_name()
    names, printed = {}, ""
    for kind, block in runnable(page):
        if kind == "python":
            exec(block, names)
        for arguments in commands(block) if kind == "sh" else ():
            status, output, errors = cli(*arguments)
            assert status == 0, errors
            printed += output
    pyplot.close("all")
    assert printed or capsys.readouterr().out


def test_the_quickstart_runs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["quickstart.py"])
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    assert "recall 1.00" in capsys.readouterr().out
