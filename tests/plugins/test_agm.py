"""What the agm estimator finds. Small versions of benchmarks/agm_accuracy.py are among them."""

import math

import numpy as np
import pandas as pd
import pytest
import torch
from support import TEXTBOOK, chain, delayed, ignore_warnings, links, pair

import tegraph as tg

PAIR_TE = math.log(2) / 2


def te(data, source="x", target="y", *, given=(), lags=TEXTBOOK, **options):
    estimator = tg.estimator("agm", **options)
    return tg.transfer_entropy(data, source, target, given=given, estimator=estimator, **lags)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("system", [tg.simulate.linear_gaussian, tg.simulate.joint_process])
@pytest.mark.parametrize("stacking", [{}, {"n_noise": 2}, {"n_copies": 3}], ids=str)
def test_the_papers_systems_come_out_as_their_closed_forms(system, stacking):
    truth = system(20_000, seed=1, **stacking)
    matrix = tg.connectivity(truth.data, estimator="agm", **TEXTBOOK)
    # Sampling alone moves these by about 0.004 to 0.01.
    assert matrix.Y["X"] == pytest.approx(truth.out_te["X"], rel=0.02, abs=0.012)
    assert matrix.X["Y"] < 0.00025


@pytest.mark.parametrize("dynamics", ["mlp", "rnn", "gru", "lstm"])
def test_every_dynamics_finds_a_link_that_has_no_linear_part(dynamics):
    x, error = noise(2, 2500, seed=1)
    data = {"x": x, "y": delayed(x) ** 2 + error}
    result = te(data, dynamics=dynamics, observation="gaussian", memory=4)
    # A Gaussian forecaster's variance falls from 3 to 1.
    assert result.value == pytest.approx(math.log(3) / 2, abs=0.08)


