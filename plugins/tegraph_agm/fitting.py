"""Cutting any number of models into stacks that fit in memory."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch

from tegraph_agm import devices
from tegraph_agm.model import Model
from tegraph_agm.stack import Stack
from tegraph_agm.training import Schedule, train

_COPIES_OF_WEIGHTS = 16
_SMALLEST_BATCH = 8


class Fitter:
    """Trains and scores models. Where memory runs out, it halves the stack, then the batch."""

    def __init__(self, schedule: Schedule, device: torch.device) -> None:
        self.schedule, self.device = schedule, device
        self._most_bytes = np.inf

    def fit(self, models: Sequence[Model], progress: Callable[[int, int], object] | None) -> None:
        n_done = 0

        def work(part: list[Model], schedule: Schedule) -> None:
            nonlocal n_done
            train(part, schedule, device=self.device)
            n_done += len(part)
            if progress:
                progress(n_done, len(models))

        self._in_stacks(models, work)

    def row_losses(self, models: Sequence[Model]) -> list[np.ndarray]:
        """Each trained model's held-out loss in every row of the series."""
        found: dict[Model, np.ndarray] = {}

        def score(part: list[Model], schedule: Schedule) -> None:
            stack = Stack(part, self.device)
            weights = stack.packed([model.weights for model in part])
            losses = stack.row_losses(weights, schedule.n_scored_windows(part[0], self.device))
            found.update(zip(part, losses, strict=True))

        self._in_stacks(models, score)
        return [found[model] for model in models]

    @devices.isolated()
    def _in_stacks(
        self, models: Iterable[Model], work: Callable[[list[Model], Schedule], None]
    ) -> None:
        alike: dict[tuple, list[Model]] = {}
        for model in models:
            # Padding is 0, which a user's own distribution may not allow.
            width = len(model.target) if model.observation.support == "raw" else None
            alike.setdefault((model.observation, model.folds, width), []).append(model)
        for waiting in alike.values():
            # Largest first, so that models of one size share a stack and little is padding.
            waiting.sort(key=self._bytes, reverse=True)
            while waiting:
                each = self._bytes(waiting[0])
                count = max(int(min(devices.room(self.device), self._most_bytes) // each), 1)
                try:
                    work(waiting[:count], self.schedule)
                    del waiting[:count]
                except (RuntimeError, MemoryError) as error:
                    if not devices.out_of_memory(error):
                        raise
                    self._make_room(min(count, len(waiting)), each)

    def _make_room(self, n_models: int, bytes_each: int) -> None:
        self._most_bytes = n_models // 2 * bytes_each
        if n_models == 1:
            if self.schedule.batch_size <= _SMALLEST_BATCH:
                raise MemoryError(f"one agm model does not fit on {self.device}") from None
            self.schedule = replace(self.schedule, batch_size=self.schedule.batch_size // 2)

    def _bytes(self, model: Model) -> int:
        n_inputs, n_outputs = model.n_inputs, model.n_parameters * len(model.target)
        per_row = 4 * model.width + model.dynamics.footprint * model.hidden + 12 * n_outputs
        n_rows = self.schedule.n_windows(model) * model.folds.n_steps
        n_read = n_inputs + 2 * model.hidden + model.n_peer_features * len(model.target)
        n_weights = n_read * (n_outputs + 2 * model.hidden)
        per_fold = n_rows * per_row + _COPIES_OF_WEIGHTS * n_weights
        return 4 * (model.folds.n_folds * per_fold + 6 * len(model.folds.block))
