from pathlib import Path

import pytest

from tegraph.cli import main


@pytest.fixture
def saliva():
    path = Path(__file__).parents[2] / "shared" / "data" / "saliva" / "counts.csv"
    if not path.exists():
        pytest.skip("the saliva table is not in ../shared/data")
    return path


@pytest.fixture
def cli(capsys):
    """Run the command line, and give its exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
