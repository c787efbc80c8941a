"""`uttt engine`: one of our agents as a CodinGame bot."""

import itertools
import re
from collections.abc import Iterable, Iterator

from uttt_agents.codingame.bot import coordinates, read_coordinates
from uttt_env.engine.state import NO_MOVE
from uttt_env.errors import NotationError
from uttt_env.game import Game
from uttt_env.players.agent import Agent, prepare, warn_of_caveats
from uttt_env.rules import Rules


def serve(agent: Agent, rules: Rules, lines: Iterable[str], seed: int = 0) -> Iterator[str]:
    """Play one game: read the referee's lines, and yield an answer for each turn."""
    prepare(agent, rules)
    warn_of_caveats(agent, rules)
    game = Game(rules)
    stripped = (line.removeprefix("\ufeff").strip() for line in lines)
    told = filter(None, stripped)
    try:
        for line in told:
            last = _action(line)
            if last != NO_MOVE or game.moves:
                game.play(last)
            if _legal_moves(told) != game.legal_moves():
                raise NotationError(
                    f"after {len(game.moves)} moves the referee's legal moves are not those of "
                    f"{rules} rules; the game has to start from the empty board"
                )
            game.play(agent.choose(game, seed))
            yield coordinates(game.moves[-1])
    finally:
        agent.release(game.state[None])


def _legal_moves(lines: Iterator[str]) -> list[int]:
    count = next(lines, "")
    if not re.fullmatch("[0-9]{1,2}", count):
        raise NotationError(f"expected the number of legal moves, not {count[:40]!r}")
    actions = sorted(map(_action, itertools.islice(lines, int(count))))
    if len(actions) < int(count):
        raise NotationError(f"the input ended after {len(actions)} of {count} legal moves")
    return actions


def _action(line: str) -> int:
    if line.split() == ["-1", "-1"]:
        return NO_MOVE
    action = read_coordinates(line)
    if action is None:
        raise NotationError(f"expected a move as `row col`, each from 0 to 8, not {line[:40]!r}")
    return action
