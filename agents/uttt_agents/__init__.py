"""Everything that plays, learns or measures. Only what needs torch imports it, when it is used."""

from uttt_agents.champion.agents import Champion, TimedChampion
from uttt_agents.champion.network import Network
from uttt_agents.champion.puct import Tuning
from uttt_agents.codingame.bot import ExecBot
from uttt_agents.diagnosis.analysis import Analysis, Mistake, Review, Verdict, View
from uttt_agents.diagnosis.analyst import analyze, review
from uttt_agents.diagnosis.exam import Exam, exam
from uttt_agents.diagnosis.summary import Summary, summarize
from uttt_agents.diagnosis.watch import watch
from uttt_agents.evaluation.exam_file import exam_positions
from uttt_agents.evaluation.matches.evaluate import Scorecard, evaluate
from uttt_agents.evaluation.matches.match import Match, PlayedGame
from uttt_agents.evaluation.matches.results import Evaluation
from uttt_agents.evaluation.ratings.compare import Comparison, compare
from uttt_agents.evaluation.ratings.ladder import Placement, Series, rate, rate_series
from uttt_agents.evaluation.ratings.tournament import Standings, tournament
from uttt_agents.evaluation.statistics import Rating
from uttt_agents.exporting.export import Export, export
from uttt_agents.search.agent import Mcts
from uttt_agents.search.guided import Search
from uttt_agents.search.minimax import Minimax
from uttt_agents.search.solver import solve
from uttt_agents.search.tree import SearchResult
from uttt_agents.storage.migrations import migrate_pickles
from uttt_agents.training.champion.selfplay import selfplay
from uttt_agents.training.hyperparameters import (
    AlphaZeroHyperparameters,
    ImitationHyperparameters,
    KlentHyperparameters,
    PpoHyperparameters,
)
from uttt_agents.training.train import Training, train
from uttt_agents.wrappers.isolated import Isolated
from uttt_agents.wrappers.move_choice import Legal, Noisy, Sampling
from uttt_env.players.baselines import FirstOpenLine, LineBuilder, RandomAgent
from uttt_env.players.make_agent import make_agent
from uttt_env.players.turned import Turned

__all__ = [
    "AlphaZeroHyperparameters",
    "Analysis",
    "Champion",
    "Comparison",
    "Evaluation",
    "Exam",
    "ExecBot",
    "Export",
    "FirstOpenLine",
    "ImitationHyperparameters",
    "Isolated",
    "KlentHyperparameters",
    "Legal",
    "LineBuilder",
    "Match",
    "Mcts",
    "Minimax",
    "Mistake",
    "Network",
    "Noisy",
    "Placement",
    "PlayedGame",
    "PpoHyperparameters",
    "RandomAgent",
    "Rating",
    "Review",
    "Sampling",
    "Scorecard",
    "Search",
    "SearchResult",
    "Series",
    "Standings",
    "Summary",
    "TimedChampion",
    "Training",
    "Tuning",
    "Turned",
    "Verdict",
    "View",
    "analyze",
    "compare",
    "evaluate",
    "exam",
    "exam_positions",
    "export",
    "make_agent",
    "rate",
    "rate_series",
    "review",
    "selfplay",
    "solve",
    "summarize",
    "tournament",
    "train",
    "watch",
]

migrate_pickles()
