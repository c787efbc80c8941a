"""Module paths of earlier releases, which programs, pickles and saved models may still name."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# For each package: each old module, and the modules that hold its names now.
_MOVES = {
    "uttt_env": {
        "agent": ["players.agent", "players.opinions"],
        "basic_agents": ["players.basic_agents"],
        "board": ["drawing.board"],
        "checks": ["support.checks"],
        "files": ["support.files"],
        "look": ["drawing.look"],
        "network_agent": ["players.network_agent"],
        "notation": ["move_text.notation"],
        "opponents": ["players.opponents"],
        "sb3_network": ["players.sb3_network"],
        "svg": ["drawing.svg"],
        "threads": ["support.threads"],
        "torch_agent": ["players.torch_agent"],
    },
    "uttt_agents": {
        "evaluation.analysis": ["diagnosis.analysis"],
        "evaluation.analyst": ["diagnosis.analyst"],
        "evaluation.exam": ["diagnosis.exam"],
        "evaluation.exam_file": ["diagnosis.exam_file"],
        "evaluation.explanation": ["diagnosis.explanation"],
        "evaluation.summary": ["diagnosis.summary"],
        "evaluation.themes": ["diagnosis.themes"],
        "evaluation.watch": ["diagnosis.watch"],
        "search.agents": ["search.agent", "champion.agents"],
        "search.analysis": ["diagnosis.analysis", "diagnosis.analyst"],
        "search.network": ["champion.network"],
        "search.patterns": ["networks.patterns"],
        "search.puct": ["champion.puct"],
        "search.weights": ["champion.weights"],
        "terminal.sitting": ["terminal.session"],
        "training.boards": ["networks.boards"],
        "training.hyperparameters": ["training.hyperparameter", "training.klent", "training.ppo"],
        "training.klent.features": ["networks.features"],
        "training.klent.learner": ["training.klent.algorithm"],
        "training.klent.muon": ["training.muon"],
        "training.klent.network": ["networks.move_network"],
        "training.klent.relations": ["networks.relations"],
        "training.league": ["training.ppo.league"],
        "training.models": ["adapters.sb3_file"],
        "training.policies": ["training.ppo.policies"],
        "training.selfplay": ["training.champion.run"],
    },
}
MOVED = {
    f"{package}.{old}": [f"{package}.{home}" for home in homes]
    for package, modules in _MOVES.items()
    for old, homes in modules.items()
}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__]:
            names = vars(importlib.import_module(home))
            vars(module).update({key: names[key] for key in names if not key.startswith("__")})


def forward_old_paths() -> None:
    sys.meta_path.append(_Forwarder())
