"""The `jidt-discrete`, `jidt-gaussian` and `jidt-ksg` estimators, which call JIDT (Lizier 2014)."""

from tegraph.hooks import EstimatorSpec, hookimpl

_KRASKOV = (
    "A. Kraskov, H. Stögbauer and P. Grassberger (2004). Estimating mutual information. Physical "
    "Review E 69, 066138."
)
_LIZIER = (
    "J. T. Lizier (2014). JIDT: an information-theoretic toolkit for studying the dynamics of "
    "complex systems. Frontiers in Robotics and AI 1, 11."
)


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    def spec(name: str, path: str, text: str, *references: str) -> EstimatorSpec:
        return EstimatorSpec(
            f"jidt-{name}",
            f"tegraph_jidt.{path}",
            contract=2,
            requires=("jpype",),
            install="pip install 'tegraph[jidt]'",
            description=f"the {text} of JIDT (Lizier 2014)",
            references=(*references, _LIZIER),
        )

    neighbours = "nearest-neighbour estimator (Kraskov et al. 2004)"
    return [
        spec("discrete", "discrete:JidtDiscrete", "discrete estimator"),
        spec("gaussian", "continuous:JidtGaussian", "Gaussian estimator"),
        spec("ksg", "continuous:JidtKSG", neighbours, _KRASKOV),
    ]
