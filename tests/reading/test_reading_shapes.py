"""Tables that are not simply a row for each time: turned, long, in several files, or of spikes."""

import numpy as np
import pandas as pd
import pytest
from support import ignore_warnings, pair

import tegraph as tg

pytestmark = ignore_warnings


BIOM = """# Constructed from biom file
#OTU ID\t03\t01\t02\t04\ttaxonomy
007\t3.0\t1.0\t2.0\t4.0\tBacteria; Firmicutes
12\t30.0\t10.0\t20.0\t40.0\tBacteria; Bacteroidetes
"""
METADATA = """sample-id\thost\tday\tpH
#q2:types\tcategorical\tnumeric\tnumeric
01\tann\t1\t6.5
02\tann\t2\t7.1
03\tbob\t1\t6.9
04\tbob\t2\t6.1
05\tbob\t3\t6.0
"""


def test_taxa_in_rows_take_their_times_and_subjects_from_metadata(saved):
    table, metadata = saved(BIOM), saved(METADATA, "samples.tsv")
    with pytest.raises(tg.InputError, match="pass trial='host'"):
        tg.read(table, metadata=metadata)
    series = tg.read(table, metadata=metadata, trial="host")
    assert (series.names, series.age.tolist()) == (["007", "12"], [0, 1, 0, 1])
    assert series.values[:, 0].tolist() == [3, 4, 1, 2]
    assert all(name in " ".join(series.notes) for name in ("'taxonomy'", "'pH'", "'05'"))
    with_ph = tg.read(table, metadata=metadata, trial="host", columns=["12", "pH"])
    assert with_ph.values[0].tolist() == [30, 6.9]


def test_metadata_also_describe_samples_in_rows(saved):
    table = saved("sample_id,a\n02,5\n01,7\n")
    assert tg.read(table, metadata=saved(METADATA, "m.tsv")).values.tolist() == [[7], [5]]


def test_a_sample_without_metadata_is_named(saved):
    with pytest.raises(tg.InputError, match="no row for '04'"):
        tg.read(saved(BIOM), metadata=saved(METADATA.replace("04", "40"), "samples.tsv"))


def test_samples_without_times_keep_the_order_of_the_file_and_say_so(saved):
    series = tg.read(saved("Feature ID,gut2,gut1\nx,5,6\ny,7,8\n"))
    assert series.values.tolist() == [[5, 7], [6, 8]]
    assert "metadata=" in series.notes[-1]


@pytest.mark.parametrize(
    "header",
    [
        "taxon,10,9",
        "#OTU ID,day10,day9",
        "gauge,2024-01-10,2024-01-09",
        ",Feb 2024,Jan 2024",
        "t,10,9",
    ],
)
def test_times_along_the_header_turn_the_table(saved, header):
    series = tg.read(saved(f"{header}\nx,5,6\ny,7,8\n"))
    assert (series.names, series.values.tolist()) == (["x", "y"], [[6, 8], [5, 7]])


def test_the_axis_option_settles_a_text_table(saved):
    numbered = saved("gene,1,2,3\nx,5,6,9\ny,7,8,4\n")
    with pytest.raises(tg.InputError, match="time_axis=1"):
        tg.read(numbered)
    assert tg.read(numbered, time_axis="columns").names == ["x", "y"]
    assert len(tg.read(numbered, time_axis="rows")) == 2
    bare = saved("0.5 " * 30 + "\n" + "1.5 " * 30)
    with pytest.raises(tg.InputError, match="time_axis=1 for 30"):
        tg.read(bare)
    assert tg.read(bare, time_axis=1).values.shape == (30, 2)
    assert tg.read(bare, time_axis=0).values.shape == (2, 30)


WIDE = pd.DataFrame(
    {"subject": [*"AAABBB"], "day": [1, 2, 3] * 2, "x": [0.5, 2, 1, 7, 3, 4], "y": [9, 4, 6.5] * 2}
)


@pytest.mark.parametrize("naming", [("variable", "value"), ("taxon", "count"), ("what", "level")])
def test_a_tidy_table_equals_the_wide_one(saved, naming):
    tidy = WIDE.melt(["subject", "day"], var_name=naming[0], value_name=naming[1])
    path, options = saved(tidy.to_csv(index=False), "tidy.csv"), {}
    if naming[0] == "what":
        with pytest.raises(tg.InputError, match="names_from='what'"):
            tg.read(path)
        options = {"names_from": "what"}
    expected = tg.read(saved(WIDE.to_csv(index=False))).to_frame()
    pd.testing.assert_frame_equal(tg.read(path, **options).to_frame(), expected)


def test_a_tidy_table_reports_absent_values_and_merges_repeats(saved):
    rows = "1,x,0.5,m\n1,y,2,s\n2,x,1.5,m\n2,x,2.5,m\n3,x,3,m\n3,y,5,s\n"
    series = tg.read(saved("day,name,value,unit\n" + rows), repeats="first")
    np.testing.assert_array_equal(series.values, [[0.5, 2], [1.5, np.nan], [3, 5]])
    assert "Left out, beside the values: 'unit'." in series.notes


def test_stations_can_be_variables_or_trials(saved):
    path = saved(WIDE.rename(columns={"subject": "site"}).to_csv(index=False))
    assert tg.read(path, names_from="site").names == ["A.x", "A.y", "B.x", "B.y"]
    assert tg.read(path, trial="site").trial.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("columns", [["animal_id", "day", "x"], ["animal_id", "x"]])
