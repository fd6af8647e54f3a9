"""The `discrete` estimator: transfer entropy from counts of symbols."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    # Binning makes it safe on anything, and second to whatever is made for the data.
    suits = dict.fromkeys(("category", "symbol", "sparse", "real"), 0.5)
    path = "tegraph_discrete.estimator:Discrete"
    return [EstimatorSpec("discrete", path, contract=1, suits=suits)]
