"""The one step behind every environment: the agent's move, the reply, and what the agent sees.

An episode is a game's row with more fields after it, so the rules take it as it is. The setup,
which all episodes share, is likewise an empty game's row with the options after it.
"""

from uttt_env.arrays import Array
from uttt_env.engine.baselines import NOT_A_BASELINE, baseline_move
from uttt_env.engine.batch import ALL_ACCEPTED
from uttt_env.engine.chance import below, between, deal, random_move
from uttt_env.engine.jit import kernel
from uttt_env.engine.moves import is_legal, play
from uttt_env.engine.observe import observe
from uttt_env.engine.state import (
    CELLS,
    MOVER,
    O_WINS,
    RESULT,
    UNDECIDED,
    WIDTH,
    copy_state,
    outcome,
)

# Offsets into an episode. WAS_ILLEGAL is about the agent's last action.
SEAT, OPPONENT, FIRST, WAS_ILLEGAL, LENGTH, MOVES = range(WIDTH, WIDTH + 6)
_SCRATCH = 4 * WIDTH
EPISODE_WIDTH = 5 * WIDTH

# Offsets into the setup. CODES holds a baseline code for each opponent.
SEAT_CHOICE, RANDOM_STARTER, MIN_OPENING, MAX_OPENING = range(WIDTH, WIDTH + 4)
ON_ILLEGAL, OPPONENTS, CODES = range(WIDTH + 4, WIDTH + 7)
RANDOM_SEAT = 2
LOSE, REFUSE, REPLACE = range(3)  # the values of ON_ILLEGAL

# What `step_one` returns instead of the last reward, which is -1, 0 or 1.
GOES_ON, REFUSED = 2, 3


@kernel
def step_one(
    episodes: Array, streams: Array, setup: Array, action: int, planes: Array, mask: Array
) -> int:
    """Step the first episode alone, with as few arguments as can be: each costs time."""
    episode = episodes[0]
    if episode[RESULT] != UNDECIDED or _is_refused(episode, setup, action):
        return REFUSED
    _take_turn(episode, streams[0], setup, action)
    observe(episode, episode[SEAT] & 1, planes, mask)
    return GOES_ON if episode[RESULT] == UNDECIDED else outcome(episode, episode[SEAT])


@kernel
def begin_one(episodes: Array, streams: Array, setup: Array, planes: Array, mask: Array) -> None:
    episode = episodes[0]
    _begin(episode, streams[0], setup)
    observe(episode, episode[SEAT] & 1, planes, mask)


@kernel
def first_refused(episodes: Array, setup: Array, actions: Array, restart: bool) -> int:
    """The index of the first action that cannot be taken, or ALL_ACCEPTED."""
    if restart and setup[ON_ILLEGAL] != REFUSE and _are_cells(actions):
        return ALL_ACCEPTED  # fast path: no episode has to be read
    for game in range(len(episodes)):
        if episodes[game, RESULT] != UNDECIDED:
            if not restart:
                return game
        elif _is_refused(episodes[game], setup, actions[game]):
            return game
    return ALL_ACCEPTED


@kernel
def step_each(
    episodes: Array,
    streams: Array,
    setup: Array,
    actions: Array,
    restart: bool,
    planes: Array,
    masks: Array,
    rewards: Array,
    ended: Array,
    illegal: Array,
) -> int:
    """Step every episode, or none and return what `first_refused` does.

    With `restart`, one that is over starts again instead. Outputs as in `write_timesteps`.
    """
    refused = first_refused(episodes, setup, actions, restart)
    if refused != ALL_ACCEPTED:
        return refused
    for game in range(len(episodes)):
        if episodes[game, RESULT] == UNDECIDED:
            _take_turn(episodes[game], streams[game], setup, actions[game])
        else:
            _begin(episodes[game], streams[game], setup)
        # In the same loop, so that the next game's moves are played while memory takes the planes.
        _write_timestep(episodes, game, planes, masks, rewards, ended, illegal)
    return ALL_ACCEPTED


