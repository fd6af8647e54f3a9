"""Training a stack, with early stopping on its held-out losses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tegraph.errors import InputError
from tegraph_agm.model import Model
from tegraph_agm.optimiser import Optimiser
from tegraph_agm.stack import Stack

_WIDE_ROW = 100
_STEPS_BETWEEN_CHECKS = 24  # at least, so that the averaged weights have caught up
#: A check counts as progress if it gains this many nats in all, and this share of the gain so far.
_LEAST_NATS, _LEAST_SHARE = 1.5, 0.005
#: Each plateau multiplies the learning rate by 0.4. After the third it is too small to gain much.
_RATE_DECAY, _MOST_PLATEAUS = 0.4, 3
#: A fold lags if it has under a third of a mean gain of at least 20 nats, which is beyond chance.
#: Stopping then would bias the estimate down, so training goes on for up to 12 more checks.
_CLEAR_NATS, _MOST_WAITS = 20, 12


@dataclass(frozen=True)
class Schedule:
    """`batch_size` is in rows, and `epochs` is a limit."""

    learning_rate: float
    batch_size: int
    epochs: int

    def n_windows(self, model: Model) -> int:
        """In one training batch. Batches have to differ for the optimiser to see their noise."""
        folds = model.folds
        return max(min(math.ceil(self.batch_size / folds.n_steps), folds.n_training // 4), 1)

    def n_scored_windows(self, model: Model, device: torch.device) -> int:
        """In one batch without gradients. Wide rows soon outgrow a CPU's caches."""
        multiple = 1 if device.type == "cpu" and model.width > _WIDE_ROW else 4
        return multiple * math.ceil(self.batch_size / model.folds.n_steps)


class _Progress:
    """What is known of one model's training so far."""

    def __init__(self, model: Model, losses: np.ndarray) -> None:
        self.model, self._n_rows = model, len(model.rows)
        self._first = self._by_fold(losses)
        self._lowest = self._first[0].sum()
        self._to_beat = _of_other_folds(self._first[0]) - _LEAST_NATS
        self._n_plateaus = self._n_waits = 0
        model.losses, model.curve = losses, [(0.0, *losses.sum(1) / self._n_rows)]

    @property
    def done(self) -> bool:
        return self._n_plateaus >= _MOST_PLATEAUS

    def record(self, epoch: float, losses: np.ndarray, *, last: bool) -> np.ndarray:
        """By fold: whether its weights are its best, whether it lags, and its rate's decay."""
        model, n_folds = self.model, self.model.folds.n_folds
        if self.done:
            return np.zeros((3, n_folds))
        model.curve.append((epoch, *losses.sum(1) / self._n_rows))
        by_fold = self._by_fold(losses)
        others = _of_other_folds(by_fold[0])
        better = others < self._to_beat
        self._to_beat[better] = others[better]
        fold = np.arange(losses.shape[1]) % n_folds
        model.losses = np.where([better[fold], np.roll(better, -1)[fold]], losses, model.losses)

        held_out, in_sample = self._first - by_fold
        clear = in_sample.mean() > _CLEAR_NATS and self._n_waits < _MOST_WAITS
        lagging = clear & (np.roll(in_sample, 1) < in_sample.mean() / 3)
        progress = self._lowest - by_fold[0].sum()
        self._lowest = min(self._lowest, by_fold[0].sum())
        # The first check comes before a hard pattern can be expected to show.
        flat = len(model.curve) > 2 and progress < max(_LEAST_NATS, _LEAST_SHARE * held_out.sum())
        plateau = flat and not lagging.any()
        self._n_waits += flat and not plateau
        self._n_plateaus += plateau
        _check_divergence(model, last=last or self.done)
        return np.array([better, lagging, np.full(n_folds, (not self.done) * _RATE_DECAY**plateau)])

    def _by_fold(self, losses: np.ndarray) -> np.ndarray:
        return losses.reshape(2, -1, self.model.folds.n_folds).sum(1)


def _of_other_folds(by_fold: np.ndarray) -> np.ndarray:
    """A fold's checkpoint is chosen on the other folds' rows, not on those that score it."""
    return by_fold.sum() - by_fold if len(by_fold) > 1 else by_fold.copy()


def train(models: Sequence[Model], schedule: Schedule, device: torch.device) -> None:
    """Give each model its weights, losses and curve. None depends on the others in the stack."""
    initial = [model.begin(device) for model in models]
    for model, own in zip(models, initial, strict=True):
        model.trained = False
        model.weights = {name: weight.value for name, weight in own.items()}
    stack, folds = Stack(models, device), models[0].folds
    n_folds, size = folds.n_folds, schedule.n_windows(models[0])
    optimiser = Optimiser(stack, initial, schedule.learning_rate, size)
    best = optimiser.average.clone()

    def measure() -> np.ndarray:
        scored = schedule.n_scored_windows(models[0], device)
        both = [stack.row_losses(optimiser.average, scored, held_out=h) for h in (True, False)]
        return folds.block_sums(np.stack(both, 1))

    running = [_Progress(*each) for each in zip(models, measure(), strict=True)]
    n_steps = math.ceil(schedule.epochs * folds.n_training / size)
    interval = min(max(_STEPS_BETWEEN_CHECKS, folds.n_training // size), n_steps)
    batches = folds.batches(size, interval)
    for step in range(interval, n_steps + 1, interval):
        for windows in torch.from_numpy(next(batches)).to(device):
            optimiser.step(windows)
        epoch, last = step * size / folds.n_training, step + interval > n_steps
        checks = [
            p.record(epoch, own, last=last) for p, own in zip(running, measure(), strict=True)
        ]
        better, lagging, decay = torch.from_numpy(np.hstack(checks)).float().to(device)[..., None]
        best = optimiser.average.where(better > 0, best)
        optimiser.adjust(decay, lagging)

        going = np.array([not progress.done for progress in running])
        if not going.any():
            break
        if going.mean() <= 3 / 4:
            _store(stack, best, ~going)
            members = torch.from_numpy(np.flatnonzero(going.repeat(n_folds))).to(device)
            optimiser.keep(members)
            best, running = best[members], [p for p in running if not p.done]
    _store(stack, best, np.ones(len(running), dtype=bool))


def _store(stack: Stack, matrix: torch.Tensor, wanted: np.ndarray) -> None:
    """Give the models their own weights, without the padding."""
    weights, n_folds = stack.unpacked(matrix.cpu()), stack.folds.n_folds
    for at in np.flatnonzero(wanted):
        model = stack.models[at]
        for name, old in model.weights.items():
            own = weights[name].numpy()[at * n_folds :]
            model.weights[name] = own[tuple(map(slice, old.shape))].copy()
        model.trained = True


def _check_divergence(model: Model, *, last: bool) -> None:
    """Falling back on the linear start would hide the failure behind a plausible number."""
    losses = np.array(model.curve)[:, 2]
    if not np.isfinite(model.curve[-1]).all() or (last and losses[1:].min() > losses[0] + 1):
        raise InputError("the agm estimator's loss diverged in training; lower learning_rate")
