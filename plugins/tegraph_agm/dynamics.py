"""Latent dynamics: the part of a forecaster that is not linear.

Each runs many models at once. Inputs are shaped (model, input, time × window), where input 0 is
the constant 1, and every weight has a leading axis of models.
"""

import copy
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from tegraph.errors import InputError

Weights: TypeAlias = dict[str, Tensor]
State: TypeAlias = tuple[Tensor, Tensor]

# Logarithms of a gate's slope: past the first it learns more slowly; the second is nearly a step.
_STEEP, _STEP = 2.0, 2.5


class Initial(NamedTuple):
    """A weight before training, with a leading axis of folds.

    `rate_scale` multiplies its learning rate, and `penalty` its L1 shrinkage.
    """

    value: np.ndarray
    rate_scale: float | np.ndarray = 1.0
    penalty: float | np.ndarray = 0.0

    def filled(self, field: str) -> np.ndarray:
        return np.broadcast_to(getattr(self, field), self.value.shape)


def rate_scale_for(n_inputs: int) -> float:
    """Adam moves every weight alike, so their joint effect grows with their number."""
    return min(1.0, 2 / math.sqrt(n_inputs))


def on_inputs(value: np.ndarray) -> Initial:
    """A weight whose last axis runs over the inputs. The intercept is not penalised."""
    varying = np.arange(value.shape[-1]) > 0
    return Initial(value, rate_scale_for(value.shape[-1]), varying)


class Dynamics(ABC):
    name: str
    recurrent = True
    #: Whether `features` only launches kernels, so that a GPU can record and replay it.
    replayable = True
    #: About how many numbers training holds for each sample and hidden unit.
    footprint = 24
    #: The weights through which hidden units read the inputs.
    entries: tuple[str, ...] = ("latent",)

    def default_hidden(self, n_inputs: int, n_channels: int) -> int:
        return 16 if n_channels <= 8 else 32

    def n_features(self, hidden: int) -> tuple[int, ...]:
        """The width of each of `features`."""
        return (hidden,)

    @abstractmethod
    def initial(
        self, rng: np.random.Generator, n_folds: int, n_inputs: int, hidden: int
    ) -> dict[str, Initial]: ...

    @abstractmethod
    def features(self, weights: Weights, inputs: Tensor, n_steps: int) -> tuple[Tensor, ...]: ...

    def damp_steps(self, weights: Weights, moves: Weights) -> None:  # noqa: B027
        """Reduce the step sizes `moves` in place, where the weights need smaller ones."""


