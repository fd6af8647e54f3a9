"""The `agm` estimator: transfer entropy from probabilistic forecasters (Kornai et al. 2025)."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    path, install = "tegraph_agm.estimator:AGM", "pip install 'tegraph[agm]'"
    return [EstimatorSpec("agm", path, contract=1, requires=("torch",), install=install)]
