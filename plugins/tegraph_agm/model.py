"""One forecaster: its data, the forecast that it starts from, and its weights in each fold."""

from dataclasses import dataclass, field

import numpy as np
import torch

from tegraph_agm import linear
from tegraph_agm.dynamics import Dynamics, Initial, on_inputs, pace_for
from tegraph_agm.folds import Folds
from tegraph_agm.observations import Observation


@dataclass(eq=False)
class Model:
    """Forecasts a target's channels, each given the inputs and the channels before it.

    Data come in float32 blocks shaped (column, row of the series), which models share.

    Attributes
    ----------
    inputs : list of blocks
        The first is the constant 1.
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
    def n_parameters(self) -> int:
        """Of the distribution of each channel."""
        categories = self.observation.support == "category"
        return int(self.target.max()) + 1 if categories else self.observation.n_parameters

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.usable[0])

    def begin(self) -> dict[str, Initial]:
        """Fit `start` on each fold's training rows, and give the weights that leave it as it is."""
        n_folds, n_channels, rows = self.folds.n_folds, len(self.target), self.rows
        training, values = self.folds.training_rows(rows), self.target[:, rows]
        outputs = n_folds, self.n_parameters, n_channels
        self.start = {"offset": np.zeros(outputs)}
        if self.observation.support == "real":
            arrays = np.vstack(self.inputs)[:, rows], values, training
            of_inputs, of_target = linear.whitening(*map(torch.from_numpy, arrays))
            self.start |= {"of_inputs": of_inputs.numpy(), "of_target": of_target.numpy()}
            centre = np.zeros((1, n_channels))
        else:
            for offset, kept in zip(self.start["offset"], training, strict=True):
                seen = self.observation.start(values[:, kept])
                offset[: len(seen)], offset[len(seen) :] = seen, seen.min()
            evidence = self.observation.evidence(torch.from_numpy(values)[None], outputs[1])
            centre = evidence[0].mean(-1).numpy()

        rng = np.random.default_rng(self.folds.seed)
        initial = self.dynamics.initial(rng, n_folds, self.n_inputs, self.hidden)
        initial["linear"] = on_inputs(np.zeros((*outputs, self.n_inputs)))
        pace = min(pace_for(self.n_inputs), pace_for(self.hidden // 4))
        for place, width in enumerate(self.dynamics.n_features(self.hidden)):
            initial[f"readout{place}"] = Initial(np.zeros((*outputs, width)), pace, 1.0)
        self.start["centre"] = np.stack([centre] * n_folds)
        earlier = np.tri(n_channels, k=-1)[:, None] * pace_for(centre.size)
        initial["peers"] = Initial(np.zeros((*outputs, *centre.shape)), earlier, 1.0)
        return initial
