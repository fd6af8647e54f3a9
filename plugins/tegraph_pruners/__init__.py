"""The `greedy`, `conditional` and `pairwise` pruners."""

from tegraph.hooks import PrunerSpec, hookimpl


@hookimpl
def tegraph_pruners() -> list[PrunerSpec]:
    return [
        PrunerSpec("greedy", "tegraph_pruners.greedy:Greedy", contract=1),
        PrunerSpec("conditional", "tegraph_pruners.one_pass:Conditional", contract=1),
        PrunerSpec("pairwise", "tegraph_pruners.one_pass:Pairwise", contract=1),
    ]
