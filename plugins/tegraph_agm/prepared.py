"""The AGM estimator on one data set: batches of estimates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tegraph.contracts import Embedding, Estimates, Estimator, Prepared, Query, Terms
from tegraph.errors import InputError, listing, warn
from tegraph_agm.encoding import DITHER
from tegraph_agm.fitting import Fitter
from tegraph_agm.forecasters import Design, Forecasters, Pair
from tegraph_agm.gain import N_SWAPS, Gain, swapped
from tegraph_agm.inspection import Fit

# Each fold is cut into blocks of time, and none may be empty.
_FEWEST_PER_FOLD = 4
_SWAPPED_CELLS_AT_ONCE = 2**25


class PreparedAGM(Prepared):
    batched = True

    def __init__(
        self,
        estimator: Estimator,
        embedding: Embedding,
        design: Design,
        fitter: Fitter,
        *,
        in_sample: bool,
    ) -> None:
        super().__init__(estimator, embedding)
        #: Tests always use held-out losses, since in-sample ones have no known null.
        self.held_out = self.scored = Forecasters(embedding, design, fitter)
        if in_sample:
            self.scored = Forecasters(embedding, replace(design, n_folds=1), fitter)
        self._gains: dict[tuple[Pair, ...], Gain] = {}

    def estimate(self, queries: Sequence[Query]) -> list[Estimates]:
        gains = iter(self.gains([roles for query in queries for roles in query], self.scored))
        answers = []
        for query in queries:
            raw, corrected, n_samples, enough = np.zeros((4, len(query.sources)))
            for at, (roles, gain) in enumerate(zip(query, gains, strict=False)):
                n_samples[at] = len(self.embedding.complete_rows(*roles))
                enough[at] = n_samples[at] >= self.fewest_samples(*roles)
                if gain is not None:
                    raw[at], corrected[at] = gain.raw, gain.corrected
            answers.append(Estimates(raw, corrected, n_samples.astype(int), enough > 0))
        return answers

    def gains(
        self, questions: Sequence[tuple[Terms, Terms, Terms]], forecasters: Forecasters
    ) -> list[Gain | None]:
        """The gain for each (source, target, given), or None where there is nothing to fit."""
        asked = [self._pairs(forecasters, *roles) for roles in questions]
        new = [pairs for pairs in dict.fromkeys(asked) if pairs and pairs not in self._gains]
        forecasters.train((pair for pairs in new for pair in pairs), self.progress)
        gains = {pairs: _gain(pairs) for pairs in new}
        promising = [pairs for pairs, gain in gains.items() if gain.raw > 0 and gain.n_folds > 1]
        for pairs, cost in zip(promising, self._swap_costs(promising), strict=True):
            gains[pairs] = replace(gains[pairs], swap_cost=cost)
        self._gains |= gains
        self._report([pair for pairs in new for pair in pairs])
        return [self._gains.get(pairs) for pairs in asked]

    def forget(self) -> None:
        self._gains.clear()
        self.held_out.forget()
        self.scored.forget()

    def fewest_samples(self, *roles: Terms) -> int:
        n_folds = self.held_out.design.n_folds
        in_training = super().fewest_samples(*roles) * n_folds // (n_folds - 1)
        return max(in_training, _FEWEST_PER_FOLD * n_folds)

    def local(self, source: Terms, target: Terms, given: Terms) -> np.ndarray:
        (gain,) = self.gains([(source, target, given)], self.scored)
        local = np.zeros(len(self.embedding.series))
        for pair in self._pairs(self.scored, source, target, given):
            local += np.subtract(*self.scored.fitter.row_losses([pair.reduced, pair.full]))
        local = local[self.embedding.complete_rows(source, target, given)]
        # Rounding differs a little from one stack to another.
        return local - local.mean() + (gain.raw if gain else 0)

    def model(self, source: Terms, target: Terms, given: Terms) -> Fit:
        pairs = self._pairs(self.scored, source, target, given)
        if not pairs:
            raise InputError("the source or the target is constant, so no model was fitted")
        self.scored.train(pairs)
        return Fit(self.scored, pairs)

    def _pairs(self, forecasters: Forecasters, *roles: Terms) -> tuple[Pair, ...]:
        enough = len(self.embedding.complete_rows(*roles)) >= self.fewest_samples(*roles)
        return tuple(forecasters.pairs(*roles)) if enough else ()

    def _swap_costs(self, wanted: list[tuple[Pair, ...]]) -> list[np.ndarray]:
        waiting, costs = [pair for pairs in wanted for pair in pairs], {}
        shift = self.embedding.surrogates.shift
        while waiting:
            # Surrogates take memory, so they are made for a few pairs at a time.
            widths = np.cumsum([p.full.width - p.reduced.width + 1 for p in waiting])
            cells = widths * N_SWAPS * len(self.embedding.series)
            count = max(int(np.searchsorted(cells, _SWAPPED_CELLS_AT_ONCE)), 1)
            part, waiting = waiting[:count], waiting[count:]
            copies = [copy for p in part for copy in swapped(p.full, p.reduced, shift)]
            losses = np.reshape(self.held_out.fitter.row_losses(copies), (len(part), N_SWAPS, -1))
            for pair, loss in zip(part, losses.mean(1), strict=True):
                costs[pair] = pair.full.folds.block_sums(loss) - pair.full.losses[0]
        return [np.sum([costs[pair] for pair in pairs], axis=0) for pairs in wanted]

    def _report(self, pairs: list[Pair]) -> None:
        design, names = self.scored.design, self.embedding.series.column_names
        reach = ", which also see further back than the lags shown" * design.dynamics.recurrent
        notes = {
            f"The agm forecasters have {design.dynamics.name} dynamics{reach}, and "
            f"{pair.full.observation.name} observations."
            for pair in pairs
        }
        self.notes = sorted({*self.notes, *notes})
        if exact := [names[c] for pair in pairs for c in _newly_exact(pair)]:
            warn(
                f"The past determines {listing(dict.fromkeys(exact))} with no noise, so the "
                "TE is unbounded: the value given is only the limit of precision."
            )


def _gain(pairs: Sequence[Pair]) -> Gain:
    full = pairs[0].full
    held_out, in_sample = np.sum([p.reduced.losses - p.full.losses for p in pairs], axis=0)
    return Gain(full.folds.block_sums(full.usable[0]), full.folds.n_folds, held_out, in_sample)


def _newly_exact(pair: Pair) -> np.ndarray:
    """The columns that the source, and only it, lets a linear forecast fix down to the dither."""
    if pair.full.observation.support != "real":
        return np.empty(0, dtype=int)
    before, after = (1 / m.start["of_target"][0].diagonal() for m in (pair.reduced, pair.full))
    return np.array(pair.columns)[(after < 3 * DITHER) & (before > 10 * after)]
