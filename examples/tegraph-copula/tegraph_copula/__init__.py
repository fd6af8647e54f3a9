from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators():
    return [EstimatorSpec("copula", "tegraph_copula.estimator:Copula", contract=1)]
