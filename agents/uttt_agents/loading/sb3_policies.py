"""The classes that a Stable-Baselines3 file may name without `trusted:`, and their arguments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uttt_agents.loading.sb3_pickles import UntrustedError, as_data, listed_class, name_of
from uttt_agents.loading.stored_weights import StoredWeights
from uttt_agents.networks.move_network import MoveNetwork


def _within(module: str, classes: str) -> list[str]:
    return [f"{module}.{name}" for name in classes.split()]


_ACTOR_CRITICS = "ActorCriticPolicy ActorCriticCnnPolicy MultiInputActorCriticPolicy"
POLICIES = [
    *_within("stable_baselines3.common.policies", _ACTOR_CRITICS),
    *(f"sb3_contrib.common.maskable.policies.Maskable{name}" for name in _ACTOR_CRITICS.split()),
    *(f"sb3_contrib.common.recurrent.policies.Recurrent{name}" for name in _ACTOR_CRITICS.split()),
    *_within("stable_baselines3.dqn.policies", "DQNPolicy CnnPolicy MultiInputPolicy"),
    *_within("sb3_contrib.qrdqn.policies", "QRDQNPolicy CnnPolicy MultiInputPolicy"),
    *_within("sb3_contrib.ars.policies", "ARSPolicy ARSLinearPolicy"),
    *_within("uttt_agents.sb3.dqn", "BoardDQNPolicy MaskedDQNPolicy"),
    *_within("uttt_agents.sb3.dqn_policies", "BoardDQNPolicy MaskedDQNPolicy"),  # of release 0.4
    "uttt_agents.sb3.policy.BoardPolicy",
    "uttt_agents.training.ppo.policies.CnnPolicy",
    "uttt_agents.training.policies.CnnPolicy",  # in the models of the first release
]
_BUILT_IN = "uttt_agents.layers.BoardNetwork", "uttt_agents.networks.move_network.MoveNetwork"
_ACTIVATIONS = "CELU ELU GELU Hardswish Hardtanh LeakyReLU Mish PReLU ReLU ReLU6 SELU Sigmoid SiLU"
# The arguments that are a class. All others have to be data.
_CLASSES = {
    "network": _BUILT_IN,
    "activation_fn": [
        *_within("torch.nn.modules.activation", f"{_ACTIVATIONS} Softplus Softsign Tanh"),
        "torch.nn.modules.linear.Identity",
    ],
    "features_extractor_class": _within(
        "stable_baselines3.common.torch_layers", "FlattenExtractor CombinedExtractor NatureCNN"
    ),
}
_ONLY_FOR_TRAINING = "optimizer_class", "optimizer_kwargs"


def policy_arguments(recorded: Any, path: Path) -> Any:
    """The `policy_kwargs` of the model in `path`, as far as it needs them to play."""
    if not isinstance(recorded, dict):
        return as_data(recorded)
    arguments = {}
    for key, value in recorded.items():
        if key == "network" and name_of(value) in _BUILT_IN and not isinstance(value, type):
            arguments[key] = _rebuilt(value, path)
        elif key in _CLASSES:
            arguments[key] = listed_class(value, _CLASSES[key])
        elif key not in _ONLY_FOR_TRAINING:
            arguments[key] = as_data(value)
    return arguments


def _rebuilt(recorded: Any, path: Path) -> MoveNetwork:
    """The built-in network from its weights, unless its author changed more than those."""
    weights = StoredWeights.read(path)
    if weights.board_shape:
        network = weights.board_network(MoveNetwork)
        kinds = (type(part) for _, part in network.named_modules(remove_duplicate=False))
        _itself, *parts = (f"{kind.__module__}.{kind.__name__}" for kind in kinds)
        if parts == list(_parts(recorded)):
            return network
    raise UntrustedError("a changed BoardNetwork")


def _parts(module: Any) -> Iterator[str | None]:
    """The classes within a recorded module, in torch's order, and any hook or replaced method."""
    state = module.state
    hooks = *state["_forward_pre_hooks"].values(), *state["_forward_hooks"].values()
    yield from map(name_of, [*hooks, *filter(None, [state.get("forward")])])
    for part in state["_modules"].values():
        yield name_of(part)
        yield from _parts(part)
