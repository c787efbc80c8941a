"""Reading what earlier releases stored: pickles, saved models, runs and weights."""

import sys
from typing import Any

import numpy as np

from uttt_agents.networks.patterns import BOARD_FEATURES, NETWORK_FEATURES
from uttt_env.arrays import Array
from uttt_env.errors import FileError
from uttt_env.migrations import PickledModuleFinder
from uttt_env.support import files

# Each module that a pickle or a saved model names, and the modules that hold its classes now.
PICKLED_MODULES = {
    "uttt_agents.adapters": [],
    "uttt_agents.adapters.export": ["uttt_agents.exporting.export"],
    "uttt_agents.adapters.isolated": ["uttt_agents.wrappers.isolated"],
    "uttt_agents.adapters.onnx_file": ["uttt_agents.loading.onnx_file"],
    "uttt_agents.adapters.python_file": ["uttt_agents.loading.code_files"],
    "uttt_agents.adapters.trusted": ["uttt_agents.loading.code_files"],
    "uttt_agents.adapters.wrappers": ["uttt_agents.wrappers.move_choice"],
    "uttt_agents.evaluation.analysis": ["uttt_agents.diagnosis.analysis"],
    "uttt_agents.evaluation.compare": ["uttt_agents.evaluation.ratings.compare"],
    "uttt_agents.evaluation.evaluate": ["uttt_agents.evaluation.matches.results"],
    "uttt_agents.evaluation.exam": ["uttt_agents.diagnosis.exam"],
    "uttt_agents.evaluation.ladder": ["uttt_agents.evaluation.ratings.ladder"],
    "uttt_agents.evaluation.match": ["uttt_agents.evaluation.matches.match"],
    "uttt_agents.evaluation.match_result": ["uttt_agents.evaluation.matches.results"],
    "uttt_agents.evaluation.scorecard": ["uttt_agents.evaluation.matches.evaluate"],
    "uttt_agents.evaluation.series": ["uttt_agents.evaluation.ratings.ladder"],
    "uttt_agents.evaluation.summary": ["uttt_agents.diagnosis.summary"],
    "uttt_agents.evaluation.tournament": ["uttt_agents.evaluation.ratings.tournament"],
    "uttt_agents.sb3.dqn_policies": ["uttt_agents.sb3.dqn"],
    "uttt_agents.search.agents": ["uttt_agents.search.agent", "uttt_agents.champion.agents"],
    "uttt_agents.search.analysis": ["uttt_agents.diagnosis.analysis"],
    "uttt_agents.search.network": ["uttt_agents.champion.network"],
    "uttt_agents.search.puct": ["uttt_agents.champion.puct"],
    "uttt_agents.training.alphazero": ["uttt_agents.training.hyperparameters"],
    "uttt_agents.training.imitation": ["uttt_agents.training.hyperparameters"],
    "uttt_agents.training.klent": ["uttt_agents.training.hyperparameters"],
    "uttt_agents.training.league": ["uttt_agents.training.ppo.symmetric_buffer"],
    "uttt_agents.training.ppo.league": ["uttt_agents.training.ppo.symmetric_buffer"],
    "uttt_agents.training.policies": ["uttt_agents.training.ppo.policies"],
}

# The values that runs were trained with before they stored them. "messages": 0 is the earlier
# built-in network, which is three times as fast but learns less in the same time.
_PPO_OF_VERSION_1 = {
    "n_envs": 512,
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 1.0,
    "gae_lambda": 0.8,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
    "max_grad_norm": 0.5,
}
_KLENT_OF_VERSION_2 = {"muon_rows": 100_000, "critic": 0, "critic_speed": 1.0, "messages": 0}


def migrate_pickles() -> None:
    sys.meta_path.append(PickledModuleFinder(PICKLED_MODULES))


def migrated_run(about: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint's description, with the settings that its format version did not store."""
    settings, version = dict(files.field(about, "settings", dict)), about["version"]
    if version == 1:
        rate = 2e-3 if settings.get("policy") == "mlp" else 3e-3
        hyperparameters = {"learning_rate": rate} | _PPO_OF_VERSION_1
        settings |= {"algorithm": "ppo", "hyperparameters": hyperparameters, "kept": {}}
        about = {"minutes": about["history"][-1]["minutes"] if about["history"] else 0.0} | about
    if version <= 2:
        settings = {"teacher": None, "init": None, "earlier_teachers": []} | settings
    algorithm, stored = settings.get("algorithm"), files.field(settings, "hyperparameters", dict)
    if version == 2 and algorithm == "klent":
        settings["hyperparameters"] = _KLENT_OF_VERSION_2 | stored
    if algorithm in ("alphazero", "imitation") and settings.get("policy") != "cnn":
        # Early runs of version 3 lack "messages", which has no effect on a user's network.
        settings["hyperparameters"] = {"messages": 0} | stored
    if version <= 3 and algorithm == "ppo":
        settings["hyperparameters"] = _ppo_of_version_3(settings) | stored
    elif version <= 3 and settings.get("policy") == "cnn":
        settings["policy"] = "board"
    if version <= 4:
        settings["evaluate_against"] = []
        if algorithm == "ppo":
            settings["hyperparameters"] = {"ent_boost": 1.0} | settings["hyperparameters"]
    return about | {"settings": settings}


def _ppo_of_version_3(settings: dict[str, Any]) -> dict[str, float]:
    self_play = "self" in files.field(settings, "opponents", list)
    return {
        "muon": 0,
        "weight_decay": 0.0,
        "decay_share": 1.0,
        "vary_opening": 0,
        "opponent_share": 0.1,
        "past_share": 0.3,
        "augment": int(self_play),
        "critic": 0,
        "guidance": 0.0,
        "channels": 32,
        "blocks": 1,
        "messages": 0,
    }


def migrated_policy(state: dict[str, Any]) -> dict[str, Any]:
    """PPO's `state_dict`. Before `uttt-run` 4, a user's network was in the features extractor."""
    old = "features_extractor.network."
    if not any(key.startswith(f"{old}network.") for key in state):
        return state
    return {key.removeprefix(old): each for key, each in state.items() if key.startswith(old)}


def weights_from_version_1(arrays: dict[str, Array]) -> dict[str, Array]:
    """The same champion: the inputs that version 1 lacks get weights of zero."""
    boards = arrays.get("boards", np.empty(0))
    if boards.shape[:-1] != (9, BOARD_FEATURES) or boards.dtype != np.float32:
        raise FileError(
            f'version 1 needs an array "boards" of float32 (9, {BOARD_FEATURES}, width)'
        )
    boards = np.pad(boards, [(0, 0), (0, NETWORK_FEATURES - BOARD_FEATURES), (0, 0)])
    return {**arrays, "boards": boards, "forced": np.zeros_like(boards)}
