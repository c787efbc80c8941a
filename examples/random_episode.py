"""One episode of random legal moves against the CPU."""

import gymnasium

SEED = 0

env = gymnasium.make("uttt_env:UltimateTicTacToe-v0", opponent="cpu", render_mode="ansi")
env.action_space.seed(SEED)
observation, info = env.reset(seed=SEED)
terminated = False
while not terminated:
    action = env.action_space.sample(mask=info["action_mask"])
    observation, reward, terminated, truncated, info = env.step(action)

print(env.render())
print(f"seed {SEED}, reward {reward}")
