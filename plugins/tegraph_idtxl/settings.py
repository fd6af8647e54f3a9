"""IDTxl's settings as tegraph's options."""

from collections.abc import Mapping
from typing import Any

import tegraph as tg
from tegraph.contracts import InputError
from tegraph.errors import check_whole, listing

_ESTIMATORS = {
    "JidtDiscreteCMI": "discrete",
    "JidtGaussianCMI": "gaussian",
    **dict.fromkeys(("JidtKraskovCMI", "OpenCLKraskovCMI", "PythonKraskovCMI"), "ksg"),
}
TESTS = ("max_stat", "min_stat", "omnibus", "max_seq")
_TRANSLATED = {
    *("cmi_estimator", "min_lag_sources", "max_lag_sources", "tau_sources", "max_lag_target"),
    *("fdr_correction", "kraskov_k", "theiler_t", "discretise_method", "n_discrete_bins"),
    *("alpha_fdr", *(f"alpha_{test}" for test in TESTS), "verbose"),
}
# These set how IDTxl gets to its answer, and tegraph needs none of them to get to the same.
_NEEDLESS = {
    *(f"n_perm_{test}" for test in TESTS),
    *("permute_in_time", "analytical_surrogates", "noise_level", "normalise", "num_threads"),
    *("alph1", "alph2", "alphc", "debug", "gpuid"),
    # Whichever variant of FDR these pick, tegraph applies its own at the same rate.
    *("fdr_constant", "correct_by_target", "fdr_correct_by_target"),
}
# The one value that has an equivalent, and what to do about any other.
_ONLY = {
    "tau_target": (1, "greedy chooses among all own lags up to history"),
    "add_conditionals": (None, "pass the variables to discover in given="),
    "perm_type": ("random", "pass your own scheme to discover in surrogates="),
    "local_values": (False, "read them from transfer_entropy(...).local"),
    "algorithm_num": (1, "ksg is Kraskov's first algorithm"),
    "write_ckp": (False, "leave it out"),
    "MPI": (False, "use n_jobs="),
}


def from_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The options of `discover` that match the settings of IDTxl's ``MultivariateTE``.

    Examples
    --------
    >>> lags = {"min_lag_sources": 2, "max_lag_sources": 3}
    >>> from_settings({"cmi_estimator": "JidtKraskovCMI", **lags})["lags"]
    [2, 3]
    """
    if unknown := [key for key in settings if key not in {*_TRANSLATED, *_NEEDLESS, *_ONLY}]:
        raise InputError(f"tegraph has no equivalent of the setting {listing(unknown)}; remove it")
    for key, (value, remedy) in _ONLY.items():
        if settings.get(key, value) != value:
            raise InputError(f"tegraph has no equivalent of {key}={settings[key]!r}; {remedy}")
    if absent := [
        k for k in ("cmi_estimator", "min_lag_sources", "max_lag_sources") if k not in settings
    ]:
        raise InputError(f"the settings lack {listing(absent)}, which IDTxl needs too")
    if settings["min_lag_sources"] == 0:
        raise InputError(
            "tegraph has no equivalent of min_lag_sources=0; its links take a step or more"
        )
    first = check_whole("min_lag_sources", settings["min_lag_sources"], 1)
    last = check_whole("max_lag_sources", settings["max_lag_sources"], first)

    corrected = settings.get("fdr_correction", True)
    tests = [*TESTS, "fdr"] if corrected else TESTS
    if len(alphas := {settings.get(f"alpha_{test}", 0.05) for test in tests}) > 1:
        names = listing(f"alpha_{test}" for test in tests)
        raise InputError(
            f"tegraph has one alpha, and the settings have {sorted(alphas)}; give {names} one value"
        )
    return {
        "estimator": _estimator(settings),
        "lags": list(
            range(first, last + 1, check_whole("tau_sources", settings.get("tau_sources", 1), 1))
        ),
        "history": settings.get("max_lag_target", last),
        "alpha": alphas.pop(),
        "correction": "fdr" if corrected else "target",
        "adjust": False,
    } | ({"progress": bool(settings["verbose"])} if "verbose" in settings else {})


def estimator_name(cmi_estimator: Any) -> str:
    return cmi_estimator if isinstance(cmi_estimator, str) else cmi_estimator.__name__


def estimator_options(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What IDTxl's settings say about the tegraph estimator called `name`."""
    if name.endswith("ksg"):
        if int(settings.get("algorithm_num", 1)) != 1:
            raise InputError(
                f"tegraph has no equivalent of algorithm_num=2; {_ONLY['algorithm_num'][1]}"
            )
        keys = {"k": "kraskov_k", "theiler": "theiler_t"}
        return {option: int(settings[key]) for option, key in keys.items() if key in settings}
    if not name.endswith("discrete"):
        return {}
    if (method := settings.get("discretise_method", "none")) not in ("none", "max_ent"):
        raise InputError(
            f"tegraph has no equivalent of discretise_method={method!r}; use 'max_ent', or bin "
            "the data first"
        )
    # Symbols that fit IDTxl's alphabet have no more levels than this, and so stay whole.
    sizes = [
        int(settings[key])
        for key in ("n_discrete_bins", "alph1", "alph2", "alphc")
        if key in settings
    ]
    return {"bins": max(sizes, default=2)} if sizes or method == "max_ent" else {}


def _estimator(settings: Mapping[str, Any]) -> Any:
    wanted = settings["cmi_estimator"]
    if hasattr(wanted, "configured"):
        return wanted.configured(settings)
    if (name := _ESTIMATORS.get(estimator_name(wanted))) is None:
        raise InputError(
            f"tegraph has no equivalent of the estimator {wanted!r}; "
            f"choose from {listing(_ESTIMATORS)}"
        )
    return tg.estimator(name, **estimator_options(name, settings))
