"""What holds for every agent: checked batches, sharing between threads, and opinions."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from support import ANY_BOT, ENV_ID, Counting, endgame, first_legal, random_game
from uttt_agents import Champion, Legal, Mcts, Noisy, Sampling, evaluate, make_agent, solve
from uttt_agents.champion.weights import SHIPPED, load_network
from uttt_agents.search import agent as search_agent
from uttt_env import (
    Agent,
    AgentError,
    Batch,
    Game,
    GameOverError,
    Games,
    Opinion,
    OptionError,
    Rules,
    UtttWarning,
)
from uttt_env.players.names import NAME_GROUP, registered

STREAMS = np.zeros((1, 1), np.uint64)
pytestmark = pytest.mark.kernels


class Leaning(Agent):
    """Gives its first legal move three times the weight of its last."""

    def act(self, batch):
        return np.zeros(len(batch), int)

    def opinion(self, batch):
        masks, rows = batch.observe()[1], np.arange(len(batch))
        weights = np.zeros(masks.shape)
        weights[rows, 80 - masks[:, ::-1].argmax(axis=1)] = 1
        weights[rows, masks.argmax(axis=1)] = 3
        return Opinion(weights)


@pytest.mark.parametrize(
    "name", ["champion:2ms", "champion:30", "mcts:30", "random", "search:8:mcts:2", "minimax:3"]
)
def test_one_agent_serves_several_threads(name):
    agent = make_agent(name)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda seed: evaluate(agent, "cpu", 6, seed), range(4)))
    assert [result.illegal_moves for result in results] == [0] * 4


@pytest.mark.parametrize("offset", range(27))
@pytest.mark.parametrize("value", [-7, 600])
def test_a_malformed_row_is_refused(offset, value):
    state = random_game(0, plies=30).state
    state[offset] = value
    with pytest.raises(OptionError, match="malformed"):
        Game.from_state(state, "standard")
    with pytest.raises(OptionError, match="malformed"):
        Batch(Rules(), state[None], STREAMS)


def test_finished_foreign_and_misshapen_rows():
    finished = random_game(0)
    with pytest.raises(GameOverError):
        Batch(Rules(), finished.state[None], STREAMS)
    assert Game.from_state(finished.state, "standard").result == finished.result
    pretending = finished.state
    pretending[23] = 0
    for state in pretending, Game("super").state, np.zeros(5, np.int16), np.zeros(32):
        with pytest.raises(OptionError):
            Game.from_state(state, "standard")


def test_choose_prepares_once_for_each_rules():
    class Prepared(Counting):
        def prepare(self, rules):
            self.batches.append(str(rules))

    agent = Prepared()
    for rules in "super", "super", "standard":
        agent.choose(Game(rules))
    assert agent.batches == ["super", 1, 1, "standard", 1]


def test_a_bool_is_no_answer():
    torch = pytest.importorskip("torch")
    with pytest.raises(AgentError, match="not an integer"):
        evaluate(lambda observation, mask: torch.tensor(True), games=2)
    with pytest.raises(ValueError, match="0 to 80"):
        Game().play(torch.tensor(True))
    assert Game().after([torch.tensor(40)]).moves == [40]


def test_copies_of_one_network_share_their_tables():
    path = Path(SHIPPED, "super.npz")
    first, second = load_network(path), make_agent(f"{path}:5").network
    assert first.tables.boards is second.tables.boards


@pytest.mark.parametrize("make", [Mcts, Champion])
def test_slicing_a_search_changes_no_move(make, monkeypatch):
    def moves():
        return make(500).choose_each(Games(6, random_opening=25, seed=0)).tolist()

    whole = moves()
    monkeypatch.setattr(search_agent, "_STEPS_A_CALL", 70)
    assert moves() == whole


def test_the_solver_refuses_nan():
    with pytest.raises(OptionError, match="seconds"):
        solve(Game(), float("nan"))


def test_other_rules_than_its_own_are_a_warning():
    agent = Counting()
    agent.rules = Rules(tiebreak="most-boards")
    warning = "Counting was made for codingame rules, but plays under standard"
    assert evaluate(agent, games=2, rules="standard").warnings == [warning]
    with pytest.warns(UtttWarning, match=warning):
        gymnasium.make(ENV_ID, opponent=agent)


@pytest.mark.parametrize("name", ["mcts:200", "champion:1", "champion:200", "search:50:mcts:2"])
def test_a_search_gives_its_move_the_most_probability(name):
    agent, games = make_agent(name), [random_game(s, plies=5 * s) for s in range(8)]
    probabilities, values = agent.opinion(Batch.of(Games.of(games, seed=0)))
    batch = Batch.of(Games.of(games, seed=0))
    assert probabilities.argmax(axis=1).tolist() == agent.act(batch).tolist()
    assert not probabilities[~batch.observe()[1]].any()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (abs(values) <= 1).all()


@pytest.mark.parametrize("name", ["mcts:20000", "champion:20000", "champion:5000ms"])
def test_a_searchs_value_is_the_movers(name):
    games = [endgame(seed, "standard", 7) for seed in range(10)]
    values = make_agent(name).opinion(Batch.of(Games.of(games))).values
    assert values.tolist() == [solve(game) for game in games]


def test_sampling_follows_the_probabilities_and_the_seed():
    def draws(seed):
        return Sampling(Leaning()).choose_each(Games(4000, seed=seed))

    assert set(draws(0)) == {0, 80}
    assert np.mean(draws(0) == 0) == pytest.approx(0.75, abs=0.03)
    assert draws(0).tolist() == draws(0).tolist() != draws(1).tolist()


def test_noise_has_its_rate_and_wrappers_combine():
    changed = Noisy("cpu", 0.2).choose_each(Games(4000, seed=0)) != 0
    assert changed.mean() == pytest.approx(0.2 * 80 / 81, abs=0.025)
    twice = make_agent("noisy:0.5:noisy:.5:cpu").choose_each(Games(4000, seed=0)) != 0
    assert twice.mean() == pytest.approx(0.75 * 80 / 81, abs=0.025)
    first, again = (evaluate("noisy:0.1:sample:legal:champion:1", games=10) for _ in range(2))
    assert (first.by_seat, first.agent) == (again.by_seat, "noisy:0.1:sample:legal:champion:1")


def test_legal_mends_an_agent_that_ignores_the_mask():
    assert "play it as legal:Leaning" in str(evaluate(Leaning(), games=10))
    ours, same = evaluate(Legal(Leaning()), games=10), evaluate(first_legal, games=10)
    assert (ours.illegal_moves, ours.by_seat) == (0, same.by_seat)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("sample:cpu", "'cpu' gives no move probabilities"),
        ("legal:noisy:0.1:random", "gives no move probabilities"),
        ("noisy:cpu", "a chance and an agent"),
        ("noisy:1.5:cpu", "from 0 to 1"),
        ("noisy:nan:cpu", "from 0 to 1"),
        ("sample:", "unknown agent"),
        ("isolated:500:cpu", "isolated takes an agent"),
        ("search:8:cpu", "'cpu' gives no move probabilities"),
        ("search:0:missing.onnx", "from 1 to 50,000"),
        ("search:50001:mcts:1", "from 1 to 50,000"),
        ("search:mcts:1", "as in search:32:"),
        ("search:32", "as in search:32:"),
        ("search:8.5:mcts:1", "as in search:32:"),
    ],
)
def test_a_bad_wrapper_is_one_line(uttt, name, cause):
    assert cause in uttt("eval", name).error


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (lambda: Sampling("cpu"), AgentError, "no move probabilities"),
        (lambda: Counting().opinion(Batch.of(Game())), AgentError, "no move probabilities"),
        (lambda: Batch(Rules(), Game().state[None], STREAMS[0]), OptionError, "uint64 streams"),
        (lambda: Batch.of(random_game(0)), GameOverError, "^the game is over"),
        (lambda: Leaning().choose(Game().after([40])), AgentError, "illegal move 0"),
        (lambda: Noisy(ANY_BOT, 0.1), OptionError, "tracks its own moves"),
    ],
)
def test_what_an_agent_cannot_be_asked(ask, error, cause):
    with pytest.raises(error, match=cause):
        ask()


@pytest.mark.parametrize(
    ("opinion", "cause"),
    [
        (Opinion(np.ones(81)), "must give probabilities of shape"),
        (Opinion(np.ones((1, 81)), np.zeros(2)), "must give probabilities of shape"),
        (Opinion(np.zeros((1, 81))), "0 for every legal move"),
        (Opinion(np.arange(81.0)[None] - 1), "negative"),
        (Opinion(np.full((1, 81), np.inf)), "not finite"),
        (Opinion(np.ones((1, 81)), np.array([np.nan])), "not finite"),
    ],
)
def test_a_malformed_opinion_is_refused(opinion, cause):
    agent = Leaning()
    agent.opinion = lambda _batch: opinion
    with pytest.raises(AgentError, match=cause):
        Sampling(agent).choose(Game())


def test_a_bool_among_integers_is_no_answer():
    agent = Leaning()
    agent.act = lambda _batch: [0, True]
    with pytest.raises(AgentError, match="with a bool"):
        agent.choose_each(Games(2))


@pytest.mark.parametrize("made", [first_legal, "cpu", Counting()])
def test_an_entry_point_may_return_anything_that_is_an_agent(made, monkeypatch):
    entry = SimpleNamespace(load=lambda: lambda _argument: made)
    monkeypatch.setitem(registered(NAME_GROUP), "mine", entry)
    assert evaluate("mine", games=2).agent == "mine"


@pytest.mark.parametrize("name", ["mcts:8", "sample:mcts:8", "noisy:0.5:legal:mcts:8"])
def test_a_move_with_its_opinion_is_the_same_move_from_one_search(name, monkeypatch):
    agent, searches, search = make_agent(name), [], Mcts._search
    first, second = (Batch.of(Games(20, random_opening=9, seed=0)) for _ in range(2))
    expected = agent.act(first)
    monkeypatch.setattr(Mcts, "_search", lambda *given: searches.append(1) or search(*given))
    assert agent.act_with_opinion(second)[0].tolist() == expected.tolist()
    assert (second.streams.tolist(), searches) == (first.streams.tolist(), [1])


def test_a_subclass_with_its_own_act_does_not_inherit_act_with_opinion():
    class Stubborn(Mcts):
        def act(self, batch):
            return [80]

    assert Stubborn(5).act_with_opinion(Batch.of(Game()))[0] == [80]
