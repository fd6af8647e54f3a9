"""The `gaussian` estimator: linear transfer entropy, which is half of Granger causality."""

from tegraph.hooks import EstimatorSpec, TestSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    return [
        EstimatorSpec(
            "gaussian",
            "tegraph_gaussian.estimator:Gaussian",
            contract=2,
            suits={"real": 1.0, "count": 0.25},
            description="a linear model with Gaussian noise (Barnett et al. 2009)",
            references=(
                "L. Barnett, A. B. Barrett and A. K. Seth (2009). Granger causality and transfer "
                "entropy are equivalent for Gaussian variables. Physical Review Letters 103, "
                "238701.",
            ),
        )
    ]


@hookimpl
def tegraph_tests() -> list[TestSpec]:
    text = "Rao's F test of Wilks' lambda"
    return [TestSpec("f-test", "tegraph_gaussian.ftest:FTest", contract=2, description=text)]
