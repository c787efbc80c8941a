"""Which opponent to try, once a score is too high to tell policies apart."""

from collections.abc import Collection

from uttt_env.players.baselines import BASELINES
from uttt_env.rules import PRESETS

ALMOST_ALWAYS = 0.97
_RUNGS = "mcts:100", "champion:1", "champion:100", "champion:5000"  # 300 Elo apart, or more


def advice_after_beating(opponents: Collection[str], rules: str) -> str:
    """For an agent that beats all of those `opponents` almost always."""
    rungs = _RUNGS if rules in PRESETS else _RUNGS[:1]  # other rules have no champion
    beaten = max((rungs.index(name) + 1 for name in opponents if name in rungs), default=0)
    are_known = all(name in BASELINES or name in rungs for name in opponents)
    example = f", such as {rungs[beaten]}" if are_known and beaten < len(rungs) else ""
    return f"try a stronger opponent{example}"
