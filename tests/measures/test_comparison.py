import numpy as np
import pandas as pd
import pytest

import tegraph as tg

NAMES = list("abcdef")
OFF_DIAGONAL = ~np.eye(6, dtype=bool)


def matrices(seed=0, blur=1.0):
    reference, noise = np.random.default_rng(seed).normal(size=(2, 6, 6))
    return [pd.DataFrame(each, NAMES, NAMES) for each in (reference + blur * noise, reference)]


def test_the_correlation_is_pearsons_off_the_diagonal():
    cells = [table.to_numpy()[OFF_DIAGONAL] for table in matrices()]
    result = tg.compare_connectivity(*matrices())
    assert result.correlation == pytest.approx(np.corrcoef(cells)[0, 1])
    assert (result.n_pairs, len(result.null)) == (30, 25_000)
    assert 0 < result.pvalue < 0.01


def test_tables_are_matched_by_name_and_unknown_cells_left_out():
    matrix, reference = matrices()
    shuffled = reference.loc[NAMES[::-1], list("cabfed")].assign(g=1.0)
    assert tg.compare_connectivity(matrix, shuffled) == tg.compare_connectivity(matrix, reference)
    shuffled.loc["a", "b"] = np.nan
    assert tg.compare_connectivity(matrix, shuffled).n_pairs == 29


def test_pvalues_of_unrelated_matrices_are_uniform():
    unrelated = (matrices(seed, blur=1e6) for seed in range(300))
    pvalues = [tg.compare_connectivity(*both, n_resamples=199).pvalue for both in unrelated]
    assert np.quantile(pvalues, [0.1, 0.5, 0.9]) == pytest.approx([0.1, 0.5, 0.9], abs=0.07)


def test_one_matching_link_is_as_likely_as_chance_makes_it():
    single = np.zeros((3, 3))
    single[0, 1] = 1
    assert tg.compare_connectivity(single, single).pvalue == pytest.approx(5**5 / 6**6, abs=0.005)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (np.ones((5, 5)), "of one size"),
        (np.eye(6), "not all equal"),
        (matrices()[1].drop(columns="c"), "each of 'c'"),
        ("anatomy.csv", "tables of numbers"),
    ],
)
def test_an_unusable_reference_is_refused(reference, message):
    with pytest.raises(tg.InputError, match=message):
        tg.compare_connectivity(matrices()[0], reference)
