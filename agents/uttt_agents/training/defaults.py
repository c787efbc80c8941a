"""How a new run's defaults differ from the usual ones, by its network, its weights and its length.

Nothing here is timed, so a seed fixes the run.
"""

import math
from typing import TYPE_CHECKING, Any

from uttt_agents.training.algorithms import CLASSIC_POLICIES, DEFAULT_TEACHER
from uttt_agents.training.budget import batch_of_a_worker, cpu_minutes, size_for
from uttt_agents.training.config import Config
from uttt_agents.training.hyperparameters import KlentHyperparameters
from uttt_env.errors import extra
from uttt_env.rules import preset_for

if TYPE_CHECKING:
    from uttt_agents.training.inputs.own_network import OwnNetwork

Defaults = dict[str, float]  # hyperparameters, and perhaps the "opening"

SHAPE_WITHOUT_MESSAGES = {"channels": 32, "blocks": 1, "messages": 0}  # also a critic's shape
_CPU_MINUTES_OF_A_SHORT_RUN = 2
_CPU_MINUTES_TO_EXPLORE = 2  # and then to settle
_SYMMETRIC_TEACHERS = "champion:", "mcts:"
_CLASSIC_PPO: Defaults = {
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 2,
    "gae_lambda": 0.8,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
    "max_grad_norm": 0.5,
    "decay_share": 1,
    "muon": 0,
    "weight_decay": 0,
    "vary_opening": 0,
    "opponent_share": 0.1,
    "past_share": 0.3,
    "guidance": 0,
}


def fitted_defaults(run: Config[Any], network: "OwnNetwork | None") -> Defaults:
    """In `run.hyperparameters`, whatever the user has left out is still None."""
    fit = {"ppo": _ppo, "klent": _klent, "alphazero": _alphazero, "imitation": _imitation}
    is_trained = run.init is not None or (network is not None and network.is_trained())
    return fit[run.algorithm](run, network, is_trained)


def harder_opponents(run: Config[Any]) -> list[str]:
    """For the periodic evaluation of a long run, because `mcts:100` is beaten in a minute."""
    is_long = cpu_minutes(run) > _CPU_MINUTES_OF_A_SHORT_RUN
    return ["champion:1"] if is_long and preset_for(run.rules) else []  # other rules have none


