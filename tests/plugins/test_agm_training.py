"""How the agm estimator trains: stacks, folds, memory, devices and global state."""

import numpy as np
import pytest
import torch
from support import TEXTBOOK, chain, pair

import tegraph as tg
from tegraph.contracts import Embedding
from tegraph_agm import devices, dynamics, fitting, linear, observations
from tegraph_agm.folds import Folds


@pytest.fixture
def stacks(monkeypatch):
    """The number of models in each stack that is trained."""
    sizes, train = [], fitting.train

    def counting(models, *arguments, **options):
        sizes.append(len(models))
        train(models, *arguments, **options)

    monkeypatch.setattr(fitting, "train", counting)
    return sizes


def test_a_network_trains_as_one_stack_and_shares_its_models(stacks):
    tg.connectivity(chain(300), estimator="agm", **TEXTBOOK)
    assert stacks == [4 * 3 + 4]


@pytest.mark.parametrize("pruner", ["greedy", "conditional", "pairwise"])
def test_a_pruners_first_pass_is_one_stack(stacks, pruner):
    tg.discover(chain(300), estimator="agm", pruner=pruner, **TEXTBOOK)
    assert stacks[0] == 4 * 3 + 4


def test_progress_counts_the_models(monkeypatch):
    monkeypatch.setattr(devices, "room", lambda _: 1)
    calls = []
    tg.connectivity(pair(100), estimator="agm", progress=lambda *call: calls.append(call))
    assert calls == [(1, 4), (2, 4), (3, 4), (4, 4)]


def test_an_own_distribution_never_meets_padding():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 0.5, 1000)
    data = {"x": x, "y": rng.gamma(4, np.roll(x, 1)[:, None] / 4, (1000, 2))}
    estimator = tg.estimator(
        "agm", observation=lambda a, b: torch.distributions.Gamma(a.exp(), b.exp())
    )
    matrix = tg.connectivity(data, estimator=estimator)
    assert matrix.y["x"] > 0.3 > 0.01 > matrix.x["y"]


def test_pvalue_interval_and_local_train_nothing_more(stacks):
    result = tg.transfer_entropy(pair(300), "x", "y", estimator="agm")
    assert result.pvalue < 0.01 < result.interval[0] < result.local.mean()
    assert stacks == [2]


@pytest.mark.parametrize("dynamics", ["mlp", "gru"])
@pytest.mark.parametrize("kind", ["real", "count", "category"])
def test_an_estimate_does_not_depend_on_what_it_is_stacked_with(kind, dynamics):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(600, 1))
    drive = np.roll(a, 1) + rng.normal(size=(600, 5))
    make = {
        "real": lambda part, _: part,
        "count": lambda part, _: rng.poisson(np.exp(part / 4)),
        "category": lambda part, cuts: np.digitize(part, cuts) - 1,
    }[kind]
    data = {"a": a, "b": make(drive[:, :2], [0]), "c": make(drive[:, 2:], [-1, 0, 1])}
    options = {"estimator": tg.estimator("agm", dynamics=dynamics, memory=2), **TEXTBOOK}
    together = tg.connectivity(data, conditional=False, **options)
    alone = tg.transfer_entropy(data, "a", "b", **options)
    assert together.b["a"] == pytest.approx(alone.value, abs=1e-3)
    assert alone.value > 0.02


@pytest.mark.parametrize("memory", [0, 3, 20])
@pytest.mark.parametrize("seed", range(8))
def test_each_row_is_scored_once_by_a_fold_that_never_trains_on_it(memory, seed):
    rng = np.random.default_rng(seed)
    series = tg.TimeSeries([rng.normal(size=(n, 1)) for n in rng.integers(3, 150, 12)])
    rows = Embedding(series, [2]).rows
    rows = rows[rng.random(len(rows)) < (1 if seed % 2 else 0.4)]
    folds = Folds(rows, series.age - 2, 5, memory, seed)

    def scored(windows):
        found = folds.windows[windows][folds.scored[windows]]
        return found[np.isin(found, rows)]

    assert sorted(scored(folds.held_out)) == rows.tolist()
    batches = next(folds.batches(50, 40))
    for fold, training in enumerate(folds.training_rows(rows)):
        assert set(scored(batches[:, fold])) == set(rows[training])
        assert set(scored(folds.held_out[fold])) == set(rows[~training])
    assert (np.ptp(series.trial[folds.windows], axis=1) == 0).all()


def test_many_short_trials_are_held_out_whole():
    series = tg.TimeSeries(np.random.default_rng(0).normal(size=(333, 11, 1)))
    rows = Embedding(series, [1]).rows
    blocks = Folds(rows, series.age - 1, 5, 0, 0).block[rows].reshape(333, 10)
    assert (np.ptp(blocks, axis=1) == 0).all()


