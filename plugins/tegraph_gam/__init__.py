"""The `gam` estimator: transfer entropy under a generalised additive model with interactions."""

from tegraph.hooks import EstimatorSpec, TestSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    return [
        EstimatorSpec(
            "gam",
            "tegraph_gam.estimator:GAM",
            contract=2,
            # Symbols may have no order, and a mass at zero is not Gaussian noise.
            suits={"count": 1.0, "real": 0.6, "sparse": 0.45, "symbol": 0.3, "category": 0.3},
            takes_over={"narrow": 1.0, "wide": 0.75},
            description="a generalised additive model with pairwise interactions (Hastie and "
            "Tibshirani 1986)",
            references=(
                "T. Hastie and R. Tibshirani (1986). Generalized additive models. Statistical "
                "Science 1, 297–310.",
            ),
        )
    ]


@hookimpl
def tegraph_tests() -> list[TestSpec]:
    text = "score tests with a sandwich variance"
    return [TestSpec("score", "tegraph_gam.score_test:ScoreTest", contract=2, description=text)]
