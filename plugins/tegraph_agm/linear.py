"""The linear forecast that a model of real values starts from, in closed form."""

import math

import numpy as np
import torch
from torch import Tensor

_ROUNDS = 8
_LEAST_RIDGE = 1e-10
_MOST_RIDGE = 1e6


def whitening(inputs: Tensor, target: Tensor, training: Tensor) -> tuple[Tensor, Tensor]:
    """For each fold, the maps of inputs and of the target whose sum is a white residual.

    Each input has its own ridge penalty, set by the evidence (MacKay 1992), so that one that
    tells nothing costs next to nothing. The target's map is lower triangular.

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
    jitter = 1e-13 * torch.eye(n_channels, dtype=torch.float64, device="cpu")
    # The evidence alone keeps every input that does better than chance does on average.
    strictness = n_channels + math.sqrt(n_channels)

    ridge = torch.ones_like(xy[..., :1])
    for _ in range(_ROUNDS):
        covariance = torch.linalg.inv(xx + ridge[..., 0].diag_embed())
        slopes = covariance @ xy
        used = (1 - ridge * covariance.diagonal(dim1=1, dim2=2)[..., None]).clamp(min=1e-12)
        n_used = used.sum(1, keepdim=True)
        squares = yy - xy.mT @ slopes - slopes.mT @ (xy - xx @ slopes)
        spread = squares / (n_samples - n_used).clamp(min=1) * (1 + n_used / n_samples)
        variances, axes = torch.linalg.eigh(spread + jitter)
        whitened = (slopes @ axes).square() / variances.clamp(min=1e-13)[:, None]
        ridge = strictness * used / whitened.sum(2, keepdim=True)
        ridge = ridge.clamp(_LEAST_RIDGE * n_samples, _MOST_RIDGE * n_samples)
    spread = (axes * variances.clamp(min=1e-13)[:, None]) @ axes.mT
    of_target = torch.linalg.inv(torch.linalg.cholesky(spread)).tril()
    return -of_target @ slopes.mT, of_target


def unexplained(source: np.ndarray, given: np.ndarray) -> np.ndarray:
    """What is left of `source` after regression on `given`; both are (column, sample)."""
    predictors, values = torch.from_numpy(given).double(), torch.from_numpy(source).double()
    gram = predictors @ predictors.T
    gram.diagonal().add_(_LEAST_RIDGE * 100 * given.shape[1])
    slopes = torch.linalg.solve(gram, predictors @ values.T)
    return (values - slopes.T @ predictors).float().numpy()