@kernel
def write_timesteps(
    episodes: Array, planes: Array, masks: Array, rewards: Array, ended: Array, illegal: Array
) -> None:
    """Write planes (n, 6, 9, 9), masks (n, 81), and the others (n,), for the agent."""
    for game in range(len(episodes)):
        _write_timestep(episodes, game, planes, masks, rewards, ended, illegal)


@kernel
def begin_some(episodes: Array, streams: Array, setup: Array, games: Array) -> None:
    for game in games:
        _begin(episodes[game], streams[game], setup)


@kernel
def begin_some_at(
    episodes: Array, streams: Array, setup: Array, games: Array, starts: Array
) -> None:
    """Begin games[i] from the row starts[i], without an opening."""
    for index, game in enumerate(games):
        episode, start = episodes[game], starts[index]
        _draw_players(episode, streams[game], setup)
        copy_state(start, episode)
        episode[FIRST], episode[LENGTH] = start[MOVER], 0
        _reply(episode, streams[game], setup)


@kernel
def answer_some(episodes: Array, games: Array, actions: Array) -> int:
    """Play the replies of an opponent that is no baseline, up to the first illegal one's index."""
    for index in range(len(games)):
        if not is_legal(episodes[games[index]], actions[index]):
            return index
        _record(episodes[games[index]], actions[index])
    return ALL_ACCEPTED


@kernel
def _write_timestep(
    episodes: Array,
    game: int,
    planes: Array,
    masks: Array,
    rewards: Array,
    ended: Array,
    illegal: Array,
) -> None:
    episode = episodes[game]
    observe(episode, episode[SEAT] & 1, planes[game], masks[game])
    rewards[game] = outcome(episode, episode[SEAT])
    ended[game], illegal[game] = episode[RESULT] != UNDECIDED, episode[WAS_ILLEGAL] != 0


@kernel
def _are_cells(actions: Array) -> bool:
    all_are = True
    for game in range(len(actions)):
        all_are &= (actions[game] >= 0) & (actions[game] < CELLS)
    return all_are


@kernel
def _is_refused(episode: Array, setup: Array, action: int) -> bool:
    if setup[ON_ILLEGAL] == REFUSE:
        return not is_legal(episode, action)
    return not 0 <= action < CELLS


@kernel
def _begin(episode: Array, stream: Array, setup: Array) -> None:
    _draw_players(episode, stream, setup)
    opening = episode[MOVES : MOVES + between(stream, setup[MIN_OPENING], setup[MAX_OPENING])]
    random_starter = setup[RANDOM_STARTER] != 0
    episode[FIRST] = deal(episode, setup, random_starter, opening, stream, episode[_SCRATCH:])
    episode[LENGTH] = len(opening)
    _reply(episode, stream, setup)


@kernel
def _draw_players(episode: Array, stream: Array, setup: Array) -> None:
    episode[OPPONENT] = below(stream, setup[OPPONENTS])
    episode[SEAT] = below(stream, 2) if setup[SEAT_CHOICE] == RANDOM_SEAT else setup[SEAT_CHOICE]
    episode[WAS_ILLEGAL] = False


@kernel
def _take_turn(episode: Array, stream: Array, setup: Array, action: int) -> None:
    episode[WAS_ILLEGAL] = not is_legal(episode, action)
    if episode[WAS_ILLEGAL]:
        if setup[ON_ILLEGAL] != REPLACE:
            episode[RESULT] = O_WINS - episode[SEAT]
            return
        action = random_move(episode, stream)
    _record(episode, action)
    _reply(episode, stream, setup)


@kernel
def _reply(episode: Array, stream: Array, setup: Array) -> None:
    """Play a baseline's move if one is due. Other opponents are left for `answer_some`."""
    code = setup[CODES + episode[OPPONENT]]
    if code != NOT_A_BASELINE and episode[RESULT] == UNDECIDED and episode[MOVER] != episode[SEAT]:
        _record(episode, baseline_move(code, episode, stream))


@kernel
def _record(episode: Array, action: int) -> None:
    play(episode, action)
    episode[MOVES + episode[LENGTH]] = action
    episode[LENGTH] += 1
