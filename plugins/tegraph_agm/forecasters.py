"""The models behind the estimates on one data set. Each is made, and trained, once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tegraph.contracts import Embedding, Terms
from tegraph_agm.dynamics import Dynamics
from tegraph_agm.encoding import Encoder
from tegraph_agm.fitting import Fitter
from tegraph_agm.folds import Folds
from tegraph_agm.linear import STARTS
from tegraph_agm.model import Model
from tegraph_agm.observations import BUILT_IN, Observation

#: A model with fewer of the rows than this gets folds of its own, and so a stack of its own.
_SHARE_FOR_COMMON_FOLDS = 0.7


@dataclass(frozen=True)
class Design:
    """The options that shape a model. Without an `observation`, each column has its own."""

    dynamics: Dynamics
    observation: Observation | None
    hidden: int | None
    memory: int
    n_folds: int


class Pair(NamedTuple):
    """Forecasters of the same columns, without and with the source's blocks."""

    columns: tuple[int, ...]
    reduced: Model
    full: Model


class Forecasters:
    def __init__(self, embedding: Embedding, design: Design, fitter: Fitter) -> None:
        self.embedding, self.design, self.fitter = embedding, design, fitter
        self._memory = design.memory * design.dynamics.recurrent
        self.encoder = Encoder(embedding, self._memory)
        self._models: dict[tuple, Model] = {}
        self._samples: dict[frozenset[int], tuple[np.ndarray, Folds]] = {}

    def pairs(self, source: Terms, target: Terms, given: Terms) -> list[Pair]:
        """A pair for each kind of column in the target, given the present of the kinds before.

        By the chain rule, their gains add up to that on the whole target.
        """
        encoder, variable = self.encoder, self.embedding.variable
        reduced = {int(term) for term in given if encoder.observation_names(variable(term))}
        full = reduced | {int(term) for term in source if encoder.observation_names(variable(term))}
        if full == reduced:
            return []
        own = sorted({int(variable(term)) for term in target})
        every = (int(term) for terms in (source, target, given) for term in terms)
        gappy = frozenset(term for term in every if self.embedding.gappy[variable(term)])

        chosen = {c: name for v in own for c, name in encoder.observation_names(v).items()}
        kinds: dict[Observation, list[int]] = {}
        for column, name in chosen.items():
            kinds.setdefault(self.design.observation or BUILT_IN[name], []).append(column)
        pairs: list[Pair] = []
        known: dict[int, str] = {}
        for observation, columns in kinds.items():
            models = []
            for terms in (reduced, full):
                # The target's own past comes first, where a small network looks first.
                ordered = sorted(terms, key=lambda term: (variable(term) not in own, term))
                key = tuple(columns), tuple(ordered), tuple(known), gappy
                if key not in self._models:
                    self._models[key] = self._model(observation, key[0], ordered, known, gappy)
                models.append(self._models[key])
            pairs.append(Pair(tuple(columns), *models))
            known |= {column: chosen[column] for column in columns}
        return pairs

    def train(self, pairs: Iterable[Pair], progress: Callable | None = None) -> None:
        """Train, all together, those models that are not yet."""
        models = dict.fromkeys(model for pair in pairs for model in (pair.reduced, pair.full))
        self.fitter.fit([model for model in models if not model.trained], progress)

    def forget(self) -> None:
        self._models.clear()

    def _model(
        self,
        observation: Observation,
        columns: tuple[int, ...],
        terms: list[int],
        known: dict[int, str],
        gappy: frozenset[int],
    ) -> Model:
        encoder, dynamics = self.encoder, self.design.dynamics
        blocks = list(map(encoder.term, terms))
        inputs = [encoder.common, *(block.main for block in blocks), encoder.present(known)]
        linear_only, own = [block.linear_only for block in blocks], []
        if observation.support not in STARTS:
            inputs, linear_only = inputs + linear_only, []
        elif own := encoder.own_past(columns, terms):
            linear_only += own[1:]
        hidden = self.design.hidden or dynamics.default_hidden(sum(map(len, inputs)), len(columns))
        usable, folds = self._sample(gappy)
        target = encoder.target(columns, observation)
        return Model(dynamics, observation, folds, hidden, inputs, linear_only, own, target, usable)

    def _sample(self, gappy: frozenset[int]) -> tuple[np.ndarray, Folds]:
        """The rows that are complete for these terms, and their folds."""
        if gappy not in self._samples:
            embedding = self.embedding
            rows = embedding.complete_rows(list(gappy))
            usable = np.zeros((1, len(embedding.series)), dtype=np.float32)
            usable[0, rows] = 1
            if gappy and len(rows) >= _SHARE_FOR_COMMON_FOLDS * len(embedding.rows):
                folds = self._sample(frozenset())[1]
            else:
                unbroken = embedding.series.age - embedding.lags[-1]
                folds = Folds(rows, unbroken, self.design.n_folds, self._memory, embedding.seed)
            self._samples[gappy] = usable, folds
        return self._samples[gappy]
