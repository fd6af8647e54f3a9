import numpy as np
import pytest
from support import BUNDLED, UNTRAINED, OneMethod, chain, delayed, pair

import tegraph as tg


@pytest.mark.parametrize("estimator", [*UNTRAINED, OneMethod()])
@pytest.mark.parametrize("conditional", [True, False])
def test_each_cell_is_that_pairs_te(estimator, conditional):
    data = {name: values > 0 for name, values in chain(6000).items()}
    data["d"] = np.column_stack([data["d"], delayed(data["a"]) & data["d"]])
    options = {"estimator": estimator, "unit": "bits", "max_lag": 1, "history": 2}
    matrix = tg.connectivity(data, conditional=conditional, **options)
    assert not np.diag(matrix).any()
    for source, target in ["ab", "ba", "ac", "db", "cb"]:
        given = [name for name in data if name not in (source, target)] if conditional else []
        expected = tg.transfer_entropy(data, source, target, given=given, **options).value
        assert matrix.loc[source, target] == pytest.approx(expected, abs=1e-9)


def test_per_column_divides_by_the_targets_width():
    data = {name: np.column_stack([pair(seed=s)[name] for s in range(3)]) for name in "xy"}
    assert tg.connectivity(data).loc["x", "y"] == pytest.approx(3 * 0.347, abs=0.08)
    assert tg.connectivity(data, per_column=True).loc["x", "y"] == pytest.approx(0.347, abs=0.03)


@pytest.mark.parametrize("estimator", UNTRAINED)
def test_too_much_conditioning_falls_back_on_parents_and_says_so(estimator):
    data = pair(120) | dict(enumerate(np.random.default_rng(1).normal(size=(130, 120))))
    with pytest.warns(tg.TegraphWarning, match="discovered parents"):
        matrix = tg.connectivity(data, estimator=estimator, progress=False)
    assert matrix.stack().idxmax() == ("x", "y")
    assert "discovered parents" in matrix.attrs["notes"][-1]


@pytest.mark.parametrize("estimator", [*BUNDLED, OneMethod()])
def test_a_pair_that_never_overlaps_is_unknown_and_not_zero(estimator):
    data = chain(400)
    data["a"][:200] = data["d"][190:] = np.nan
    with pytest.warns(tg.TegraphWarning, match="2 pairs have too few"):
        matrix = tg.connectivity(data, conditional=False, estimator=estimator)
    assert np.isnan(matrix.loc["a", "d"])
    assert matrix.loc["a", "b"] > 0.2
