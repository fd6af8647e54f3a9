"""A series as the blocks of numbers that models read, each made once."""

import math
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Embedding
from tegraph.errors import InputError
from tegraph.numerics.columns import fading_sums
from tegraph_agm import choices
from tegraph_agm.choices import standardised
from tegraph_agm.observations import BUILT_IN, Observation
from tegraph_agm.warping import Unwarp, inverse, warped

#: Noise of this size, in standard deviations, is added to real targets. A channel that others
#: or the past fix exactly then has a finite loss, which is the same in every model.
DITHER = 2e-5

# A variable of over 12 columns also enters by 4 principal components, which pool weak signals.
_WIDE, _N_COMPONENTS = 12, 4
_LOW_COUNT = 3  # below this mean, a single channel's count is mostly Poisson noise
_ROWS_PER_TAP = 20  # on short data, one of many lags would fit by chance
_LEAST_SPREAD = 0.2  # a rare event would be a huge input if it were scaled to unit variance
_MOST_LEVELS = 1000  # each level costs an input and an output


class Inputs(NamedTuple):
    """A term's blocks.

    `linear_only` holds the single columns of a wide variable of low counts. Trained weights on
    those mostly overfit, so they are left to the closed-form start where there is one.
    """

    main: np.ndarray
    linear_only: np.ndarray


class Encoder:
    """Gives float32 blocks shaped (column, row), with 0 for what is missing.

    With a `memory`, a term stands for its variable's whole past from its lag on.
    """

    def __init__(self, embedding: Embedding, memory: int) -> None:
        self.embedding, self.series, self.memory = embedding, embedding.series, memory
        self._observation_names: dict[int, dict[int, str]] = {}
        self._terms: dict[int, Inputs] = {}
        self._own: dict[tuple[int, ...], list[np.ndarray]] = {}
        self._blocks: dict[tuple, np.ndarray] = {}
        constant = np.ones((1, len(self.series)), dtype=np.float32)
        #: What every model reads.
        self.common = np.vstack([constant, standardised(embedding.nuisance.columns.T)])

    def observation_names(self, variable: int) -> dict[int, str]:
        """The observation model chosen for each of a variable's varying columns."""
        if variable not in self._observation_names:
            self._observation_names[variable] = choices.observations(self.series, variable)
        return self._observation_names[variable]

    def term(self, term: int) -> Inputs:
        if term not in self._terms:
            lag, columns = (
                self.embedding.lag(term),
                self.observation_names(self.embedding.variable(term)),
            )
            summary = block = self.present(columns)
            main, linear_only = [block], block[:0]
            if len(block) > _WIDE:
                summary = choices.principal(block, _N_COMPONENTS)
                if self._has_low_counts(columns):
                    main, linear_only = [], block
                main.insert(0, summary)
            main = [self._delayed(part, lag) for part in main]
            if self.memory and lag and len(block):
                main += self._further_past(summary, lag)
            self._terms[term] = Inputs(np.vstack(main), self._delayed(linear_only, lag))
        return self._terms[term]

    def own_past(self, columns: tuple[int, ...], terms: list[int]) -> list[np.ndarray]:
        """For low-count channels whose last step is in `terms`: that, and any running mean.

        Without these, a source would get credit for standing in for a neuron's own rate.
        """
        known: dict[int, str] = {}
        for term in terms:
            if self.embedding.lag(term) == 1 and len(self.term(term).linear_only):
                known |= self.observation_names(self.embedding.variable(term))
        if not known.keys() >= set(columns):
            return []
        if columns not in self._own:
            block = self.present({column: known[column] for column in columns})
            means = [self._running_mean(block, self.memory, 1)] if self.memory else []
            self._own[columns] = [self._delayed(block, 1), *means]
        return self._own[columns]

    def _has_low_counts(self, columns: dict[int, str]) -> bool:
        counts = all(BUILT_IN[name].support == "count" for name in columns.values())
        return counts and np.nanmean(self.series.values[:, list(columns)]) < _LOW_COUNT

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
                else:
                    values = warped(self.series, column)[None]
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
        if labelled or not observation.allows(values):
            holds = "labels" if labelled else "values"
            raise InputError(
                f"{name!r} holds {holds} that the observation model {observation.name!r} cannot "
                "give; choose another, or leave observation at 'auto'"
            )
        if observation.support == "real":
            rng = np.random.default_rng([self.embedding.seed, column, 1])
            dither = DITHER * rng.standard_normal(len(values), np.float32)
            return standardised(self._untied(column)[None])[0] + dither
        # A value from the data is one that the distribution is sure to allow.
        return np.nan_to_num(values, nan=np.nanmin(values)).astype(np.float32)

    def decoder(self, column: int) -> Unwarp:
        """The map that undoes what `target` does to a real column."""
        warp = self._untied(column)
        mean, spread = (moment.item() for moment in choices.moments(warp[None]))
        unwarp = inverse(self.series, column, warp)
        return lambda draws: unwarp(mean + spread * draws.astype(float))

    def _untied(self, column: int) -> np.ndarray:
        return warped(self.series, column, np.random.default_rng([self.embedding.seed, column, 2]))

    def _delayed(self, block: np.ndarray, lag: int) -> np.ndarray:
        """Before the start of a trial, its first value stands in."""
        return block.take(np.arange(len(self.series)) - np.minimum(self.series.age, lag), axis=1)

    def _further_past(self, block: np.ndarray, lag: int) -> list[np.ndarray]:
        """Earlier steps, and running means over longer spans, for the linear path to use."""
        n_taps = self.memory if len(block) == 1 else max(self.memory // (2 * len(block)), 2)
        n_taps = min(n_taps, len(self.series) // _ROWS_PER_TAP)
        parts = [self._delayed(block, lag + tap) for tap in range(1, n_taps)]
        spans = self.memory / 5, self.memory, self.memory * 5
        return parts + [self._running_mean(block, span, lag) for span in spans]

    def _running_mean(self, block: np.ndarray, span: float, lag: int) -> np.ndarray:
        sums = fading_sums(block.T, math.exp(-1 / span), 10 * span, self.series.age).T
        return self._delayed(standardised(sums, _LEAST_SPREAD * (span / 2) ** 0.5), lag)
