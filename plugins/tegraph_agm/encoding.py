"""A series as the blocks of numbers that models read, each made once."""

import numpy as np

from tegraph.contracts import Embedding, InputError
from tegraph_agm import choices
from tegraph_agm.choices import standardised
from tegraph_agm.observations import BUILT_IN, Observation

#: Noise of this size, against a column's spread, is added to real targets. A channel that others
#: or the past fix exactly then has a finite loss, which is the same in every model.
DITHER = 2e-5

_WIDE = 12
_N_COMPONENTS = 4
_LEAST_SPREAD = 0.2
_MOST_LEVELS = 1000


class Encoder:
    """Gives float32 blocks shaped (column, row), with 0 for what is missing.

    With a `memory`, a term stands for its variable's whole past from its lag on.
    """

    def __init__(self, embedding: Embedding, memory: int) -> None:
        self.embedding, self.series, self.memory = embedding, embedding.series, memory
        self._natural: dict[int, dict[int, str]] = {}
        self._blocks: dict[tuple, np.ndarray] = {}
        constant = np.ones((1, len(self.series)), dtype=np.float32)
        #: What every model reads.
        self.common = np.vstack([constant, standardised(embedding.nuisance.columns.T)])

    def natural(self, variable: int) -> dict[int, str]:
        """The observation model that each of a variable's varying columns calls for."""
        if variable not in self._natural:
            self._natural[variable] = choices.observations(self.series, variable)
        return self._natural[variable]

    def term(self, term: int) -> np.ndarray:
        key = "term", term
        if key not in self._blocks:
            lag = self.embedding.lag(term)
            block = self.present(self.natural(self.embedding.variable(term)))
            summary = choices.principal(block, _N_COMPONENTS) if len(block) > _WIDE else block
            # Weak signals that many columns share are easier to find in their sum.
            parts = [block] if summary is block else [summary, block]
            parts = [self._delayed(part, lag) for part in parts]
            if self.memory and lag and len(block):
                parts += self._further_past(summary, lag)
            self._blocks[key] = np.vstack(parts)
        return self._blocks[key]

    def present(self, columns: dict[int, str]) -> np.ndarray:
        """Columns as inputs: levels as indicators, and counts by their logarithm."""
        key = "present", *columns
        if key not in self._blocks:
            parts = [self.common[:0]]
            for column, name in columns.items():
                values, support = self.series.values[:, column][None], BUILT_IN[name].support
                if support == "category":
                    levels = self.levels(column)
                    shown = levels[1:] if len(levels) == 2 else levels
                    values = np.where(np.isnan(values), np.nan, values == shown[:, None])
                elif support == "count":
                    values = np.log1p(values)
                # A rare event would become a huge input if its spread were made 1.
                parts.append(standardised(values, 0 if support == "real" else _LEAST_SPREAD))
            self._blocks[key] = np.vstack(parts)
        return self._blocks[key]

    def target(self, columns: tuple[int, ...], observation: Observation) -> np.ndarray:
        """Columns as what `observation` is to forecast."""
        key = "target", observation.support, *columns
        if key not in self._blocks:
            self._blocks[key] = np.stack([self._channel(c, observation) for c in columns])
        return self._blocks[key]

    def levels(self, column: int) -> np.ndarray:
        values = self.series.values[:, column]
        levels = np.unique(values[~np.isnan(values)])
        if len(levels) > min(_MOST_LEVELS, len(values) // 2):
            raise InputError(
                f"{self.series.column_names[column]!r} has {len(levels)} different values, too "
                "many for the agm estimator to take as categories; merge some, or drop it"
            )
        return levels

    def _channel(self, column: int, observation: Observation) -> np.ndarray:
        values, name = self.series.values[:, column], self.series.column_names[column]
        if observation.support == "category":
            codes = np.searchsorted(self.levels(column), values)
            return np.where(np.isnan(values), 0, codes).astype(np.float32)
        labelled = column in self.series.labels
        if labelled or (observation.support == "count" and not choices.is_count(values)):
            holds = "labels" if labelled else "values that are not counts"
            raise InputError(
                f"{name!r} holds {holds}, which the {observation.name} observation model cannot "
                "forecast; leave observation at 'auto'"
            )
        if observation.support == "real":
            rng = np.random.default_rng([self.embedding.seed, column])
            return standardised(values[None])[0] + DITHER * rng.standard_normal(
                len(values), np.float32
            )
        # A value from the data is one that the distribution is sure to allow.
        return np.nan_to_num(values, nan=np.nanmin(values)).astype(np.float32)

    def _delayed(self, block: np.ndarray, lag: int) -> np.ndarray:
        """Before the start of a trial, its first value stands in."""
        return block.take(np.arange(len(self.series)) - np.minimum(self.series.age, lag), axis=1)

    def _further_past(self, block: np.ndarray, lag: int) -> list[np.ndarray]:
        """Earlier steps, and running means over longer spans, for the linear path to use."""
        n_taps = self.memory if len(block) == 1 else max(self.memory // (2 * len(block)), 2)
        parts = [self._delayed(block, lag + tap) for tap in range(1, n_taps)]
        for span in (self.memory / 5, self.memory, self.memory * 5):
            sums, reach = block.copy(), 1
            # Each pass doubles how far back the sums reach, up to the start of the trial.
            while reach < min(10 * span, len(self.series)):
                kept = np.float32(np.exp(-reach / span)) * (self.series.age[reach:] >= reach)
                sums[:, reach:] += kept * sums[:, :-reach]
                reach *= 2
            parts.append(self._delayed(standardised(sums), lag))
        return parts
