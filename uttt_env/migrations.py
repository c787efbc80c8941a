"""Opening the pickles of earlier releases, which name classes by the modules that held them then.

A module is listed only if stored data names it, which `tests/stored_data` checks.
"""

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from uttt_env.render import screen, text

_BASIC_AGENTS = [
    f"uttt_env.players.{name}" for name in ("baselines", "function_agent", "sb3_agent")
]
# Each old module, and the modules that hold its classes now.
PICKLED_MODULES = {
    "uttt_env.agent": ["uttt_env.players.agent"],
    "uttt_env.basic_agents": _BASIC_AGENTS,
    "uttt_env.players.basic_agents": _BASIC_AGENTS,
    "uttt_env.torch_agent": ["uttt_env.players.torch_agent"],
}


class PickledModuleFinder(MetaPathFinder, Loader):
    """Makes each old module importable, with nothing in it but the classes of its `homes`."""

    def __init__(self, homes: Mapping[str, Sequence[str]]) -> None:
        self.homes = homes

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in self.homes else None

    def exec_module(self, module: ModuleType) -> None:
        for home in self.homes[module.__name__]:
            for name, value in vars(importlib.import_module(home)).items():
                if isinstance(value, type):
                    setattr(module, name, value)


def migrate_pickles() -> None:
    sys.meta_path.append(PickledModuleFinder(PICKLED_MODULES))
    vars(text)["Screen"] = screen.Screen  # where the first release's environments look for it
