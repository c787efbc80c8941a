"""Everything that plays, learns or measures. Importing this never imports torch."""

from uttt_agents.champion.agents import Champion, TimedChampion
from uttt_agents.codingame.bot import ExecBot
from uttt_agents.evaluation.analysis import analyze
from uttt_agents.evaluation.evaluate import Evaluation, evaluate
from uttt_agents.evaluation.ladder import rate
from uttt_agents.moved import forward_old_paths
from uttt_agents.search.agent import Mcts
from uttt_agents.search.solver import solve
from uttt_env.basic_agents import FirstOpenLine, LineBuilder, RandomAgent
from uttt_env.opponents import make_agent

__all__ = [
    "Champion",
    "Evaluation",
    "ExecBot",
    "FirstOpenLine",
    "LineBuilder",
    "Mcts",
    "RandomAgent",
    "TimedChampion",
    "analyze",
    "evaluate",
    "make_agent",
    "rate",
    "solve",
]

forward_old_paths()