class GatedMLP(Dynamics):
    """One layer of gated linear units: sigmoid(s · gate @ x), and that times value @ x.

    The steepness s is learnt on a log scale, so that a few hundred steps reach a hard
    threshold as easily as a gentle curve.
    """

    name, recurrent, footprint = "mlp", False, 10
    entries = "gate", "value"

    def default_hidden(self, n_inputs: int, n_channels: int) -> int:
        return min(max(16, 8 * math.ceil((n_inputs - 1) / 3)), 64)

    def n_features(self, hidden: int) -> tuple[int, ...]:
        return hidden, hidden

    def initial(
        self, rng: np.random.Generator, n_folds: int, n_inputs: int, hidden: int
    ) -> dict[str, Initial]:
        n_varying = max(n_inputs - 1, 1)
        gate, value = rng.normal(size=(2, n_folds, hidden, n_inputs)) / math.sqrt(n_varying)
        gate[..., 0], value[..., 0] = rng.normal(size=(n_folds, hidden)), 0
        steepness = np.zeros((n_folds, hidden, 1))
        # Most gates begin as steps along one input, out to 3 standard deviations on each side,
        # that switch on the next input.
        if n_inputs > 1:
            units = np.arange(hidden * 3 // 4)
            rank, axis = np.divmod(units // 2, n_varying)
            gate[:, units] *= 0.05
            value[:, units] *= 0.05
            gate[:, units, 1 + axis] = 1 - 2 * (units % 2)
            gate[:, units, 0] -= (rank + 0.5) * min(1, 3 / (rank.max(initial=0) + 1))
            value[:, units, 1 + (axis + 1) % n_varying] = 1
            steepness[:, units] = _STEP
        return {
            "gate": on_inputs(gate),
            "value": on_inputs(value),
            "steepness": Initial(steepness, 1.5 * rate_scale_for(n_inputs)),
        }

    def features(self, weights: Weights, inputs: Tensor, n_steps: int) -> tuple[Tensor, ...]:
        drives = torch.bmm(weights["gate"] * weights["steepness"].exp(), inputs)
        # Further out a gate's value is subnormal, which processors are slow to multiply.
        drives.detach().clamp_(min=-20)
        gates = drives.sigmoid_()
        return gates, gates * torch.bmm(weights["value"], inputs)

    def damp_steps(self, weights: Weights, moves: Weights) -> None:
        # A steep gate has to be placed finely.
        moves["gate"].mul_((_STEEP - weights["steepness"]).clamp_(max=0).exp_())


class _Recurrent(Dynamics):
    """An affine map to the latent space, and a recurrent cell on that."""

    n_gates = 1

    def initial(
        self, rng: np.random.Generator, n_folds: int, n_inputs: int, hidden: int
    ) -> dict[str, Initial]:
        shape = 2, n_folds, self.n_gates * hidden, hidden
        drive, feedback = rng.normal(size=shape) / math.sqrt(hidden)
        bias = np.zeros((n_folds, self.n_gates * hidden, 1))
        if self.n_gates > 1:
            # The first gate keeps the state. Its units begin with memories of 1 to 20 steps.
            bias[:, :hidden, 0] = np.linspace(-2, 3, hidden)
        return {
            "latent": _to_latent(rng, n_folds, n_inputs, hidden),
            "drive": Initial(drive, rate_scale_for(hidden)),
            "feedback": Initial(feedback / 2, rate_scale_for(hidden) / 2),
            "bias": Initial(bias),
        }

    def features(self, weights: Weights, inputs: Tensor, n_steps: int) -> tuple[Tensor, ...]:
        latent = torch.bmm(weights["latent"], inputs)
        drives = torch.baddbmm(weights["bias"], weights["drive"], latent)
        state = memory = latent.new_zeros(*latent.shape[:2], latent.shape[2] // n_steps)
        states = []
        for drive in drives.unflatten(2, (n_steps, -1)).movedim(2, 0).contiguous():
            state, memory = self.cell(drive, weights["feedback"], state, memory)
            states.append(state)
        return (torch.cat(states, 2),)

    @abstractmethod
    def cell(self, drive: Tensor, feedback: Tensor, state: Tensor, memory: Tensor) -> State:
        """The next hidden state and, for an LSTM, cell state."""


class RNN(_Recurrent):
    name = "rnn"

    def cell(self, drive: Tensor, feedback: Tensor, state: Tensor, memory: Tensor) -> State:
        return torch.baddbmm(drive, feedback, state).tanh_(), memory


class GRU(_Recurrent):
    name, n_gates = "gru", 3

    def cell(self, drive: Tensor, feedback: Tensor, state: Tensor, memory: Tensor) -> State:
        sizes = [2 * state.shape[1], state.shape[1]]
        gate_drive, candidate = drive.split(sizes, 1)
        gate_feedback, recurrent = torch.bmm(feedback, state).split(sizes, 1)
        keep, reset = (gate_drive + gate_feedback).sigmoid_().chunk(2, 1)
        return torch.addcmul(candidate, reset, recurrent).tanh_().lerp(state, keep), memory


class LSTM(_Recurrent):
    name, n_gates = "lstm", 4

    def cell(self, drive: Tensor, feedback: Tensor, state: Tensor, memory: Tensor) -> State:
        gates, candidate = torch.baddbmm(drive, feedback, state).split(3 * state.shape[1], 1)
        keep, input_gate, output_gate = gates.sigmoid().chunk(3, 1)
        memory = torch.addcmul(keep * memory, input_gate, candidate.tanh())
        return output_gate * memory.tanh(), memory


@dataclass(frozen=True)
class OwnModule(Dynamics):
    """A user's module from (window, time, hidden) to (window, time, any), after an affine map."""

    module: nn.Module
    hidden: int
    n_outputs: int
    name, replayable = "own", False

    def default_hidden(self, n_inputs: int, n_channels: int) -> int:
        return self.hidden

    def n_features(self, hidden: int) -> tuple[int, ...]:
        return (self.n_outputs,)

    def initial(
        self, rng: np.random.Generator, n_folds: int, n_inputs: int, hidden: int
    ) -> dict[str, Initial]:
        weights = {"latent": _to_latent(rng, n_folds, n_inputs, hidden)}
        for name, parameter in self.module.named_parameters():
            copies = np.stack([parameter.detach().cpu().numpy()] * n_folds)
            rate_scale = parameter.requires_grad * rate_scale_for(hidden)
            weights[f"module.{name}"] = Initial(copies, rate_scale)
        return weights

    def features(self, weights: Weights, inputs: Tensor, n_steps: int) -> tuple[Tensor, ...]:
        latent = torch.bmm(weights["latent"], inputs).unflatten(2, (n_steps, -1))
        module, outputs = self.module.to(inputs.device), []
        own = {name: weights[f"module.{name}"].unbind() for name, _ in module.named_parameters()}
        # One model at a time, since vmap cannot run PyTorch's own recurrent layers.
        for model, windows in enumerate(latent.permute(0, 3, 2, 1)):
            parameters = {name: each[model] for name, each in own.items()}
            outputs.append(_first(torch.func.functional_call(module, parameters, windows)))
        return (torch.stack(outputs).permute(0, 3, 2, 1).flatten(2),)


BUILT_IN: dict[str, Dynamics] = {kind.name: kind() for kind in (GatedMLP, RNN, GRU, LSTM)}


def own_module(module: nn.Module, hidden: int) -> OwnModule:
    """Check on a copy that `module` has the right shapes, and cannot see the future."""
    module = copy.deepcopy(module).to("cpu", torch.float32).eval()
    for part in module.modules():
        if isinstance(part, nn.RNNBase):
            # cuDNN has no gradient for these in evaluation mode.
            part.train().dropout = 0.0
    probe = torch.from_numpy(np.random.default_rng(0).normal(size=(3, 5, hidden))).float()
    shapes = f"(window, time, hidden={hidden}) to (window, time, any)"
    try:
        before = _first(module(probe))
        after = _first(module(torch.cat([probe[:, :-1], -probe[:, -1:]], 1)))
    except RuntimeError as error:
        raise InputError(f"dynamics must map {shapes}, but raised {error!r}") from error
    if before.shape[:-1] != probe.shape[:-1]:
        raise InputError(f"dynamics must map {shapes}, but gave the shape {tuple(before.shape)}")
    if not torch.allclose(before[:, :-1], after[:, :-1], atol=1e-5):
        raise InputError("dynamics looks at later steps, and so at the answer; make it causal")
    mixed = _first(module(torch.cat([-probe[:1], probe[1:]])))
    if not torch.allclose(before[1:], mixed[1:], atol=1e-5):
        raise InputError(f"dynamics mixes windows; it must map {shapes}, as with batch_first=True")
    return OwnModule(module, hidden, before.shape[-1])


def _to_latent(rng: np.random.Generator, n_folds: int, n_inputs: int, hidden: int) -> Initial:
    # Drawn input by input, so that two models start alike on the inputs that they share.
    weights = rng.normal(size=(n_inputs, n_folds, hidden)).transpose(1, 2, 0)
    # The constant keeps its full weight: without an offset, tanh gives only odd functions.
    weights[..., 1:] /= math.sqrt(n_inputs)
    return on_inputs(weights)


def _first(output: Tensor | tuple) -> Tensor:
    return output[0] if isinstance(output, tuple) else output