@pytest.mark.parametrize("name", observations.BUILT_IN)
def test_each_loss_is_its_distributions(name):
    observation, rng = observations.BUILT_IN[name], np.random.default_rng(0)
    n_parameters = 4 if name == "categorical" else observation.n_parameters
    parameters = torch.from_numpy(rng.normal(size=(2, n_parameters, 3, 50)))
    values = torch.from_numpy(rng.integers(4, size=(2, 3, 50))).double()
    expected = -observation.distribution(parameters).log_prob(values)
    assert torch.allclose(observation.loss(parameters, values), expected)


@pytest.mark.parametrize(
    ("name", "layer", "gates"),
    [
        ("rnn", torch.nn.RNN, [0]),
        ("gru", torch.nn.GRU, [1, 0, 2]),
        ("lstm", torch.nn.LSTM, [1, 0, 3, 2]),
    ],
)
def test_each_stacked_cell_is_pytorchs_own(name, layer, gates):
    rng, cell = np.random.default_rng(0), dynamics.BUILT_IN[name]
    weights = {key: torch.from_numpy(w.value) for key, w in cell.initial(rng, 2, 3, 4).items()}
    inputs = torch.from_numpy(rng.normal(size=(2, 3, 6 * 5)))
    (states,) = cell.features(weights, inputs, 6)

    reference = layer(4, 4).double()
    own = {
        key: value[1].unflatten(0, (-1, 4))[gates].flatten(0, 1)
        for key, value in weights.items()
        if key != "latent"
    }
    state = {"weight_ih_l0": own["drive"], "weight_hh_l0": own["feedback"]}
    reference.load_state_dict(
        state | {"bias_ih_l0": own["bias"][:, 0], "bias_hh_l0": 0 * own["bias"][:, 0]}
    )
    expected = reference((weights["latent"][1] @ inputs[1]).T.reshape(6, 5, 4))[0]
    assert torch.allclose(states[1].T.reshape(6, 5, 4), expected)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("can't allocate memory")]
)
def test_running_out_of_memory_shrinks_the_stack_and_then_the_batch(monkeypatch, error):
    expected, train, fitted = tg.connectivity(chain(), estimator="agm"), fitting.train, set()

    def cramped(models, schedule, **options):
        if len(models) * schedule.batch_size > 300:
            raise error
        fitted.add((len(models), schedule.batch_size))
        train(models, schedule, **options)

    monkeypatch.setattr(fitting, "train", cramped)
    assert np.allclose(tg.connectivity(chain(), estimator="agm"), expected, atol=0.005)
    assert fitted == {(1, 256)}


def test_memory_that_never_suffices_is_an_error(monkeypatch):
    def full(*_, **__):
        raise MemoryError

    monkeypatch.setattr(fitting, "train", full)
    with pytest.raises(MemoryError, match="does not fit"):
        tg.transfer_entropy(pair(100), "x", "y", estimator="agm")


@pytest.mark.parametrize(
    ("n_cuda", "mps", "kind"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_auto_prefers_a_gpu(monkeypatch, n_cuda, mps, kind):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: n_cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert devices.pick("auto").type == kind


def global_state():
    flags = torch.get_num_threads(), torch.get_default_dtype(), torch.is_grad_enabled()
    return torch.get_rng_state().tolist(), flags, torch.get_float32_matmul_precision()


def test_global_state_is_neither_changed_nor_felt():
    def run(seed=0):
        x, error = np.random.default_rng(0).normal(size=(2, 400))
        data = {"x": x, "y": np.roll(x, 1) ** 2 + error}
        before = global_state()
        result = tg.transfer_entropy(data, "x", "y", estimator="agm", seed=seed)
        found = result.value, result.pvalue, result.model.forecast().to_numpy().tolist()
        assert global_state() == before
        return found

    plain = run()
    with torch.random.fork_rng(devices=[]), torch.inference_mode(), torch.autocast("cpu"):
        torch.manual_seed(5)
        torch.set_default_dtype(torch.float64)
        try:
            assert run() == plain
        finally:
            torch.set_default_dtype(torch.float32)
    assert run(seed=1) != plain


def test_the_inverse_factor_survives_a_matrix_that_rounding_made_indefinite():
    matrices = torch.tensor([[[4, 2], [2, 3]], [[1, 1], [1, 1 - 1e-15]]], dtype=torch.float64)
    roots = linear.inverse_cholesky(matrices)
    torch.testing.assert_close(roots[0].T @ roots[0], matrices[0].inverse(), rtol=1e-12, atol=0)
    solved = roots[1].T @ (roots[1] @ matrices[1, 0])
    torch.testing.assert_close(matrices[1] @ solved, matrices[1, 0])


def test_the_linear_start_fits_exactly_from_duplicated_inputs():
    inputs = torch.from_numpy(np.random.default_rng(0).normal(size=(3, 500))).repeat(20, 1)
    target = 2 * inputs[:1] - inputs[1:2]
    slopes, _ = linear.regression(inputs, target, torch.ones(1, 500, dtype=torch.bool))
    torch.testing.assert_close(slopes[0] @ inputs, target, rtol=0, atol=1e-6)
