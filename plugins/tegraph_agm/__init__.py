"""The `agm` estimator: transfer entropy from probabilistic forecasters (Kornai et al. 2025)."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    path, install = "tegraph_agm.estimator:AGM", "pip install 'tegraph[agm]'"
    takes_over = {"narrow": 0.5, "wide": 1.0}
    return [
        EstimatorSpec(
            "agm", path, contract=1, requires=("torch",), install=install, takes_over=takes_over
        )
    ]
