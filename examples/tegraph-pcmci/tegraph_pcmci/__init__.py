from tegraph.hooks import PrunerSpec, hookimpl


@hookimpl
def tegraph_pruners():
    return [PrunerSpec("pcmci", "tegraph_pcmci.pruner:PCMCI", contract=1, requires=("tigramite",))]
