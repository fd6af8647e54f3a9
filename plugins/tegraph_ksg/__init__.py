"""The `ksg` estimator: transfer entropy from nearest neighbours, with no model of the link."""

from tegraph.hooks import EstimatorSpec, TestSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    return [
        EstimatorSpec(
            "ksg",
            "tegraph_ksg.estimator:KSG",
            contract=2,
            # Neighbours thin out as columns are added, so it is second choice for wide variables.
            takes_over={"narrow": 0.75, "wide": 0.5},
            description="nearest-neighbour distances (Kraskov et al. 2004; Frenzel and Pompe 2007)",
            references=(
                "A. Kraskov, H. Stögbauer and P. Grassberger (2004). Estimating mutual "
                "information. Physical Review E 69, 066138.",
                "S. Frenzel and B. Pompe (2007). Partial mutual information for coupling analysis "
                "of multivariate time series. Physical Review Letters 99, 204101.",
            ),
        )
    ]


@hookimpl
def tegraph_tests() -> list[TestSpec]:
    return [
        TestSpec(
            "kernel",
            "tegraph_ksg.kernel_test:KernelTest",
            contract=2,
            description="a kernel test against local permutations (Runge 2018)",
            references=(
                "J. Runge (2018). Conditional independence testing based on a nearest-neighbor "
                "estimator of conditional mutual information. AISTATS.",
            ),
        )
    ]
