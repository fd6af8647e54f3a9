"""Observation models: the distribution of a target's next value, given a network's outputs.

Parameters are shaped (model, parameter, channel, sample), and values (model, channel, sample).
"""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor, distributions
from torch.nn.functional import softplus

from tegraph.errors import InputError

#: "real" values reach the model as whitened residuals, "count" and "raw" ones as they are, and
#: "category" ones as codes from 0.
Support: TypeAlias = Literal["real", "count", "category", "raw"]

# Clamps that keep the losses and their gradients finite in float32.
_LOG_SCALE_LIMIT, _LOG_RATE_LIMIT, _LOG_SHAPE_LIMIT = 7.0, 30.0, 8.0


class Observation(ABC):
    name: str
    support: Support
    n_parameters = 1
    #: What stands for a parameter that only other models in the stack have.
    padding = 0.0
    #: Whether `loss` only launches kernels, so that a GPU can record and replay it.
    replayable = True

    @abstractmethod
    def distribution(self, parameters: Tensor) -> distributions.Distribution: ...

    def loss(self, parameters: Tensor, values: Tensor) -> Tensor:
        """The negative log-likelihood. Overrides give the same in fewer passes."""
        return -self.distribution(parameters).log_prob(values)

    def allows(self, values: np.ndarray) -> bool:
        """Whether all of a column's known values are possible."""
        return self.support != "count" or is_count(values)

    def start(self, values: np.ndarray) -> np.ndarray:
        """The parameters (parameter, channel) that suit `values` when nothing else is known."""
        return np.zeros((self.n_parameters, len(values)))

    def residuals(self, values: Tensor, expected: Tensor) -> Tensor:
        """A channel's residual from what was `expected`, on which later channels are conditioned.

        The shape is (model, feature, channel, sample).
        """
        if self.support == "count":
            rate = expected[:, :1].clamp(max=_LOG_RATE_LIMIT).exp()
            return (values[:, None] - rate) / (1 + rate)
        return (values if self.support == "real" else values.asinh())[:, None]


class Gaussian(Observation):
    name, support, n_parameters = "gaussian", "real", 2

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        location, log_scale = _location_and_log_scale(parameters)
        return distributions.Normal(location, log_scale.exp())

    def loss(self, parameters: Tensor, values: Tensor) -> Tensor:
        location, log_scale = _location_and_log_scale(parameters)
        deviation = (values - location) / log_scale.exp()
        return torch.addcmul(log_scale + math.log(2 * math.pi) / 2, deviation, deviation, value=0.5)


class Laplace(Observation):
    name, support, n_parameters = "laplace", "real", 2

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        location, log_scale = _location_and_log_scale(parameters)
        return distributions.Laplace(location, log_scale.exp() / 2**0.5, validate_args=False)


class Poisson(Observation):
    name, support = "poisson", "count"

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        return distributions.Poisson(parameters.squeeze(1).clamp(max=_LOG_RATE_LIMIT).exp())

    def loss(self, parameters: Tensor, values: Tensor) -> Tensor:
        log_rate = parameters.squeeze(1).clamp(max=_LOG_RATE_LIMIT)
        return torch.addcmul(log_rate.exp() + (values + 1).lgamma(), values, log_rate, value=-1)

    def start(self, values: np.ndarray) -> np.ndarray:
        return np.log(_mean_count(values))[None]


