"""RLlib's PPO with action masking on the "dict" observation.

Needs `pip install "ray[rllib]"`. The env runners spread over a Ray cluster that is running:
this script starts none, because a new head asks cloud metadata addresses who it is.
"""

import argparse
import os
import time

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import gymnasium
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from torch import nn

from uttt_agents import evaluate

SEED = 0


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.body = nn.Sequential(
            nn.Flatten(), nn.Linear(486, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU()
        )
        self.policy = nn.Linear(128, 81)
        self.value = nn.Linear(128, 1)

    def _forward(self, batch, **kwargs):
        seen = batch[Columns.OBS]
        logits = self.policy(self.body(seen["observation"].float()))
        return {Columns.ACTION_DIST_INPUTS: logits.masked_fill(seen["action_mask"] == 0, -1e9)}

    def compute_values(self, batch, embeddings=None):
        return self.value(self.body(batch[Columns.OBS]["observation"].float()))[:, 0]


def make_env(options):
    return gymnasium.make("uttt_env:UltimateTicTacToe-v0", observation="dict", **options)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--address", required=True, help="of a running Ray cluster")
parser.add_argument("--runners", type=int, default=1)
parser.add_argument("--iterations", type=int, default=30)
arguments = parser.parse_args()
if arguments.address in ("", "local"):
    parser.error("--address needs a running cluster")

ray.init(arguments.address)
register_env("uttt", make_env)
config = (
    PPOConfig()
    .environment("uttt", env_config={"opponent": "random", "agent": "random"})
    .env_runners(num_env_runners=arguments.runners, num_envs_per_env_runner=32)
    .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
    .training(lr=2e-3, gamma=1.0, lambda_=0.8, vf_loss_coeff=0.5, use_kl_loss=False)
    .training(train_batch_size_per_learner=4096, minibatch_size=512, num_epochs=3)
    .debugging(seed=SEED)
)
algorithm = config.build_algo()
started = time.perf_counter()
for iteration in range(1, arguments.iterations + 1):
    runners = algorithm.train()["env_runners"]
    print(f"iteration {iteration}: mean reward {runners['episode_return_mean']:+.2f}")
speed = runners["num_env_steps_sampled_lifetime"] / (time.perf_counter() - started)
nodes = algorithm.env_runner_group.foreach_env_runner(
    lambda _: ray.get_runtime_context().get_node_id(), local_env_runner=False
)
print(f"seed {SEED}, {speed:,.0f} steps/s, env runners on {len(set(nodes))} node(s)")
module = algorithm.get_module()


def greedy(observation, mask):
    batch = {Columns.OBS: {key: torch.as_tensor(part)[None] for key, part in observation.items()}}
    return module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS].argmax().item()


print(evaluate(greedy, opponent="random", observation="dict"))
algorithm.stop()
