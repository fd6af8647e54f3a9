"""A methods paragraph, written from the settings that made a result."""

from collections.abc import Mapping
from typing import Any

from tegraph import __version__
from tegraph.output.text import joined, lag_text

# A reference is listed if the paragraph holds its key.
_REFERENCES = {
    "Barnett et al. 2009": "L. Barnett, A. B. Barrett and A. K. Seth (2009). Granger causality and "
    "transfer entropy are equivalent for Gaussian variables. Physical Review Letters 103, 238701.",
    "Benjamini and Hochberg 1995": "Y. Benjamini and Y. Hochberg (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society B 57, 289–300.",
    "Frenzel and Pompe 2007": "S. Frenzel and B. Pompe (2007). Partial mutual information for "
    "coupling analysis of multivariate time series. Physical Review Letters 99, 204101.",
    "Kornai et al. 2025": "D. Kornai, R. Silva and N. Nikolaou (2025). AGM-TE: Approximate "
    "generative model estimator of transfer entropy for causal discovery. Proceedings of the 4th "
    "Conference on Causal Learning and Reasoning.",
    "Kraskov et al. 2004": "A. Kraskov, H. Stögbauer and P. Grassberger (2004). Estimating mutual "
    "information. Physical Review E 69, 066138.",
    "Lee 2025": "J. Lee (2025). Identifying key drivers in a stochastic dynamical system through "
    "estimation of transfer entropy between univariate and multivariate time series. Physical "
    "Review E 111, 024308.",
    "Lizier 2014": "J. T. Lizier (2014). JIDT: an information-theoretic toolkit for studying the "
    "dynamics of complex systems. Frontiers in Robotics and AI 1, 11.",
    "Novelli et al. 2019": "L. Novelli, P. Wollstadt, P. Mediano, M. Wibral and J. T. Lizier "
    "(2019). Large-scale directed network inference with multivariate transfer entropy and "
    "hierarchical statistical testing. Network Neuroscience 3, 827.",
    "Schreiber 2000": "T. Schreiber (2000). Measuring information transfer. Physical Review "
    "Letters 85, 461.",
    "Wollstadt et al. 2019": "P. Wollstadt et al. (2019). IDTxl: the Information Dynamics Toolkit "
    "xl. Journal of Open Source Software 4, 1081.",
}
_ESTIMATORS = {
    "gaussian": "a linear model with Gaussian noise (Barnett et al. 2009)",
    "discrete": "the frequencies of symbols, with the Miller–Madow bias correction, held on thin "
    "tables to the adjusted mutual information",
    "ksg": "nearest-neighbour distances (Kraskov et al. 2004; Frenzel and Pompe 2007)",
    "agm": "probabilistic forecasters scored on held-out data (after Kornai et al. 2025)",
    "jidt-discrete": "the discrete estimator of JIDT (Lizier 2014)",
    "jidt-gaussian": "the Gaussian estimator of JIDT (Lizier 2014)",
    "jidt-ksg": "the nearest-neighbour estimator (Kraskov et al. 2004) of JIDT (Lizier 2014)",
}
_PRUNERS = {
    "greedy": "greedy forward selection and backward elimination (Novelli et al. 2019)",
    "conditional": "a test of each candidate given the others",
    "pairwise": "a test of each candidate given the target's own past alone",
    "idtxl": "the multivariate search of IDTxl (Wollstadt et al. 2019)",
}

Settings = Mapping[str, Any]


def references(paragraph: str) -> list[str]:
    return [reference for key, reference in _REFERENCES.items() if key in paragraph]


