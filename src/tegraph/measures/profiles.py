"""One transfer entropy at each delay, or at each time."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from tegraph.adjusting.plan import Lags, Reach
from tegraph.adjusting.reach import Reach as DataReach
from tegraph.adjusting.survey import Survey
from tegraph.contracts import Embedding
from tegraph.discovery.choice import EstimatorChoice
from tegraph.discovery.options import Options
from tegraph.discovery.rows import as_mask, series_for
from tegraph.errors import InputError, TegraphWarning, check_whole
from tegraph.measures.transfer import Transfer, TransferEntropy
from tegraph.numerics.pvalues import sidak
from tegraph.running.progress import Progress, reporting

_MEASURES = ["value", "raw", "pvalue", "low", "high", "n_samples"]


def delay_profile(
    data: Any,
    source: Any,
    target: Any,
    *,
    given: Any = (),
    estimator: EstimatorChoice = "auto",
    test: Any = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
    mask: Any = None,
    surrogates: Any = None,
    progress: Progress = None,
) -> pd.DataFrame:
    """Measure the TE from each lag of `source` alone. It peaks at the delay of a link.

    The options are those of `transfer_entropy`, but ``max_lag="auto"`` is as far as the data
    allow, up to 64. Variables in `given` enter at the same lag as the source.

    Returns
    -------
    DataFrame
        By lag: ``value, raw, pvalue, low, high, n_samples``. P-values are Šidák-corrected for all
        the lags.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> delay_profile({"x": x, "y": np.roll(x, 7) + noise}, "x", "y").value.idxmax().item()
    7
    """
    series = series_for(data, mask, surrogates, source, target, given)
    if lags is None and max_lag == "auto":
        pair = series.select(
            [series.names[at] for role in (source, target) for at in series.indices(role)]
            or series.names
        )
        max_lag = DataReach(Survey(Embedding(pair, [], mask=as_mask(series, mask)))).horizon
    options = Options(estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates, test)
    transfer = Transfer(series, source, target, given, options)
    delays, results = transfer.analysis.lags, []
    with reporting(progress, "delays", "lag") as report:
        for lag in delays:
            results.append(transfer.measure([lag]).to_frame())
            report(len(results), len(delays))
    table = pd.concat(results)[_MEASURES].set_axis(pd.Index(np.array(delays), name="lag"))
    table["pvalue"] = [sidak(pvalue, len(delays)) for pvalue in table["pvalue"]]
    table.attrs = results[-1].attrs
    return table


def time_resolved(
    data: Any,
    source: Any,
    target: Any,
    *,
    window: int,
    step: int | None = None,
    given: Any = (),
    estimator: EstimatorChoice = "auto",
    test: Any = "auto",
    max_lag: Reach = "auto",
    lags: Lags = None,
    history: Reach = "auto",
    adjust: bool = True,
    unit: str = "nats",
    seed: int = 0,
    mask: Any = None,
    surrogates: Any = None,
    progress: Progress = None,
) -> pd.DataFrame:
    """Measure one TE in sliding windows. A window pools the same steps of every trial.

    Parameters
    ----------
    window : int
        Its length in time steps. With many trials, 1 will do.
    step : int, optional
        How far it slides. By default, half its length.
    data, source, target, and the other options
        As for `transfer_entropy`. Lags, history and estimator are chosen once, for all windows.

    Returns
    -------
    DataFrame
        By the time at each window's middle: ``value, raw, pvalue, low, high, n_samples``.
        P-values are Šidák-corrected for all the windows. A window with too few samples is NaN.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> y = np.roll(x, 1) * (np.arange(1000) >= 500) + noise
    >>> (time_resolved({"x": x, "y": y}, "x", "y", window=500, step=500).pvalue < 0.01).tolist()
    [False, True]
    """
    series, window = (
        series_for(data, mask, surrogates, source, target, given),
        check_whole("window", window, 1),
    )
    step = max(window // 2, 1) if step is None else check_whole("step", step, 1)
    if window > (length := int(series.step.max()) + 1):
        raise InputError(f"window is {window} steps, and the longest trial has {length}; lower it")
    options = Options(estimator, max_lag, lags, history, adjust, unit, seed, mask, surrogates, test)
    transfer = Transfer(series, source, target, given, options)
    whole, usable = transfer.measure(transfer.analysis.lags), as_mask(series, mask)

    places, rows_of_places = np.unique(series.step, return_index=True)
    starts = np.unique(np.minimum(places // step * step, (length - window) // step * step))
    rows = []
    with warnings.catch_warnings(), reporting(progress, "windows", "window") as report:
        warnings.simplefilter("ignore", TegraphWarning)  # they were given for the whole
        for start in starts:
            inside = (series.step >= start) & (series.step < start + window)
            rows.append(_row(transfer.within(inside if usable is None else inside & usable)))
            report(len(rows), len(starts))
    middles = np.minimum(np.searchsorted(places, starts + window // 2), len(places) - 1)
    table = pd.DataFrame(rows, series.time[rows_of_places[middles]], _MEASURES)
    if not (n_tests := table["value"].notna().sum()):
        raise InputError(f"no window of {window} steps has enough samples; raise window")
    table["pvalue"] = table["pvalue"].map(lambda p: sidak(p, n_tests), na_action="ignore")
    settings = whole.settings | {"window": window, "step": step}
    table.attrs = {"settings": settings, "reason": whole.reason, "notes": whole.notes}
    return table


def _row(result: TransferEntropy | None) -> list:
    if result is None:
        return [np.nan] * (len(_MEASURES) - 1) + [0]
    return [result.value, result.raw, result.pvalue, *result.interval, result.n_samples]
