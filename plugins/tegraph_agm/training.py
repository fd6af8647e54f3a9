"""Training a stack until its held-out losses stop falling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from tegraph.contracts import InputError
from tegraph_agm.model import Model
from tegraph_agm.optimiser import Optimiser
from tegraph_agm.stack import Stack

_WIDE_ROW = 100
_STEPS_BETWEEN_CHECKS = 24
#: A check counts as progress if it gains this many nats in all, and this share of the gain so far.
_LEAST_NATS, _LEAST_SHARE = 1.5, 0.005
_SLOWING = 0.4
_MOST_STALLS = 3
#: How many checks a fold that has yet to find what the others have is waited for.
_MOST_WAITS = 12
_CLEAR_NATS = 20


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
        self.model, self.n_rows = model, len(model.rows)
        self._first = _by_fold(model, losses)
        self._lowest = self._first.sum()
        self._to_beat = _of_other_folds(self._first) - _LEAST_NATS
        self._n_stalls = self._n_waits = 0
        model.losses, model.curve = losses, [(0.0, *losses.sum(1) / self.n_rows)]

    @property
    def done(self) -> bool:
        return self._n_stalls >= _MOST_STALLS

    def record(self, epoch: float, losses: np.ndarray) -> tuple[np.ndarray, bool]:
        """Which folds have their best weights yet, and whether progress has stalled."""
        model, n_folds = self.model, self.model.folds.n_folds
        model.curve.append((epoch, *losses.sum(1) / self.n_rows))
        by_fold = _by_fold(model, losses)
        others = _of_other_folds(by_fold)
        better = others < self._to_beat
        self._to_beat[better] = others[better]
        fold = np.arange(losses.shape[1]) % n_folds
        model.losses = np.where([better[fold], np.roll(better, -1)[fold]], losses, model.losses)
        return better, self._stalled(by_fold)

    def _stalled(self, by_fold: np.ndarray) -> bool:
        gains, progress = self._first - by_fold, self._lowest - by_fold.sum()
        self._lowest = min(self._lowest, by_fold.sum())
        # The first check comes before a hard pattern can be expected to show.
        if len(self.model.curve) <= 2 or progress >= max(_LEAST_NATS, _LEAST_SHARE * gains.sum()):
            return False
        lagging = gains.mean() > _CLEAR_NATS and gains.min() < gains.mean() / 3
        if lagging and self._n_waits < _MOST_WAITS:
            self._n_waits += 1
            return False
        self._n_stalls += 1
        return True


def _by_fold(model: Model, losses: np.ndarray) -> np.ndarray:
    return losses[0].reshape(-1, model.folds.n_folds).sum(0)


def _of_other_folds(by_fold: np.ndarray) -> np.ndarray:
    """The rows that score a fold have no say in which of its weights are scored."""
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
        better = np.zeros((len(running), n_folds), dtype=bool)
        slowing = np.ones((len(running), n_folds), dtype=np.float32)
        for at, (progress, losses) in enumerate(zip(running, measure(), strict=True)):
            if not progress.done:
                better[at], stalled = progress.record(step * size / folds.n_training, losses)
                slowing[at] = 0 if progress.done else _SLOWING if stalled else 1
                _check_sane(progress.model, last=progress.done or step + interval > n_steps)
        best = optimiser.average.where(torch.from_numpy(better).view(-1, 1).to(device), best)
        optimiser.rate *= torch.from_numpy(slowing).view(-1, 1).to(device)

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
    """Hand the models their own weights, without the padding."""
    weights, n_folds = stack.unpacked(matrix.cpu()), stack.folds.n_folds
    for at in np.flatnonzero(wanted):
        model = stack.models[at]
        for name, old in model.weights.items():
            own = weights[name].numpy()[at * n_folds :]
            model.weights[name] = own[tuple(map(slice, old.shape))].copy()
        model.trained = True


def _check_sane(model: Model, *, last: bool) -> None:
    """Falling back on the linear start would hide the failure behind a plausible number."""
    losses = np.array(model.curve)[:, 2]
    if not np.isfinite(model.curve[-1]).all() or (last and losses[1:].min() > losses[0] + 1):
        raise InputError("the agm estimator's loss diverged in training; lower learning_rate")
