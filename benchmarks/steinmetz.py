"""Flow between the visual thalamus and cortex in the recordings of Steinmetz et al. (2019).

python benchmarks/steinmetz.py FILE.npz [FILE.npz ...]

Each file holds `spikes` (trial, time, neuron) and a `region` for each neuron.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from ledger import measured

import tegraph as tg

GIVEN = ["nothing", "time in trial", "time and all regions", "time, source from other trials"]


def flow(path, source, target, given):
    with np.load(path) as file:
        spikes, region = file["spikes"], file["region"]
    if given == "time, source from other trials":
        # What is locked to the stimulus's onset, or drifts slowly, stays. Any real flow goes.
        spikes[..., region == source] = np.roll(spikes[..., region == source], 1, axis=0)
    clock = np.broadcast_to(np.linspace(0, 1, spikes.shape[1])[:, None], (*spikes.shape[:2], 1))
    data = tg.TimeSeries(
        np.concatenate([spikes, clock], axis=2), groups=[*region.tolist(), "clock"]
    )
    others = [] if given == "nothing" else ["clock"]
    if given == "time and all regions":
        others = [name for name in data.names if name not in (source, target)]
    result = tg.transfer_entropy(data, source, target, given=others, estimator="agm")
    return {
        "te": result.value,
        "raw": result.raw,
        "low": result.interval[0],
        "high": result.interval[1],
        "pvalue": result.pvalue,
        "dynamics": result.model.dynamics,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore", tg.TegraphWarning)
    cases = [
        {"path": path, "source": source, "target": target, "given": given}
        for path in sys.argv[1:] or sys.exit(__doc__)
        for source, target in (("LGd", "VISp"), ("VISp", "LGd"))
        for given in GIVEN
    ]
    table = measured("steinmetz", cases, flow)
    table["path"] = [Path(path).stem for path in table.path]
    print(table.to_string(index=False, float_format="{:.3g}".format))