class NegativeBinomial(Observation):
    """Its parameters are the logarithms of the mean and of the shape."""

    name, support, n_parameters = "negative-binomial", "count", 2

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        shape, logits = self._shape_and_logits(parameters)
        return distributions.NegativeBinomial(shape, logits=logits)

    def loss(self, parameters: Tensor, values: Tensor) -> Tensor:
        shape, logits = self._shape_and_logits(parameters)
        ways = (values + shape).lgamma() - shape.lgamma() - (values + 1).lgamma()
        return shape * softplus(logits) + values * softplus(-logits) - ways

    def start(self, values: np.ndarray) -> np.ndarray:
        mean = _mean_count(values)
        excess = np.maximum(values.var(axis=1) - mean, mean**2 / 100)
        return np.log([mean, mean**2 / excess])

    @staticmethod
    def _shape_and_logits(parameters: Tensor) -> tuple[Tensor, Tensor]:
        log_mean, log_shape = parameters.unbind(1)
        log_shape = log_shape.clamp(-_LOG_SHAPE_LIMIT, _LOG_SHAPE_LIMIT)
        return log_shape.exp(), log_mean.clamp(max=_LOG_RATE_LIMIT) - log_shape


class Categorical(Observation):
    """It has a logit for each level, so the data set the number of parameters."""

    name, support, padding = "categorical", "category", -1e4

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        return distributions.Categorical(logits=parameters.movedim(1, -1))

    def loss(self, parameters: Tensor, values: Tensor) -> Tensor:
        return -(parameters.log_softmax(1) * _indicators(values, parameters.shape[1])).sum(1)

    def start(self, values: np.ndarray) -> np.ndarray:
        codes = values.astype(np.intp)
        counts = np.array([np.bincount(row, minlength=codes.max() + 1) for row in codes]).T + 0.5
        return np.log(counts / counts.sum(axis=0))

    def residuals(self, values: Tensor, expected: Tensor) -> Tensor:
        return _indicators(values, expected.shape[1]) - expected.softmax(1)


@dataclass(frozen=True)
class OwnDistribution(Observation):
    """A user's function from unconstrained tensors to a `torch.distributions.Distribution`."""

    make: Callable[..., distributions.Distribution]
    support: Support
    n_parameters: int
    name, replayable = "own", False

    def distribution(self, parameters: Tensor) -> distributions.Distribution:
        return self.make(*parameters.unbind(1))

    def allows(self, values: np.ndarray) -> bool:
        known = torch.from_numpy(values[~np.isnan(values)])
        support = self.distribution(known.new_zeros(1, self.n_parameters)).support
        return support is None or bool(support.check(known).all())


BUILT_IN: dict[str, Observation] = {
    kind.name: kind() for kind in (Gaussian, Laplace, Poisson, NegativeBinomial, Categorical)
}


def resolved(make: str | Callable[..., distributions.Distribution]) -> Observation | None:
    """The option as a model, or None for "auto". One trial call shows what a function takes."""
    if isinstance(make, str):
        return BUILT_IN.get(make)
    arguments = inspect.signature(make).parameters.values()
    n_parameters = sum(argument.default is argument.empty for argument in arguments)
    zeros = torch.zeros(2, 3, device="cpu")
    example = "such as lambda mean, log_scale: StudentT(4, mean, log_scale.exp())"
    try:
        made = make(*[zeros] * n_parameters)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"observation must accept any real tensors, {example}; on zeros it raised {error!r}"
        ) from error
    if not isinstance(made, distributions.Distribution) or made.batch_shape != zeros.shape:
        raise InputError(f"observation must return a distribution for each element, {example}")
    real = made.support is distributions.constraints.real
    return OwnDistribution(make, "real" if real else "raw", n_parameters)


def is_count(values: np.ndarray) -> bool:
    return not ((values < 0) | (values > np.floor(values))).any()


def _location_and_log_scale(parameters: Tensor) -> tuple[Tensor, Tensor]:
    location, log_scale = parameters.unbind(1)
    return location, log_scale.clamp(-_LOG_SCALE_LIMIT, _LOG_SCALE_LIMIT)


def _indicators(codes: Tensor, n_levels: int) -> Tensor:
    levels = torch.arange(n_levels, device=codes.device)[:, None, None]
    return (codes[:, None] == levels).to(codes.dtype)


def _mean_count(values: np.ndarray) -> np.ndarray:
    """Never 0: a neuron that is silent in training may fire later."""
    return (values.sum(axis=1, dtype=float) + 0.5) / values.shape[1]
