"""Module paths of earlier releases, which programs and pickles may still name."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module, and the modules that hold its names now.
_MOVED = {
    "search.agents": ["search.agent", "champion.agents"],
    "search.analysis": ["evaluation.analysis", "evaluation.analyst"],
    "search.network": ["champion.network"],
    "search.puct": ["champion.puct"],
    "search.weights": ["champion.weights"],
    "training.models": ["adapters.sb3_file"],
    "training.selfplay": ["training.champion.run"],
}
_PREFIX = f"{__package__}."


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        moved = name.startswith(_PREFIX) and name.removeprefix(_PREFIX) in _MOVED
        return ModuleSpec(name, self) if moved else None

    def exec_module(self, module: ModuleType) -> None:
        for home in _MOVED[module.__name__.removeprefix(_PREFIX)]:
            names = vars(importlib.import_module(_PREFIX + home))
            vars(module).update({key: names[key] for key in names if not key.startswith("__")})


def forward_old_paths() -> None:
    sys.meta_path.append(_Forwarder())
