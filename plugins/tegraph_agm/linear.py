"""The linear forecast that a model of real values or counts starts from, in closed form."""

import math

import numpy as np
import torch
from torch import Tensor

_ROUNDS = 10
_MOST_IN_A_BATCH = 1024
_LEAST_RIDGE = 1e-10
_MOST_RIDGE = 1e6
_LEAST_VARIANCE = 1e-13


def regression(inputs: Tensor, target: Tensor, training: Tensor) -> tuple[Tensor, Tensor]:
    """For each fold, the slopes (channel, input), and the covariance of what they leave.

    Each input has its own ridge penalty, set by the evidence, so that one that tells nothing
    costs next to nothing.

    Parameters
    ----------
    inputs, target : shape (column, sample)
    training : bool, shape (fold, sample)
    """
    values, split = torch.cat([inputs, target]).double(), len(inputs)
    grams = torch.stack([(left := values[:, ~kept]) @ left.T for kept in training])
    grams = (grams.sum(0) if len(training) > 1 else values @ values.T) - grams
    xx, xy, yy = grams[:, :split, :split], grams[:, :split, split:], grams[:, split:, split:]
    n_samples, n_channels = training.sum(1).double()[:, None, None], len(target)
    # The evidence alone keeps every input that does better than chance does on average.
    strictness = n_channels + math.sqrt(2 * n_channels)

    ridge = torch.ones_like(xy[..., :1])
    for done in range(_ROUNDS):
        covariance = _inverses(xx + ridge[..., 0].diag_embed())
        slopes = covariance @ xy
        used = (1 - ridge * covariance.diagonal(dim1=1, dim2=2)[..., None]).clamp(min=1e-12)
        n_used = used.sum(1, keepdim=True)
        squares = yy - xy.mT @ slopes - slopes.mT @ (xy - xx @ slopes)
        spread = squares / (n_samples - n_used).clamp(min=1) * (1 + n_used / n_samples)
        variances, axes = torch.linalg.eigh(spread)
        variances = variances.clamp(min=_LEAST_VARIANCE)[:, None]
        wanted = strictness * used / ((slopes @ axes).square() / variances).sum(2, keepdim=True)
        if done > 1:
            # A useless input's penalty would otherwise creep up for dozens of rounds.
            wanted *= (wanted / ridge).clamp(1, 3)
        ridge = wanted.clamp(_LEAST_RIDGE * n_samples, _MOST_RIDGE * n_samples)
    return slopes.mT, (axes * variances) @ axes.mT


def _inverses(matrices: Tensor) -> Tensor:
    """CUDA's batched routine prints a warning to standard output for large matrices."""
    if matrices.shape[1] > _MOST_IN_A_BATCH:
        return torch.stack([torch.linalg.inv(matrix) for matrix in matrices])
    return torch.linalg.inv(matrices)


def for_reals(inputs: Tensor, values: Tensor, training: Tensor) -> dict[str, Tensor]:
    """Maps of the inputs and, lower triangular, of the values, whose sum is a white residual."""
    slopes, spread = regression(inputs, values, training)
    of_target = torch.linalg.inv(torch.linalg.cholesky(spread)).tril()
    return {"of_inputs": -of_target @ slopes, "of_target": of_target}


def for_counts(inputs: Tensor, counts: Tensor, training: Tensor) -> dict[str, Tensor]:
    """The arguments of `log_rate_change`, from a regression of log(1 + count)."""
    logs, shares = counts.log1p(), training / training.sum(1, keepdim=True)
    centred = logs - logs.mean(1, keepdim=True)
    of_inputs = regression(inputs, centred, training)[0].float()
    of_inputs[..., 0] -= (of_inputs @ (shares @ inputs.T)[..., None])[..., 0]
    mean = shares @ logs.T
    leverage = -1 / (-mean - 1 / counts.shape[1]).expm1()[..., None]
    # A burst in an input must not call for more than the channel has ever given.
    most = torch.stack([logs[:, kept].amax(1) for kept in training]) - mean
    start = {"of_inputs": of_inputs, "leverage": leverage, "most": most[..., None]}
    # The mean rate is to stay as it is.
    excess = [
        log_rate_change(slopes @ inputs, own_leverage, own_most).exp() @ share
        for slopes, own_leverage, own_most, share in zip(*start.values(), shares, strict=True)
    ]
    return start | {"excess": torch.stack(excess).log()[..., None]}


#: The closed-form start for each support that has one.
STARTS = {"real": for_reals, "count": for_counts}


def log_rate_change(change: Tensor, leverage: Tensor, most: Tensor) -> Tensor:
    """From a change in log(1 + count): the same for large counts, and far more for rare ones."""
    change = change.minimum(most)
    return change.abs().clamp_(max=30).expm1_().mul_(leverage).log1p_().copysign_(change)


def unexplained(source: np.ndarray, given: np.ndarray, ridge: float = 1e-8) -> np.ndarray:
    """What is left of `source` after regression on `given`; both are (column, sample)."""
    predictors, values = torch.from_numpy(given).double(), torch.from_numpy(source).double()
    gram = predictors @ predictors.T
    gram.diagonal().add_(ridge * given.shape[1])
    slopes = torch.linalg.solve(gram, predictors @ values.T)
    return (values - slopes.T @ predictors).float().numpy()
