"""Looking inside an estimate: training curves, and forecasts with their intervals."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tegraph.errors import InputError
from tegraph_agm.devices import isolated
from tegraph_agm.forecasters import Forecasters, Pair
from tegraph_agm.model import Model
from tegraph_agm.stack import Batch, Stack
from tegraph_agm.warping import Unwarp

#: One less than a round number, so that the usual levels fall exactly on a draw.
_N_DRAWS = 999
_DRAWN_CELLS_AT_ONCE = 2**23


class Fit:
    """The forecasters behind one estimate, without the source and with it."""

    def __init__(self, forecasters: Forecasters, pairs: Sequence[Pair]) -> None:
        self._encoder, self._series = forecasters.encoder, forecasters.embedding.series
        self._pairs = pairs
        self.dynamics = forecasters.design.dynamics.name
        #: The observation model of each of the target's columns.
        self.observations = {
            self._series.column_names[column]: pair.full.observation.name
            for pair in pairs
            for column in pair.columns
        }

    def __repr__(self) -> str:
        kinds = " and ".join(dict.fromkeys(self.observations.values()))
        return f"<Fit: {self.dynamics} dynamics, {kinds} observations>"

    @property
    def curves(self) -> pd.DataFrame:
        """The mean loss in nats at each check, on ``held_out`` and on ``training`` rows.

        Epoch 0 is the forecast that training starts from. Real values count as standardised.
        """
        rows = [
            (with_source, model.observation.name, *point)
            for pair in self._pairs
            for with_source, model in ((False, pair.reduced), (True, pair.full))
            for point in model.curve
        ]
        columns = ["with_source", "observation", "epoch", "held_out", "training"]
        return pd.DataFrame(rows, columns=columns)

    def forecast(self, *, with_source: bool = True, level: float = 0.95) -> pd.DataFrame:
        """Each usable step's forecast from its past, by the fold that held it out.

        Returns
        -------
        DataFrame
            Indexed by time. Its columns are ``observed``, ``forecast`` (the mean), ``low`` and
            ``high``, each over the target's columns. Categories get the likeliest label and its
            ``probability`` in place of an interval.
        """
        if not isinstance(level, Real) or not 0 < level <= 0.998:
            raise InputError(f"level must lie above 0 and at most at 0.998, not {level!r}")
        if len(self._pairs) > 1:
            raise InputError("the target mixes kinds of column; forecast one kind at a time")
        (pair,) = self._pairs
        model, columns = pair.full if with_source else pair.reduced, list(pair.columns)
        real = model.observation.support == "real"
        decoders = [self._encoder.decoder(column) for column in columns] if real else []
        summaries = _summaries(model, level, decoders)[..., model.rows]
        frame = self._series.to_frame().iloc[model.rows, columns]

        def table(values: np.ndarray) -> pd.DataFrame:
            return pd.DataFrame(values.T, frame.index, frame.columns)

        if model.observation.support == "category":
            likeliest = frame.copy()
            for at, codes in enumerate(summaries[0].astype(int)):
                values = self._encoder.levels(columns[at])[codes]
                labels = self._series.labels.get(columns[at])
                if labels is not None:
                    values = pd.Categorical.from_codes(values.astype(int), labels)
                likeliest.isetitem(at, values)
            parts = {"forecast": likeliest, "probability": table(summaries[1])}
        else:
            parts = dict(zip(("forecast", "low", "high"), map(table, summaries), strict=True))
        return pd.concat({"observed": frame} | parts, axis=1)


@isolated()
@torch.no_grad()
def _summaries(model: Model, level: float, decoders: list[Unwarp]) -> np.ndarray:
    """(statistic, channel, row), from draws of all channels together."""
    stack = Stack([model], torch.device("cpu"))
    weights = stack.unpacked(stack.packed([model.weights]))
    n_channels, n_folds = len(model.target), model.folds.n_folds
    summaries = np.zeros((3, n_channels, len(model.usable[0])))
    n_samples = _DRAWN_CELLS_AT_ONCE // (_N_DRAWS * n_folds * n_channels * model.n_parameters)
    # torch.distributions can only draw from the global generator.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(model.folds.seed)
        for batch in stack.passes(max(n_samples // model.folds.n_steps, 1)):
            counted = batch.counted[:, 0].numpy() > 0
            draws = _draws(stack, weights, batch).transpose(0, 1).numpy()[:, counted]
            if decoders:
                draws = np.stack([decode(own) for decode, own in zip(decoders, draws, strict=True)])
            if model.observation.support == "category":
                shares = np.stack([(draws == code).mean(-1) for code in range(model.n_parameters)])
                found = [shares.argmax(0), shares.max(0)]
            else:
                places = np.rint(np.array([1 - level, 1 + level]) / 2 * (_N_DRAWS + 1)) - 1
                bounds = np.sort(draws)[..., places.astype(int)]
                found = [draws.mean(-1), bounds[..., 0], bounds[..., 1]]
            summaries[: len(found), :, batch.rows.numpy()[counted]] = found
    return summaries


def _draws(stack: Stack, weights: dict[str, Tensor], batch: Batch) -> Tensor:
    """(fold, channel, sample, draw). Each channel is drawn given the draws of those before."""
    observation = stack.observation
    from_past = stack.from_past(weights, batch)
    start = batch.start.expand_as(from_past).repeat_interleave(_N_DRAWS, dim=3)
    from_past = from_past.repeat_interleave(_N_DRAWS, dim=3)
    values = torch.zeros_like(from_past[:, 0])
    residuals = observation.residuals(values, start).clone()
    for channel in range(values.shape[1]):
        own = slice(channel, channel + 1)
        parameters = from_past[:, :, own] + stack.from_peers(weights, residuals, own)
        values[:, own] = observation.distribution(parameters).sample()
        residuals[:, :, own] = observation.residuals(values[:, own], start[:, :, own])
    if observation.support == "real" and batch.explained is not None:
        values -= batch.explained.repeat_interleave(_N_DRAWS, dim=2)
        values = torch.linalg.solve_triangular(stack.start["of_target"], values, upper=False)
    return values.unflatten(2, (-1, _N_DRAWS))