def estimation(settings: Settings, version: str = __version__) -> str:
    """How TE was estimated."""
    text = (
        f"Transfer entropy (TE; Schreiber 2000) was estimated in {settings['unit']} with tegraph "
        f"{version} (seed {settings['seed']}){_by_estimators(settings)}. Sources entered at "
        f"{_at_lags(settings['lags'])}, and each target's own past reached back to lag "
        f"{settings['history']} at most."
    )
    if "agm" in settings["estimator"] and settings.get("open_ended"):
        text += " The forecasters could choose further lags of their own."
    if adjusted := settings.get("adjusted_for"):
        text += f" Estimates were adjusted for {_in_prose(adjusted)}."
    elif settings.get("adjust"):
        text += " A check for shared nuisances, such as trend and season, found none to adjust for."
    else:
        text += " No adjustment was made for trend or season."
    if settings.get("given"):
        text += f" Every estimate was conditioned on {joined(settings['given'], 12)}."
    if settings.get("masked"):
        text += " Only the time steps in a supplied mask were analysed."
    if settings.get("own_surrogates"):
        text += " Tests used a supplied scheme of surrogates."
    return text


def discovery(settings: Settings, versions: Mapping[str, str]) -> str:
    """How a graph's links were found."""
    if "pruner" not in settings:
        return "The graph was supplied from elsewhere, with no record of how it was made."
    stages = [_PRUNERS.get(name, f"the pruner {name}") for name in settings["pruner"].split(" + ")]
    text = (
        f"{estimation(settings, versions.get('tegraph', __version__))} Each target's parents were "
        f"chosen by {', followed by '.join(stages)}, with p-values that allow for the search over "
        "all its candidates. "
    )
    if settings["correction"] == "fdr":
        text += (
            "The false discovery rate of the whole graph was controlled at "
            f"{settings['alpha']:g} (Benjamini and Hochberg 1995)."
        )
    else:
        text += (
            f"Links with p ≤ {settings['alpha']:g} were kept, which controls errors for each "
            "target and not over the whole graph."
        )
    if settings.get("targets") is not None:
        text += f" Parents were sought only for {joined(settings['targets'], 12)}."
    if settings.get("allowed") is not None or settings.get("forbidden"):
        text += " Some links were ruled out in advance."
    if settings.get("min_te"):
        text += f" Links below {settings['min_te']:g} {settings['unit']} were left out."
    return text + " A link's TE is conditional on its target's past and other parents."


def ranking(settings: Settings, of_graph: Settings) -> str:
    """How drivers were ranked. What the graph's own methods say is not repeated."""
    reach = "all its children" if settings.get("prune", True) else "all other variables"
    text = (
        f"Variables were ranked by OutTE, the TE from a variable to {reach} taken together; InTE "
        "is the converse (Lee 2025)."
    )
    if not settings:
        return text
    compared = ("unit", "lags", "history", "adjusted_for", "masked")
    same = all(settings.get(key) == of_graph.get(key) for key in compared)
    if same and set(_estimators(settings)) <= set(_estimators(of_graph)):
        return text
    return f"{text} {'For these: ' * bool(of_graph)}{estimation(settings)}"


def subsampling() -> str:
    return (
        "To judge stability, the analysis was repeated on random subsamples of the data, made of "
        "whole blocks of time or whole trials."
    )


def matrix(settings: Settings) -> str:
    text = (
        "Each pair was conditioned on all other variables, or, where the notes say so, on the "
        "target's discovered parents."
        if settings["conditional"]
        else "Each pair was measured without conditioning on other variables."
    )
    divided = " Values were divided by the target's number of columns." * settings["per_column"]
    return f"{estimation(settings)} {text}{divided} No pair was tested for significance."


def transfer(settings: Settings, by_lag: bool) -> str:
    text = estimation(settings)
    if by_lag:
        return f"{text} Each lag was measured alone, and p-values allow for all the lags."
    if "window" in settings:
        return (
            f"{text} TE was measured in windows of {settings['window']} steps, "
            f"{settings['step']} apart, and p-values allow for all the windows."
        )
    return text


def _estimators(settings: Settings) -> list[str]:
    return [name for name in settings.get("estimator", "").split(" + ") if name]


def _by_estimators(settings: Settings) -> str:
    ways = [_ESTIMATORS.get(name, f"the estimator {name}") for name in _estimators(settings)]
    return f", using {', and for some estimates '.join(ways)}" if ways else ""


def _at_lags(lags: list[int]) -> str:
    return f"lag{'s' * (len(lags) > 1)} {lag_text(lags)}"


def _in_prose(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
