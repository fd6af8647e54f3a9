"""The training recipes of Kornai et al. (2025), written from their appendices, as baselines."""

import time

import numpy as np
import torch
from torch import nn


def recipe_h1(source: np.ndarray, target: np.ndarray, seed: int) -> float:
    """In-sample TE: two hidden layers of 16 units a column, and 1,000 epochs of SGD at 0.01."""
    torch.manual_seed(seed)
    source, target = (torch.tensor(part, dtype=torch.float32) for part in (source, target))
    width, losses = 16 * target.shape[1], []
    for inputs in (target[:-1], torch.hstack([target, source])[:-1]):
        network = nn.Sequential(
            nn.Linear(inputs.shape[1], width),  # the affine map to the latent space
            *(layer for _ in range(2) for layer in (nn.Linear(width, width), nn.Tanh())),
            nn.Linear(width, 2 * target.shape[1]),
        )
        optimiser = torch.optim.SGD(network.parameters(), lr=0.01)
        for _ in range(1000):
            mean, log_variance = network(inputs).chunk(2, dim=1)
            loss = (log_variance + (target[1:] - mean) ** 2 / log_variance.exp()).sum(1).mean() / 2
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        losses.append(loss.item())
    return losses[0] - losses[1]


def recipe_i2_seconds(spikes: np.ndarray, regions: list[np.ndarray], n_epochs: int = 3) -> float:
    """The time for 10,000 epochs of a 50-unit GRU, twice for each pair, scaled from a few.

    All trials of `spikes` (trial, time, neuron) go in one batch, which is the fastest way.
    """
    spikes, total = torch.tensor(spikes, dtype=torch.float32), 0.0
    for at, target in enumerate(regions):
        others = np.concatenate([own for own in regions if own is not regions[at - 1]])
        for inputs in (spikes[:, :-1, others], spikes[:, :-1]):
            gru, readout = nn.GRU(inputs.shape[2], 50, batch_first=True), nn.Linear(50, len(target))
            optimiser = torch.optim.Adam([*gru.parameters(), *readout.parameters()], lr=0.001)
            counts, seconds = spikes[:, 1:, target], []
            for _ in range(1 + n_epochs):
                start = time.perf_counter()
                loss = nn.functional.poisson_nll_loss(readout(gru(inputs)[0]), counts)
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                seconds.append(time.perf_counter() - start)
            total += np.mean(seconds[1:]) * 10_000 * (len(regions) - 1)
    return float(total)
