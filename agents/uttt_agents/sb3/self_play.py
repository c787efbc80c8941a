"""`SelfPlayCallback`: the model replies to its own moves."""

import math
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from uttt_agents.networks.boards import NEVER, legal_cells, sample_actions
from uttt_agents.networks.calling import logits_and_values
from uttt_agents.sb3.observations import check_actions
from uttt_agents.wrappers.move_choice import Sampling, draws_for
from uttt_env.arrays import Array
from uttt_env.engine.state import CELLS
from uttt_env.errors import OptionError
from uttt_env.options import Opponents, listed_opponents
from uttt_env.players.agent import Agent, Batch
from uttt_env.players.make_agent import make_agent
from uttt_env.players.sb3_agent import ModelAgent, take_rules_of_its_env
from uttt_env.players.torch_agent import TorchAgent, as_input, copy_module, evaluating, unwrapped
from uttt_env.support import checks

MOST_PAST_SELVES = 32
_STEPS_BETWEEN_RENEWALS = 4096
_RENEWALS_BETWEEN_PAST_SELVES = 10


class SelfPlayCallback(BaseCallback):
    """While `learn` runs, the model is the environment's opponent, and samples its replies.

    The environment's own opponent returns when `learn` ends or is interrupted. Within an event
    callback, which hides that from it, the opponent returns at the next `reset`. Under
    `SubprocVecEnv`, each process has a copy of the model, which is renewed every 4,096 steps.

    Args:
        opponents: Other agents to meet, one or a list.
        opponent_share: The share of the episodes against those; by default a tenth.
        past_share: The share of the episodes against the model as it was earlier in this run.
    """

    def __init__(
        self,
        opponents: Opponents | None = None,
        opponent_share: float | None = None,
        past_share: float = 0.0,
    ) -> None:
        super().__init__()
        self._opponents = [] if opponents is None else listed_opponents(opponents)
        if opponent_share is None:
            opponent_share = 0.1 if self._opponents else 0.0
        self._other_percent = _percent("opponent_share", opponent_share)
        self._past_percent = _percent("past_share", past_share)
        if self._other_percent and not self._opponents:
            raise OptionError("opponent_share needs opponents, such as opponents=['cpu', 'random']")
        if self._other_percent + self._past_percent > 100:
            raise OptionError("opponent_share and past_share add up to more than 1")
        self._past_selves: list[Agent] = []
        self._rng: np.random.Generator | None = None
        self._renewals, self._renewed_at = 0, 0

    def _init_callback(self) -> None:
        check_actions("SelfPlayCallback", self.model.action_space)
        if not self.training_env.has_attr("substitute_opponent"):
            raise OptionError("SelfPlayCallback needs an environment of uttt_env, but this is none")
        take_rules_of_its_env(self.model)
        player = ModelAgent(self.model)
        self._network = TorchAgent(player.as_network().module, "self")
        self._others = [make_agent(each, player.observation) for each in self._opponents]
        self._rng = self._rng or np.random.default_rng(self.model.seed)
        self._loan_steps = math.inf
        self._renew()

    def _on_rollout_start(self) -> None:
        """No callback hears of an exception, so the model is lent for one step at a time.

        An event callback skips this call and most steps, and so keeps the unlimited loan.
        """
        self._loan_steps = 1
        self._keep_lending()

    def _on_step(self) -> bool:
        if self.num_timesteps - self._renewed_at >= _STEPS_BETWEEN_RENEWALS:
            self._renew()
        self._keep_lending()
        return True

    def _on_training_end(self) -> None:
        self.training_env.env_method("substitute_opponent", None)

    def _keep_lending(self) -> None:
        while not all(self.training_env.env_method("_limit_loan", self._loan_steps)):
            self._renew()  # a time limit or an evaluation has reset a game

    def _renew(self) -> None:
        """An episode draws its opponent from a list, so each is listed as often as its share."""
        others = len(self._others) or 1
        live_percent = 100 - self._past_percent - self._other_percent
        shares: list[tuple[Agent, int]] = [(_Replies(self._network), live_percent * others)]
        if self._past_percent:
            shares.append((self._past_self(), self._past_percent * others))
        shares += [(agent, self._other_percent) for agent in self._others]
        unit = math.gcd(*(count for _, count in shares))
        lineup = _Lineup(agent for agent, count in shares for _ in range(count // unit))
        self.training_env.env_method("_lend_opponent", lineup)
        self._renewals, self._renewed_at = self._renewals + 1, self.model.num_timesteps

    def _past_self(self) -> Agent:
        """One past self plays at a time, because each costs a forward pass in every step."""
        assert self._rng
        if self._renewals % _RENEWALS_BETWEEN_PAST_SELVES == 0:
            if len(self._past_selves) == MOST_PAST_SELVES:
                del self._past_selves[self._rng.integers(MOST_PAST_SELVES // 2)]
            # SB3's policies hold an optimiser and their last distribution, which need no copy.
            unused = (
                getattr(self.model.policy, name, None) for name in ("optimizer", "action_dist")
            )
            frozen = copy_module(self._network.module, dict.fromkeys(map(id, unused)))
            self._past_selves.append(_Replies(TorchAgent(frozen, "past self")))
        return self._past_selves[self._rng.integers(len(self._past_selves))]


class _Replies(Sampling):
    """Draws on the network's device, so that only the moves come back from it."""

    inner: TorchAgent

    def act(self, batch: Batch) -> Array:
        network = self.inner.module
        with evaluating(network), torch.no_grad():
            planes = as_input(network, batch.observe()[0])
            legal, (logits, _) = legal_cells(planes), logits_and_values(unwrapped(network), planes)
            uniform = torch.as_tensor(draws_for(batch)[:, None]).float().to(planes.device)
            policies = torch.where(legal, logits, NEVER).softmax(dim=1)
        actions: Array = sample_actions(policies, uniform).cpu().numpy()
        return actions if actions.max() < CELLS else super().act(batch)  # which names the fault


class _Lineup(list[Agent]):
    def __reduce__(self) -> tuple[Callable[[bytes], list[Agent]], tuple[Any, ...]]:
        """For `SubprocVecEnv`, whose pipes cannot carry a lambda or a notebook's class."""
        return _arrive, (cloudpickle.dumps(list(self)),)


def _arrive(lineup: bytes) -> list[Agent]:
    torch.set_num_threads(1)  # each of the many environment processes keeps to one thread
    return list(pickle.loads(lineup))


def _percent(name: str, share: float) -> int:
    return math.ceil(round(100 * checks.number(name, share, 0, 1), 6))
