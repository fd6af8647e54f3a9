"""One forecaster: its data, the forecast that it starts from, and its weights in each fold."""

from dataclasses import dataclass, field

import numpy as np
import torch

from tegraph_agm import linear
from tegraph_agm.devices import for_algebra
from tegraph_agm.dynamics import Dynamics, Initial, on_inputs, rate_scale_for
from tegraph_agm.folds import Folds
from tegraph_agm.observations import Observation


@dataclass(eq=False)
class Model:
    """Forecasts a target's channels, each given the inputs and the channels before it.

    Data come in float32 blocks shaped (column, row of the series), which models share.

    Attributes
    ----------
    inputs : list of blocks
        The first begins with the constant 1.
    linear_only : list of blocks
        Further inputs, for the closed-form start alone.
    own : list of blocks
        Each has a column for each channel, which only that channel reads.
    usable : block
        1 in the rows that count, and otherwise 0.
    start, weights : dict of ndarray
        What is fixed before training and what is learnt, each with a leading axis of folds.
    losses : ndarray, shape (2, n_blocks)
        The summed loss in each block of time: held out, and under a fold that trained on it.
    curve : list of (epoch, held-out loss, training loss)
    """

    dynamics: Dynamics
    observation: Observation
    folds: Folds
    hidden: int
    inputs: list[np.ndarray]
    linear_only: list[np.ndarray]
    own: list[np.ndarray]
    target: np.ndarray
    usable: np.ndarray
    start: dict[str, np.ndarray] = field(default_factory=dict)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    losses: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))
    curve: list[tuple[float, ...]] = field(default_factory=list)
    trained: bool = False

    @property
    def n_inputs(self) -> int:
        return sum(map(len, self.inputs))

    @property
    def blocks(self) -> list[np.ndarray]:
        """All that the closed-form start reads."""
        return self.inputs + self.linear_only

    @property
    def width(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def n_parameters(self) -> int:
        """Of the distribution of each channel."""
        categories = self.observation.support == "category"
        return int(self.target.max()) + 1 if categories else self.observation.n_parameters

    @property
    def n_peer_features(self) -> int:
        """How many residuals of each channel the later ones are conditioned on."""
        by_level = self.observation.support == "category" and len(self.target) > 1
        return self.n_parameters if by_level else 1

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.usable[0])

    def begin(self, device: torch.device) -> dict[str, Initial]:
        """Fit `start` on each fold's training rows, and give weights that leave it as it is."""
        self._fit_start(device)
        outputs, rng = self.start["offset"].shape, np.random.default_rng(self.folds.seed)
        initial = self.dynamics.initial(rng, self.folds.n_folds, self.n_inputs, self.hidden)
        initial["linear"] = on_inputs(np.zeros((*outputs, self.n_inputs)))
        rate_scale = min(rate_scale_for(self.n_inputs), rate_scale_for(self.hidden // 4 + 1))
        for place, width in enumerate(self.dynamics.n_features(self.hidden)):
            initial[f"readout{place}"] = Initial(np.zeros((*outputs, width)), rate_scale, 0.7)

        initial["own"] = Initial(np.zeros((*outputs, len(self.own))), 1.0, 0.3)

        n_channels, n_features = len(self.target), self.n_peer_features
        earlier = np.tri(n_channels, k=-1)[:, None] * rate_scale_for(n_features * n_channels)
        initial["peers"] = Initial(np.zeros((*outputs, n_features, n_channels)), earlier, 1.0)
        initial["pooled"] = Initial(np.zeros((*outputs, n_features, 1)), earlier[..., :1], 0.5)
        return initial

    def _fit_start(self, device: torch.device) -> None:
        rows, support = self.rows, self.observation.support
        training, values = self.folds.training_rows(rows), self.target[:, rows]
        offsets = np.zeros((self.folds.n_folds, self.n_parameters, len(values)))
        self.start = {"offset": offsets}
        if support != "real":
            for offset, kept in zip(offsets, training, strict=True):
                seen = self.observation.start(values[:, kept])
                offset[: len(seen)], offset[len(seen) :] = seen, seen.min()
        if fit := linear.STARTS.get(support):
            arrays = np.vstack(self.blocks).take(rows, axis=1), values, training
            where = for_algebra(device, arrays[0].size)
            found = fit(*(torch.from_numpy(array).to(where) for array in arrays))
            self.start |= {name: value.cpu().numpy() for name, value in found.items()}
            parts = np.split(self.start["of_inputs"], [self.n_inputs], axis=2)
            self.start["of_inputs"], self.start["of_linear_only"] = parts
