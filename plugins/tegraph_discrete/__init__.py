"""The `discrete` estimator: transfer entropy from counts of symbols."""

from tegraph.hooks import EstimatorSpec, TestSpec, hookimpl


@hookimpl
def tegraph_estimators() -> list[EstimatorSpec]:
    # Binning makes it safe on anything, and second to whatever is made for the data.
    suits = dict.fromkeys(("category", "symbol", "sparse", "real"), 0.5)
    path = "tegraph_discrete.estimator:Discrete"
    text = (
        "the frequencies of symbols, with the Miller–Madow bias correction, capped on sparse "
        "tables by the adjusted mutual information"
    )
    return [EstimatorSpec("discrete", path, contract=2, suits=suits, description=text)]


@hookimpl
def tegraph_tests() -> list[TestSpec]:
    text = "the G test, with permutations for sparse tables, and Mantel's test of trend"
    return [TestSpec("g-test", "tegraph_discrete.gtest:GTest", contract=2, description=text)]