def test_a_fold_that_misses_the_pattern_at_first_catches_up():
    x, error = noise(2, 5000)
    local = te({"x": x, "y": delayed(x) ** 2 + error}, dynamics="lstm").local
    # The blocks of 100 steps are dealt to five folds in turn. One that is stuck scores about 0.
    assert local.groupby(local.index // 100 % 5).mean().min() > local.mean() / 2


def test_a_source_may_set_only_the_variance():
    x, error = noise(2, 5000)
    data = {"x": x, "y": error * np.where(delayed(x) > 0, 2, 1)}
    assert te(data, observation="gaussian").value == pytest.approx(math.log(2.5 / 2) / 2, abs=0.02)


def test_open_lags_reach_a_long_delay_and_fixed_ones_do_not():
    data = pair(3000, lag=12)
    found = te(data, lags={})
    assert found.model.dynamics == "gru"
    assert "further back" in found.notes[0]
    assert found.value == pytest.approx(PAIR_TE, abs=0.04)
    assert te(data).value < 0.005
    assert te(pair(), lags={}).model.dynamics == "mlp"


def test_key_drivers_look_as_far_back_as_their_graph_did():
    drivers = tg.key_drivers(pair(lag=4), estimator=tg.estimator("agm", memory=5))
    assert drivers.out_te["x"] == pytest.approx(PAIR_TE, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_gru_makes_nothing_of_100_steps_of_noise(seed):
    assert te(noise(100, 2, seed=seed), 0, 1, dynamics="gru").value <= 0.05


def test_in_sample_scoring_overfits_but_its_test_is_not_fooled():
    result = te(noise(100, 2), 0, 1, scoring="in-sample")
    assert result.value == result.raw > 0.05
    assert result.local.mean() == pytest.approx(result.raw, abs=1e-5)
    assert result.pvalue > 0.05


@pytest.mark.parametrize("blur", [0, 0.01, 0.5])
def test_correlated_target_channels_add_no_information(blur):
    data = pair(4000)
    copies = data["y"][:, None] * [2, -1] + blur * noise(4000, 2, seed=1)
    result = te({"x": data["x"], "y": np.column_stack([data["y"], copies])})
    assert result.value == pytest.approx(te(data).value, abs=0.005)


def test_a_copied_category_adds_no_information():
    x, other = np.random.default_rng(0).integers(3, size=(2, 3000))
    y = np.where(noise(3000) > 0, delayed(x), other)
    assert te({"x": x, "y": np.c_[y, y]}).value == pytest.approx(
        te({"x": x, "y": y}).value, abs=0.01
    )


def observed(name, drive, rng):
    """A target of each kind, with its log-likelihood given `drive`."""
    from scipy import stats

    law = {
        "gaussian": lambda d: stats.norm(d),
        "laplace": lambda d: stats.laplace(d / 2),
        "poisson": lambda d: stats.poisson(np.exp(0.3 * d)),
        "negative-binomial": lambda d: stats.nbinom(2, 2 / (2 + 10 * np.exp(d / 2))),
        "categorical": lambda d: stats.bernoulli(1 / (1 + np.exp(-2 * d))),
    }[name]
    y = law(drive).rvs(random_state=rng)

    def density(law, values):
        return (law.pmf if hasattr(law, "pmf") else law.pdf)(values)

    grid = stats.norm.ppf((np.arange(200) + 0.5) / 200)[:, None]
    return y, np.log(density(law(drive), y) / density(law(grid), y).mean(axis=0)).mean()


@pytest.mark.parametrize(
    "name", ["gaussian", "laplace", "poisson", "negative-binomial", "categorical"]
)
def test_each_kind_of_target_gets_its_own_model_and_the_true_models_score(name):
    x = noise(6000, seed=1)
    y, truth = observed(name, delayed(x), np.random.default_rng(2))
    result = te({"x": x, "y": y})
    assert result.model.observations == {"y": name}
    # Only the Laplace target is far from its own family once the source is unknown.
    assert result.value == pytest.approx(truth, abs=0.03 if name == "laplace" else 0.008)


def test_a_target_of_mixed_kinds_gets_the_sum_of_its_independent_parts():
    bits = np.random.default_rng(1).integers(2, size=2000)
    frame = pd.DataFrame(pair() | {"bit": bits, "word": np.array(["no", "yes"])[delayed(bits)]})
    result = te(frame, ["x", "bit"], ["y", "word"])
    assert result.model.observations == {"y": "gaussian", "word": "categorical"}
    assert result.value == pytest.approx(te(pair()).value + math.log(2), abs=0.01)


def test_relabelling_symbols_changes_nothing():
    data = tg.simulate.isxr(400).data.to_frame()
    relabelled = data.assign(X=np.array([-7, 2, 3, 50])[data.X.astype(int)], S=data.S > 0)
    plain, other = (te(each, "S", "X", given="I").value for each in (data, relabelled))
    assert plain == other == pytest.approx(math.log(2), abs=0.05)


def test_conditioning_removes_an_indirect_link():
    lags = {"max_lag": 2, "history": 1}
    assert te(chain(), "a", "c", lags=lags).pvalue < 1e-6
    assert te(chain(), "a", "c", given="b", lags=lags).value < 0.002


@pytest.mark.parametrize("dynamics", ["mlp", "gru"])
@pytest.mark.parametrize("lost", ["some", "most"])
def test_missing_values_drop_only_their_own_samples(dynamics, lost):
    data = pair(4000)
    absent = noise(4000, seed=1) > 1 if lost == "some" else np.arange(4000) % 2000 > 700
    result = te(data | {"x": np.where(absent, np.nan, data["x"])}, dynamics=dynamics, memory=4)
    assert result.n_samples == len(result.local) == np.count_nonzero(~absent[:-1])
    assert result.value == pytest.approx(PAIR_TE, abs=0.05)
    assert result.local.mean() == pytest.approx(result.raw, abs=1e-5)


def test_a_source_gets_no_credit_for_when_it_is_missing():
    x, y = noise(2, 4000)
    assert te({"x": np.where(np.roll(y, -1) > 0.7, np.nan, x), "y": y}).value < 0.002


def test_no_memory_crosses_the_edge_of_a_trial():
    rng, trials, carried = np.random.default_rng(0), [], 0
    for _ in range(200):
        x, y = rng.normal(size=(2, rng.integers(5, 16)))
        trials.append({"x": x, "y": y / 10 + carried * (np.arange(len(y)) < 3)})
        carried = x[-1]
    assert te(trials, dynamics="gru").value < 0.01


def test_trials_of_unequal_length_are_pooled():
    data, cuts = pair(3000), [3, 10, 200, 230, 1500, 1507]
    trials = [
        {"x": x, "y": y} for x, y in zip(*(np.split(data[v], cuts) for v in "xy"), strict=True)
    ]
    result = te(trials, dynamics="gru", memory=6)
    assert result.n_samples == 3000 - 7
    assert result.value == pytest.approx(PAIR_TE, abs=0.04)


@pytest.mark.parametrize("spoilt", ["x", "y"])
def test_one_wild_value_neither_makes_nor_hides_a_link(spoilt):
    for seed in range(3):
        data = pair(1000, seed)
        data[spoilt][333] = 1e6
        assert te(data).value == pytest.approx(PAIR_TE, abs=0.09)
        assert te(data, "y", "x").value < 0.01


def test_a_burst_in_a_source_forecasts_no_absurd_count():
    rng = np.random.default_rng(0)
    x = rng.poisson(np.exp(noise(4000)))
    y = rng.poisson(0.1 + delayed(x))
    x[2222] = 10**7
    result = te({"x": x, "y": y}, observation="poisson")
    assert result.local.min() > -200
    assert result.raw > 0.1


def test_values_that_are_often_zero_or_rounded_give_no_more_than_they_hold():
    x, error = noise(2, 4000)
    # Each target is a function of y in `pair`, or of the sign of x, so its TE has that bound.
    abundance = np.exp(delayed(x) + error) * (delayed(x) + error > 0.5)
    assert 0.15 < te({"x": x, "y": abundance}).value < PAIR_TE
    assert 0.4 < te({"x": x, "y": np.exp(error) * (delayed(x) > 0)}).value < math.log(2)
    rounded = {"x": np.round(x * 3) / 3, "y": np.round(delayed(x) * 3) / 3}
    shares = np.unique(rounded["y"], return_counts=True)[1] / 4000
    assert te(rounded).value == pytest.approx(-shares @ np.log(shares), rel=0.1)


def test_a_noiseless_copy_is_found_and_called_unbounded():
    x = noise(500)
    with pytest.warns(tg.TegraphWarning, match="unbounded"):
        result = te({"x": x, "y": delayed(x)})
    assert result.value > 5
    assert result.pvalue < 1e-6


def test_a_target_that_its_own_past_fixes_has_nothing_to_gain():
    assert te({"x": noise(1000), "y": np.arange(1000) / 7}).value < 0.005


@pytest.mark.parametrize("proxy", [False, True])
def test_the_test_holds_its_level_where_the_forecasters_have_much_to_learn(proxy):
    pvalues = []
    for seed in range(25):
        x, y = noise(2, 500, seed=seed) * [[0.3], [0.1]]
        for step in range(1, len(y)):
            y[step] += np.sin(4 * y[step - 1])
        pvalues.append(te({"x": x + proxy * y, "y": y}).pvalue)
    # At a true level of 5%, five or more have a chance of under 1%.
    assert np.count_nonzero(np.array(pvalues) <= 0.05) <= 4
    assert min(pvalues) > 1e-3


def test_a_weak_link_is_significant_and_its_interval_holds_the_truth():
    truth = tg.simulate.linear_gaussian(4000, coupling=0.125)
    result = te(truth.data, "X", "Y")
    assert result.pvalue < 1e-4
    assert 0 < result.interval[0] < truth.out_te["X"] < result.interval[1] < 0.02


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise", "screened"])
def test_every_pruner_finds_a_chain(pruner):
    stages = [tg.pruner("greedy", estimator="gaussian"), tg.pruner("conditional", estimator="agm")]
    chosen = stages if pruner == "screened" else pruner
    graph = tg.discover(chain(1000), estimator="agm", pruner=chosen, alpha=0.001, **TEXTBOOK)
    assert links(graph) == {("a", "b"), ("b", "c")}
    assert set(graph.estimators.values()) == {"agm"}


def test_out_and_in_te_of_isxr():
    system = tg.simulate.isxr(600)
    drivers = tg.key_drivers(system.data, estimator="agm")
    assert drivers.out_te.to_dict() == pytest.approx(system.out_te, abs=0.04)
    assert drivers.in_te.to_dict() == pytest.approx(system.in_te, abs=0.04)


def test_effective_connectivity_of_three_spiking_regions():
    system = tg.simulate.spiking_regions(8000, relay=True, seed=1)
    matrix = tg.connectivity(system.data, estimator=tg.estimator("agm", memory=8), per_column=True)
    cells, true = matrix.stack(), list(system.graph.edges)
    assert cells[true].min() > 10 * cells.drop(true).max()
    assert cells[true].max() < 0.07 / 5


@ignore_warnings
def test_a_signal_spread_thinly_over_many_neurons_is_found():
    rng, (shared, other) = np.random.default_rng(0), noise(2, 4000, 1)
    spikes = {
        name: rng.poisson(np.exp(-1.5 + drive * rng.uniform(0.1, 0.5, 30)))
        for name, drive in (("x", shared), ("y", delayed(shared)), ("z", other))
    }
    spikes["y"][:, :2] = 0
    spikes["y"][77, 1] = 1
    matrix = tg.connectivity(spikes, estimator=tg.estimator("agm", dynamics="gru", memory=3))
    cells = matrix.stack()
    assert cells["x", "y"] > max(0.04, 10 * cells.drop(("x", "y")).max())


def test_the_command_line_takes_options_and_groups(cli, tmp_path):
    path = tmp_path / "pair.csv"
    tg.simulate.linear_gaussian(3000, n_copies=2).data.to_frame().to_csv(path)
    status, _, errors = cli(
        *("connectivity", path, "--estimator", "agm:dynamics=mlp,folds=4", "--per-column"),
        *("--groups", "X=X[*]", "--groups", "Y=Y[0],Y[1]", "--out", tmp_path / "te.csv"),
    )
    assert status == 0
    assert "mlp dynamics, and gaussian observations" in errors
    assert pd.read_csv(tmp_path / "te.csv", index_col=0).Y["X"] == pytest.approx(0.1276, abs=0.02)


def test_the_array_interface_gives_the_closed_form():
    x, error, z = noise(3, 4000, 1)
    assert tg.estimator("agm").cmi(x + z, x + z + error, z) == pytest.approx(PAIR_TE, abs=0.04)


def test_own_module_and_own_distribution():
    x = noise(2000)
    data = {"x": x, "y": np.abs(delayed(x)) + np.random.default_rng(1).standard_t(3, 2000) / 3}
    layer = torch.nn.Linear(16, 8)
    before = layer.weight.clone()
    result = te(
        data,
        dynamics=torch.nn.Sequential(layer, torch.nn.ReLU()),
        observation=lambda mean, log_scale: torch.distributions.StudentT(3, mean, log_scale.exp()),
        memory=1,
    )
    assert result.value == pytest.approx(0.5, abs=0.1)
    assert torch.equal(layer.weight, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dynamics": "transformer"}, "dynamics must be one of"),
        ({"observation": "normal"}, "observation must be one of"),
        ({"observation": "poisson"}, "'y' holds values that .* 'poisson' cannot"),
        ({"observation": "categorical"}, "too many"),
        ({"observation": lambda mean: mean}, "must return a distribution"),
        ({"observation": torch.distributions.Normal}, "must accept any real tensors"),
        ({"observation": lambda rate: torch.distributions.Exponential(rate.exp())}, "cannot give"),
        ({"dynamics": torch.nn.GRU(16, 4, batch_first=True, bidirectional=True)}, "later steps"),
        ({"dynamics": torch.nn.GRU(16, 4)}, "mixes windows"),
        ({"dynamics": torch.nn.Linear(3, 3)}, "hidden=16"),
        ({"folds": 1}, "folds must be"),
        ({"folds": 200}, "needs 800"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"learning_rate": 100}, "diverged"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_options_give_a_clear_error(options, message):
    with pytest.raises(tg.InputError, match=message):
        te(pair(300), **options)
