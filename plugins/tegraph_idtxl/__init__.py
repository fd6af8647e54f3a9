"""IDTxl in both directions: its search as the `idtxl` pruner, and tegraph's estimators in it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tegraph.hooks import PrunerSpec, hookimpl

if TYPE_CHECKING:
    from tegraph_idtxl.adapter import cmi_estimator as cmi_estimator
    from tegraph_idtxl.conversion import from_data as from_data
    from tegraph_idtxl.conversion import from_results as from_results
    from tegraph_idtxl.conversion import to_data as to_data
    from tegraph_idtxl.settings import from_settings as from_settings

# Names load on first use, so that listing plugins does not import IDTxl.
_HOMES = {
    "cmi_estimator": "adapter",
    "from_data": "conversion",
    "from_results": "conversion",
    "from_settings": "settings",
    "to_data": "conversion",
}
__all__ = list(_HOMES)


@hookimpl
def tegraph_pruners() -> list[PrunerSpec]:
    return [
        PrunerSpec(
            "idtxl",
            "tegraph_idtxl.pruner:IDTxl",
            contract=2,
            requires=("idtxl",),
            install="pip install 'tegraph[jidt]'",
            description="the multivariate search of IDTxl (Wollstadt et al. 2019)",
            references=(
                "P. Wollstadt et al. (2019). IDTxl: the Information Dynamics Toolkit xl. Journal "
                "of Open Source Software 4, 1081.",
            ),
        )
    ]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tegraph_idtxl' has no attribute {name!r}")
    return getattr(import_module(f"tegraph_idtxl.{_HOMES[name]}"), name)
