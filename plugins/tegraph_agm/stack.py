"""Many models, with all their folds, run as one computation."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tegraph_agm.devices import widest_float
from tegraph_agm.dynamics import Weights
from tegraph_agm.linear import log_rate_change
from tegraph_agm.model import Model


class Batch(NamedTuple):
    """What each fold of each model sees, shaped (model × fold, column, time × window)."""

    rows: Tensor
    inputs: Tensor
    own: Tensor
    values: Tensor
    counted: Tensor
    #: The distribution's parameters before any training.
    start: Tensor
    #: The closed-form start's map of the inputs, where there is one.
    explained: Tensor | None


class Stack:
    """Models with the same dynamics, observation and folds, padded to one shape.

    All their weights lie in one matrix with a row for each fold of each model, so that an
    optimiser's step is a handful of operations however many there are.
    """

    def __init__(self, models: Sequence[Model], device: torch.device) -> None:
        first = models[0]
        self.dynamics, self.observation, self.folds = first.dynamics, first.observation, first.folds
        self.models, self.device = list(models), device
        self._windows = torch.from_numpy(self.folds.windows).to(device)
        self._scored = self._tensor(self.folds.scored)
        self._load_data()

        names = first.start.keys() - {"offset"}
        self.start = {name: self._joined([m.start[name] for m in models]) for name in names}
        offsets = [model.start["offset"] for model in models]
        self.start["offset"] = self._joined(offsets, self.observation.padding)[..., None]
        self.start["live"] = self._joined([np.ones_like(o[:, 0, :, None]) for o in offsets])
        # A channel that is only padding still needs parameters that make sense.
        self.start["offset"] *= self.start["live"][:, None]
        earlier = np.tri(self._widths[2], k=-1)
        earlier /= np.sqrt(earlier.sum(1, keepdims=True).clip(min=1))
        self._earlier = self._tensor(earlier[:, None])
        self.shapes = {
            name: tuple(np.max([model.weights[name].shape for model in models], axis=0)[1:])
            for name in first.weights
        }

    def _load_data(self) -> None:
        """One table of every column in use, and each model's places in it. Column 0 is padding."""
        models = self.models
        blocks = {id(b): b for m in models for b in (*m.blocks, *m.own, m.target, m.usable)}
        firsts = dict(zip(blocks, accumulate(map(len, blocks.values()), initial=1), strict=False))
        table = np.vstack([np.zeros_like(models[0].usable), *blocks.values()])
        self._table = self._tensor(table)

        def places(role: list[np.ndarray]) -> np.ndarray:
            ranges = (firsts[id(block)] + np.arange(len(block)) for block in role)
            return np.concatenate([np.arange(0), *ranges])

        def roles_of(m: Model) -> list[np.ndarray]:
            own = places(m.own).reshape(-1, len(m.target)).T
            return [*map(places, (m.inputs, m.linear_only, [m.target], [m.usable])), own]

        roles = map(roles_of, models)
        parts = [_padded(role).reshape(len(models), -1) for role in zip(*roles, strict=True)]
        self._widths = [part.shape[1] for part in parts]
        n_folds = self.folds.n_folds
        by_fold = np.hstack(parts)[:, None] * n_folds + np.arange(n_folds)[:, None]
        self._places = torch.from_numpy(by_fold).flatten(0, 1).to(self.device)

    def keep(self, members: Tensor) -> None:
        """Drop all but these rows of the weight matrix, which are whole models."""
        n_folds = self.folds.n_folds
        self.models = [self.models[at // n_folds] for at in members[::n_folds].tolist()]
        self._places = self._places[members]
        self.start = {name: value[members] for name, value in self.start.items()}

    def packed(self, weights: Sequence[dict[str, np.ndarray]]) -> Tensor:
        """The matrix that holds each model's `weights`."""
        parts = [self._joined([own[name] for own in weights]) for name in self.shapes]
        return torch.cat([part.reshape(len(part), -1) for part in parts], 1)

    def unpacked(self, matrix: Tensor) -> Weights:
        """Views of the matrix, by name."""
        parts = matrix.split([math.prod(shape) for shape in self.shapes.values()], 1)
        named = zip(self.shapes.items(), parts, strict=True)
        return {name: part.view(len(matrix), *shape) for (name, shape), part in named}

    def batch(self, windows: Tensor) -> Batch:
        """The data of `windows`, which are shaped (fold, window)."""
        rows, scored = (of[windows].mT.flatten(1) for of in (self._windows, self._scored))
        cells = self._table.gather(1, rows.reshape(1, -1).expand(len(self._table), -1))
        cells = cells.view(-1, rows.shape[1]).index_select(0, self._places.flatten())
        cells = cells.unflatten(0, self._places.shape)
        inputs, linear_only, values, usable, own = cells.split(self._widths, 1)
        counted = (usable.unflatten(0, (-1, len(rows))) * scored[:, None]).flatten(0, 1)
        fixed, start, explained = self.start, self.start["offset"], None
        if "of_inputs" in fixed:
            explained = torch.bmm(fixed["of_inputs"], inputs)
            if linear_only.numel():
                explained.baddbmm_(fixed["of_linear_only"], linear_only)
            if self.observation.support == "real":
                values = torch.baddbmm(explained, fixed["of_target"], values).mul_(counted)
            else:
                start = start.repeat(1, 1, 1, inputs.shape[2])
                change = log_rate_change(explained, fixed["leverage"], fixed["most"])
                start[:, 0] += change.sub_(fixed["excess"])
        return Batch(rows, inputs, own, values, counted, start, explained)

    def from_past(self, weights: Weights, batch: Batch) -> Tensor:
        """The distribution's parameters, before conditioning on earlier channels."""
        start = batch.start
        total = torch.baddbmm(start.flatten(1, 2), weights["linear"].flatten(1, 2), batch.inputs)
        features = self.dynamics.features(weights, batch.inputs, self.folds.n_steps)
        for place, part in enumerate(features):
            total = total.baddbmm_(weights[f"readout{place}"].flatten(1, 2), part)
        total = total.unflatten(1, start.shape[1:3])
        if batch.own.numel():
            own = batch.own.unflatten(1, (total.shape[2], -1))[:, None].unbind(3)
            for weight, values in zip(weights["own"].split(1, 3), own, strict=True):
                total = torch.addcmul(total, weight, values)
        return total

    def from_peers(
        self, weights: Weights, residuals: Tensor, channels: slice = slice(None)
    ) -> Tensor:
        """What the parameters of `channels` gain from the present of earlier channels.

        Each has a weight on every earlier one, and another on their scaled sum.
        """
        peers = torch.addcmul(weights["peers"], weights["pooled"], self._earlier)[:, :, channels]
        residuals = residuals[:, : peers.shape[3]].flatten(1, 2)
        gained = torch.bmm(peers.flatten(3).flatten(1, 2), residuals)
        return gained.unflatten(1, peers.shape[1:3])

    def parameters(self, matrix: Tensor, batch: Batch) -> Tensor:
        weights = self.unpacked(matrix)
        parameters = self.from_past(weights, batch)
        if batch.values.shape[1] == 1:
            return parameters
        residuals = self.observation.residuals(batch.values, batch.start)
        return parameters + self.from_peers(weights, residuals)

    def passes(self, size: int, *, held_out: bool = True) -> Iterator[Batch]:
        """Every row once: under the fold that holds it out, or else under the next fold."""
        windows = np.roll(self.folds.held_out, 0 if held_out else 1, axis=0)
        for part in torch.from_numpy(windows).to(self.device).split(size, 1):
            yield self.batch(part)

    def losses(self, matrix: Tensor, batch: Batch) -> Tensor:
        """The loss that each row is scored by, shaped (model, fold × sample).

        The forecast is mixed, with weight 1/n, with the one that training started from.
        That costs 1 nat in all, and bounds the harm that one wild extrapolation can do.
        """
        parameters, values = self.parameters(matrix, batch), batch.values
        if self.observation.support == "count":
            # Log-factorials of large counts cancel to more digits than float32 has.
            parameters, values = (t.to(widest_float(self.device)) for t in (parameters, values))
        trained, untrained = (
            (self.observation.loss(each, values) * self.start["live"]).sum(1)
            for each in (parameters, batch.start.to(values.dtype))
        )
        share = 1 / len(self.folds.block)
        loss = -torch.logaddexp(math.log1p(-share) - trained, math.log(share) - untrained)
        if self.observation.support == "real":
            jacobian = self.start["of_target"].diagonal(dim1=1, dim2=2)
            loss -= torch.where(jacobian > 0, jacobian, 1).log().sum(1, keepdim=True)
        return loss.where(batch.counted[:, 0] > 0, 0).view(len(self.models), -1)

    @torch.no_grad()
    def row_losses(self, matrix: Tensor, size: int, *, held_out: bool = True) -> np.ndarray:
        """Each model's loss in each row of the series, which is 0 where it does not count."""
        totals = self._table.new_zeros(len(self.models), self._table.shape[1])
        for batch in self.passes(size, held_out=held_out):
            totals.index_add_(1, batch.rows.flatten(), self.losses(matrix, batch).float())
        return totals.cpu().numpy()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32)).to(self.device)

    def _joined(self, arrays: list[np.ndarray], padding: float = 0) -> Tensor:
        return self._tensor(_padded(arrays, padding, np.float32)).flatten(0, 1)


def _padded(arrays: Sequence[np.ndarray], padding: float = 0, dtype: type = np.intp) -> np.ndarray:
    shape = np.max([array.shape for array in arrays], axis=0)
    joined = np.full((len(arrays), *shape), padding, dtype)
    for place, array in zip(joined, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return joined
