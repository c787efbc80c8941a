"""Ultimate Tic-Tac-Toe: the game and its environments. Importing this does not import torch."""

import importlib
from types import ModuleType

import gymnasium

from uttt_env.env import UltimateTicTacToeEnv
from uttt_env.errors import (
    AgentError,
    ClusterError,
    DivergedError,
    FileError,
    ForfeitError,
    GameOverError,
    IllegalMoveError,
    InvalidActionError,
    MissingExtraError,
    NotationError,
    OptionError,
    UtttError,
    UtttWarning,
    WorkerError,
)
from uttt_env.game import Game
from uttt_env.games import Games
from uttt_env.migrations import migrate_pickles
from uttt_env.players.agent import Agent, Batch, Opinion
from uttt_env.players.make_agent import AgentLike, make_agent
from uttt_env.record import Record
from uttt_env.rules import PRESETS, Player, Result, Rules
from uttt_env.sampling import sample_legal_actions
from uttt_env.spaces import BOARD_MAJOR
from uttt_env.symmetry import transform_actions, transform_masks, transform_observations
from uttt_env.vector import UltimateTicTacToeVectorEnv

__all__ = [
    "BOARD_MAJOR",
    "PRESETS",
    "Agent",
    "AgentError",
    "AgentLike",
    "Batch",
    "ClusterError",
    "DivergedError",
    "FileError",
    "ForfeitError",
    "Game",
    "GameOverError",
    "Games",
    "IllegalMoveError",
    "InvalidActionError",
    "MissingExtraError",
    "NotationError",
    "Opinion",
    "OptionError",
    "Player",
    "Record",
    "Result",
    "Rules",
    "UltimateTicTacToeEnv",
    "UltimateTicTacToeVectorEnv",
    "UtttError",
    "UtttWarning",
    "WorkerError",
    "make_agent",
    "sample_legal_actions",
    "transform_actions",
    "transform_masks",
    "transform_observations",
]

migrate_pickles()

for _id, _rules in {"UltimateTicTacToe-v0": "standard", "SuperTicTacToe-v0": "super"}.items():
    gymnasium.register(
        _id,
        entry_point="uttt_env.env:UltimateTicTacToeEnv",
        vector_entry_point="uttt_env.vector:UltimateTicTacToeVectorEnv",
        kwargs={"rules": _rules},
    )


def __getattr__(name: str) -> ModuleType:
    """`uttt_env.sb3` and `uttt_env.aec` need extras, so they load on first use."""
    if name in ("sb3", "aec"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