def test_an_id_that_marks_runs_of_rows_is_the_trial(saved, columns):
    frame = WIDE.assign(animal_id=[17] * 3 + [4] * 3)[columns]
    series = tg.read(saved(frame.to_csv(index=False)))
    assert (series.names, series.age.tolist()) == (["x"], [0, 1, 2] * 2)


def test_trials_are_numbered_anew_in_each_subject(saved):
    rows = "".join(f"{subject},{trial},0.5\n" * 2 for subject in "AB" for trial in (1, 2))
    assert tg.read(saved("subject,trial,x\n" + rows)).age.tolist() == [0, 1] * 4


def test_files_are_joined_on_time_however_each_was_saved(saved):
    east = saved("date,flow,rain\n2024-01-13,1,5\n2024-01-14,2,6\n", "east.csv")
    west = saved("Datum;flow\n15.01.2024;4,5\n14.01.2024;3,5\n", "west.csv")
    series = tg.read([east, west])
    assert series.names == ["east.flow", "rain", "west"]
    expected = [[1, 5, np.nan], [2, 6, 3.5], [np.nan, np.nan, 4.5]]
    np.testing.assert_array_equal(series.values, expected)
    assert any("1 of the 3 times" in note for note in series.notes)
    assert tg.read([east, west], columns="flow").names == ["east", "west"]
    assert tg.read([east, west], drop="rain").names == ["east", "west"]


def test_files_with_subjects_are_joined_on_both(saved):
    first = saved(WIDE.drop(columns="y").to_csv(index=False), "x.csv")
    second = saved(WIDE.drop(columns="x")[::-1].to_csv(index=False), "y.csv")
    np.testing.assert_array_equal(tg.read([first, second]).values, WIDE[["x", "y"]])


def test_files_of_successive_periods_are_one_series(saved):
    paths = [saved("day,a\n3,7\n4,8\n", "late.csv"), saved("day,a\n1,5\n2,6\n", "early.csv")]
    assert tg.read(paths).to_frame().a.to_dict() == {1: 5, 2: 6, 3: 7, 4: 8}


def test_files_without_times_need_an_option(saved):
    paths = [saved("a,b\n1,5\n2,6\n", "one.csv"), saved("b,a\n7,3\n8,4\n", "two.csv")]
    with pytest.raises(tg.InputError, match="trial='file'"):
        tg.read(paths)
    trials = tg.read(paths, trial="file")
    assert (trials.values[:, 0].tolist(), trials.age.tolist()) == ([1, 2, 3, 4], [0, 1, 0, 1])
    assert tg.read(paths, time=False).names == ["one.a", "one.b", "two.b", "two.a"]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("day,b\n8,1\n9,2\n", "no time in common"),
        ("date,b\n2024-01-01,1\n2024-01-02,2\n", "has numbered times and .* has dates"),
        ("day,b\n1,1\n2,x\n", "other.csv, 'b' has 'x' on line 3"),
    ],
)
def test_files_that_do_not_join_name_the_cause(saved, other, message):
    with pytest.raises(tg.InputError, match=message):
        tg.read([saved("day,a\n1,5\n2,6\n"), saved(other, "other.csv")])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,unit,depth\n0.3,7,40\n0.05,3,80\n0.01,3,80\n0.39,7,40\n", {}),
        ("3 0.01\n3 0.05\n7 0.3\n7 0.39\n", {"time": 1, "names_from": 0}),
        ("a,b\n0.01,0.3\n0.05,0.39\n", {}),
    ],
)
def test_spike_times_are_counted_in_bins(saved, text, options):
    series = tg.read(saved(text), bin_width=0.1, **options)
    assert series.values.T.tolist() == [[2, 0, 0, 0], [0, 0, 0, 2]]


def test_spikes_are_counted_in_each_trial(saved):
    path = saved("trial,neuron,spike_time\n1,a,0.5\n1,b,1.5\n2,b,0.2\n2,b,0.7\n")
    with pytest.raises(tg.InputError, match="bin_width="):
        tg.read(path)
    assert tg.read(path, bin_width=1).values.tolist() == [[1, 0], [0, 1], [0, 2], [0, 0]]
    with pytest.raises(tg.InputError, match="raise bin_width"):
        tg.read(path, bin_width=1e-12)


def test_the_command_line_joins_files_and_bins_spikes(saved, cli):
    frame = pd.DataFrame(pair(300)).rename_axis("day")
    files = [saved(frame[name].rename("flow").to_csv(), f"{name}.csv") for name in frame]
    roles = ["--source", "x", "--target", "y", "--estimator", "gaussian", "--max-lag", 1]
    status, joined, _ = cli("te", *files, "--columns", "flow", *roles)
    assert (status, joined) == (0, cli("te", saved(frame.to_csv()), *roles)[1])

    times = np.random.default_rng(0).uniform(0, 30, 200)
    spikes = saved(pd.DataFrame({"x": times, "y": times + 0.1}).to_csv(index=False))
    assert cli("te", spikes, "--bin-width", 0.1, *roles)[0] == 0


def test_the_command_line_spells_a_remedy_as_it_is_typed(saved, cli):
    status, _, message = cli("discover", saved("a,b\n1,2\n-999,3\n2,1\n"))
    assert status == 2
    assert "--missing '-999'" in message
