"""Plain MaskablePPO on the native VecEnv. Usage: train_maskable_ppo.py [STEPS]"""

import sys
import time

from sb3_contrib import MaskablePPO

from uttt_agents import evaluate
from uttt_env.sb3 import make_vec_env

SEED = 0
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000

# Against the CPU alone, from the empty board, PPO would learn one game by heart.
env = make_vec_env(256, opponent=["cpu", "random"], agent="random", random_opening=4)
model = MaskablePPO(
    "MlpPolicy", env, n_steps=32, batch_size=1024, n_epochs=3, learning_rate=2e-3, seed=SEED
)

started = time.perf_counter()
model.learn(STEPS)
print(f"seed {SEED}, {model.num_timesteps / (time.perf_counter() - started):,.0f} steps/s")

model.save("maskable_ppo.zip")  # `uttt eval maskable_ppo.zip` works too
print(evaluate(model, opponent="cpu"))
