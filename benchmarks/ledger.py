"""Results that outlive a run, so that a long benchmark resumes where it stopped."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent / "results"


def measured(name: str, cases: list[dict], measure: Callable[..., dict]) -> pd.DataFrame:
    """A row for each case. Only those not yet in results/`name`.jsonl are measured."""
    FOLDER.mkdir(exist_ok=True)
    path = FOLDER / f"{name}.jsonl"
    path.touch()
    # What follows the last line break is empty, or a line that an interruption cut short.
    lines = path.read_text().split("\n")[:-1]
    path.write_text("".join(line + "\n" for line in lines))
    done = {json.dumps(row["case"]): row["result"] for row in map(json.loads, lines)}
    for case in cases:
        if (key := json.dumps(case)) not in done:
            done[key] = measure(**case)
            with path.open("a") as file:
                file.write(json.dumps({"case": case, "result": done[key]}) + "\n")
    return pd.DataFrame([case | done[json.dumps(case)] for case in cases])