def _ppo(run: Config[Any], network: "OwnNetwork | None", is_trained: bool) -> Defaults:
    if run.policy in CLASSIC_POLICIES:
        rate = 1e-4 if is_trained else {"cnn": 3e-3, "mlp": 2e-3}[run.policy]
        return _CLASSIC_PPO | {"learning_rate": rate, "augment": int(run.self_play)}
    tuning, defaults = run.hyperparameters, {} if network else _shape(run)
    if run.self_play and len(run.opponents) > 1:
        defaults |= {"opponent_share": 0.1}
    if network and not network.is_built_in:
        defaults |= {"critic": int(not is_trained), "weight_decay": 0.1}
    if network and network.is_slow:
        size = _batch_size(network)
        defaults |= _ppo_for(tuning.n_envs or size // 2) | {"batch_size": size}
    elif tuning.n_envs:
        defaults |= _ppo_for(tuning.n_envs)
    elif not network:
        defaults |= dict.fromkeys(("n_envs", "batch_size"), batch_of_a_worker(run))
    if not (network or is_trained) and cpu_minutes(run) >= _CPU_MINUTES_TO_EXPLORE:
        defaults |= {"ent_boost": 2, "decay_share": 1}
    if is_trained:
        defaults |= {"learning_rate": 0.002, "weight_decay": 0, "guidance": 0}
    if tuning.muon == 0:
        defaults |= {"learning_rate": 1e-4 if is_trained else 3e-3}
    return defaults


def _ppo_for(envs: int) -> Defaults:
    with extra("train"):
        from uttt_agents.sb3 import ppo_settings
    settings = ppo_settings(envs)
    sizes = {name: settings[name] for name in ("n_steps", "batch_size")}
    return sizes | {"n_envs": envs, "learning_rate": settings["learning_rate"].rate}


def _klent(
    run: Config[KlentHyperparameters], network: "OwnNetwork | None", is_trained: bool
) -> Defaults:
    critic = run.hyperparameters.critic
    if network:
        if critic is None:  # a critic's action values are soon far better than a new network's
            critic = not is_trained
        defaults = _klent_with_own_network(network, critic)
    elif run.hyperparameters.messages == 0:  # a network that gets three times the moves
        defaults = _shape(run) | {"games": 1024, "batch_size": 1024, "opening": 4}
        defaults |= {"td_lambda": 0.85, "weight_decay": 0}
    else:
        size = batch_of_a_worker(run)
        defaults = _shape(run) | {"games": size, "batch_size": size}
    if is_trained:
        defaults |= {"learning_rate": 0.002, "weight_decay": 0, "alpha": 0.005, "beta": 0.5}
        if network:  # each rollout's targets inherit the network's errors, so fewer drift less
            defaults |= {"plies": 64}
        if network and (network.needs_critic or critic):
            defaults |= {"critic_speed": 20}  # until it has learned, it misleads the network
    return defaults


def _klent_with_own_network(network: "OwnNetwork", wants_critic: int) -> Defaults:
    """A user's network knows less than ours, so it takes larger steps, in more varied games."""
    size = _batch_size(network)
    defaults: Defaults = {"batch_size": size, "muon_rows": 64, "td_lambda": 0.8, "opening": 40}
    if not network.needs_critic:
        defaults |= {"critic": int(wants_critic)}
    if network.needs_critic or wants_critic:  # the network can then spend itself on its policy
        defaults |= {"value_weight": 1, "alpha": 0.025, "beta": 0.1}
    else:
        defaults |= {"value_weight": 64, "alpha": 0.015, "beta": 0.03}
    if network.is_slow:
        return defaults | {"games": size // 2, "weight_decay": 0.3}
    return defaults | {"games": size, "learning_rate": 0.02, "weight_decay": 0.1}


def _alphazero(run: Config[Any], network: "OwnNetwork | None", is_trained: bool) -> Defaults:
    if network:
        size = min(_batch_size(network), 256)
        defaults: Defaults = {"games": size // 4, "batch_size": size, "buffer_size": 64 * size}
        defaults |= {"value_weight": 1, "weight_decay": 0.1, "opening": 20}
        if network.is_slow and not is_trained:  # its values cannot yet repay a longer search
            defaults |= {"simulations": 2, "games": size // 2, "plies": 8}
            defaults |= {"learning_rate": 0.02, "opening": 40}
    else:
        defaults = _shape(run)
    if is_trained:
        defaults |= {"learning_rate": 0.002, "weight_decay": 0}
    return defaults


def _imitation(run: Config[Any], network: "OwnNetwork | None", is_trained: bool) -> Defaults:
    defaults = {} if network else _shape(run) | {"batch_size": batch_of_a_worker(run)}
    if not (run.teacher or "").startswith(_SYMMETRIC_TEACHERS):
        defaults |= {"symmetries": 1}  # `cpu`, for one, plays other moves on a rotated board
    if network and network.is_slow:
        defaults |= {"batch_size": _batch_size(network), "learning_rate": 0.03}
        if run.teacher == DEFAULT_TEACHER:  # its games cost far less than learning from them
            defaults |= {"keep": 0.25, "reuse": 3}
    if is_trained:
        defaults |= {"learning_rate": 0.005, "weight_decay": 0}
    return defaults


def _shape(run: Config[Any]) -> Defaults:
    if run.hyperparameters.messages == 0:
        return dict(SHAPE_WITHOUT_MESSAGES)
    size = size_for(run)
    return {"channels": size.channels, "blocks": size.blocks}


def _batch_size(network: "OwnNetwork") -> int:
    """Smaller for a slower network, so that a minute still holds many updates."""
    return int(2 ** min(max(round(math.log2(3e5 / math.sqrt(network.flops + 1))), 5), 9))
