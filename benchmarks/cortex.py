"""A simulated recording of the size that Kornai et al. (2025) analysed."""

import numpy as np

import tegraph as tg

SIZES = {"V1": 70, "RL": 31, "LM": 38, "AL": 52, "PM": 34, "AM": 47}
LINKS = [("V1", "RL"), ("V1", "LM"), ("V1", "AL"), ("V1", "PM"), ("LM", "AL"), ("PM", "AM")]
N_LATENT = 3


def cortex(n_trials: int = 16, n_steps: int = 1000, *, seed: int = 0) -> tg.TimeSeries:
    """Each region's Poisson neurons read three slow latent states, which `LINKS` couple."""
    rng, names = np.random.default_rng(seed), list(SIZES)
    between = 0.7 * np.eye(len(names))
    for source, target in LINKS:
        between[names.index(target), names.index(source)] = 0.3
    coupling = np.kron(between, np.eye(N_LATENT))
    latent = rng.normal(size=(100 + n_steps, n_trials, len(coupling)))
    for step in range(1, len(latent)):
        latent[step] += latent[step - 1] @ coupling.T
    latent = latent[100:].swapaxes(0, 1) / latent[100:].std(axis=(0, 1))

    spikes = []
    for states, size in zip(np.split(latent, len(names), axis=2), SIZES.values(), strict=True):
        loadings, baseline = rng.normal(0, 0.25, (N_LATENT, size)), rng.normal(-0.8, 0.7, size)
        spikes.append(rng.poisson(np.exp(baseline + states @ loadings)))
    groups = np.repeat(names, list(SIZES.values())).tolist()
    return tg.TimeSeries(np.concatenate(spikes, axis=2), groups=groups)
