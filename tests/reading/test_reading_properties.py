"""Seeded random tables: each is read back exactly, and no damage to one gives a traceback."""

import contextlib

import numpy as np
import pandas as pd
import pytest
import scipy.io
from support import ignore_warnings

import tegraph as tg
from tegraph.reading import delimited

pytestmark = ignore_warnings

WRITERS = {
    "table.csv": lambda frame, path: frame.to_csv(path),
    "commas.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", na_rep="n/a"),
    "quoted.tsv": lambda frame, path: frame.to_csv(path, sep="\t", quoting=1),
    "spaced.txt": lambda frame, path: frame.to_csv(path, sep=" ", na_rep="NaN"),
    "table.csv.gz": lambda frame, path: frame.to_csv(path, lineterminator="\r\n"),
    "table.xlsx": lambda frame, path: frame.to_excel(path),
    "table.parquet": lambda frame, path: frame.to_parquet(path),
    "table.npz": lambda frame, path: np.savez(path, **arrays(frame)),
    "table.mat": lambda frame, path: scipy.io.savemat(path, arrays(frame), do_compression=True),
}


def arrays(frame):
    return {"data": frame.to_numpy(), "names": np.array(list(frame)), "day": frame.index.to_numpy()}


def random_table(seed, digits=17):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = rng.integers(12, 40), rng.integers(2, 7)
    values = rng.normal(size=(n_rows, n_columns)) * 10.0 ** rng.integers(-8, 9, n_columns)
    values[:, 0] = rng.poisson(3, n_rows)
    values[rng.random(values.shape) < 0.15] = np.nan
    days = pd.Index(rng.permutation(n_rows + 5)[:n_rows], name="day")
    frame = pd.DataFrame(values, days, [f"v{at}" for at in range(n_columns)])
    return frame.map(lambda value: float(f"{value:.{digits}g}"))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_back_the_same_numbers(name, tmp_path):
    for seed in range(4):
        frame = random_table(seed, digits=15 if name.endswith("xlsx") else 17)
        WRITERS[name](frame, tmp_path / name)
        read = tg.read(tmp_path / name).to_frame()
        pd.testing.assert_frame_equal(read, frame.sort_index(), check_exact=True)


@pytest.mark.parametrize("seed", range(4))
def test_an_even_file_is_parsed_whole_to_the_same_values_as_by_line(seed, tmp_path, monkeypatch):
    frame = random_table(seed)
    frame.index = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index, unit="D")
    lines = frame.to_csv().splitlines()
    uneven = [*lines[:3], "# a remark", *(line.replace(",-", ",−") for line in lines[3:])]
    (tmp_path / "even.csv").write_text("\n".join(lines), "utf-8")
    (tmp_path / "uneven.csv").write_text("\n".join(uneven), "utf-8")
    by_line = tg.read(tmp_path / "uneven.csv").to_frame()
    monkeypatch.delattr(delimited._Parser, "by_line")
    pd.testing.assert_frame_equal(
        tg.read(tmp_path / "even.csv").to_frame(), by_line, check_exact=True
    )


def damaged(content, rng):
    at = rng.integers(len(content))
    noise = bytes(rng.choice(list(b'\x00\xff\n\t ,;"#-.:0e9x'), rng.integers(1, 5)).tolist())
    ways = [content[:at], content[:at] + noise + content[at + len(noise) :], content[at:]]
    return ways[rng.integers(len(ways))]


@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    path, rng = tmp_path / name, np.random.default_rng(0)
    WRITERS[name](random_table(0), path)
    content, n_read = path.read_bytes(), 0
    for _ in range(12):
        path.write_bytes(damaged(content, rng))
        with contextlib.suppress(tg.InputError):
            assert not np.isinf(tg.read(path).values).any()
            n_read += 1
    assert n_read < 12
