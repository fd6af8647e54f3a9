"""The `agm` estimator: transfer entropy from probabilistic forecasters (Kornai et al. 2025)."""

from tegraph.hooks import EstimatorSpec, TestSpec, hookimpl

_INSTALL = "pip install 'tegraph[agm]'"


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    return [
        EstimatorSpec(
            "agm",
            "tegraph_agm.estimator:AGM",
            contract=2,
            requires=("torch",),
            install=_INSTALL,
            takes_over={"narrow": 0.5, "wide": 1.0},
            description="probabilistic forecasters scored on held-out data (after Kornai et al. "
            "2025), which may choose further lags of their own unless lags or history are set",
            references=(
                "D. Kornai, R. Silva and N. Nikolaou (2025). AGM-TE: Approximate generative model "
                "estimator of transfer entropy for causal discovery. Proceedings of the 4th "
                "Conference on Causal Learning and Reasoning.",
            ),
        )
    ]


@hookimpl
def tegraph_tests() -> list[TestSpec]:
    path, text = "tegraph_agm.held_out:HeldOutTest", "a t test of held-out log-loss"
    return [
        TestSpec(
            "held-out", path, contract=2, requires=("torch",), install=_INSTALL, description=text
        )
    ]
