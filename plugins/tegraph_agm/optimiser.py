"""One training step for a whole stack: Adam, with a shrinkage that needs no tuning."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tegraph_agm.devices import Replayed
from tegraph_agm.dynamics import Initial
from tegraph_agm.stack import Stack

_MOMENTUM = 0.9
_SQUARES_MEMORY = 0.95
_AVERAGE_MEMORY = 0.9
_CLEAR_ERRORS = 3.0
_GRACE = 0.99


class Optimiser:
    """Adam, where a weight stays at 0 unless its gradient stands out from sampling noise.

    Adam already tracks each gradient's spread over batches, which gives its standard error on
    the whole data. Weights are drawn to 0 by a multiple of that, as in the lasso, and let go
    once they are clearly not 0. So inputs that tell nothing add little to the held-out loss.

    Attributes
    ----------
    average : Tensor
        The recent mean of the weights, which is what gets scored.
    """

    _STATE = (
        "_weights",
        "average",
        "_mean",
        "_square",
        "_pace",
        "_pull",
        "_rate",
        "_grip",
        "_least_norm",
    )

    def __init__(
        self, stack: Stack, initial: Sequence[dict[str, Initial]], rate: float, batch_size: int
    ) -> None:
        def matrix(part: str) -> Tensor:
            return stack.packed(
                [
                    {n: np.broadcast_to(getattr(w, part), w.value.shape) for n, w in own.items()}
                    for own in initial
                ]
            )

        self._stack, n_folds = stack, stack.folds.n_folds
        self._weights, self._pace, self._pull = map(matrix, Initial._fields)
        self.average = self._weights.clone()
        self._rate = torch.full_like(self._weights[:, :1], rate)
        self._mean, self._square = torch.zeros_like(self.average), torch.zeros_like(self.average)

        share = min(batch_size / stack.folds.n_training, 0.5)
        self._per_spread = 1 / math.sqrt(share * (1 - share))
        # The more inputs there are, the further the best of the useless ones stands out.
        errors = np.sqrt(np.log([max(model.n_inputs, 2) for model in stack.models])).repeat(n_folds)
        pull = errors * share * self._per_spread * (n_folds > 1)
        self._pull *= self._rate.new_tensor(pull)[:, None]
        self._grip, self._least_norm = torch.ones_like(self._rate), torch.ones_like(self._rate)
        self._windows = torch.zeros(n_folds, batch_size, dtype=torch.long, device=stack.device)
        self._bind()

    def step(self, windows: Tensor) -> None:
        self._windows.copy_(windows)
        self._repeat(self._step)

    def adjust(self, slowing: Tensor, lagging: Tensor) -> None:
        """Scale the learning rates, and shrink no fold that has yet to find what others did."""
        self._rate.mul_(slowing)
        self._grip.copy_(1 - lagging)
        self._least_norm.clamp_(min=lagging)

    def keep(self, members: Tensor) -> None:
        """Drop all but these rows, here and in the stack."""
        self._stack.keep(members)
        for name in self._STATE:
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
        spread = torch.addcmul(square, mean, mean, value=-1).clamp_(min=0).sqrt_()
        move = torch.mul(self._pace, self._rate, out=self._move).div_(square.sqrt().add_(1e-6))
        stack.dynamics.temper(*self._named)
        weights.addcmul_(move, mean, value=-1)

        clarity = (weights * spread).mul_(self._per_spread / _CLEAR_ERRORS)
        pull = move.mul_(spread).mul_(self._pull).mul_(self._grip).div_(clarity.square_().add_(1))
        weights.sub_(weights.clamp(-pull, pull))
        # Shrinking would strip a unit of every input before it had found a use. So at first
        # their weights keep a least norm, and shrinking only picks among them.
        least = self._least_norm.mul_(_GRACE).clamp_(min=1e-6)[..., None]
        for name in stack.dynamics.entries:
            entry = self._named[0][name][..., 1:]
            entry.div_(
                torch.linalg.vector_norm(entry, dim=2, keepdim=True).div_(least).clamp_(1e-3, 1)
            )
        self.average.lerp_(weights, 1 - _AVERAGE_MEMORY)
