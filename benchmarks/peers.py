"""IDTxl and PCMCI, run as their users run them."""

import contextlib
import io
import time

import numpy as np


def idtxl(values, targets, *, estimator, max_lag):
    """Mean seconds for a target, and the links into `targets`, with IDTxl's default tests."""
    np.issubclass_ = issubclass  # noqa: NPY201 (IDTxl still calls it)
    from idtxl import estimators_jidt
    from idtxl.data import Data
    from idtxl.multivariate_te import MultivariateTE

    settings = {"min_lag_sources": 1, "max_lag_sources": max_lag, "verbose": False}
    classes = {
        "gaussian": "JidtGaussianCMI",
        "discrete": "JidtDiscreteCMI",
        "ksg": "JidtKraskovCMI",
    }
    settings["cmi_estimator"] = getattr(estimators_jidt, classes[estimator])
    if discrete := estimator == "discrete":
        symbols, values = np.unique(values, return_inverse=True)
        settings["n_discrete_bins"] = len(symbols)

    def sources(values, target):
        data = Data(values, "sp", normalise=not discrete, seed=0)
        found = MultivariateTE().analyse_single_target(dict(settings), data, target)
        return found.get_target_sources(target, fdr=False)

    with contextlib.redirect_stdout(io.StringIO()):
        sources(values[:200, :3], 0)  # starts the JVM, which is not timed
        start = time.perf_counter()
        links = {(int(source), target) for target in targets for source in sources(values, target)}
    return (time.perf_counter() - start) / len(targets), links


def pcmci(values, *, max_lag):
    """Seconds, and the links at 0.05 by correction."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    lags = {"tau_min": 1, "tau_max": max_lag}
    start = time.perf_counter()
    method = PCMCI(DataFrame(values), ParCorr())
    plain = method.run_pcmci(**lags, pc_alpha=0.05)["p_matrix"]
    seconds = time.perf_counter() - start
    corrected = method.get_corrected_pvalues(plain, fdr_method="fdr_bh", **lags)

    def links(pvalues):
        pairs = np.argwhere((pvalues[:, :, 1:] <= 0.05).any(axis=2)).tolist()
        return {(source, target) for source, target in pairs if source != target}

    return seconds, {"FDR": links(corrected), "uncorrected": links(plain)}
