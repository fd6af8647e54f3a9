"""Check that the agm estimator gives on a GPU what it gives on the CPU, and time both.

python benchmarks/agm_devices.py
"""

import sys
import time

import numpy as np
import torch
from cortex import cortex

import tegraph as tg
from tegraph_agm.devices import pick

TEXTBOOK = {"max_lag": 1, "history": 1, "adjust": False}


def cases():
    sim = tg.simulate
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 5000))
    before = np.roll(x, 1)
    yield "LG, 10,000", sim.linear_gaussian().data, {}
    yield "JP, 10,000", sim.joint_process().data, {}
    yield "JP, 10 copies, 100,000", sim.joint_process(100_000, n_copies=10).data, {}
    yield "JP, in-sample", sim.joint_process().data, {"scoring": "in-sample"}
    square = {"X": x, "Y": before**2 + noise}
    for dynamics in ("rnn", "gru", "lstm"):
        yield f"square, {dynamics}", square, {"dynamics": dynamics}
    yield "square, own module", square, {"dynamics": torch.nn.GRU(16, 8, batch_first=True)}
    yield "poisson", {"X": x, "Y": rng.poisson(np.exp(0.3 * before))}, {}
    yield "negative binomial", {"X": x, "Y": rng.negative_binomial(2, 1 / (1 + np.exp(before)))}, {}
    yield "categorical", {"X": x, "Y": np.digitize(before + noise, [-1, 0, 1])}, {}
    student = lambda mean, scale: torch.distributions.StudentT(4, mean, scale.exp())  # noqa: E731
    yield "own distribution", square, {"observation": student}


def timed(analysis, *arguments, options, **shared):
    start = time.perf_counter()
    result = analysis(*arguments, estimator=tg.estimator("agm", **options), **shared)
    return result, time.perf_counter() - start


def compare(gpu):
    """Training amplifies rounding, so the yardstick is the estimate's own 95% interval."""
    print(f"| Case | CPU | {gpu} | Gap over the interval's half-width | CPU s | {gpu} s |")
    agree = True
    for name, data, options in cases():
        (here, seconds), (there, gpu_seconds) = (
            timed(tg.transfer_entropy, data, "X", "Y", options=options | on, **TEXTBOOK)
            for on in ({"device": "cpu"}, {"device": gpu})
        )
        gap = abs(here.value - there.value) / (np.ptp(here.interval) / 2)
        agree &= gap < 1 and np.isclose(there.local.mean(), there.raw, atol=1e-5)
        cells = f"{here.value:.5f} | {there.value:.5f} | {gap:.3f}"
        print(f"| {name} | {cells} | {seconds:.2f} | {gpu_seconds:.2f} |", flush=True)
    return agree


def main():
    gpu = pick("auto").type
    if gpu == "cpu":
        sys.exit("There is no GPU here.")
    print(f"PyTorch {torch.__version__}", torch.cuda.get_device_name() if gpu == "cuda" else gpu)
    recording = cortex(seed=1000)
    matrix, seconds = timed(tg.connectivity, recording, options={}, progress=False)
    print(f"Six regions, all 30 pairs, as the first use of the device: {seconds:.1f} s")
    print(matrix.round(4))
    if gpu == "cuda":
        print(f"Peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
    agree = compare(gpu)
    if gpu == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(1.5e9 / torch.cuda.mem_get_info()[1])
        cramped, seconds = timed(tg.connectivity, recording, options={}, progress=False)
        gap = (cramped - matrix).abs().max(axis=None)
        print(f"Six regions in 1.5 GB of GPU memory: {seconds:.1f} s, largest change {gap:.5f}")
    sys.exit(0 if agree else "The devices disagree.")


if __name__ == "__main__":
    main()
