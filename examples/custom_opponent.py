"""An opponent of your own that looks one move ahead, in an environment and in an evaluation."""

import gymnasium

from uttt_agents import evaluate
from uttt_env import Agent, Batch, Game

SEED = 0


class Greedy(Agent):
    """Wins the game if it can, or else closes a board if it can."""

    def act(self, batch: Batch) -> list[int]:
        # Ties are broken by the batch's generators, so the caller's seed covers this agent too.
        return [
            max(rng.permutation(game.legal_moves()), key=lambda move: self.gain(game, move))
            for game, rng in zip(batch.games(), batch.generators(), strict=True)
        ]

    def gain(self, game: Game, move: int) -> tuple[bool, int]:
        following = game.after([move])
        open_boards = following.position()[81:90].count("0")
        return following.result == game.to_move, -open_boards


env = gymnasium.make("uttt_env:UltimateTicTacToe-v0", opponent=Greedy(), agent="O")
env.reset(seed=SEED)
print(f"seed {SEED}, Greedy opens with {env.unwrapped.game.moves}")
print(evaluate("line-builder", opponent=Greedy(), games=100, seed=SEED))
