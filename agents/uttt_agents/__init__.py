"""Everything that plays, learns or measures. Importing this never imports torch."""

from uttt_agents.codingame.bot import ExecBot
from uttt_agents.evaluation.evaluate import Evaluation, evaluate
from uttt_agents.evaluation.ladder import rate
from uttt_agents.search.agents import Champion, Mcts, TimedChampion
from uttt_agents.search.analysis import analyze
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
