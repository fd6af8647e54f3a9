"""The one shape that every form of input is brought to."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass
class Table:
    """Rows of all trials, in the order given, and notes on how they were obtained."""

    frame: pd.DataFrame
    trial: np.ndarray
    groups: list[Hashable] | None = None
    time: pd.Index | None = None
    notes: list[str] = field(default_factory=list)
    oriented: bool = False  # whether time is known to run down the rows
