import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from files import save_v73

import tegraph as tg
from tegraph.cli import main


@pytest.fixture
def saliva():
    path = Path(__file__).parents[2] / "shared" / "data" / "saliva" / "counts.csv"
    if not path.exists():
        pytest.skip("the saliva table is not in ../shared/data")
    return path


@pytest.fixture(scope="session")
def java():
    """Starts the JVM, or skips the test. Where Java is required, a skip is a failure."""
    try:
        tg.estimator("jidt-discrete").cmi(*np.zeros((3, 9, 1)))
    except tg.PluginError as error:
        (pytest.fail if os.environ.get("TEGRAPH_REQUIRE_JAVA") else pytest.skip)(str(error))


@pytest.fixture
def cli(capsys):
    """Run the command line, and give its exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[scipy.io.savemat, save_v73], ids=["level 5", "v7.3"])
def matlab(request, tmp_path):
    def save(**variables):
        request.param(tmp_path / "data.mat", variables)
        return tmp_path / "data.mat"

    return save


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save
