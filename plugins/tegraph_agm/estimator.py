"""The AGM estimator's options."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from torch import nn

from tegraph import TimeSeries
from tegraph.contracts import Embedding, Estimator
from tegraph.errors import InputError, check_choice, check_whole
from tegraph_agm import choices, devices, dynamics, observations
from tegraph_agm.dynamics import Dynamics
from tegraph_agm.fitting import Fitter
from tegraph_agm.forecasters import Design
from tegraph_agm.prepared import PreparedAGM
from tegraph_agm.training import Schedule

_OWN_MODULE_HIDDEN = 16


@dataclass(frozen=True, kw_only=True)
class AGM(Estimator):
    """TE as the drop in a probabilistic forecaster's loss when it also sees the source's past.

    Parameters
    ----------
    dynamics : {"auto", "mlp", "rnn", "gru", "lstm"} or torch.nn.Module
        ``"auto"`` is ``"gru"`` where lags and history were left open and the data depend on more
        than their last step, and otherwise ``"mlp"``. A module maps (window, time, `hidden`) to
        (window, time, any).
    observation : str or callable
        ``"gaussian"``, ``"laplace"``, ``"poisson"``, ``"negative-binomial"``, ``"categorical"``,
        or ``"auto"`` to choose for each variable. A function takes unconstrained tensors and
        returns a `torch.distributions.Distribution`.
    scoring : {"held-out", "in-sample"}
        ``"in-sample"`` is the paper's procedure, which overestimates on short data.
    folds : int
    hidden : int, optional
        The number of latent units. By default it follows the width of the data.
    memory : int
        A recurrent model is run over at least this many steps before it is scored.
    epochs : int
        The most that training may take. It usually stops long before.
    learning_rate : float
    batch_size : int
        In time steps.
    device : str
        ``"auto"`` is CUDA or Apple's GPU where there is one, and otherwise the CPU.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 20_000, 1))
    >>> round(AGM().cmi(x, x + noise, x[:, :0]), 1)  # log(2) / 2
    0.3
    """

    dynamics: str | nn.Module = "auto"
    observation: str | Callable = "auto"
    scoring: str = "held-out"
    folds: int = 5
    hidden: int | None = None
    memory: int = 20
    epochs: int = 400
    learning_rate: float = 0.05
    batch_size: int = 1024
    device: str = "auto"

    # PyTorch spreads each stack over the cores, and targets share trained models.
    workers = "serial"
    default_test = "held-out"

    def __post_init__(self) -> None:
        if not isinstance(self.dynamics, nn.Module):
            check_choice("dynamics", self.dynamics, ["auto", *dynamics.BUILT_IN])
        if not callable(self.observation):
            check_choice("observation", self.observation, ["auto", *observations.BUILT_IN])
        check_choice("scoring", self.scoring, ["held-out", "in-sample"])
        check_whole("folds", self.folds, 2)
        check_whole("hidden", 1 if self.hidden is None else self.hidden, 1)
        for option in ("memory", "epochs", "batch_size"):
            check_whole(option, getattr(self, option), 1)
        if not isinstance(self.learning_rate, Real) or not 0 < self.learning_rate < math.inf:
            raise InputError(f"learning_rate must be a number above 0, not {self.learning_rate!r}")

    @property
    def takes_any_scale(self) -> bool:  # type: ignore[override]
        """A distribution that the user names is that of the values as given."""
        return self.observation == "auto"

    @property
    def looks_back(self) -> bool:  # type: ignore[override]
        return self.dynamics != "mlp"

    @devices.isolated()
    def prepare(self, embedding: Embedding) -> PreparedAGM:
        family = observations.resolved(self.observation)
        design = Design(self._dynamics(embedding), family, self.hidden, self.memory, self.folds)
        schedule = Schedule(self.learning_rate, self.batch_size, self.epochs)
        fitter = Fitter(schedule, devices.pick(self.device))
        return PreparedAGM(self, embedding, design, fitter, in_sample=self.scoring == "in-sample")

    def cmi(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> float:
        return float(self.local(source, target, given).mean())

    def local(self, source: np.ndarray, target: np.ndarray, given: np.ndarray) -> np.ndarray:
        roles = {"source": source, "target": target} | ({"given": given} if given.size else {})
        prepared = self.prepare(Embedding(TimeSeries(roles), []))
        terms = [0], [1], [2] * (len(roles) - 2)
        if len(source) < (needed := prepared.fewest_samples(*terms)):
            raise InputError(f"the agm estimator needs {needed} samples here, not {len(source)}")
        return prepared.local(*terms)

    def null(
        self,
        source: np.ndarray,
        target: np.ndarray,
        given: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """A bound, since each shuffle would need training: by Markov's inequality, a held-out
        gain passes t nats with a chance below exp(-t). The scale is doubled for the folds' overlap.
        """
        if self.scoring == "in-sample":
            return super().null(source, target, given, count, rng)
        return rng.exponential(2 / len(source), count)

    def _dynamics(self, embedding: Embedding) -> Dynamics:
        if isinstance(self.dynamics, nn.Module):
            return dynamics.own_module(self.dynamics, self.hidden or _OWN_MODULE_HIDDEN)
        if self.dynamics != "auto":
            return dynamics.BUILT_IN[self.dynamics]
        recurrent = embedding.open_ended and choices.has_memory(embedding, self.memory)
        return dynamics.BUILT_IN["gru" if recurrent else "mlp"]
