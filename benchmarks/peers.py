"""IDTxl, JIDT and PCMCI, run as their users run them."""

import contextlib
import io
import time
from functools import cache

import numpy as np

import tegraph as tg
import tegraph_idtxl as bridge

_JIDT_CLASSES = {
    "gaussian": "JidtGaussianCMI",
    "discrete": "JidtDiscreteCMI",
    "ksg": "JidtKraskovCMI",
}


def idtxl_results(values, targets, *, estimator, max_lag, adapted=False, alpha=0.05, **settings):
    """`values` is (time, column) or (trial, time, column). With `adapted`, tegraph estimates."""
    from idtxl import estimators_jidt

    from tegraph_idtxl.peer import Data, MultivariateTE

    settings = {"min_lag_sources": 1, "max_lag_sources": max_lag, "verbose": False} | settings
    settings |= {f"alpha_{test}": alpha for test in ("max_stat", "min_stat", "omnibus", "max_seq")}
    own = getattr(estimators_jidt, _JIDT_CLASSES[estimator])
    settings["cmi_estimator"] = bridge.cmi_estimator(estimator) if adapted else own
    if discrete := estimator == "discrete":
        symbols, codes = np.unique(values, return_inverse=True)
        values, settings["n_discrete_bins"] = codes.reshape(values.shape), max(len(symbols), 2)
    with contextlib.redirect_stdout(io.StringIO()):
        data = Data(values, "rsp"[-values.ndim :], normalise=not discrete, seed=0)
        return MultivariateTE().analyse_network(settings, data, targets)


def idtxl(values, targets, **options):
    """Mean seconds for a target, and the links into `targets`, with no correction across them."""
    options["fdr_correction"] = False
    idtxl_results(values[:60, :2], [0], **options | {"max_lag": 1})  # starts the JVM, untimed
    start = time.perf_counter()
    found = idtxl_results(values, list(targets), **options)
    return (time.perf_counter() - start) / len(targets), _links(found)


def idtxl_network(values, **options):
    """The links of a whole network, under IDTxl's default correction."""
    return _links(idtxl_results(values, "all", **options))


def _links(results):
    return set(bridge.from_results(results).to_networkx().edges)


@cache
def _java():
    import jpype

    tg.estimator("jidt-discrete").start()
    return jpype


def jidt(estimator, x, y, z):
    """One estimate in nats by a direct call, with arrays passed to Java in the fastest way."""
    jpype, package = _java(), "infodynamics.measures"
    if estimator == "discrete":
        name = "discrete.ConditionalMutualInformationCalculatorDiscrete"
        calculator = jpype.JClass(f"{package}.{name}")()
        calculator.initialise(*(int(role.max()) + 1 for role in (x, y, z)))
        calculator.addObservations(*(jpype.JArray.of(r[:, 0].astype(np.int32)) for r in (x, y, z)))
        return calculator.computeAverageLocalOfObservations() * np.log(2)
    family, last = ("kraskov", "Kraskov1") if estimator == "ksg" else ("gaussian", "Gaussian")
    name = f"continuous.{family}.ConditionalMutualInfoCalculatorMultiVariate{last}"
    calculator = jpype.JClass(f"{package}.{name}")()
    calculator.setProperty("NOISE_LEVEL_TO_ADD", "0")
    calculator.initialise(x.shape[1], y.shape[1], z.shape[1])
    calculator.setObservations2D(*(jpype.JArray.of(np.ascontiguousarray(r)) for r in (x, y, z)))
    return calculator.computeAverageLocalOfObservations()


def pcmci_pvalues(values, *, max_lag):
    """Seconds, and p-values by correction, shaped (source, target, lag)."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    lags, trials = {"tau_min": 1, "tau_max": max_lag}, values.ndim == 3 and len(values) > 1
    start = time.perf_counter()
    frame = DataFrame(values, analysis_mode="multiple") if trials else DataFrame(np.vstack(values))
    method = PCMCI(frame, ParCorr())
    plain = method.run_pcmci(**lags, pc_alpha=0.05)["p_matrix"]
    seconds = time.perf_counter() - start
    corrected = method.get_corrected_pvalues(plain, fdr_method="fdr_bh", **lags)
    return seconds, {"FDR": corrected[:, :, 1:], "uncorrected": plain[:, :, 1:]}


def links_at(pvalues, alpha):
    pairs = np.argwhere((pvalues <= alpha).any(axis=2)).tolist()
    return {(source, target) for source, target in pairs if source != target}


def pcmci(values, *, max_lag):
    """Seconds, and the links at 0.05 by correction."""
    seconds, pvalues = pcmci_pvalues(values, max_lag=max_lag)
    return seconds, {correction: links_at(found, 0.05) for correction, found in pvalues.items()}
