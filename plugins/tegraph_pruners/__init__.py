"""The `greedy`, `conditional` and `pairwise` pruners."""

from tegraph.hooks import PrunerSpec, hookimpl

_NOVELLI = (
    "L. Novelli, P. Wollstadt, P. Mediano, M. Wibral and J. T. Lizier (2019). Large-scale directed "
    "network inference with multivariate transfer entropy and hierarchical statistical testing. "
    "Network Neuroscience 3, 827."
)


@hookimpl
def tegraph_pruners() -> list[PrunerSpec]:
    def spec(name: str, path: str, text: str, *references: str) -> PrunerSpec:
        path = f"tegraph_pruners.{path}"
        return PrunerSpec(name, path, contract=2, description=text, references=references)

    greedy = "greedy forward selection and backward elimination (Novelli et al. 2019)"
    each = "a test of each candidate given"
    return [
        spec("greedy", "greedy:Greedy", greedy, _NOVELLI),
        spec("conditional", "one_pass:Conditional", f"{each} the others"),
        spec("pairwise", "one_pass:Pairwise", f"{each} the target's own past alone"),
    ]
