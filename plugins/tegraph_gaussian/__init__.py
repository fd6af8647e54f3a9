"""The `gaussian` estimator: linear transfer entropy, which is half of Granger causality."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    path = "tegraph_gaussian.estimator:Gaussian"
    return [EstimatorSpec("gaussian", path, contract=1, suits={"real": 1.0})]
