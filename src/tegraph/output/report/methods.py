"""A methods paragraph, written from the settings that made a result."""

from collections.abc import Mapping
from typing import Any

from tegraph import __version__, registry
from tegraph.output.text import joined, lag_text

# The works that the engine's own steps cite. Plugins bring theirs in `Spec.references`.
_REFERENCES = {
    "Benjamini and Hochberg 1995": "Y. Benjamini and Y. Hochberg (1995). Controlling the false "
    "discovery rate: a practical and powerful approach to multiple testing. Journal of the Royal "
    "Statistical Society B 57, 289–300.",
    "Haufe et al. 2013": "S. Haufe, V. V. Nikulin, K.-R. Müller and G. Nolte (2013). A critical "
    "assessment of connectivity measures for EEG data: a simulation study. NeuroImage 64, 120–133.",
    "Lee 2025": "J. Lee (2025). Identifying key drivers in a stochastic dynamical system through "
    "estimation of transfer entropy between univariate and multivariate time series. Physical "
    "Review E 111, 024308.",
    "Schreiber 2000": "T. Schreiber (2000). Measuring information transfer. Physical Review "
    "Letters 85, 461.",
}

SUBSAMPLING = (
    "To judge stability, the analysis was repeated on random subsamples of the data, made of "
    "whole blocks of time or whole trials."
)

_WITHIN_A_STEP = (
    "Links within one step were sought too. Unless the pruner did that itself, they are partial "
    "correlations of the residuals, with a direction where time reversal (Haufe et al. 2013), "
    "non-normal errors and colliders made it at least 80% likely. Lagged links between variables "
    "that move together had to be stronger forwards than backwards in time, and where the model "
    "did not fit exactly, links far weaker than their neighbours were left out. "
)

Settings = Mapping[str, Any]


def references(paragraph: str) -> list[str]:
    """The works that `paragraph` cites, in the order in which it does."""
    cited: list[tuple[str, tuple]] = [(key, (work,)) for key, work in _REFERENCES.items()]
    cited += [(e.spec.description, e.spec.references) for e in registry.installed() if e.spec]
    found = sorted((paragraph.find(key), works) for key, works in cited if key and key in paragraph)
    return list(dict.fromkeys(work for _, works in found for work in works))


def estimation(settings: Settings, version: str = __version__) -> str:
    """How TE was estimated."""
    ways = ", and for some estimates ".join(_described("estimator", settings))
    lags = settings["lags"]
    text = (
        f"Transfer entropy (TE; Schreiber 2000) was estimated in {settings['unit']} with tegraph "
        f"{version} (seed {settings['seed']}){ways and ', using '}{ways}. Sources entered at "
        f"lag{'s' * (len(lags) > 1)} {lag_text(lags)}, and each target's own past reached back to "
        f"lag {settings['history']} at most."
    )
    if adjusted := settings.get("adjusted_for"):
        listed = " and ".join(filter(None, [", ".join(adjusted[:-1]), adjusted[-1]]))
        text += f" Estimates were adjusted for {listed}."
    elif settings.get("adjust"):
        text += " A check for shared nuisances, such as trend and season, found none to adjust for."
    else:
        text += " No adjustment was made for trend or season."
    text += "".join(f" {change}" for change in settings.get("rescaled", ()))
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
    text = (
        f"{estimation(settings, versions.get('tegraph', __version__))}{_by_tests(settings)} Each "
        f"target's parents were chosen by {', followed by '.join(_described('pruner', settings))}, "
        "with p-values that allow for the search over all its candidates. "
    )
    if settings.get("same_step"):
        text += _WITHIN_A_STEP
    if settings["correction"] == "fdr":
        text += (
            "The false discovery rate of the whole graph was controlled at "
            f"{settings['alpha']:g} (Benjamini and Hochberg 1995)."
        )
    else:
        text += (
            f"Links were kept at a level of {settings['alpha']:g}, which controls errors for each "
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
    if same and set(_described("estimator", settings)) <= set(_described("estimator", of_graph)):
        return text
    return f"{text} {'For these: ' * bool(of_graph)}{estimation(settings)}"


def matrix(settings: Settings, tests: str = " No pair was tested for significance.") -> str:
    text = (
        "Each pair was conditioned on all other variables, or, where the notes say so, on the "
        "target's discovered parents."
        if settings["conditional"]
        else "Each pair was measured without conditioning on other variables."
    )
    divided = " Values were divided by the target's number of columns." * settings["per_column"]
    return f"{estimation(settings)} {text}{divided}{tests}"


def pairs(settings: Settings, ranked: bool) -> str:
    tests = f"{_by_tests(settings)} Q-values allow for all pairs (Benjamini and Hochberg 1995)."
    if not ranked:
        return matrix(settings, tests)
    return (
        f"{estimation(settings)} Each pair was conditioned on its target's other parents, and "
        f"ranked by the mean of that TE's normal score and bivariate ones at lag 1.{tests}"
    )


def transfer(settings: Settings, by_lag: bool) -> str:
    text = estimation(settings) + _by_tests(settings)
    if by_lag:
        return f"{text} Each lag was measured alone, and p-values allow for all the lags."
    if "window" in settings:
        return (
            f"{text} TE was measured in windows of {settings['window']} steps, "
            f"{settings['step']} apart, and p-values allow for all the windows."
        )
    return text


def _described(kind: str, settings: Settings) -> list[str]:
    """The estimators, tests or pruners that ran, each as its plugin describes it."""
    known = {e.name: e.spec.description for e in registry.installed() if e.spec and e.kind == kind}
    names = filter(None, settings.get(kind, "").split(" + "))
    return [known.get(name) or f"the {kind} {name}" for name in names]


def _by_tests(settings: Settings) -> str:
    ways = _described("test", settings)
    return f" Significance was assessed by {', and for some targets by '.join(ways)}." * bool(ways)
