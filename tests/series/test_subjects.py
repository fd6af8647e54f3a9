import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import ignore_warnings

import tegraph as tg

pytestmark = ignore_warnings
VALUES = np.random.default_rng(0).normal(size=(2, 3, 5, 2))
EXPECTED = [0] * 15 + [1] * 15
INDEX = pd.MultiIndex.from_product(
    [["ann", "bo"], range(3), range(5)], names=["subject", "trial", "time"]
)
FRAME = pd.DataFrame(VALUES.reshape(-1, 2), INDEX, ["x", "y"])


@pytest.mark.parametrize(
    "data",
    [
        list(VALUES),
        FRAME,
        FRAME.reset_index(),
        xr.DataArray(VALUES.swapaxes(0, 1), dims=["trial", "subject", "time", "channel"]),
    ],
    ids=["list", "index", "columns", "xarray"],
)
def test_subjects_are_recognised(data):
    series = tg.TimeSeries(data)
    for own in series, tg.TimeSeries(series), series.select(series.names[:1]):
        for subject in 0, 1:
            assert set(own.values[own.subject == subject, 0]) == set(VALUES[subject, ..., 0].flat)
        assert own.trial.max() == 5


def test_subjects_are_read_from_one_file_or_from_one_each(tmp_path):
    FRAME.to_csv(tmp_path / "all.csv")
    assert tg.read(tmp_path / "all.csv").subject.tolist() == EXPECTED
    for name in "ann", "bo":
        FRAME.loc[name].to_csv(tmp_path / f"{name}.csv")
    both = tg.read([tmp_path / "ann.csv", tmp_path / "bo.csv"], trial="file")
    assert both.subject.tolist() == EXPECTED


def test_subjects_can_be_stated():
    trials = VALUES.reshape(6, 5, 2)
    assert tg.TimeSeries(trials, subjects=list("aaabbb")).subject.tolist() == EXPECTED
    assert not tg.TimeSeries(trials).subject.any()
    with pytest.raises(tg.InputError, match="one label for each of the 6 trials"):
        tg.TimeSeries(trials, subjects=["a", "b"])
