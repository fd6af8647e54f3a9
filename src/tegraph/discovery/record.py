"""What an analysis came to, for results to report and checkpoints to compare."""

from collections.abc import Sequence
from typing import Any

from tegraph.adjusting.plan import Plan
from tegraph.contracts import Embedding, Prepared
from tegraph.discovery.options import Options
from tegraph.discovery.rows import as_mask


def settings(
    options: Options, plan: Plan, embedding: Embedding, used: Sequence[Prepared]
) -> dict[str, Any]:
    return {
        "estimator": " + ".join(dict.fromkeys(p.estimator.label for p in used)),
        "estimator_options": [repr(prepared.estimator) for prepared in used],
        "test": " + ".join(dict.fromkeys(p.method.test_label for p in used)),
        "max_lag": plan.sources[-1],
        "lags": list(plan.sources),
        "history": plan.history,
        "open_ended": embedding.open_ended,
        "adjust": bool(options.adjust),
        "adjusted_for": list(embedding.nuisance.names),
        "rescaled": list(plan.scales),
        "masked": options.mask is not None,
        "own_surrogates": options.surrogates is not None,
        "unit": options.unit,
        "seed": embedding.seed,
    }


def notes(embedding: Embedding, used: Sequence[Prepared]) -> tuple[str, ...]:
    names = embedding.nuisance.names
    adjusted = [f"Adjusted for: {', '.join(names)}."] if names else []
    return (*embedding.series.notes, *adjusted, *(note for p in used for note in p.notes))


def deciding(options: Options, plan: Plan, embedding: Embedding) -> dict[str, Any]:
    """The options as they bear on the result, to tell one run from another."""
    series, surrogates = embedding.series, embedding.surrogates
    scheme: list[Any] = [surrogates.blocks, surrogates.make]
    if embedding.nuisance.slow and not surrogates.within_stretches(embedding.rows, len(series)):
        # Release 0.1.0 gave p = 1 here, so its checkpoints must not match.
        scheme.append("no local shuffles")
    # The default test is left out, so that checkpoints from before the option match.
    stated = {k: v for k, v in vars(options).items() if k != "test" or v != "auto"}
    # The digest of the data is of the series as it was given.
    rescaled = {"scales": plan.scales} if plan.scales else {}
    if any(" groups of " in name for name in embedding.nuisance.names):
        stated["subjects"] = series.subject
    return (
        stated
        | rescaled
        | {
            "lags": tuple(plan.sources),
            "history": [plan.history, plan.memories],
            "adjust": [bool(options.adjust), embedding.nuisance.names],
            "mask": as_mask(series, options.mask),
            "surrogates": scheme,
        }
    )
