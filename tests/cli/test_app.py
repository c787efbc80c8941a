import asyncio
import functools
import json
import threading
import time
from pathlib import Path

import pytest

from support import FIXTURES, first_legal
from uttt_agents.terminal.session import Session
from uttt_env import Game, Record, make_agent
from uttt_env.drawing.board import place_of

pytest.importorskip("textual")
from uttt_agents.terminal.app import GameApp
from uttt_agents.terminal.widgets import EndScreen

X_WINS = json.loads((FIXTURES / "ultimate-transcripts.json").read_text())["cases"][0]
SIZE = 80, 24


def in_a_loop(test):
    return functools.wraps(test)(lambda: asyncio.run(test()))


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def until(pilot, condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, screen_text(pilot.app)
        await pilot.pause(0.05)
    await pilot.pause()


@in_a_loop
async def test_a_whole_typed_game_and_the_next():
    app = GameApp(Session.begin("human"))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press(*X_WINS["keys"].split())
        await until(pilot, lambda: isinstance(app.screen, EndScreen))
        assert app.session.game.moves == X_WINS["moves"]
        assert "X wins the game" in screen_text(app)
        await pilot.press("enter")
        await until(pilot, lambda: not app.session.game.moves)
        assert "X wins: 1   O wins: 0   Draws: 0" in screen_text(app)


@in_a_loop
async def test_clicks_arrows_undo_save_and_hint():
    app = GameApp(Session.begin("cpu"))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.click("BoardView", offset=place_of(40))
        await until(pilot, lambda: app.session.game.moves == [40, 30])
        await pilot.click("BoardView", offset=place_of(80))
        assert "Not there" in screen_text(app)
        await pilot.press("down", "down", "right", "enter")
        await until(pilot, lambda: app.session.game.moves == [40, 30, 9, 27])
        await pilot.press("u", "s")
        assert Record.load("uttt-game-1.json").game.moves == [40, 30]
        await pilot.press("h")
        await until(pilot, lambda: "Hint: board 1" in screen_text(app))
        assert app.screen.board.cursor == app.session.hint(app.session.game)
        await pilot.press("r")
        assert app.session.game.moves == []


@in_a_loop
async def test_the_board_fits_and_names_are_only_text():
    game = Game().after(X_WINS["moves"][:12])
    app = GameApp(Session(Record(game, {"X": "[b]x\x1b[0m", "O": "[/]"}), {}), blink=False)
    async with app.run_test(size=SIZE) as pilot:
        await until(pilot, lambda: "Quit" in screen_text(app))  # the footer is drawn last
        shown = screen_text(app)
        board = [line[1:42].replace("[", " ").replace("]", " ") for line in shown.split("\n")[5:22]]
        assert "\n".join(line.rstrip() for line in board) == str(game)
        assert r"X ([b]x\x1b[0m)" in shown
        assert "Quit" in shown.split("\n")[23]


@in_a_loop
async def test_the_board_blinks_unless_told_not_to():
    app = GameApp(Session.begin("human"), blink=False)
    async with app.run_test(size=SIZE) as pilot:
        lit = app.screen.board.render()
        for _ in range(4):
            await pilot.pause(0.2)
            assert app.screen.board.render() == lit
    app = GameApp(Session.begin("human"))
    async with app.run_test(size=SIZE) as pilot:
        await until(pilot, lambda: app.screen.board.render() != lit)
        await until(pilot, lambda: app.screen.board.render() == lit)


@in_a_loop
async def test_it_answers_while_an_agent_thinks_and_drops_a_stale_move():
    release, answered = threading.Event(), threading.Event()

    def slow(observation, mask):
        release.wait(60)
        answered.set()
        return first_legal(observation, mask)

    app = GameApp(Session(Record(Game()), {"O": make_agent(slow)}))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("enter", "1", "1")
        assert "O is thinking" in screen_text(app)
        await pilot.press("u")
        release.set()
        await until(pilot, answered.is_set)
        await pilot.pause(0.2)
        assert app.session.game.moves == []


@in_a_loop
async def test_the_menu_chooses_and_shows_the_rules():
    app = GameApp(seed=0)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("down", "right", "down", "question_mark")
        assert "Rules: super" in screen_text(app)
        await pilot.press("escape", "enter")
        await until(pilot, lambda: app.session)
        assert (app.session.record.players["O"], str(app.session.game.rules)) == ("human", "super")
        await until(pilot, lambda: "toss" in screen_text(app))


@in_a_loop
async def test_the_menu_resumes():
    app = GameApp()
    async with app.run_test(size=SIZE) as pilot:
        await pilot.click("#path")
        await pilot.press(*"g.json", "enter")
        assert "g.json: cannot read" in screen_text(app)
        Record(Game().after([40])).save(Path("g.json"))
        await pilot.click("#resume")
        await until(pilot, lambda: app.session)
        assert app.session.game.moves == [40]


@pytest.mark.parametrize("culprit", ["agent", "screen"])
def test_a_crash_in_the_full_screen_is_a_failure(uttt, monkeypatch, culprit):
    Path("bot.py").write_text("def play(observation, mask):\n    return 1 / 0")
    monkeypatch.setattr("uttt_agents.cli.games._wants_full_screen", lambda: True)
    monkeypatch.setattr(GameApp, "run", functools.partialmethod(GameApp.run, headless=True))
    if culprit == "screen":
        monkeypatch.setattr(GameApp, "_begin_session", lambda *_: 1 / 0)
    outcome = uttt("play", "--opponent", "bot.py:play", "--seat", "O")
    assert (outcome.status, "ZeroDivisionError" in outcome.err) == (1, True)
