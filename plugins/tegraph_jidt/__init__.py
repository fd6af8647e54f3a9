"""The `jidt-discrete`, `jidt-gaussian` and `jidt-ksg` estimators, which call JIDT (Lizier 2014)."""

from tegraph.hooks import EstimatorSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    paths = {
        "jidt-discrete": "tegraph_jidt.discrete:JidtDiscrete",
        "jidt-gaussian": "tegraph_jidt.continuous:JidtGaussian",
        "jidt-ksg": "tegraph_jidt.continuous:JidtKSG",
    }
    install = "pip install 'tegraph[jidt]'"
    return [
        EstimatorSpec(name, path, contract=1, requires=("jpype",), install=install)
        for name, path in paths.items()
    ]
