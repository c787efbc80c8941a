"""Reading what earlier releases stored: their pickles, saved models and runs."""

import sys

from uttt_env.migrations import PickledModuleFinder

# Each module that a pickle or a saved model names, and the modules that hold its classes now.
PICKLED_MODULES = {
    "uttt_agents.evaluation.analysis": ["uttt_agents.diagnosis.analysis"],
    "uttt_agents.evaluation.exam": ["uttt_agents.diagnosis.exam"],
    "uttt_agents.evaluation.summary": ["uttt_agents.diagnosis.summary"],
    "uttt_agents.search.agents": ["uttt_agents.search.agent", "uttt_agents.champion.agents"],
    "uttt_agents.search.analysis": ["uttt_agents.diagnosis.analysis"],
    "uttt_agents.search.network": ["uttt_agents.champion.network"],
    "uttt_agents.search.puct": ["uttt_agents.champion.puct"],
    "uttt_agents.training.hyperparameters": [
        "uttt_agents.training.klent",
        "uttt_agents.training.ppo",
    ],
    "uttt_agents.training.league": ["uttt_agents.training.ppo.league"],
    "uttt_agents.training.policies": ["uttt_agents.training.ppo.policies"],
}


def migrate_pickles() -> None:
    sys.meta_path.append(PickledModuleFinder(PICKLED_MODULES))
