"""Ultimate Tic-Tac-Toe: the game and its environments. Importing this never imports torch."""

import importlib
from types import ModuleType

import gymnasium

from uttt_env.agent import Agent, Batch
from uttt_env.env import UltimateTicTacToeEnv
from uttt_env.errors import (
    AgentError,
    FileError,
    GameOverError,
    IllegalMoveError,
    InvalidActionError,
    NotationError,
    OptionError,
    UtttError,
)
from uttt_env.game import Game
from uttt_env.opponents import make_agent
from uttt_env.record import Record
from uttt_env.rules import PRESETS, Rules
from uttt_env.sampling import sample_legal_actions
from uttt_env.symmetry import transform_actions, transform_masks, transform_observations
from uttt_env.vector import UltimateTicTacToeVectorEnv

__all__ = [
    "PRESETS",
    "Agent",
    "AgentError",
    "Batch",
    "FileError",
    "Game",
    "GameOverError",
    "IllegalMoveError",
    "InvalidActionError",
    "NotationError",
    "OptionError",
    "Record",
    "Rules",
    "UltimateTicTacToeEnv",
    "UltimateTicTacToeVectorEnv",
    "UtttError",
    "make_agent",
    "sample_legal_actions",
    "transform_actions",
    "transform_masks",
    "transform_observations",
]

for _id, _rules in {"UltimateTicTacToe-v0": "standard", "SuperTicTacToe-v0": "super"}.items():
    gymnasium.register(
        _id,
        entry_point="uttt_env.env:UltimateTicTacToeEnv",
        vector_entry_point="uttt_env.vector:UltimateTicTacToeVectorEnv",
        kwargs={"rules": _rules},
    )


def __getattr__(name: str) -> ModuleType:
    """`uttt_env.sb3` and `uttt_env.aec` need extras, so they load when first used."""
    if name in ("sb3", "aec"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
