"""The `ksg` estimator: transfer entropy from nearest neighbours, with no model of the link."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    # Neighbours thin out as columns are added, so it yields wide variables to whatever is better.
    takes_over = {"narrow": 1.0, "wide": 0.5}
    return [EstimatorSpec("ksg", "tegraph_ksg.estimator:KSG", contract=1, takes_over=takes_over)]
