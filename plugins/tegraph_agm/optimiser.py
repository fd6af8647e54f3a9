"""One training step for a whole stack: Adam, with adaptive L1 shrinkage."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tegraph_agm.devices import Replayed
from tegraph_agm.dynamics import Initial
from tegraph_agm.stack import Stack

# Adam's β1 and β2. The second is below the usual 0.999, as training lasts some hundred steps.
_MOMENTUM, _SQUARES_MEMORY = 0.9, 0.95
_AVERAGE_MEMORY = 0.9  # Polyak averaging over about ten steps, which smooths out the batches' noise
_CLEAR_ERRORS = 3.0  # the penalty halves for a weight this many standard errors from 0
_NORM_DECAY = 0.99  # of the floor on a unit's input weights, which so lasts about a hundred steps
_BY_MEMBER: tuple[str, ...] = ("_weights", "average", "_mean", "_square", "_rate", "_rate_scale")
_BY_MEMBER += ("_penalty", "_penalised", "_least_norm")


class Optimiser:
    """Adam, where a weight stays at 0 unless its gradient stands out from sampling noise.

    Adam's moments give each gradient's variance over batches, and so its standard error on the
    whole data. Each step soft-thresholds the weights by a multiple of that (a proximal lasso
    step). As in the adaptive lasso, the penalty fades for weights that are clearly not 0.

    Attributes
    ----------
    average : Tensor
        The exponential moving average of the weights, which is what gets scored.
    """

    def __init__(
        self, stack: Stack, initial: Sequence[dict[str, Initial]], rate: float, batch_size: int
    ) -> None:
        def matrix(part: str) -> Tensor:
            return stack.packed([{n: w.filled(part) for n, w in own.items()} for own in initial])

        self._stack, n_folds = stack, stack.folds.n_folds
        self._weights, self._rate_scale, self._penalty = map(matrix, Initial._fields)
        self.average = self._weights.clone()
        self._rate = torch.full_like(self._weights[:, :1], rate)
        self._mean, self._square = torch.zeros_like(self.average), torch.zeros_like(self.average)

        share = min(batch_size / stack.folds.n_training, 0.5)
        self._per_deviation = 1 / math.sqrt(share * (1 - share))
        # The largest of p null z-scores grows as √(log p), as in the universal threshold.
        errors = np.sqrt(np.log([max(model.n_inputs, 2) for model in stack.models])).repeat(n_folds)
        threshold = errors * share * self._per_deviation * (n_folds > 1)
        self._penalty *= self._rate.new_tensor(threshold)[:, None]
        self._penalised, self._least_norm = torch.ones_like(self._rate), torch.ones_like(self._rate)
        self._windows = torch.zeros(n_folds, batch_size, dtype=torch.long, device=stack.device)
        self._bind()

    def step(self, windows: Tensor) -> None:
        self._windows.copy_(windows)
        self._repeat(self._step)

    def adjust(self, decay: Tensor, lagging: Tensor) -> None:
        """Scale the learning rates, and lift the penalty from folds that lag behind the others."""
        self._rate.mul_(decay)
        self._penalised.copy_(1 - lagging)
        self._least_norm.clamp_(min=lagging)

    def keep(self, members: Tensor) -> None:
        """Drop all but these rows, here and in the stack."""
        self._stack.keep(members)
        for name in _BY_MEMBER:
            setattr(self, name, getattr(self, name)[members])
        self._bind()

    def _bind(self) -> None:
        stack, self._move = self._stack, torch.empty_like(self._weights)
        self._named = stack.unpacked(self._weights), stack.unpacked(self._move)
        allowed = stack.dynamics.replayable and stack.observation.replayable
        self._repeat = Replayed(stack.device, allowed)

    def _step(self) -> None:
        stack, weights = self._stack, self._weights
        batch, tracked = stack.batch(self._windows), weights.detach().requires_grad_()
        with torch.enable_grad():
            losses = stack.observation.loss(stack.parameters(tracked, batch), batch.values)
            loss = (losses * (batch.counted * stack.start["live"])).sum()
        (gradient,) = torch.autograd.grad(loss, tracked)

        # Leaving out Adam's correction for its start at 0 makes for a short warm-up.
        mean = self._mean.lerp_(gradient, 1 - _MOMENTUM)
        square = self._square.lerp_(gradient.square_(), 1 - _SQUARES_MEMORY)
        deviation = torch.addcmul(square, mean, mean, value=-1).clamp_(min=0).sqrt_()
        move = torch.mul(self._rate_scale, self._rate, out=self._move).div_(
            square.sqrt().add_(1e-6)
        )
        stack.dynamics.damp_steps(*self._named)
        weights.addcmul_(move, mean, value=-1)

        z_ratio = (weights * deviation).mul_(self._per_deviation / _CLEAR_ERRORS)
        threshold = (
            move.mul_(deviation)
            .mul_(self._penalty)
            .mul_(self._penalised)
            .div_(z_ratio.square_().add_(1))
        )
        weights.sub_(weights.clamp(-threshold, threshold))
        # Shrinking would strip a unit of every input before it had found a use. So at first
        # their weights keep a least norm, and shrinking only picks among them.
        least = self._least_norm.mul_(_NORM_DECAY).clamp_(min=1e-6)[..., None]
        for name in stack.dynamics.entries:
            entry = self._named[0][name][..., 1:]
            norm = torch.linalg.vector_norm(entry, dim=2, keepdim=True)
            entry.div_(norm.div_(least).clamp_(1e-3, 1))
        self.average.lerp_(weights, 1 - _AVERAGE_MEMORY)
