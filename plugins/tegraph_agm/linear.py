"""The linear forecast that a model of real values or counts starts from, in closed form."""

import math

import numpy as np
import torch
from torch import Tensor

_ROUNDS = 10  # of the evidence update: enough for a start, which training then refines
# The penalty per sample stays between these: enough to invert collinear inputs, and to mute one.
_LEAST_RIDGE, _MOST_RIDGE = 1e-10, 1e6
_LEAST_VARIANCE = 1e-13  # keeps the residual covariance positive definite under rounding
_JITTER = 1e-8  # of the diagonal: about the square root of float64's precision
_CHANNELS_WORTH_A_GPU = 100  # CUDA's eigh is the slower one on smaller matrices


def regression(inputs: Tensor, target: Tensor, training: Tensor) -> tuple[Tensor, Tensor]:
    """For each fold, the slopes (channel, input), and the covariance of the residuals.

    Ridge regression with automatic relevance determination: each input's penalty is set by
    MacKay's evidence update, so that an irrelevant input is shrunk to almost 0.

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
    # The mean of a null input's chi-square, which plain ARD asks for, plus one standard deviation.
    strictness = n_channels + math.sqrt(2 * n_channels)

    ridge = torch.ones_like(xy[..., :1])
    for done in range(_ROUNDS):
        root = inverse_cholesky(xx + ridge[..., 0].diag_embed())  # the inverse is root.mT @ root
        slopes = root.mT @ (root @ xy)
        # Each input's effective number of parameters, from 0 to 1.
        used = (1 - ridge * root.square().sum(1)[..., None]).clamp(min=1e-12)
        n_used = used.sum(1, keepdim=True)
        squares = yy - xy.mT @ slopes - slopes.mT @ (xy - xx @ slopes)
        # Akaike's final prediction error: the covariance to expect on new samples.
        covariance = squares / (n_samples - n_used).clamp(min=1) * (1 + n_used / n_samples)
        small = n_channels <= _CHANNELS_WORTH_A_GPU
        found = torch.linalg.eigh(covariance.cpu() if small else covariance)
        variances, axes = (part.to(covariance.device) for part in found)
        variances = variances.clamp(min=_LEAST_VARIANCE)[:, None]
        wanted = strictness * used / ((slopes @ axes).square() / variances).sum(2, keepdim=True)
        if done > 1:
            # A useless input's penalty would otherwise creep up for dozens of rounds.
            wanted *= (wanted / ridge).clamp(1, 3)
        ridge = wanted.clamp(_LEAST_RIDGE * n_samples, _MOST_RIDGE * n_samples)
    return slopes.mT, (axes * variances) @ axes.mT


def inverse_cholesky(matrices: Tensor) -> Tensor:
    """The inverse of each matrix's lower Cholesky factor.

    Where rounding has left a nearly singular matrix indefinite, its diagonal is raised a little.
    """
    factor, failed = torch.linalg.cholesky_ex(matrices)
    if failed.any():
        jitter = _JITTER * matrices.diagonal(dim1=1, dim2=2) * (failed > 0)[:, None]
        factor = torch.linalg.cholesky(matrices + jitter.diag_embed())
    identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
    return torch.linalg.solve_triangular(factor, identity, upper=False)


def for_reals(inputs: Tensor, values: Tensor, training: Tensor) -> dict[str, Tensor]:
    """Maps of the inputs and, lower triangular, of the values, whose sum is a white residual."""
    slopes, covariance = regression(inputs, values, training)
    of_target = inverse_cholesky(covariance)
    return {"of_inputs": -of_target @ slopes, "of_target": of_target}


def for_counts(inputs: Tensor, counts: Tensor, training: Tensor) -> dict[str, Tensor]:
    """The arguments of `log_rate_change`, from a regression of log(1 + count)."""
    logs, shares = counts.log1p(), training / training.sum(1, keepdim=True)
    centred = logs - logs.mean(1, keepdim=True)
    of_inputs = regression(inputs, centred, training)[0].float()
    of_inputs[..., 0] -= (of_inputs @ (shares @ inputs.T)[..., None])[..., 0]
    mean = shares @ logs.T
    leverage = -1 / (-mean - 1 / counts.shape[1]).expm1()[..., None]
    # A burst in an input must not predict more than the channel's largest count in training.
    most = torch.stack([logs[:, kept].amax(1) for kept in training]) - mean
    start = {"of_inputs": of_inputs, "leverage": leverage, "most": most[..., None]}
    # Subtracted from the log rate, this keeps the mean rate unchanged.
    excess = [
        log_rate_change(slopes @ inputs, own_leverage, own_most).exp() @ share
        for slopes, own_leverage, own_most, share in zip(*start.values(), shares, strict=True)
    ]
    return start | {"excess": torch.stack(excess).log()[..., None]}


#: The closed-form start for each support that has one.
STARTS = {"real": for_reals, "count": for_counts}


def log_rate_change(change: Tensor, leverage: Tensor, most: Tensor) -> Tensor:
    """From a change in log(1 + count): sign · log(1 + leverage · (exp|change| - 1))."""
    change = change.minimum(most)
    return change.abs().clamp_(max=30).expm1_().mul_(leverage).log1p_().copysign_(change)


def unexplained(source: np.ndarray, given: np.ndarray, ridge: float = 1e-8) -> np.ndarray:
    """The residuals of `source` from a regression on `given`; both are (column, sample)."""
    predictors, values = torch.from_numpy(given).double(), torch.from_numpy(source).double()
    gram = predictors @ predictors.T
    gram.diagonal().add_(ridge * given.shape[1])
    slopes = torch.linalg.solve(gram, predictors @ values.T)
    return (values - slopes.T @ predictors).float().numpy()
